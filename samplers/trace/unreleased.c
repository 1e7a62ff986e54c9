#include "samplers/trace/unreleased.h"

#include "lib/base/units.h"
#include "samplers/trace/growing.h"

#include <math.h>

static const double LEAST_GAIN_BYTES = MIB, LEAST_SHARE = 0.3;

static uint64_t key_of(const struct trace *trace, const struct native_owners *owners)
{
	struct managed_type type = trace->model->describe(trace->heap, owners->type);
	uint64_t key = census_key(LEVEL_TYPE, hash_mix(hash_text(0, type.name)));
	managed_type_free(&type);
	return key;
}

static const struct native_owners *owners_of(const struct trace *trace, size_t *count)
{
	*count = 0;
	return trace->model->native_owners ? trace->model->native_owners(trace->heap, count) : NULL;
}

void unreleased_count(struct census *census, const struct trace *trace)
{
	size_t count;
	const struct native_owners *owners = owners_of(trace, &count);
	for (size_t i = 0; i < count; i++) {
		double reached_bytes = 0;
		for (const struct traced *object = trace->items; object != trace->items + trace->count;
		     object++)
			reached_bytes += object->is_object && object->type == owners[i].type
			                         ? (double)object->weight * object->bytes
			                         : 0;
		census_at(census, key_of(trace, &owners[i]))->bytes =
			fmax(owners[i].bytes - reached_bytes, 0);
	}
}

/* Of the latest traces in which it has only risen. Where collections do come, three may rise by chance. */
static double steady_rate(const struct censuses *traces, uint64_t key, double known_bytes_per_second)
{
	const struct census *last = censuses_last(traces), *first = last;
	while (first != traces->items && census_bytes(first - 1, key) < census_bytes(first, key))
		first--;
	double gain = census_bytes(last, key) - census_bytes(first, key),
	       span_s = last->time_s - first->time_s,
	       outside =
		       census_gain(first, last, KEY_PRIVATE).bytes - census_gain(first, last, KEY_HEAP).bytes;
	if (last - first + 1 < FEWEST_TRACES + (first != traces->items) || outside < gain / 2 ||
	    gain < fmax(LEAST_GAIN_BYTES, LEAST_SHARE * fmax(known_bytes_per_second * span_s, outside)))
		return 0;
	return gain / span_s;
}

struct unreleased unreleased_find(const struct trace *trace, const struct censuses *traces,
                                  double known_bytes_per_second)
{
	struct unreleased found = { 0 };
	size_t count;
	const struct native_owners *owners = owners_of(trace, &count);
	for (size_t i = 0; i < count && traces->count; i++) {
		uint64_t key = key_of(trace, &owners[i]);
		double rate = steady_rate(traces, key, known_bytes_per_second);
		if (rate > found.bytes_per_second)
			found = (struct unreleased){ &owners[i], rate,
				                     census_bytes(censuses_last(traces), key) };
	}
	return found;
}
