/* What grows. Nothing is blamed for anything that was not first seen to grow. */
#pragma once

#include "samplers/judge/evidence.h"

enum { NO_POOL = -1 };

/* Blocks of neighbouring sizes, those of one holder, or pages that the census does not account for. */
struct pool {
	double bytes_per_second; /* 0 once other pools have taken its place */
	bool of_blocks;
	double blocks_per_second, block_bytes;
	unsigned first_class, last_class;
	const char *type;
	const struct growing_holder *holder;
	enum region_kind region; /* of pages; REGION_COUNT if unknown */
	bool in_malloc;          /* blocks, or pages that the census confirms */
	bool is_replaced;        /* by holders, at least in part */
	bool faint;              /* too little to report unless an allocation stack confirms it */
	bool may_be_garbage;     /* pages of a runtime's heap, which nothing native has to explain */
};

struct memory_growth {
	struct pool *items;
	size_t count, capacity;
	int pool_of_class[SIZE_CLASSES];
	int private_pages, shared_pages; /* pools */
	bool has_census;
	double span_s;
	double process_bytes_per_second;   /* of its private memory as a whole; 0 if that was flat */
	double used_bytes_per_second;      /* by the census, whether or not that is shown */
	double most_used_bytes_per_second; /* that its error allows */
	double free_bytes_per_second;      /* of what was freed but is resident, if that is shown to matter */
	bool process_rises, threads_rise;
	const char *remark; /* why memory that rose is not counted, or NULL */
};

void growth_judge(struct memory_growth *growth, const struct sample_evidence *evidence);
/* Whether a pool, or any, lies in a heap whose holders can be sought. */
bool growth_may_have_holder(const struct memory_growth *growth, const struct sample_evidence *evidence,
                            const struct pool *pool);
bool growth_is_in_heap(const struct memory_growth *growth, const struct sample_evidence *evidence);
/* The rate that a diagnosis has to explain. */
double growth_expected_rate(const struct memory_growth *growth, const struct sample_evidence *evidence);
void growth_free(struct memory_growth *growth);
