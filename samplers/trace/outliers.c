#include "samplers/trace/outliers.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum {
	LARGE_ENTRY_BYTES = 1024,
	OUTLIER_FACTOR = 8, /* times the mean */
	MAX_PROBED_FIELDS = 24,
	MAX_PROBES = 100000,
	MAX_PROBED_ENTRIES = 16384, /* of a walker that samples */
	MAX_REGISTRY_ENTRIES = 4096,
	MAX_SEARCHED_ENTRIES = 1 << 20, /* of one collection, which bounds the sampler's memory */
	MAX_SEARCH_PROBES = 8000000,
	SEARCH_DEPTH = 3,
	MAX_SPARE_RECORDS = 1 << 16,
};

struct probed {
	struct probed_object {
		uint64_t address;
		uint16_t role, depth;
	} items[1 + MAX_PROBED_FIELDS];
	size_t count;
	uint64_t largest_bytes, bytes;
	uint32_t singleton_type;
};

static void add_fields(struct prober *prober, struct probed *probed, const struct managed_object *object,
                       uint16_t depth)
{
	struct references *within = &prober->within;
	references_gather(within, prober->model, prober->heap, object, 0);
	within->count = MIN(within->count, MAX_PROBED_FIELDS);
	references_resolve(within, prober->model, prober->heap);
	for (size_t i = 0; i < within->count && probed->count < ARRAY_SIZE(probed->items); i++) {
		const struct managed_reference *field = &within->items[i];
		bool is_new = field->address && !field->is_last_resort &&
		              hash_table_get(prober->seen, field->address) == NO_INDEX;
		for (size_t k = 0; k < probed->count; k++)
			is_new &= probed->items[k].address != field->address;
		if (is_new)
			probed->items[probed->count++] =
				(struct probed_object){ field->address, field->role, depth };
	}
}

/* The entry, and what its fields lead to up to `depth` steps away. A collection counts by its table. */
static struct probed probe(struct prober *prober, const struct managed_reference *entry, unsigned depth)
{
	struct probed probed = { { { entry->address, entry->role } }, 1, .singleton_type = NO_INDEX };
	for (size_t i = 0; i < probed.count && entry->address && entry->kind == REFERENCE_ENTRY; i++) {
		struct managed_object object = { probed.items[i].address, probed.items[i].role,
			                         .is_probed = true };
		if (!prober->model->inspect(prober->heap, &object))
			continue;
		probed.bytes += object.bytes + object.hidden_bytes;
		probed.largest_bytes = MAX(probed.largest_bytes, object.bytes + object.hidden_bytes);
		if (!i && object.may_be_singleton)
			probed.singleton_type = object.type;
		if (probed.items[i].depth < depth && !object.is_collection)
			add_fields(prober, &probed, &object, probed.items[i].depth + 1);
	}
	return probed;
}

/* Singletons are kept in registries, which are small, so most of their extra probes go to those. */
static size_t probes_left(const struct prober *prober, size_t entries)
{
	size_t most = MAX_PROBES;
	if (prober->model->has_singletons)
		most *= entries <= MAX_REGISTRY_ENTRIES ? 8 : 2;
	return most - MIN(prober->probes, most);
}

uint32_t outliers_affordable_entries(const struct prober *prober)
{
	uint32_t entries = MAX_PROBED_ENTRIES;
	while (entries && probes_left(prober, entries) < 2 * (size_t)entries)
		entries /= 4;
	return entries;
}

static void visit_large(const struct references *references, const double *bytes, managed_visitor *visit,
                        void *context)
{
	double least = 0;
	size_t large = 0;
	for (size_t i = 0; i < references->count; i++)
		least += OUTLIER_FACTOR * bytes[i] / references->entries;
	least = MAX(least, LARGE_ENTRY_BYTES);
	for (size_t i = 0; i < references->count; i++)
		large += bytes[i] >= least;
	for (size_t i = 0; i < references->count && large <= MAX_LARGE_ENTRIES; i++)
		if (bytes[i] >= least)
			visit(context, &references->items[i]);
}

static void visit_singletons(const struct references *references, const uint32_t *types,
                             managed_visitor *visit, void *context)
{
	struct hash_table only = { 0 }; /* by type, the index of its entry, or `count` if there are several */
	size_t count = references->count;
	for (size_t i = 0; i < count; i++) {
		uint32_t *index = hash_table_at(&only, types[i] + UINT64_C(1));
		*index = (uint32_t)(*index == NO_INDEX ? i : count);
	}
	for (size_t i = 0; i < count && only.count <= MAX_REGISTRY_ENTRIES; i++)
		if (types[i] != NO_INDEX && hash_table_get(&only, types[i] + UINT64_C(1)) == i)
			visit(context, &references->items[i]);
	hash_table_free(&only);
}

