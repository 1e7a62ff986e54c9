/* One entry among thousands may be what grows, and a sample would miss it or take it for thousands. A probe
 * reads just enough of an entry to tell whether it is unusually large. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/trace/entries.h"

enum { MAX_LARGE_ENTRIES = 64, LARGE_ENTRY_BYTES = 1024, MAX_PROBED_FIELDS = 24 };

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
	bool is_complete; /* about all entries were probed */
};

/* Its own size, or that of the largest object that only it refers to. Notes its type if it may be a
 * singleton. */
double probe_entry(struct prober *prober, const struct managed_reference *entry, bool looks_within,
                   uint32_t *type);
/* Probes every entry of a collection, and more deeply. That is dear, so one trace has only so many probes. */
void search_entries(struct prober *prober, struct managed_object collection, uint32_t entries,
                    struct large_entries *found);
