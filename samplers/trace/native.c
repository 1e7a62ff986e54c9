#include "samplers/trace/native.h"

#include "lib/base/alloc.h"
#include "samplers/graph/count.h"
#include "samplers/graph/counted.h"

#include <math.h>
#include <sys/param.h>

enum {
	FIRST_ENTRIES = 2, /* are not counted, as they also claim what all entries share */
	MEASURED_ENTRIES = 5,
	ENTRIES = FIRST_ENTRIES + MEASURED_ENTRIES,
	MAX_COLLECTIONS = 8,
	MAX_WORDS = 3000000,
	MAX_BLOCKS = 200000,
	MAX_SCANNED_BYTES = 16 << 10,
	CACHE_PAGES = 512,
};
static const double LEAST_GAINED_ENTRIES = 16, LEAST_PACE = 0.2, LEAST_SHARE = 0.4, MOST_SHARE = 3;

struct native_walk {
	const struct places *places;
	const struct heaps *heaps;
	struct page_cache cache;
	struct hash_table seen;
	struct {
		struct heap_object *items;
		size_t count, capacity;
	} pending;
	size_t words;
};

static bool is_spent(const struct native_walk *walk)
{
	return walk->words > MAX_WORDS || walk->seen.count > MAX_BLOCKS;
}

/* Gives the bytes of the blocks that it is the first to point to. */
static double follow_block(struct native_walk *walk, struct heap_object from)
{
	uint64_t end = from.address + MIN(object_usable_bytes(&from), MAX_SCANNED_BYTES), word;
	double bytes = 0;
	for (uint64_t address = from.address;
	     address + sizeof word <= end && page_cache_read(&walk->cache, address, &word, sizeof word);
	     address += sizeof word, walk->words++) {
		struct heap_object block;
		struct counted_object object;
		if (!spans_find_grown(&walk->heaps->spans, word) ||
		    hash_table_get(&walk->seen, word) != NO_INDEX ||
		    !counted_find(walk->heaps, word, &walk->cache, &block, &object) || object.type ||
		    hash_table_get(&walk->seen, block.address) != NO_INDEX)
			continue;
		*hash_table_at(&walk->seen, block.address) = 0;
		*ARRAY_PUSH(&walk->pending) = block;
		bytes += (double)object_backed_bytes(walk->heaps->target.process, &block);
	}
	return bytes;
}

static double owned_bytes(struct native_walk *walk, uint64_t address)
{
	struct heap_object block;
	struct counted_object object;
	if (!counted_find(walk->heaps, address, &walk->cache, &block, &object) || !object.type ||
	    object.counts_all)
		return 0;
	double bytes = follow_block(walk, block);
	while (walk->pending.count && !is_spent(walk))
		bytes += follow_block(walk, walk->pending.items[--walk->pending.count]);
	return bytes;
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* For each object, the entry of that collection through which it was reached, or 0. The caller frees it. */
static uint32_t *find_entries(const struct places *places, uint32_t holder)
{
	const struct trace *trace = places->trace;
	uint32_t *entries = xcalloc(trace->count + 1, sizeof *entries);
	for (uint32_t i = 1; i < trace->count; i++) {
		uint32_t parent = trace->items[i].parent;
		if (parent >= i || !trace->items[i].is_object)
			continue;
		if (entries[parent])
			entries[i] = entries[parent];
		else if (trace->items[i].kind == REFERENCE_ENTRY && places->of_object[parent] == holder)
			entries[i] = i;
	}
	return entries;
}

/* The median native bytes of its last entries. `objects` becomes the place of one that owns some. */
static double measure_entry(struct native_walk *walk, uint32_t holder, uint32_t *objects)
{
	const struct places *places = walk->places;
	const struct trace *trace = places->trace;
	SCOPED uint32_t *entries = find_entries(places, holder);
	double bytes[ENTRIES] = { 0 };
	size_t count = 0;
	for (uint32_t last = (uint32_t)trace->count, path_hash = 0; count < ENTRIES && last--;) {
		/* A key and its value have the same hash, and count as one entry. */
		if (entries[last] != last || !last || (count && trace->items[last].path_hash == path_hash))
			continue;
		path_hash = trace->items[last].path_hash;
		for (uint32_t i = last - 1; i < trace->count && !is_spent(walk); i++) {
			if (!entries[i] || trace->items[entries[i]].path_hash != path_hash)
				continue;
			double own = owned_bytes(walk, trace->items[i].address);
			if (own > 0 && places->of_object[entries[i]] != holder)
				*objects = places->of_object[entries[i]];
			bytes[count] += own;
		}
		count++;
	}
	qsort(bytes + FIRST_ENTRIES, MEASURED_ENTRIES, sizeof *bytes, ascending);
	return is_spent(walk) ? 0 : bytes[FIRST_ENTRIES + MEASURED_ENTRIES / 2];
}

static bool keeps_pace(const struct census *before, const struct census *after, uint64_t key, double rate)
{
	return census_gain(before, after, key).size >= LEAST_PACE * rate * (after->time_s - before->time_s);
}

/* In entries a second. 0 unless it is steady. */
static double entry_rate(const struct proof *proof, uint64_t key)
{
	double gain = proof_gain(proof, key).size, rate = gain / proof_span_s(proof);
	return gain >= LEAST_GAINED_ENTRIES && keeps_pace(proof->before, proof->between, key, rate) &&
	                       keeps_pace(proof->between, proof->after, key, rate)
	               ? rate
	               : 0;
}

/* It takes the place of what was found within it. */
static void add_place(struct growing_places *found, const struct places *places, struct growing_place added)
{
	size_t kept = 0;
	for (size_t i = 0; i < found->count; i++) {
		if (places_is_within(places, found->items[i].holder, added.holder))
			found->bytes_per_second -= found->items[i].bytes_per_second;
		else
			found->items[kept++] = found->items[i];
	}
	found->count = kept;
	*ARRAY_PUSH(found) = added;
	found->bytes_per_second += added.bytes_per_second;
}

void growing_add_native(struct growing_places *found, const struct places *places, const struct heaps *heaps,
                        double known_bytes_per_second)
{
	const struct proof *proof = &found->proof;
	if (!heaps_counted(heaps) || !proof->between)
		return;
	struct native_walk walk = { places, heaps, { heaps->target.process, CACHE_PAGES } };
	double expected = known_bytes_per_second > 0
	                          ? known_bytes_per_second
	                          : proof_gain(proof, KEY_PRIVATE).bytes / proof_span_s(proof);
	for (uint32_t i = 0, measured = 0;
	     i < places->count && measured < MAX_COLLECTIONS && !is_spent(&walk) &&
	     found->bytes_per_second < LEAST_SHARE * expected;
	     i++) {
		struct growing_place place = { i, i, .gains_entries = true };
		double entries = entry_rate(proof, places->items[i].key);
		if (entries <= 0)
			continue;
		measured++;
		place.native_bytes = measure_entry(&walk, i, &place.objects);
		place.bytes_per_second = entries * place.native_bytes +
		                         proof_gain(proof, places->items[i].key).bytes / proof_span_s(proof);
		if (place.native_bytes > 0 && place.bytes_per_second >= LEAST_SHARE * expected &&
		    place.bytes_per_second <= MOST_SHARE * expected)
			add_place(found, places, place);
	}
	page_cache_free(&walk.cache);
	hash_table_free(&walk.seen);
	free(walk.pending.items);
}
