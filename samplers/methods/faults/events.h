/* The perf events that sample one process's page faults, with registers and stack. */
#pragma once

#include "samplers/target/unwind.h"

struct fault_ring {
	int fd;
	pid_t thread; /* 0 for the ring of a CPU */
	void *mapped;
	size_t bytes;
};

/* An event that new threads inherit must be tied to a CPU, so it takes one for each thread and CPU. Where
 * that would be too many, each thread has one event with a ring of its own, and new threads must be looked
 * for. */
struct fault_events {
	struct {
		int *items;
		size_t count, capacity;
	} fds; /* those that write into another's ring */
	struct {
		struct fault_ring *items;
		size_t count, capacity;
	} rings;
	bool is_by_thread;
	uint64_t period;
};

/* One fault in every `period` is sampled, on a host of so many CPUs. */
int fault_events_open(struct fault_events *events, const struct target_process *target, uint64_t period,
                      int cpus, struct error *err);
/* After a drain: opens events for threads that have inherited none, and closes those of threads that ended.
 */
void fault_events_follow(struct fault_events *events, const struct target_process *target);
typedef void fault_taker(void *context, uint64_t address, const struct thread_copy *copy);
/* Hands over the samples of this process, and drops those of its children. */
void fault_events_drain(struct fault_events *events, pid_t pid, fault_taker *take, void *context);
void fault_events_close(struct fault_events *events);