void outliers_find(struct prober *prober, struct references *references, managed_visitor *visit,
                   void *context)
{
	size_t left = probes_left(prober, references->entries);
	if (references->shift || references->count > left)
		return;
	references_resolve(references, prober->model, prober->heap);
	unsigned depth = references->count * MAX_PROBED_FIELDS / 4 <= left ? 1 : 0;
	SCOPED double *bytes = xcalloc(references->count + 1, sizeof *bytes);
	SCOPED uint32_t *types = xcalloc(references->count + 1, sizeof *types);
	for (size_t i = 0; i < references->count; i++) {
		struct probed probed = probe(prober, &references->items[i], depth);
		prober->probes += probed.count;
		bytes[i] = (double)probed.largest_bytes;
		types[i] = probed.singleton_type;
	}
	visit_large(references, bytes, visit, context);
	if (prober->model->has_singletons)
		visit_singletons(references, types, visit, context);
}

struct candidates {
	struct candidate {
		uint64_t address, note;
		uint32_t entry;
		uint16_t role;
	} * items;
	size_t count, capacity;
	size_t references; /* with those that are no candidates */
};

static void take_candidate(void *context, const struct managed_reference *reference)
{
	struct candidates *candidates = context;
	if (reference->kind != REFERENCE_ENTRY || candidates->count == 2 * (size_t)MAX_SEARCHED_ENTRIES)
		return;
	candidates->references++;
	if (reference->address && !reference->key)
		*ARRAY_PUSH(candidates) = (struct candidate){ reference->address, reference->note,
			                                      reference->entry, reference->role };
}

static int by_address(const void *a, const void *b)
{
	uint64_t left = ((const struct candidate *)a)->address,
		 right = ((const struct candidate *)b)->address;
	return (left > right) - (left < right);
}

static struct managed_reference resolved(const struct prober *prober, const struct candidate *candidate)
{
	struct managed_reference reference = { candidate->address, .entry = candidate->entry,
		                               .role = candidate->role, .kind = REFERENCE_ENTRY,
		                               .note = candidate->note };
	if (prober->model->resolve)
		prober->model->resolve(prober->heap, &reference);
	return reference;
}

/* The largest entries so far, in descending order. */
struct ranking {
	struct ranked {
		size_t index;
		uint64_t bytes;
	} items[MAX_LARGE_ENTRIES];
};

static void rank(struct ranking *ranking, size_t index, uint64_t bytes)
{
	size_t at = MAX_LARGE_ENTRIES - 1;
	if (bytes <= ranking->items[at].bytes)
		return;
	for (; at && ranking->items[at - 1].bytes < bytes; at--)
		ranking->items[at] = ranking->items[at - 1];
	ranking->items[at] = (struct ranked){ index, bytes };
}

void outliers_search(struct prober *prober, struct managed_object collection, uint32_t entries,
                     struct large_entries *found)
{
	const struct object_model *model = prober->model;
	struct candidates candidates = { 0 };
	struct ranking ranking = { 0 };
	size_t records_before = model->records(prober->heap), done = 0;
	*found = (struct large_entries){ 0 };
	collection.is_searched = true, collection.all_entries_up_to = MAX_SEARCHED_ENTRIES;
	if (entries > MAX_SEARCHED_ENTRIES || prober->search_probes >= MAX_SEARCH_PROBES ||
	    !model->inspect(prober->heap, &collection))
		return;
	model->references(prober->heap, &collection, take_candidate, &candidates);
	/* In the order of their addresses, each page is read about once. */
	if (candidates.count)
		qsort(candidates.items, candidates.count, sizeof *candidates.items, by_address);
	size_t records = model->records(prober->heap);
	double bytes = 0;
	for (; done < candidates.count && prober->search_probes < MAX_SEARCH_PROBES &&
	       model->may_search(prober->heap);
	     done++) {
		struct managed_reference entry = resolved(prober, &candidates.items[done]);
		struct probed probed = probe(prober, &entry, SEARCH_DEPTH);
		prober->search_probes += probed.count;
		bytes += (double)probed.bytes;
		rank(&ranking, done, probed.bytes);
		if (model->records(prober->heap) > records + MAX_SPARE_RECORDS)
			model->forget(prober->heap, records);
	}
	while (found->count < MAX_LARGE_ENTRIES &&
	       (double)ranking.items[found->count].bytes >= bytes / MAX(entries, 1) + LARGE_ENTRY_BYTES)
		found->count++;
	model->forget(prober->heap, found->count ? records : records_before);
	for (size_t i = 0; i < found->count; i++)
		found->items[i] = resolved(prober, &candidates.items[ranking.items[i].index]);
	found->is_complete = done == candidates.count && candidates.references >= entries - entries / 8;
	free(candidates.items);
}
