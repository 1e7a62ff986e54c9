/* The holders that the snapshots show to grow, and what it is that grows in each. */
#pragma once

#include "samplers/graph/counted.h"
#include "samplers/graph/proof.h"
#include "samplers/graph/snapshot.h"

struct growing_holder {
	const struct holding *holding; /* a holder, or a whole family */
	const struct holding *objects; /* the path or the leaf under it that gains most */
	const char *type;              /* of the typed blocks that gain most, or NULL */
	enum reach_state state;
	double bytes_per_second;
	double blocks_per_second, block_bytes; /* of `objects` */
	bool is_mixed;                         /* `objects` are only a part of the gain */
};

struct growing_holders {
	struct growing_holder *items;
	size_t count, capacity;
	struct heap_snapshot *snapshot;
	struct proof proof;
};

/* The proof's last snapshot must be this one. The caller frees the items. */
struct growing_holders retention_find(struct heap_snapshot *snapshot, const struct proof *proof);
/* Whether the object at that address is among the holder's. */
bool retention_holds(const struct growing_holders *all, const struct growing_holder *holder,
                     uint64_t address);
/* For one in REACH_HELD: whether stale pointers, such as into a free list, could explain its gain. */
bool retention_may_be_stale(const struct growing_holders *all, const struct growing_holder *holder);
/* What its blocks have to do with the objects of a runtime that counts references. */
struct object_growth retention_of_objects(const struct growing_holders *all,
                                          const struct growing_holder *holder);
/* For native memory that such objects own: fills `out` with the bytes of each owner of that type, by address.
 * Gives their sum less half of the gain. A collection that holds this much must hold some of the gain. */
double retention_list_owners(const struct growing_holders *all, const struct growing_holder *holder,
                             const char *type, struct hash_table *out);
