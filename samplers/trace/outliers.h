/* One entry among thousands may be what grows, and a sample would either miss it or count it thousands of
 * times. So before a collection is sampled, its entries are probed: each is read just enough to tell whether
 * it is unusually large. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/trace/entries.h"

enum { MAX_LARGE_ENTRIES = 64 };

/* For one trace, which can afford only so many probes. */
struct prober {
	const struct object_model *model;
	void *heap;
	const struct hash_table *seen; /* objects that have a holder already */
	struct references within;
	size_t probes, search_probes;
};

struct large_entries {
	struct managed_reference items[MAX_LARGE_ENTRIES];
	size_t count;
	bool is_complete; /* nearly all entries were probed */
};

/* The size of the largest collection whose entries can all still be probed. */
uint32_t outliers_affordable_entries(const struct prober *prober);
/* Visits the entries that no sample should stand for: the large ones, and those that are the only one of
 * their type. Does nothing if the references were thinned already, or are too many. */
void outliers_find(struct prober *prober, struct references *references, managed_visitor *visit,
                   void *context);
/* For a collection that is too large for that. It probes more deeply too, and costs far more. */
void outliers_search(struct prober *prober, struct managed_object collection, uint32_t entries,
                     struct large_entries *found);
