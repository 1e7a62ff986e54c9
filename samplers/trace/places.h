/* A trace summed up by where its objects are: `app.cache._orders`, `bus → _events.config[*]`. All entries of
 * one type in a collection are one place, and so are the members of a linked list. A place has the same key
 * in every trace. */
#pragma once

#include "samplers/graph/census.h"
#include "samplers/trace/trace.h"

struct place {
	uint64_t key;
	uint32_t parent; /* NO_INDEX for an anchor, a root or a singleton, each of which starts a family */
	uint32_t family; /* the place that starts it */
	uint32_t above; /* the place before it on its path: its parent, except that a singleton has one too */
	uint32_t type;  /* of an example */
	enum reference_kind kind;
	bool is_list;
	bool is_sampled; /* so the number of its entries is an estimate too */
	struct managed_name name;
};

/* Only those that hold much. Each comes after its parent. */
struct places {
	struct trace *trace;
	struct place *items;
	size_t count, capacity;
	uint32_t *of_object; /* the nearest above each object, or NO_INDEX */
	struct {
		struct managed_type *items;
		size_t count, capacity;
		struct hash_table by_id;
	} types;
};

/* In the census, a place's `bytes` are of all below it, its `blocks` are its objects, and its `size` is their
 * entries. */
struct census places_count(struct places *places, struct trace *trace);
/* The address holds until the next call. */
const struct managed_type *places_type(struct places *places, uint32_t type);
/* Whether it is the other, or lies below it. */
bool places_is_within(const struct places *places, uint32_t place, uint32_t other);
void places_free(struct places *places);
