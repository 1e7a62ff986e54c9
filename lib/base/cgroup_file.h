/* The text of /proc/PID/cgroup. */
#pragma once

#include <stdbool.h>

/* The path under one v1 controller, or for "" the v2 path. NULL if there is none; the caller frees it. */
char *cgroup_file_path(const char *cgroup_file, const char *controller);
/* Whether the path is that cgroup's, or lies below it. */
bool cgroup_is_within(const char *path, const char *ancestor);
