#include "samplers/trace/growing.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#include <math.h>

static const double MAJORITY = 0.6, MIN_ENTRIES = 4, MANY_ENTRIES = 100, MIN_PACE = 0.2, MAX_SHARE = 4;
/* A collection is filling if its entries grow by this share of the percentage by which its bytes do. */
static const double FILLING_SHARE = 0.3;
static const double MAX_FALLEN_SHARE = 0.25; /* of the gain, in all the intervals in which it fell */
static const double LEAST_GAIN_BYTES = 128 * KIB;
/* Of the process's growth. Live objects are flat below the first, unless they steadily gain the second. Other
 * memory is flat below the third. */
static const double FLAT_SHARE = 0.15, CREEPING_SHARE = 0.005, OTHER_SHARE = 0.4;
/* V8 lets its old generation grow to four times what is live, and less when there is much. */
static const double MAX_GARBAGE_FACTOR = 3, MAX_GARBAGE_BYTES = 128 * MIB;

struct search {
	const struct places *places;
	const struct censuses *traces;
	struct growing_places *found;
};

/* The first quarter of a long series may hold the end of a warm-up. */
static struct proof span_of(const struct censuses *traces, double expected_bytes_per_second)
{
	const struct census *last = censuses_last(traces), *before = traces->items;
	while (before + FEWEST_TRACES < last &&
	       before[1].time_s <= traces->items[0].time_s + censuses_span_s(traces) / 4)
		before++;
	const struct census *between = before + 1;
	while (between + 1 < last && between[0].time_s + between[1].time_s < before->time_s + last->time_s)
		between++;
	return (struct proof){ before, between, last, expected_bytes_per_second };
}

static struct tally gain_of(const struct search *search, uint32_t place)
{
	return proof_gain(&search->found->proof, search->places->items[place].key);
}

/* Entries are counted exactly. So where their sizes vary too much for the bytes to be sure, they are the
 * proof. */
static bool is_shown_by_entries(const struct search *search, const struct place *place)
{
	const struct proof *proof = &search->found->proof;
	struct tally gain = proof_gain(proof, place->key), live = proof_gain(proof, KEY_USED);
	const struct tally *now = census_find(proof->after, place->key);
	double expected_bytes = proof->expected_bytes_per_second * proof_span_s(proof),
	       error = tally_error(&gain);
	for (const struct census *trace = proof->before; trace < proof->after; trace++)
		if (!census_find(trace, place->key) ||
		    census_gain(trace, trace + 1, place->key).size <
		            MIN_PACE * gain.size * (trace[1].time_s - trace->time_s) / proof_span_s(proof))
			return false;
	double bytes = now->bytes * gain.size / now->size;
	return !place->is_sampled && error > 0 && gain.size >= MANY_ENTRIES &&
	       fabs(bytes - gain.bytes) <= 3 * error &&
	       fmin(bytes, gain.bytes) >= FILLING_SHARE * expected_bytes &&
	       fmax(bytes, gain.bytes) <= MAX_SHARE * expected_bytes && live.bytes >= gain.bytes / 2;
}

/* A queue that only varies in length is told from a leak by how much it fell in between. */
static bool is_shown(const struct search *search, uint32_t index)
{
	const struct proof *proof = &search->found->proof;
	const struct place *place = &search->places->items[index];
	double fallen_bytes = 0, gain_bytes = gain_of(search, index).bytes;
	for (const struct census *trace = proof->before; trace < proof->after; trace++) {
		struct tally gain = census_gain(trace, trace + 1, place->key);
		/* A trace that met a collection may have missed the place. */
		if (census_find(trace + 1, place->key))
			fallen_bytes += fmax(-gain.bytes - 2 * tally_error(&gain), 0);
	}
	return gain_bytes >= LEAST_GAIN_BYTES && fallen_bytes <= MAX_FALLEN_SHARE * gain_bytes &&
	       (proof_shows(proof, place->key, search->places->items[place->family].key) ||
	        is_shown_by_entries(search, place));
}

/* The child that gains most, or NO_INDEX. */
static uint32_t best_child(const struct search *search, uint32_t parent, bool only_entries)
{
	uint32_t best = NO_INDEX;
	for (uint32_t i = parent + 1; i < search->places->count; i++) {
		const struct place *place = &search->places->items[i];
		if (place->parent == parent && (!only_entries || place->kind == REFERENCE_ENTRY) &&
		    (best == NO_INDEX || gain_of(search, i).bytes > gain_of(search, best).bytes))
			best = i;
	}
	return best;
}

/* With `share` 0, any steady gain of entries will do. */
static bool gains_entries(const struct search *search, uint32_t index, double share)
{
	const struct proof *proof = &search->found->proof;
	uint64_t key = search->places->items[index].key;
	const struct tally *now = census_find(proof->after, key);
	struct tally gain = gain_of(search, index);
	return gain.size >= MIN_ENTRIES && gain.size / now->size >= share * gain.bytes / now->bytes &&
	       census_gain(proof->before, proof->between, key).size > 0 &&
	       census_gain(proof->between, proof->after, key).size > 0;
}

static void add(struct search *search, uint32_t holder)
{
	bool has_entries = gains_entries(search, holder, 0);
	uint32_t objects = has_entries && !search->places->items[holder].is_list
	                           ? best_child(search, holder, true)
	                           : NO_INDEX;
	/* The first trace may have missed it, or found it by another way. */
	struct proof span = search->found->proof;
	uint64_t key = search->places->items[holder].key;
	span.before = census_find(span.before, key) ? span.before : span.between;
	double rate = proof_gain(&span, key).bytes / proof_span_s(&span);
	*ARRAY_PUSH(search->found) =
		(struct growing_place){ holder, objects == NO_INDEX ? holder : objects, has_entries, rate };
	search->found->bytes_per_second += rate;
}

