#include "samplers/probes/plan.h"

#include "lib/base/alloc.h"
#include "samplers/probes/placement.h"

#include <bpf/bpf.h>
#include <unistd.h>

enum { MAX_SINGLE_LINK_CALLERS = 24 }; /* without multi-links, each takes 0.1 s to close */

static bool place(const struct modules *modules, uint64_t address, const uint8_t registers[2],
                  struct probe *out)
{
	uint8_t code[PLACEMENT_CODE_BYTES];
	struct placement placement;
	const struct module *module = modules_find(modules, address);
	int64_t offset = module ? module_code_offset(module, address) : -1;
	ssize_t length = offset < 0 ? -1 : pread(module->fd, code, sizeof code, offset);
	if (length < 0 || !placement_choose(code, (size_t)length, registers, &placement))
		return false;
	*out = (struct probe){ module->fd, (uint64_t)offset + placement.distance };
	out->cookie.registers[0] = placement.registers[0];
	out->cookie.registers[1] = placement.registers[1];
	out->cookie.stepped = placement.stepped;
	out->cookie.distance = placement.distance;
	return true;
}

static void add(struct plan *plan, struct probe probe)
{
	probe.cookie.index = plan->probes.count;
	if (plan->probes.count < MAX_PROBES)
		*ARRAY_PUSH(&plan->probes) = probe;
}

void plan_make(struct plan *plan, const struct modules *modules, const struct allocators *allocators,
               unsigned sources, bool return_probes_are_safe)
{
	*plan = (struct plan){ 0 };
	for (size_t i = 0; i < allocators->count; i++) {
		const struct allocator_function *function = &allocators->items[i];
		struct probe entry;
		if (!(sources >> function->source & 1) ||
		    !place(modules, function->address, function->registers, &entry))
			continue;
		bool allocates = function->role != ROLE_FREE;
		entry.cookie.role = function->role;
		entry.cookie.source = function->source;
		entry.cookie.unhooked = allocates && (function->is_operator || !return_probes_are_safe);
		add(plan, entry);
		if (allocates && !entry.cookie.unhooked)
			add(plan, (struct probe){ entry.file_fd,
			                          entry.offset,
			                          { .role = ROLE_RETURN, .registers = { REG_AX, REG_AX } } });
	}
	plan->first_caller = plan->probes.count;
}

/* The return address comes from the target's stack. It is trusted to start an instruction only if a call
 * ends there: a direct one, or one through a register or memory. */
static bool follows_call(const struct modules *modules, uint64_t address)
{
	uint8_t before[7];
	const struct module *module = modules_find(modules, address);
	int64_t offset = module ? module_code_offset(module, address - sizeof before) : -1;
	if (offset < 0 || pread(module->fd, before, sizeof before, offset) != sizeof before)
		return false;
	for (size_t i = 0; i + 1 < sizeof before; i++)
		if (before[i] == 0xff && (before[i + 1] >> 3 & 7) == 2)
			return true;
	return before[sizeof before - 5] == 0xe8;
}

void plan_add_callers(struct plan *plan, const struct modules *modules, const struct program *program)
{
	static const uint8_t result[2] = { REG_AX, REG_AX };
	if (program->state->callers_known == plan->callers_seen)
		return;
	plan->callers_seen = program->state->callers_known;
	uint64_t address;
	for (const void *key = NULL; bpf_map_get_next_key(program->callers_fd, key, &address) == 0;
	     key = &address) {
		uint32_t handled = true;
		struct probe probe;
		if (bpf_map_lookup_elem(program->callers_fd, &address, &handled) < 0 || handled)
			continue;
		bpf_map_update_elem(program->callers_fd, &address, &(uint32_t){ true }, BPF_EXIST);
		bool has_room =
			program->multi || plan->probes.count < plan->first_caller + MAX_SINGLE_LINK_CALLERS;
		if (has_room && follows_call(modules, address) && place(modules, address, result, &probe)) {
			probe.cookie.role = ROLE_RETURN_SITE;
			add(plan, probe);
		}
	}
}

void plan_free(struct plan *plan)
{
	free(plan->probes.items);
}
