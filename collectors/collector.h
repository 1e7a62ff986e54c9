/* A collector is a constant in its own file and one line in registry.c. collection.c owns its scheduling,
 * back-off and logging. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/file_cache.h"
#include "lib/config/config.h"
#include "lib/model/sample.h"

/* Where to read. */
struct host {
	const struct config *config;
	int proc_fd, sys_fd;
	bool is_procfs;        /* the proc root is the kernel's, not a copy */
	bool has_own_pids;     /* it shows this process's PID namespace, so system calls take its PIDs */
	bool has_initial_pids; /* it shows the initial PID namespace, whose PIDs the kernel reports */
	int memory_cgroup_fd;  /* the hierarchy that owns memory; negative if none does */
	int unified_cgroup_fd; /* the v2 hierarchy, which has the pressure files; negative if there is none */
	bool memory_is_v1;
	struct file_cache *files; /* for the sampling thread alone */
};

/* From read: it works, but not in full, and the error says what is missing. */
enum { COLLECTOR_PARTIAL = 1 };

/* A negative errno gives the state: ENOENT unsupported, EOPNOTSUPP disabled, EACCES or EPERM denied, else
 * failed. */
struct collector {
	const char *name;     /* also its key under `collectors` */
	const char *remedy;   /* for `memfloor doctor`, when it does not work in full */
	bool is_only_context; /* no leak is missed without it */
	int (*open)(const struct host *, void **state, struct error *); /* optional */
	int (*read)(const struct host *, void *state, struct sample *, struct error *);
	/* Optional: reads suspects again, between two samples. */
	void (*read_suspects)(const struct host *, void *state, struct sample *);
	/* Optional: it failed or was turned off, so what it left in the sample is stale. */
	void (*withdraw)(struct sample *);
	void (*close)(void *state); /* optional */
};

/* In the order in which they run. Both end with NULL. */
extern const struct collector *const collectors[];
extern const char *const collector_names[];