/* From a place that grows, down to the collection whose new entries are the cause. `fallback` is the
 * outermost so far that gains some. */
static void descend(struct search *search, uint32_t index, uint32_t fallback)
{
	size_t known = search->found->count;
	if (gains_entries(search, index, FILLING_SHARE)) {
		add(search, index);
		return;
	}
	if (fallback == NO_INDEX && gains_entries(search, index, 0))
		fallback = index;
	uint32_t best = best_child(search, index, false);
	if (best != NO_INDEX && gain_of(search, best).bytes >= MAJORITY * gain_of(search, index).bytes) {
		descend(search, best, fallback);
		return;
	}
	for (uint32_t i = index + 1; i < search->places->count && fallback == NO_INDEX; i++)
		if (search->places->items[i].parent == index && is_shown(search, i))
			descend(search, i, NO_INDEX);
	if (search->found->count == known)
		add(search, fallback == NO_INDEX ? index : fallback);
}

/* Perhaps only one field of a collection's new entries grows evenly enough to pass the test. The cause is
 * still the collection. */
static uint32_t filling_above(const struct search *search, uint32_t shown)
{
	const struct place *places = search->places->items;
	uint32_t filling = shown;
	for (uint32_t i = shown; places[i].parent != NO_INDEX; i = places[i].parent)
		if (places[i].kind == REFERENCE_ENTRY &&
		    gains_entries(search, places[i].parent, FILLING_SHARE) &&
		    gain_of(search, places[i].parent).bytes >= MAJORITY * gain_of(search, shown).bytes &&
		    gain_of(search, places[i].parent).size >= MAJORITY * gain_of(search, i).blocks &&
		    gain_of(search, i).blocks >= MIN_ENTRIES)
			filling = places[i].parent;
	return filling;
}

static bool is_explained(const struct search *search, uint32_t index)
{
	for (size_t i = 0; i < search->found->count; i++)
		if (places_is_within(search->places, index, search->found->items[i].holder))
			return true;
	return false;
}

struct growing_places growing_find(const struct places *places, const struct censuses *traces,
                                   double known_bytes_per_second)
{
	struct growing_places found = { 0 };
	struct search search = { places, traces, &found };
	if (traces->count < FEWEST_TRACES)
		return found;
	found.proof = span_of(traces, known_bytes_per_second);
	if (known_bytes_per_second <= 0)
		found.proof.expected_bytes_per_second =
			fmax(proof_gain(&found.proof, KEY_USED).bytes, LEAST_GAIN_BYTES) /
			proof_span_s(&found.proof);
	/* A leak may lie beside a cache whose sample is too noisy for their common variable to show it. */
	SCOPED bool *is_searched = xcalloc(places->count + 1, sizeof *is_searched);
	for (uint32_t i = 0; i < places->count; i++) {
		uint32_t parent = places->items[i].parent;
		bool is_below_searched = parent != NO_INDEX && is_searched[parent];
		is_searched[i] = is_below_searched || is_shown(&search, i);
		if (!is_below_searched && is_searched[i] && !is_explained(&search, i))
			descend(&search, filling_above(&search, i), NO_INDEX);
	}
	return found;
}

bool growing_is_unseen(const struct censuses *traces, double known_bytes_per_second)
{
	if (traces->count < 2)
		return false;
	struct proof proof = span_of(traces, known_bytes_per_second);
	struct tally heap = proof_gain(&proof, KEY_HEAP);
	double expected_bytes = fmax(known_bytes_per_second * proof_span_s(&proof),
	                             heap.size >= LEAST_GAIN_BYTES ? heap.size : 0);
	return expected_bytes > 0 && proof_gain(&proof, KEY_USED).bytes < FLAT_SHARE * expected_bytes &&
	       proof_gain(&proof, KEY_PRIVATE).bytes - heap.bytes < OTHER_SHARE * expected_bytes;
}

bool growing_is_garbage(const struct censuses *traces, double known_bytes_per_second, bool fills_its_heap)
{
	if (traces->count < FEWEST_TRACES || known_bytes_per_second <= 0)
		return false;
	struct proof proof = span_of(traces, known_bytes_per_second);
	struct tally live = proof_gain(&proof, KEY_USED);
	double expected_bytes = known_bytes_per_second * proof_span_s(&proof),
	       heap_bytes = census_bytes(proof.after, KEY_HEAP);
	/* A few new objects may keep much memory that a trace does not see, such as compiled code. */
	bool creeps = live.bytes - 2 * tally_error(&live) >
	                      fmax(LEAST_GAIN_BYTES, CREEPING_SHARE * expected_bytes) &&
	              census_gain(proof.before, proof.between, KEY_USED).bytes > live.bytes / 8 &&
	              census_gain(proof.between, proof.after, KEY_USED).bytes > live.bytes / 8;
	struct tally heap = proof_gain(&proof, KEY_HEAP);
	bool live_is_flat = !creeps && live.bytes + 2 * tally_error(&live) < FLAT_SHARE * expected_bytes;
	bool marked_is_flat = heap.size < OTHER_SHARE * expected_bytes;
	bool native_is_flat =
		proof_gain(&proof, KEY_PRIVATE).bytes - heap.bytes < OTHER_SHARE * expected_bytes;
	double most_heap_bytes = MAX_GARBAGE_FACTOR * census_bytes(proof.after, KEY_USED) + MAX_GARBAGE_BYTES;
	return heap_bytes > 0 && live_is_flat && marked_is_flat && native_is_flat &&
	       (fills_its_heap || heap_bytes <= most_heap_bytes);
}
