/* The kernel's report on every thread that exits, and on a process that is asked about, over generic netlink.
 */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct thread_exit {
	pid_t thread, ppid;
	pid_t pid; /* 0 if the kernel does not say */
	uid_t uid;
	bool ends_process;
	char name[32];
	int wait_status;
	int64_t age_ms;     /* of the process */
	int64_t peak_bytes; /* likewise */
	int64_t minor_faults, major_faults, cpu_microseconds;
	int64_t read_bytes, written_bytes;
	int64_t wait_microseconds; /* negative if the kernel does not count it */
};

struct taskstats_socket;

/* `cpus` is a list such as 0-63, of those whose exits are reported. With NULL the socket is for questions. */
int taskstats_open(const char *cpus, struct taskstats_socket **out, struct error *err);
/* Accepts NULL. */
void taskstats_close(struct taskstats_socket *socket);

/* Gives 1 and the next report, 0 if none waits, or a negative errno. */
int taskstats_next(struct taskstats_socket *socket, struct thread_exit *out, struct error *err);
/* How long all that were ever its threads have waited for a CPU. Negative if that cannot be had. */
int64_t taskstats_wait_ns(struct taskstats_socket *socket, pid_t pid);
/* How many reports found the socket's buffer full. */
int64_t taskstats_lost(const struct taskstats_socket *socket);
