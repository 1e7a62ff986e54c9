/* What the sampler must know of this CPU's machine code. x86_64.c or arm64.c is built. */
#pragma once

#include "samplers/target/modules.h"

enum { MAX_INSTRUCTION_BYTES = 15 };

enum flow { FLOW_NEXT, FLOW_BRANCH, FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_UNKNOWN };

/* What the kernel does with an instruction under a probe. Stepping costs up to ten times more. */
enum probing { PROBING_UNSAFE, PROBING_STEPPED, PROBING_EMULATED };

/* A set of registers has a bit for each, as registers.h numbers them. */
struct instruction {
	unsigned bytes;
	enum flow flow;
	uint64_t destination; /* of a branch or a jump */
	enum probing probing;
	uint32_t written;     /* every bit if that is not known */
	uint32_t copied;      /* the register whose whole value is written, if any */
	int64_t pushed_bytes; /* by which the stack pointer falls */
	bool loses_stack;     /* the stack pointer changes by an unknown amount */
	bool may_start_function;
	/* Registers that it loads from the stack, and how far above the earlier stack pointer. */
	struct {
		unsigned number;
		int64_t from;
	} restored[2];
	unsigned restored_count;
};

struct architecture {
	const char *name;
	unsigned elf_machine;
	uint8_t breakpoint[4];
	size_t breakpoint_bytes;
	size_t longest_call_bytes;
};

extern const struct architecture ARCHITECTURE;

bool instruction_decode(const uint8_t *code, size_t length, uint64_t address, struct instruction *out);
/* `code` has the longest call's bytes. */
bool instruction_ends_with_call(const uint8_t *code);
/* The slot of the GOT through which the call that ends at that address goes, directly or by the PLT; or 0. */
uint64_t instruction_called_slot(const struct module *module, uint64_t return_address);
/* Takes the signature of pointer authentication off a return address. */
uint64_t instruction_address_mask(void);
