#include "samplers/methods/probes/harvest.h"

#include "lib/base/alloc.h"
#include "samplers/timing.h"

#include <bpf/bpf.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

static const double PLENTY_PER_SITE = 25, FIRST_INSPECTION_S = 0.3;
/* How long a site's recent picks count against it. It lengthens, so that a long sample is not much larger. */
static const double MIN_MEMORY_S = 2, MEMORY_SHARE = 0.15;
enum { MIN_RESIZED_BYTES = 4096, MAX_RESIZES_PER_HARVEST = 8, MAX_EXAMPLES_PER_HARVEST = 16 };

struct picked {
	uint32_t index;  /* NO_INDEX for a block of which only the size counts */
	bool is_example; /* of its site, and no more */
	struct block block;
	struct newborn_stack stack;
};

/* A rare site is sampled in full, and a busy one ever more thinly. */
static double chance_to_pick(const struct blocks *blocks, struct site *site, double now_s)
{
	site->recent_picks *= exp((site->updated_s - now_s) / fmax(MIN_MEMORY_S, MEMORY_SHARE * now_s));
	site->updated_s = now_s;
	double room = 1 - (double)(blocks->count - blocks->unused.count) / MAX_WATCHED;
	return fmin(pow(PLENTY_PER_SITE / (site->recent_picks + 1), 2), 1) * fmin(pow(room, 8) * 2, 1);
}

/* Fails if the block was freed meanwhile. */
static bool empty_slot(volatile struct newborn *slot, const struct newborn *seen)
{
	return slot->round == seen->round && __sync_bool_compare_and_swap(&slot->address, seen->address, 0);
}

/* Those that piled up during a stall are spread over it, or that time would seem to have had no survivors. */
static double birth_time(const struct harvest *harvest, const struct newborn *seen, double now_s)
{
	bool is_of_last_round = seen->round + 1 >= harvest->program->state->round;
	double began_s = harvest->round_began_s[!is_of_last_round];
	double ended_s = is_of_last_round ? now_s : harvest->round_began_s[0];
	return now_s - began_s > STALL_S ? random_between(began_s, ended_s) : now_s;
}

static bool pick(struct harvest *harvest, size_t slot, const struct newborn *seen, double weight,
                 double now_s)
{
	struct program *program = harvest->program;
	uint32_t index = blocks_reserve(harvest->blocks);
	if (index == NO_INDEX)
		return false;
	/* Watched before it leaves the nursery, so that no free can fall between the two. */
	program->state->freed[index] = false;
	bpf_map_update_elem(program->watched_fd, &seen->address, &index, BPF_ANY);
	struct picked *picked = ARRAY_PUSH(&harvest->picked);
	picked->index = index;
	picked->is_example = false;
	picked->stack = program->stacks[slot];
	picked->block = (struct block){ .address = seen->address,
		                        .bytes = seen->bytes,
		                        .object = seen->object,
		                        .weight = weight,
		                        .born_s = birth_time(harvest, seen, now_s),
		                        .site = seen->site % SITES,
		                        .source = seen->source,
		                        .replaces = seen->replaces };
	bool is_gone = !blocks_inspect(harvest->blocks, &picked->block, &harvest->reader, now_s) &&
	               seen->object.is_object;
	if (empty_slot(&program->state->nursery[slot], seen) && !is_gone)
		return true;
	bpf_map_delete_elem(program->watched_fd, &seen->address);
	blocks_unreserve(harvest->blocks, index);
	harvest->picked.count--;
	return false;
}

/* A buffer that is enlarged again and again never stays long enough to be picked, so its size is noted. */
static void note_resize(struct harvest *harvest, size_t slot, const struct newborn *seen, double now_s)
{
	volatile struct newborn *current = &harvest->program->state->nursery[slot];
	*ARRAY_PUSH(&harvest->picked) = (struct picked){ .index = NO_INDEX,
		                                         .block = { .bytes = seen->bytes, .born_s = now_s },
		                                         .stack = harvest->program->stacks[slot] };
	if (current->address != seen->address)
		harvest->picked.count--;
}

