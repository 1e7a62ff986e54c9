/* Chooses the instruction for a probe. The kernel emulates a push, a branch or a call, but single-steps
 * anything else at ten times the cost, so a probe moves forward to the first of those if it safely can. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PLACEMENT_CODE_BYTES = 96, NO_REGISTER = 0xff };

struct placement {
	uint8_t distance;     /* from the start of the code */
	uint8_t registers[2]; /* that hold the two values there */
	bool stepped;
};

/* `code` is x86-64, and `registers` hold the values of interest at its start. Every path from the start
 * passes the chosen instruction with the stack pointer unchanged. False if no probe can go there. */
bool placement_choose(const uint8_t *code, size_t length, const uint8_t registers[2], struct placement *out);
