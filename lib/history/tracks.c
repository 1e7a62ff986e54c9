#include "lib/history/tracks.h"

#include "lib/base/alloc.h"
#include "lib/model/signal.h"

#include <math.h>

struct derived {
	struct field field;
	int64_t (*compute)(const int64_t *values);
	bool takes_largest; /* of a service's processes, where others take the sum */
};

static int64_t host_used(const int64_t *values)
{
	return difference(values[HOST_mem_total_bytes], values[HOST_mem_available_bytes]);
}

static int64_t process_private(const int64_t *values)
{
	return process_memory(values, MEMORY_PRIVATE);
}

/* Lazily freed memory stays in: it is counted so seldom that each count would show as a fall. */
static int64_t process_native(const int64_t *values)
{
	return process_memory(values, MEMORY_OUTSIDE_HEAP);
}

static int64_t one(const int64_t *values)
{
	return 1;
}

#define GAUGE(id, unit, help) \
	{ \
#id, KIND_GAUGE, UNIT_##unit, NULL, help \
	}

static const struct derived of_host[] = {
	{ GAUGE(used_bytes, BYTES, "Memory that is not available"), host_used },
};
static const struct derived of_processes[] = {
	{ GAUGE(private_bytes, BYTES, "Anonymous and swapped memory"), process_private },
	{ GAUGE(native_bytes, BYTES, "Anonymous and swapped memory, less a Java or Go heap and a metaspace"),
	  process_native },
	{ GAUGE(largest_bytes, BYTES, "Anonymous and swapped memory of the largest process"), process_private,
	  true },
	{ GAUGE(processes, COUNT, "Processes"), one },
};
static const struct derived of_cgroup[] = {
	{ GAUGE(private_bytes, BYTES, "Anonymous and swapped memory"), cgroup_memory },
};
_Static_assert(HOST_FIELD_COUNT + ARRAY_SIZE(of_host) <= MAX_TRACKS, "the host has the most tracks");

static const struct {
	const struct field_table *stored;
	const struct derived *derived;
	size_t derived_count;
} kinds[HISTORY_KIND_COUNT] = {
	[HISTORY_HOST] = { &host_fields, of_host, ARRAY_SIZE(of_host) },
	[HISTORY_PROCESS] = { &process_fields, of_processes, ARRAY_SIZE(of_processes) },
	[HISTORY_SERVICE] = { &process_fields, of_processes, ARRAY_SIZE(of_processes) },
	[HISTORY_CGROUP] = { &cgroup_fields, of_cgroup, ARRAY_SIZE(of_cgroup) },
};

const struct field_table *tracks_stored(enum history_kind kind)
{
	return kinds[kind].stored;
}

size_t tracks_count(enum history_kind kind)
{
	return kinds[kind].stored->count + kinds[kind].derived_count;
}

const struct field *tracks_field(enum history_kind kind, size_t index)
{
	const struct field_table *stored = kinds[kind].stored;
	return index < stored->count ? &stored->items[index]
	                             : &kinds[kind].derived[index - stored->count].field;
}

static void add(double *total, int64_t value, double divisor)
{
	if (value != UNKNOWN)
		*total = (isnan(*total) ? 0 : *total) + (double)value / divisor;
}

void tracks_add(enum history_kind kind, const int64_t *values, const int64_t *before, double seconds,
                double *totals)
{
	const struct field_table *stored = kinds[kind].stored;
	for (size_t i = 0; i < stored->count; i++) {
		double divisor = (double)field_divisor(&stored->items[i]);
		if (stored->items[i].kind == KIND_GAUGE)
			add(&totals[i], values[i], divisor);
		else if (before && seconds > 0)
			add(&totals[i], difference(values[i], before[i]), divisor * seconds);
	}
	for (size_t i = 0; i < kinds[kind].derived_count; i++) {
		const struct derived *derived = &kinds[kind].derived[i];
		double *total = &totals[stored->count + i];
		int64_t value = derived->compute(values);
		if (!derived->takes_largest)
			add(total, value, 1);
		else if (value != UNKNOWN)
			*total = fmax(*total, (double)value);
	}
}
