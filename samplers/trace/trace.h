/* Follows a managed heap from its roots, in one go. Of a large collection it takes some hundred entries, each
 * of which stands for its neighbours, so the cost does not grow with the heap. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/heaps/objects.h"

enum { FULL_DETAIL = 8192 };

/* An object, and the reference that reached it first. */
struct traced {
	uint64_t address, name;
	uint32_t parent; /* an earlier one; NO_INDEX for a root or an anchor */
	uint32_t
		sampled_entry; /* the outermost sampled entry on its path, which may be itself; or NO_INDEX */
	uint32_t head;         /* the first of a run of objects of its shape, which may be itself */
	uint32_t ordinal;      /* in that run */
	uint32_t members;      /* of the run that it heads */
	uint32_t path_hash;    /* of the positions of the entries on its path; the same in every trace */
	uint32_t type, shape;
	uint32_t entries; /* of a collection */
	float bytes;
	float weight;     /* how many objects it stands for; during the walk, relative to its parent's */
	uint16_t fan_out; /* the product of the sample sizes of the collections on its path */
	uint16_t role;
	uint8_t kind, group;
	bool is_object : 1; /* it was read, and counts */
	bool is_shared : 1; /* several entries of one sample lead to it */
	bool is_list : 1;   /* the head of a long run */
	bool may_be_singleton : 1;
	bool is_lost : 1;
};

struct trace {
	const struct object_model *model;
	void *heap;
	struct page_cache cache;
	struct traced *items;
	size_t count, capacity;
	double setup_s;           /* of CPU, that the first `begin` took, as for debug information */
	bool searches;            /* set by the caller, to probe all entries of large collections too */
	bool has_unsearched;      /* some large collection was not searched, and may hide a large entry */
	bool is_estimate;         /* some collection was sampled */
	bool has_unfinished_list; /* a linked list or a tree was not followed to its end, but all else was */
	bool is_truncated;        /* there were too many objects for this detail */
};

/* `detail` is about how many entries are taken below one variable. The trace starts as { model, heap, {
 * target } }, and may be run again. */
int trace_run(struct trace *trace, unsigned detail, struct error *why);
void trace_free(struct trace *trace);

/* Whether it was reached through a sample, and so stands for others. */
static inline bool traced_is_sampled(const struct traced *object)
{
	return object->sampled_entry != NO_INDEX;
}

/* Whether it is a later member of a linked list or a tree. */
static inline bool traced_is_member(const struct trace *trace, const struct traced *object)
{
	return object->ordinal && trace->items[object->head].is_list;
}
