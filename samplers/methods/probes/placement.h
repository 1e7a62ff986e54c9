/* Chooses the instruction for a probe. The kernel emulates branches and a few others, but single-steps the
 * rest, so a probe moves forward to the first of those if it safely can. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PLACEMENT_CODE_BYTES = 96 };

enum placement_rule {
	/* Other tools put return probes on a function's first instruction, and the kernel applies those to
	 * every process that stops there. */
	PLACE_AFTER_FIRST = 1,
	/* The kernel makes a probed call without entering it in the shadow stack. */
	PLACE_ON_NO_CALL = 2,
	/* Even if that is stepped. Further on, other paths may have joined. */
	PLACE_EARLY = 4,
};

struct placement {
	uint8_t distance;     /* from the start of the code */
	uint8_t registers[2]; /* that hold the two values there */
	int16_t pushed_bytes; /* by which the stack pointer has fallen since the start */
	bool stepped;
};

/* `registers` hold the values of interest at the start of the code. Every path from the start
 * passes the chosen instruction. False if no probe can go there. */
bool placement_choose(const uint8_t *code, size_t length, const uint8_t registers[2], unsigned rules,
                      struct placement *out);
