#include "samplers/trace/owners.h"

#include "lib/base/alloc.h"
#include "samplers/trace/wording.h"

static const double LEAST_FAN_OUT = 4;

/* Of the collections whose entries hold that much, the one with most entries. */
static uint32_t find_collection(const struct places *places, const struct census *census, double least_bytes)
{
	uint32_t best = NO_INDEX;
	double most = LEAST_FAN_OUT;
	for (uint32_t i = 0; i < places->count; i++) {
		const struct place *place = &places->items[i];
		const struct tally *own = census_find(census, place->key);
		uint32_t holder = place->is_list                   ? i
		                  : place->kind == REFERENCE_ENTRY ? place->parent
		                                                   : NO_INDEX;
		if (own->bytes < least_bytes || holder == NO_INDEX)
			continue;
		double fan_out = (place->is_list ? own->size : own->blocks) /
		                 census_find(census, places->items[holder].key)->blocks;
		if (fan_out > most) {
			best = holder;
			most = fan_out;
		}
	}
	return best;
}

bool trace_find_holder(struct trace *trace, const struct hash_table *owned_bytes, double least_bytes,
                       struct retention *out)
{
	SCOPED float *own_bytes = xcalloc(trace->count + 1, sizeof *own_bytes);
	struct places places;
	/* For one count, each object weighs only the native memory that it owns. */
	for (size_t i = 0; i < trace->count; i++) {
		uint32_t bytes = hash_table_get(owned_bytes, trace->items[i].address);
		own_bytes[i] = trace->items[i].bytes;
		trace->items[i].bytes = bytes == NO_INDEX ? 0 : (float)bytes;
	}
	struct census census = places_count(&places, trace);
	for (size_t i = 0; i < trace->count; i++)
		trace->items[i].bytes = own_bytes[i];
	uint32_t holder = find_collection(&places, &census, least_bytes);
	if (holder != NO_INDEX)
		place_set_path(out, &places, holder);
	census_free(&census);
	places_free(&places);
	return holder != NO_INDEX;
}
