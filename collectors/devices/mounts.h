/* The file systems on which statfs() can be called without waiting for a server or waking an automounter. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct mount {
	int id;
	dev_t device;
	char *point, *type, *source; /* in the text that was parsed */
	bool is_subtree;             /* it shows only a directory or a file of its file system */
};

struct mount_list {
	struct mount *items;
	size_t count, capacity;
};

/* Cuts up the text of a mountinfo file. The mounts of one file system come together, the best name first. */
struct mount_list mounts_parse(char *text);
