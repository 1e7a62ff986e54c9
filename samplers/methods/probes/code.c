#include "samplers/methods/probes/code.h"

#include "lib/base/alloc.h"
#include "samplers/methods/probes/placement.h"
#include "samplers/target/instruction.h"
#include "samplers/target/memory.h"

#include <string.h>

struct excerpt {
	int file_fd;
	uint64_t offset;
	uint8_t bytes[PLACEMENT_CODE_BYTES];
	size_t length, resident_length;
};

/* The kernel places a probe by the file, so the target must be running what the file holds: it may have
 * patched its code, or have loaded another library there. Breakpoints are probes, ours or another's. */
static bool read_excerpt(const struct code *code, uint64_t address, size_t wanted, struct excerpt *out)
{
	uint8_t running[sizeof out->bytes];
	const struct module *module = modules_find(code->modules, address);
	int64_t offset = module ? module_code_offset(module, address) : -1;
	if (offset < 0)
		return false;
	out->file_fd = module->fd;
	out->offset = (uint64_t)offset;
	out->length = module_read_code(module, address, out->bytes, wanted);
	out->resident_length = memory_read(code->target, address, running, out->length);
	size_t unit = ARCHITECTURE.breakpoint_bytes;
	for (size_t i = 0; i + unit <= out->resident_length; i += unit)
		if (memcmp(running + i, out->bytes + i, unit) != 0 &&
		    memcmp(running + i, ARCHITECTURE.breakpoint, unit) != 0)
			return false;
	/* Only code that was changed goes to swap. */
	return out->resident_length == out->length ||
	       !memory_backed_bytes(code->target, address + out->resident_length, 1);
}

static bool place(const struct code *code, uint64_t address, const uint8_t registers[2], unsigned rules,
                  struct probe *out)
{
	struct excerpt excerpt;
	struct placement placement;
	if (!read_excerpt(code, address, sizeof excerpt.bytes, &excerpt) ||
	    !placement_choose(excerpt.bytes, excerpt.length, registers,
	                      rules | (code->has_shadow_stack ? PLACE_ON_NO_CALL : 0), &placement))
		return false;
	*out = (struct probe){ excerpt.offset + placement.distance,
		               { .stepped = placement.stepped,
		                 .registers = { placement.registers[0], placement.registers[1] },
		                 .distance = placement.distance,
		                 .pushed_bytes = (uint16_t)placement.pushed_bytes },
		               excerpt.file_fd };
	return true;
}

struct probe_list code_probe_entries(const struct code *code, const struct allocators *allocators,
                                     unsigned sources)
{
	struct probe_list probes = { 0 };
	for (size_t i = 0; i < allocators->count && probes.count < MAX_ENTRIES; i++) {
		const struct allocator_function *function = &allocators->items[i];
		struct probe probe;
		if (!(sources >> function->source & 1) ||
		    !(place(code, function->address, function->registers, PLACE_AFTER_FIRST, &probe) ||
		      place(code, function->address, function->registers, 0, &probe)))
			continue;
		probe.cookie.role = function->role;
		probe.cookie.source = function->source;
		probe.cookie.index = probes.count;
		*ARRAY_PUSH(&probes) = probe;
	}
	return probes;
}

/* The return address comes from the target's stack. It is trusted to start an instruction only if a call
 * that has just run ends there. */
static bool follows_call(const struct code *code, uint64_t address)
{
	struct excerpt before;
	size_t bytes = ARCHITECTURE.longest_call_bytes;
	return address % ARCHITECTURE.breakpoint_bytes == 0 &&
	       read_excerpt(code, address - bytes, bytes, &before) && before.resident_length == bytes &&
	       instruction_ends_with_call(before.bytes);
}

bool code_probe_return_site(const struct code *code, uint64_t return_address, bool early, struct probe *out)
{
	static const uint8_t result[2] = { REG_RESULT, REG_RESULT };
	if (!follows_call(code, return_address) ||
	    !place(code, return_address, result, early ? PLACE_EARLY : 0, out))
		return false;
	out->cookie.role = ROLE_RETURN_SITE;
	return true;
}
