/* The CPUs that are online. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Start from { 0 }. */
struct online_cpus {
	int *items; /* in rising order */
	size_t count, capacity;
	char *list; /* as the kernel gave it */
};

/* Gives whether they have changed. Where the kernel's list cannot be read, all are taken to be online. */
bool online_cpus_update(struct online_cpus *cpus, int sys_fd);
void online_cpus_free(struct online_cpus *cpus);
