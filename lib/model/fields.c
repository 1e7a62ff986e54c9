#include "lib/model/fields.h"

#include <unistd.h>

#define AS_ROW(id, kind, unit, title, help) { #id, KIND_##kind, UNIT_##unit, title, help },

static const struct field host_rows[] = { HOST_FIELDS(AS_ROW) };
static const struct field process_rows[] = { PROCESS_FIELDS(AS_ROW) };
static const struct field cgroup_rows[] = { CGROUP_FIELDS(AS_ROW) };
static const struct field exit_rows[] = { EXIT_FIELDS(AS_ROW) };
static const struct field device_rows[] = { DEVICE_FIELDS(AS_ROW) };

const struct field_table host_fields = { "host", host_rows, HOST_FIELD_COUNT };
const struct field_table process_fields = { "process", process_rows, PROCESS_FIELD_COUNT };
const struct field_table cgroup_fields = { "cgroup", cgroup_rows, CGROUP_FIELD_COUNT };
const struct field_table exit_fields = { "exit", exit_rows, EXIT_FIELD_COUNT };
const struct field_table device_fields = { "device", device_rows, DEVICE_FIELD_COUNT };

// clang-format off
#define CLASS(name, first, end) { { name, &device_rows[first], (end) - (first) }, first }
// clang-format on
const struct device_class device_classes[DEVICE_KIND_COUNT] = {
	[DEVICE_DISK] = CLASS("disk", DEVICE_read_bytes, DEVICE_received_bytes),
	[DEVICE_INTERFACE] = CLASS("interface", DEVICE_received_bytes, DEVICE_size_bytes),
	[DEVICE_NETNS] = CLASS("netns", DEVICE_received_bytes, DEVICE_size_bytes),
	[DEVICE_FILESYSTEM] = CLASS("filesystem", DEVICE_size_bytes, DEVICE_FIELD_COUNT),
};

int64_t field_divisor(const struct field *field)
{
	return field->unit == UNIT_SECONDS ? 1000000 : field->unit == UNIT_DECIMAL ? 100 : 1;
}

int64_t ticks_to_microseconds(int64_t ticks)
{
	return ticks < 0 || ticks > INT64_C(1) << 44 ? UNKNOWN : ticks * (1000000 / sysconf(_SC_CLK_TCK));
}

void values_forget(int64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = UNKNOWN;
}
