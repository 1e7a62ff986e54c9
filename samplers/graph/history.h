/* All that an investigation remembers from one run of the sampler to the next. It holds amounts and hashes,
 * and nothing of the target's data. */
#pragma once

#include "samplers/graph/census.h"
#include "samplers/heaps/spans.h"

struct censuses {
	struct census *items; /* oldest first */
	size_t count, capacity;
};

struct history {
	uint64_t identity;         /* of the process and its program */
	struct censuses censuses;  /* by size and type */
	struct censuses snapshots; /* by holder */
	struct censuses traces;    /* of a managed heap, by place */
	/* Where the heaps lay at first. Growth is likeliest outside, so that is sampled by itself. */
	struct spans initial_heap;
	bool has_initial_heap;
	double began_s, cpu_s; /* of the earlier runs */
};

static inline const struct census *censuses_last(const struct censuses *censuses)
{
	return censuses->count ? &censuses->items[censuses->count - 1] : NULL;
}

/* From the first to the last. */
double censuses_span_s(const struct censuses *censuses);
/* Takes the census over. Beyond `most`, others are dropped so that the rest stay evenly spread in time. */
void censuses_add(struct censuses *censuses, struct census census, size_t most);
void history_set_initial_heap(struct history *history, const struct spans *heap);

/* Leaves the history as it is if the text makes no sense, or is of another identity or a later time. */
void history_load(struct history *history, const char *text, double now_s);
/* Of bounded length. The caller frees it. */
char *history_save(struct history *history);
void history_free(struct history *history);
