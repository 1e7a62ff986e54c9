/* The stack pointers of the target's threads. The kernel shows them only for threads that are blocked. */
#pragma once

#include "samplers/target/target.h"

struct waiting_threads {
	struct waiting_thread {
		pid_t id;
		uint64_t stack_pointer;
	} * items; /* by stack pointer */
	size_t count, capacity;
};

/* A thread that keeps running for 0.1 s is left out. The caller frees the items. */
struct waiting_threads threads_waiting(const struct target_process *target);
/* The one with the lowest stack pointer in the mapping, or NULL. */
const struct waiting_thread *threads_on_stack(const struct waiting_threads *threads,
                                              const struct mapping *stack);
