/* From a process's cgroup file to the names that survive a restart. No I/O. */
#pragma once

/* Each gives text for the caller to free, or NULL if there is none. */

/* The path in the hierarchy that owns memory. */
char *naming_memory_cgroup(const char *cgroup_file);
/* The systemd service, without a generated instance. Sessions, scopes and containers have none. */
char *naming_unit(const char *cgroup_file);
