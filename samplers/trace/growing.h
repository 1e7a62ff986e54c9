/* The collections of a managed heap that are shown to grow, by its traces so far. */
#pragma once

#include "samplers/graph/proof.h"
#include "samplers/trace/places.h"

enum { FEWEST_TRACES = 3 };

struct growing_place {
	uint32_t holder;
	uint32_t objects; /* the entries under it that gain most, or itself */
	bool gains_entries;
	double bytes_per_second;
	double native_bytes; /* that each entry owns beyond what is traced, or 0 */
};

struct growing_places {
	struct growing_place *items;
	size_t count, capacity;
	struct proof proof;
	double bytes_per_second; /* of them all */
};

/* The places must be of the last trace. `known_bytes_per_second` may be 0. The caller frees the items. */
struct growing_places growing_find(const struct places *places, const struct censuses *traces,
                                   double known_bytes_per_second);
/* Whether the heap rises, but not by the objects that the traces have met. */
bool growing_is_unseen(const struct censuses *traces, double known_bytes_per_second);
/* Whether the process's rise is garbage: its live objects and its other memory are flat, and the rest of its
 * heap is no more than a collector lets pile up. */
bool growing_is_garbage(const struct censuses *traces, double known_bytes_per_second, bool fills_its_heap);
