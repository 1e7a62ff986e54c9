#include "samplers/target/epilogue.h"

#include "samplers/target/instruction.h"

#include <stdlib.h>

enum { MAX_STEPS = 400, MAX_FORKS = 32, MAX_FRAME_BYTES = 1 << 20 };

struct code_path {
	uint64_t address;
	struct epilogue frame; /* until the return, `frame_bytes` is where the stack pointer is */
};

struct search {
	struct code_path waiting[MAX_FORKS];
	uint64_t visited[MAX_STEPS];
	size_t waiting_count, steps;
};

static bool decode_new(struct search *search, const struct module *module, uint64_t address,
                       struct instruction *out)
{
	for (size_t i = 0; i < search->steps; i++)
		if (search->visited[i] == address)
			return false;
	if (search->steps == MAX_STEPS)
		return false;
	search->visited[search->steps++] = address;
	uint8_t code[MAX_INSTRUCTION_BYTES];
	return instruction_decode(code, module_read_code(module, address, code, sizeof code), address, out);
}

static bool follow_stack_pointer(const struct instruction *instruction, struct epilogue *frame)
{
	/* What lies below the start was pushed on the way. */
	for (unsigned i = 0; i < instruction->restored_count; i++)
		if (frame->frame_bytes + instruction->restored[i].from >= 0)
			frame->saved_at[instruction->restored[i].number] =
				frame->frame_bytes + instruction->restored[i].from;
	frame->frame_bytes -= instruction->pushed_bytes;
	return !instruction->loses_stack && llabs(frame->frame_bytes) < MAX_FRAME_BYTES;
}

/* True at a return. The other side of each branch is left waiting. */
static bool follow(struct search *search, const struct module *module, struct code_path *path)
{
	struct instruction next;
	for (bool after_call = false; decode_new(search, module, path->address, &next);
	     after_call = next.flow == FLOW_CALL) {
		if (next.flow == FLOW_RETURN)
			return path->frame.frame_bytes >= 0;
		/* After a call that never returns come padding and the next function. */
		if ((after_call && next.may_start_function) || next.flow == FLOW_UNKNOWN ||
		    !follow_stack_pointer(&next, &path->frame))
			return false;
		path->address = next.flow == FLOW_JUMP ? next.destination : path->address + next.bytes;
		if (next.flow == FLOW_BRANCH && search->waiting_count < MAX_FORKS)
			search->waiting[search->waiting_count++] =
				(struct code_path){ next.destination, path->frame };
	}
	return false;
}

bool epilogue_find(const struct module *module, uint64_t address, struct epilogue *out)
{
	static struct search search;
	search.waiting[0] = (struct code_path){ address };
	for (int i = 0; i < REGISTER_COUNT; i++)
		search.waiting[0].frame.saved_at[i] = -1;
	for (search.steps = 0, search.waiting_count = 1; search.waiting_count > 0;) {
		struct code_path path = search.waiting[--search.waiting_count];
		if (!follow(&search, module, &path))
			continue;
		*out = path.frame;
		if (CALL_PUSHES_BYTES)
			out->saved_at[REG_LINK] = out->frame_bytes;
		out->frame_bytes += CALL_PUSHES_BYTES;
		return true;
	}
	return false;
}
