#include "lib/history/tracks.h"

#include "lib/base/alloc.h"
#include "lib/model/signal.h"

#include <math.h>
#include <string.h>

const char *const history_kind_names[HISTORY_KIND_COUNT] = { "host", "process",   "service", "cgroup",
	                                                     "disk", "interface", "netns",   "filesystem" };

struct derived {
	struct field field;
	int64_t (*compute)(const int64_t *values);
	bool takes_largest; /* of a service's processes, where others take the sum */
};

static int64_t host_used(const int64_t *values)
{
	return difference(values[HOST_mem_total_bytes], values[HOST_mem_available_bytes]);
}

static int64_t host_busy(const int64_t *values)
{
	return plus_optional(values[HOST_cpu_user_seconds], values[HOST_cpu_system_seconds]);
}

static int64_t space_used(const int64_t *values)
{
	return values[DEVICE_used_bytes - device_classes[DEVICE_FILESYSTEM].first];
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
	{ { "cpu_busy_seconds", KIND_COUNTER, UNIT_SECONDS, NULL, "CPU time in user mode and in the kernel" },
	  host_busy },
};
static const struct derived of_processes[] = {
	{ GAUGE(private_bytes, BYTES, "Anonymous and swapped memory"), process_private },
	{ GAUGE(native_bytes, BYTES,
	        "Anonymous and swapped memory, without any Java or Go heap or metaspace"),
	  process_native },
	{ GAUGE(largest_bytes, BYTES, "Anonymous and swapped memory of the largest process"), process_private,
	  true },
	{ GAUGE(processes, COUNT, "Processes"), one },
};
static const struct derived of_cgroup[] = {
	{ GAUGE(private_bytes, BYTES, "Anonymous and swapped memory"), cgroup_memory },
};
_Static_assert(PROCESS_FIELD_COUNT + ARRAY_SIZE(of_processes) == PROCESS_TRACKS,
               "tracks.h and service_sample list them");
_Static_assert(HOST_FIELD_COUNT + ARRAY_SIZE(of_host) <= MAX_TRACKS, "the host has the most tracks");
_Static_assert((int)PROCESS_FIELD_COUNT <= MAX_MEMBER_FIELDS &&
                       (int)CGROUP_FIELD_COUNT <= MAX_MEMBER_FIELDS &&
                       (int)DEVICE_FIELD_COUNT <= MAX_MEMBER_FIELDS,
               "raise it");

static const struct {
	const struct field_table *stored;
	const struct derived *derived;
	size_t derived_count;
	int64_t (*level)(const int64_t *values);
} kinds[HISTORY_KIND_COUNT] = {
	[HISTORY_HOST] = { &host_fields, of_host, ARRAY_SIZE(of_host) },
	[HISTORY_PROCESS] = { &process_fields, of_processes, ARRAY_SIZE(of_processes), process_private },
	[HISTORY_SERVICE] = { &process_fields, of_processes, ARRAY_SIZE(of_processes), process_private },
	[HISTORY_CGROUP] = { &cgroup_fields, of_cgroup, ARRAY_SIZE(of_cgroup), cgroup_memory },
	[HISTORY_DISK] = { &device_classes[DEVICE_DISK].fields },
	[HISTORY_INTERFACE] = { &device_classes[DEVICE_INTERFACE].fields },
	[HISTORY_NETNS] = { &device_classes[DEVICE_NETNS].fields },
	[HISTORY_FILESYSTEM] = { &device_classes[DEVICE_FILESYSTEM].fields, .level = space_used },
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

void tracks_values(enum history_kind kind, const int64_t *stored, int64_t *out)
{
	size_t count = kinds[kind].stored->count;
	memcpy(out, stored, count * sizeof *out);
	for (size_t i = 0; i < kinds[kind].derived_count; i++)
		out[count + i] = kinds[kind].derived[i].compute(stored);
}

int tracks_level_index(enum history_kind kind)
{
	if (kind == HISTORY_FILESYSTEM)
		return (int)(DEVICE_used_bytes - device_classes[DEVICE_FILESYSTEM].first);
	return kinds[kind].level ? (int)kinds[kind].stored->count : -1;
}

bool tracks_have_level(enum history_kind kind)
{
	return kinds[kind].level;
}

int64_t tracks_level(enum history_kind kind, const int64_t *values)
{
	return kinds[kind].level ? kinds[kind].level(values) : UNKNOWN;
}

double tracks_fullness(const int64_t *values)
{
	const struct device_class *class = &device_classes[DEVICE_FILESYSTEM];
	struct device device = { .kind = DEVICE_FILESYSTEM };
	memcpy(&device.value[class->first], values, class->fields.count * sizeof *values);
	return fmax(filesystem_fullness(&device), filesystem_inode_share(&device));
}

static void add(double *total, int64_t value, double divisor)
{
	if (value != UNKNOWN)
		*total = (isnan(*total) ? 0 : *total) + (double)value / divisor;
}

/* `before` is UNKNOWN where there is none. */
static void add_field(double *total, const struct field *field, int64_t value, int64_t before, double seconds)
{
	double divisor = (double)field_divisor(field);
	if (field->kind == KIND_GAUGE)
		add(total, value, divisor);
	else if (seconds > 0)
		add(total, difference(value, before), divisor * seconds);
}

void tracks_add(enum history_kind kind, const int64_t *values, const int64_t *before, double seconds,
                double *totals)
{
	const struct field_table *stored = kinds[kind].stored;
	for (size_t i = 0; i < stored->count; i++)
		add_field(&totals[i], &stored->items[i], values[i], before ? before[i] : UNKNOWN, seconds);
	for (size_t i = 0; i < kinds[kind].derived_count; i++) {
		const struct derived *derived = &kinds[kind].derived[i];
		double *total = &totals[stored->count + i];
		int64_t value = derived->compute(values);
		bool is_rate = before && derived->field.kind == KIND_COUNTER;
		if (!derived->takes_largest)
			add_field(total, &derived->field, value, is_rate ? derived->compute(before) : UNKNOWN,
			          seconds);
		else if (value != UNKNOWN)
			*total = fmax(*total, (double)value);
	}
}