/* A slot keeps the stack of a block that was freed at once, which is the only trace of most sites. */
static bool take_example(struct harvest *harvest, size_t slot)
{
	volatile struct newborn *current = &harvest->program->state->nursery[slot];
	struct newborn seen = *current;
	struct site *site = &harvest->blocks->sites[seen.site % SITES];
	if (!seen.bytes || seen.address == SLOT_BEING_FILLED || site->bytes > 0)
		return false;
	*ARRAY_PUSH(&harvest->picked) = (struct picked){
		NO_INDEX, true, { .site = seen.site % SITES }, harvest->program->stacks[slot]
	};
	if (current->address == SLOT_BEING_FILLED || current->site != seen.site)
		harvest->picked.count--;
	else
		site->bytes = (double)seen.bytes;
	return true;
}

void harvest_begin_burst(struct harvest *harvest, double now_s)
{
	harvest->round_began_s[0] = harvest->round_began_s[1] = now_s;
}

void harvest_pick(struct harvest *harvest, bool everything, double now_s)
{
	volatile struct probe_state *state = harvest->program->state;
	uint32_t current_round = state->round++, resizes = 0, examples = 0;
	for (size_t slot = 0; slot < NURSERY_SLOTS; slot++) {
		uint64_t address = state->nursery[slot].address;
		examples += harvest->wants_examples && examples < MAX_EXAMPLES_PER_HARVEST &&
		            take_example(harvest, slot);
		if (address <= SLOT_BEING_FILLED)
			continue;
		struct newborn seen = state->nursery[slot];
		if (seen.address != address)
			continue;
		if (seen.resized && seen.bytes >= MIN_RESIZED_BYTES && resizes++ < MAX_RESIZES_PER_HARVEST)
			note_resize(harvest, slot, &seen, now_s);
		if (!everything && seen.round >= current_round)
			continue;
		struct site *site = &harvest->blocks->sites[seen.site % SITES];
		double chance = chance_to_pick(harvest->blocks, site, now_s);
		if (drand48() < chance)
			site->recent_picks += pick(harvest, slot, &seen, 1 / chance, now_s);
		else
			empty_slot(&state->nursery[slot], &seen);
		site->outlived_nursery++;
		site->births = state->site_births[seen.site % SITES];
	}
	harvest->round_began_s[1] = harvest->round_began_s[0];
	harvest->round_began_s[0] = now_s;
}

void harvest_unwind(struct harvest *harvest)
{
	for (size_t i = 0; i < harvest->picked.count; i++) {
		struct picked *picked = &harvest->picked.items[i];
		struct thread_copy copy = { .return_address = picked->stack.return_address,
			                    .stack = picked->stack.copy,
			                    .stack_bytes =
			                            MIN(picked->stack.bytes, sizeof picked->stack.copy) };
		memcpy(copy.registers, picked->stack.registers, sizeof copy.registers);
		picked->block.stack = stacks_unwind(harvest->stacks, &copy);
		if (picked->is_example) {
			harvest->blocks->sites[picked->block.site].stack = picked->block.stack;
			continue;
		}
		if (picked->index == NO_INDEX)
			blocks_note_resize(harvest->blocks, picked->block.stack, picked->block.born_s,
			                   picked->block.bytes);
		else
			blocks_commit(harvest->blocks, picked->index, &picked->block);
		memcpy(harvest->blocks->histories.items[picked->block.stack].callers,
		       harvest->stacks->items[picked->block.stack].addresses,
		       NEAR_CALLERS * sizeof(uint64_t));
	}
	harvest->picked.count = 0;
}

void harvest_drop_freed(struct harvest *harvest)
{
	for (uint32_t i = 0; i < harvest->blocks->count; i++)
		if (harvest->program->state->freed[i] && harvest->blocks->items[i].address)
			blocks_remove(harvest->blocks, i, true);
}

void harvest_inspect(struct harvest *harvest, bool everything, double now_s)
{
	for (uint32_t i = 0; i < harvest->blocks->count; i++) {
		struct block *block = &harvest->blocks->items[i];
		double due_s =
			block->born_s + fmax(3 * (block->checked_s - block->born_s), FIRST_INSPECTION_S);
		if (!block->address || (!everything && now_s < due_s) ||
		    blocks_inspect(harvest->blocks, block, &harvest->reader, now_s))
			continue;
		bpf_map_delete_elem(harvest->program->watched_fd, &block->address);
		blocks_remove(harvest->blocks, i, false);
	}
}

void harvest_free(struct harvest *harvest)
{
	free(harvest->picked.items);
}
