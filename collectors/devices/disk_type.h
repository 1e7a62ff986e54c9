/* Tells the block devices that do I/O themselves from those that pass it on. */
#pragma once

/* DISK_TYPE_REAL, "stacked" or "memory", by the name alone. */
const char *disk_type_by_name(const char *name);
/* The same, with what sysfs adds. */
const char *disk_type(int sys_fd, const char *name);
