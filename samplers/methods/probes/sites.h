/* The places to which the allocator's functions return. A return probe replaces an address on the stack,
 * which kills a program that switches stacks, throws or filters system calls. So a block's address is read
 * by an ordinary probe in the caller, and the callers are learned from the calls that the entries see. */
#pragma once

#include "samplers/methods/probes/blocks.h"
#include "samplers/methods/probes/code.h"

struct return_sites {
	struct return_site *items;
	size_t count, capacity;
	struct code code;
	const struct program *program;
	struct blocks *blocks;
	double origin_s, learned_s; /* when the window began, and when in it new sites were last looked for */
	size_t first_reported;      /* the earlier ones are the sampler's own */
	size_t modules_seen;
	size_t attached;
	unsigned turn;
	bool some_wait; /* for their turn */
};

void return_sites_open(struct return_sites *sites, struct code code, const struct program *program,
                       struct blocks *blocks, double origin_s);
/* For a new burst. If there are too many, those whose blocks survive go first and the others take turns. */
void return_sites_attach(struct return_sites *sites, struct links *links);
/* During a burst: adds those that were seen since the last call. */
void return_sites_attach_new(struct return_sites *sites, struct links *links);
/* At the end of a burst: moves or drops the probes that other paths through the code keep hitting. */
void return_sites_review(struct return_sites *sites);
/* How many have never had a probe, or have lost it for good. */
unsigned return_sites_unprobed(const struct return_sites *sites);
void return_sites_close(struct return_sites *sites);
