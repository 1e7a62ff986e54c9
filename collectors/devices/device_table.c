#include "collectors/devices/device_table.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

/* A new device adds its names to the store, so this limits what short-lived ones can cost. */
enum { VIRTUAL_ADMISSIONS_PER_SAMPLE = 16 };
/* A recorded device is replaced only by one that is this many times busier. */
#define HYSTERESIS 2
#define WEIGHT_DECAY 0.75

static bool counts_toward_totals(const struct device *device)
{
	return text_equal(device->type, device->kind == DEVICE_DISK ? DISK_TYPE_REAL : INTERFACE_TYPE_REAL);
}

/* Stores the values, and adds what they gained to the host's totals. Gives the bytes that the device has
 * moved since the last sample, or for a file system those in use. */
static double update_values(struct sample *sample, struct device *device, const int64_t *values)
{
	const struct device_class *class = &device_classes[device->kind];
	bool adds_up = counts_toward_totals(device);
	double bytes = (double)or_zero(values[DEVICE_used_bytes]);
	for (size_t i = class->first; i < class->first + class->fields.count; i++) {
		const struct field *field = &device_fields.items[i];
		int64_t before = device->value[i];
		device->subject.changed |= values[i] != before;
		device->value[i] = values[i];
		if (field->kind != KIND_COUNTER || field->unit != UNIT_BYTES || values[i] == UNKNOWN)
			continue;
		device->is_new |= values[i] < before;
		bytes += (double)or_zero(difference(values[i], or_zero(before)));
		if (adds_up && sample->device_totals[i] < INT64_MAX / 2)
			sample->device_totals[i] += or_zero(difference(values[i], before));
	}
	return bytes;
}

struct device *device_table_note(struct device_table *table, const char *name, const int64_t *values)
{
	struct sample *sample = table->sample;
	struct device *device = devices_find(&sample->devices[table->kind], name);
	device = device ? device : devices_find(&sample->omitted_devices[table->kind], name);
	/* A file that changes between two reads can repeat a line. */
	if (device && device->seen_seq == sample->seq)
		return NULL;
	if (!device &&
	    table->arrivals.count + sample->omitted_devices[table->kind].count >= MAX_FOLLOWED_DEVICES)
		return NULL;
	if (!device)
		device = *ARRAY_PUSH(&table->arrivals) = device_new(0, table->kind, name);
	/* A new device's first weight covers all the time since boot, so it is not carried over. */
	double decayed = device->is_new ? 0 : device->weight * WEIGHT_DECAY;
	device->is_new = !device->seen_seq;
	device->seen_seq = sample->seq;
	device->weight = fmax(update_values(sample, device, values), decayed);
	return device;
}

void device_table_describe(struct device_table *table, struct device *device, const char *type,
                           const char *label)
{
	if (device->is_recorded && !(text_equal(device->type, type) && text_equal(device->label, label))) {
		*ARRAY_PUSH(&table->sample->departed_devices) = device_copy(device);
		device->subject = new_subject(++table->sample->last_id);
	}
	device_describe(device, type, label);
}

/* Empties the list: the devices that were seen in this sample go to `present`, and the others depart. */
static void move_present(struct sample *sample, struct device_list *list, struct device_list *present)
{
	for (size_t i = 0; i < list->count; i++) {
		struct device *device = list->items[i];
		bool repeats =
			present->count && !strcmp(present->items[present->count - 1]->name, device->name);
		if (device->seen_seq == sample->seq && !repeats)
			*ARRAY_PUSH(present) = device;
		else if (device->is_recorded)
			*ARRAY_PUSH(&sample->departed_devices) = device;
		else
			device_free(device);
	}
	list->count = 0;
}

static double priority(const struct device *device)
{
	return device->weight * (device->is_recorded ? HYSTERESIS : 1);
}

static int busiest_first(const void *a, const void *b)
{
	const struct device *first = *(struct device *const *)a, *second = *(struct device *const *)b;
	if (priority(first) != priority(second))
		return priority(first) > priority(second) ? -1 : 1;
	if (first->is_recorded != second->is_recorded)
		return first->is_recorded ? -1 : 1;
	return strcmp(first->name, second->name);
}

/* How many more devices may be recorded, and how many of those may be new. */
struct quota {
	int slots, admissions;
};

static bool quota_take(struct quota *quota, bool is_recorded)
{
	if (!quota->slots || (!is_recorded && !quota->admissions))
		return false;
	quota->slots--;
	if (!is_recorded)
		quota->admissions--;
	return true;
}

/* Sorts the present devices into those that are recorded and those that are omitted. */
static void choose(struct sample *sample, enum device_kind kind, struct device_list *present, bool is_first)
{
	struct quota real_quota = { MAX_REAL_DEVICES, MAX_REAL_DEVICES };
	struct quota virtual_quota = { MAX_VIRTUAL_DEVICES,
		                       is_first ? MAX_VIRTUAL_DEVICES : VIRTUAL_ADMISSIONS_PER_SAMPLE };
	if (present->count)
		qsort(present->items, present->count, sizeof(void *), busiest_first);
	for (size_t i = 0; i < present->count; i++) {
		struct device *device = present->items[i];
		bool is_chosen =
			quota_take(device->is_virtual ? &virtual_quota : &real_quota, device->is_recorded);
		if (is_chosen && !device->is_recorded)
			device->subject = new_subject(++sample->last_id);
		if (!is_chosen && device->is_recorded)
			*ARRAY_PUSH(&sample->departed_devices) = device_copy(device);
		device->is_recorded = is_chosen;
		struct device_list *list =
			is_chosen ? &sample->devices[kind] : &sample->omitted_devices[kind];
		*ARRAY_PUSH(list) = device;
	}
	devices_sort(&sample->devices[kind]);
	devices_sort(&sample->omitted_devices[kind]);
}

/* The totals begin as the devices' own, and then gain what those gain. So a device that comes or goes, or
 * whose counters begin again, makes no step in them. */
static void begin_totals(struct sample *sample, enum device_kind kind)
{
	const struct device_class *class = &device_classes[kind];
	const struct device_list *devices = &sample->devices[kind];
	for (size_t field = class->first; field < class->first + class->fields.count; field++) {
		int64_t *total = &sample->device_totals[field];
		*total = 0;
		for (size_t i = 0; i < devices->count && *total < INT64_MAX / 2; i++)
			if (counts_toward_totals(devices->items[i]))
				*total += or_zero(devices->items[i]->value[field]);
	}
}

bool device_table_finish(struct device_table *table)
{
	struct sample *sample = table->sample;
	struct device_list present = { 0 }, *recorded = &sample->devices[table->kind];
	bool is_first = !recorded->count, has_total = false;
	move_present(sample, recorded, &present);
	move_present(sample, &sample->omitted_devices[table->kind], &present);
	devices_sort(&table->arrivals);
	move_present(sample, &table->arrivals, &present);
	choose(sample, table->kind, &present, is_first);
	free(present.items);
	devices_free(&table->arrivals);
	for (size_t i = 0; i < recorded->count; i++)
		has_total |= counts_toward_totals(recorded->items[i]);
	if (is_first && has_total)
		begin_totals(sample, table->kind);
	return has_total;
}

void device_table_clear(struct sample *sample, enum device_kind kind)
{
	struct device_list *recorded = &sample->devices[kind];
	while (recorded->count)
		*ARRAY_PUSH(&sample->departed_devices) = recorded->items[--recorded->count];
	devices_free(&sample->omitted_devices[kind]);
}
