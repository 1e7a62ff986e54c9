#include "samplers/methods/probes/placement.h"

#include "samplers/target/instruction.h"
#include "samplers/target/registers.h"

enum { MAX_PUSHED_BYTES = 16384 };

/* What is known before an instruction. Each set has a bit for every register that holds the value. */
struct register_state {
	uint32_t holders[2];
	int64_t pushed_bytes;
};

static enum probing probing_under(const struct instruction *instruction, uint64_t distance, unsigned rules)
{
	/* A branch that leads back into this code closes a loop, and would be hit in every turn. */
	if ((instruction->flow == FLOW_BRANCH && instruction->destination <= distance) ||
	    (instruction->flow == FLOW_CALL && rules & PLACE_ON_NO_CALL) ||
	    (distance == 0 && rules & PLACE_AFTER_FIRST))
		return PROBING_UNSAFE;
	return instruction->probing;
}

/* False if the values cannot be followed past the instruction. A probe also reads the return address. */
static bool follow(const struct instruction *instruction, struct register_state *state)
{
	for (int i = 0; i < 2; i++)
		state->holders[i] = state->holders[i] & instruction->copied
		                            ? state->holders[i] | instruction->written
		                            : state->holders[i] & ~instruction->written;
	state->pushed_bytes += instruction->pushed_bytes;
	return instruction->flow == FLOW_NEXT && state->holders[0] && state->holders[1] &&
	       !(instruction->written >> REG_LINK & 1) && !instruction->loses_stack &&
	       state->pushed_bytes >= 0 && state->pushed_bytes <= MAX_PUSHED_BYTES;
}

bool placement_choose(const uint8_t *code, size_t length, const uint8_t registers[2], unsigned rules,
                      struct placement *out)
{
	struct register_state state = { { 1U << registers[0], 1U << registers[1] } };
	struct instruction next;
	bool found = false;
	for (size_t at = 0; instruction_decode(code + at, length - at, at, &next); at += next.bytes) {
		enum probing probing = probing_under(&next, at, rules);
		if (probing == PROBING_EMULATED || (probing == PROBING_STEPPED && !found)) {
			*out = (struct placement){ (uint8_t)at,
				                   { __builtin_ctz(state.holders[0]),
				                     __builtin_ctz(state.holders[1]) },
				                   (int16_t)state.pushed_bytes,
				                   .stepped = probing == PROBING_STEPPED };
			found = true;
			if (!out->stepped || rules & PLACE_EARLY)
				break;
		}
		if (!follow(&next, &state))
			break;
	}
	return found;
}
