/* Moves blocks from the BPF program's nursery into the sampler's care, and keeps watch over them. */
#pragma once

#include "samplers/methods/probes/blocks.h"
#include "samplers/methods/probes/program.h"
#include "samplers/target/unwind.h"

struct harvest {
	struct program *program;
	struct blocks *blocks;
	struct stacks *stacks;
	struct block_reader reader;
	bool wants_examples;     /* a stack for every site */
	double round_began_s[2]; /* the nursery's current round, and the one before */
	struct {
		struct picked *items;
		size_t count, capacity;
	} picked;
};

void harvest_begin_burst(struct harvest *harvest, double now_s);
/* Takes the blocks that were there at the last call already, or `everything`. The probes must still be
 * attached, or a block could change owners before its fingerprint is taken. */
void harvest_pick(struct harvest *harvest, bool everything, double now_s);
/* Unwinds what was picked. This is the slow half, and needs no probes. */
void harvest_unwind(struct harvest *harvest);
/* Drops the blocks that the probes saw freed. */
void harvest_drop_freed(struct harvest *harvest);
/* Inspects each block whose age has tripled since the last time, or `everything`. */
void harvest_inspect(struct harvest *harvest, bool everything, double now_s);
void harvest_free(struct harvest *harvest);
