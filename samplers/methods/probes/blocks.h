/* The sampled blocks that may still be in use, and what is known about each.
 *
 * A free is seen only during a burst. Across the gap to the next one the only witness is the block's
 * content, and that can mislead both ways: a leaked object may keep changing, and the next owner of an
 * address may write the same bytes. So each stack also keeps count of how often its blocks, changed or not,
 * were caught being freed. */
#pragma once

#include "samplers/heaps/heaps.h"
#include "samplers/methods/probes/abi.h"

enum { NEAR_CALLERS = 4 };
#define PASSING_USE_S 0.5
/* The sampler looks ten times a second, unless it waits for the kernel, the target or a CPU. */
#define STALL_S 0.5
enum content { CONTENT_INTACT, CONTENT_CHANGED, CONTENT_KINDS };

struct block {
	uint64_t address; /* 0 for an unused entry */
	uint64_t bytes;
	uint64_t chunk_bytes; /* what it takes of a heap that is counted, or 0 */
	uint64_t backed_bytes;
	uint64_t fingerprint; /* 0 if its first page is not resident */
	struct object_head object;
	const char *type;
	double weight; /* how many blocks it stands for */
	double born_s, checked_s;
	uint32_t stack;
	unsigned gaps, gaps_when_checked;
	uint16_t site;
	enum block_source source;
	enum content content;
	bool replaces;
	bool is_placed; /* its holder is known, and with it its pool */
	int pool;
};

struct stack_history {
	double sampled, same_as_previous;
	uint64_t previous_fingerprint;
	double changes, age_at_change_s; /* summed */
	double frees[CONTENT_KINDS], exposure_s[CONTENT_KINDS];
	double late_ends; /* blocks that were freed well after their use in passing would have ended */
	uint64_t callers[NEAR_CALLERS]; /* its innermost return addresses */
	struct resizes {
		double count, shrinks;
		double first_s, first_bytes, last_s, last_bytes;
	} resizes;
};

struct burst_record {
	double start_s, end_s; /* of the recording */
	double stretch;        /* the target may have run this many times slower */
};

/* A caller is probed only once the sampler has seen it allocate. Where that took long, the lack of its blocks
 * in that time says nothing. */
struct late_probe {
	uint64_t return_address;
	double from_s, until_s;
};

struct blocks {
	struct block *items;
	size_t count, capacity;
	struct {
		uint32_t *items;
		size_t count, capacity;
	} unused;
	struct {
		struct stack_history *items;
		size_t count, capacity;
	} histories; /* by stack */
	struct {
		struct burst_record *items;
		size_t count, capacity;
	} bursts;
	struct {
		struct late_probe *items;
		size_t count, capacity;
	} late_probes;
	struct site {
		double births, outlived_nursery;
		double recent_picks, updated_s;
		double all_births; /* as of the last burst */
		double bytes;      /* of an example, or 0 until it has one */
		uint32_t stack;
		double late_ends, late_ages_s; /* weighted, and summed */
	} sites[SITES];
	struct evictor evictors[EVICTORS];
	unsigned return_sites, unprobed_sites;
	double dropped_share; /* of allocations, for want of room in the nursery */
};

/* The index of an entry for a new block, or NO_INDEX if there are too many. */
uint32_t blocks_reserve(struct blocks *blocks);
void blocks_unreserve(struct blocks *blocks, uint32_t index);
/* Enters a block, once it has been inspected and has its stack. */
void blocks_commit(struct blocks *blocks, uint32_t index, const struct block *block);
/* The stack has just given a large block this size with realloc. */
void blocks_note_resize(struct blocks *blocks, uint32_t stack, double now_s, uint64_t bytes);
/* In bytes a second; 0 unless the sizes only rose, and did so all through the window. */
double resizes_steady_rate(const struct resizes *resizes, double duration_s);
/* `caught` if a probe saw the free. */
void blocks_remove(struct blocks *blocks, uint32_t index, bool caught);
/* A burst has ended, in which the target did `exposure_s` worth of its usual work. */
void blocks_end_burst(struct blocks *blocks, double exposure_s);
void blocks_free(struct blocks *blocks);

struct block_reader {
	const struct target_process *target;
	const struct target_layout *layout;
	struct types *types;
	const struct heaps *heaps;
};

/* Looks at the block's memory. False if it is certainly gone. */
bool blocks_inspect(struct blocks *blocks, struct block *block, const struct block_reader *reader,
                    double now_s);
