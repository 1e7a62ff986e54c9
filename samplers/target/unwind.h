/* Turns registers and a copy of the stack into a call stack, by .eh_frame, and numbers the distinct ones. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/target/modules.h"
#include "samplers/target/registers.h"

enum { MAX_FRAMES = 64 };

struct thread_copy {
	uint64_t registers[REGISTER_COUNT];
	uint64_t return_address; /* if the copy was taken just after a call, where that returned to; else 0 */
	const void *stack;       /* from the stack pointer up */
	size_t stack_bytes;
};

/* Innermost first. Each address lies within the instruction that made the call. */
struct call_stack {
	uint64_t addresses[MAX_FRAMES];
	size_t depth;
};

struct stacks {
	struct call_stack *items;
	size_t count, capacity;
	struct hash_table by_hash;
	const struct modules *modules;
	const struct thread_copy *current;
	uint64_t address_mask;
};

/* -ENOTSUP unless the target is a program for this CPU. */
int stacks_open(struct stacks *stacks, const struct modules *modules, struct error *err);
/* Gives the stack's index in `items`. */
uint32_t stacks_unwind(struct stacks *stacks, const struct thread_copy *copy);
void stacks_close(struct stacks *stacks);
