#include "collectors/devices/device_table.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

/* Each costs rows of names, so this bounds what devices that come and go can add to the store. */
enum { VIRTUAL_ADMISSIONS_PER_SAMPLE = 16 };
/* One that is recorded gives way only to one that is this much busier. */
#define INCUMBENCY 2
#define WEIGHT_DECAY 0.75

static bool is_counted(const struct device *device)
{
	return text_equal(device->type, device->kind == DEVICE_DISK ? DISK_TYPE_REAL : INTERFACE_TYPE_REAL);
}

/* The bytes that it has moved since it was last noted, or those that it holds. */
static double take_values(struct sample *sample, struct device *device, const int64_t *values)
{
	const struct device_class *class = &device_classes[device->kind];
	bool adds_up = is_counted(device);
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
	/* A new device was weighed by all of its past, which must not linger. */
	double lingering = device->is_new ? 0 : device->weight * WEIGHT_DECAY;
	device->is_new = !device->seen_seq;
	device->seen_seq = sample->seq;
	device->weight = fmax(take_values(sample, device, values), lingering);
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

/* Empties the list: those that were noted go to `present`. */
static void gather(struct sample *sample, struct device_list *list, struct device_list *present)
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

static int compare_claims(const void *a, const void *b)
{
	const struct device *first = *(struct device *const *)a, *second = *(struct device *const *)b;
	double lead = first->weight * (first->is_recorded ? INCUMBENCY : 1) -
	              second->weight * (second->is_recorded ? INCUMBENCY : 1);
	if (lead != 0)
		return lead > 0 ? -1 : 1;
	return first->is_recorded != second->is_recorded ? second->is_recorded - first->is_recorded
	                                                 : strcmp(first->name, second->name);
}

static void choose(struct sample *sample, enum device_kind kind, struct device_list *present, bool is_first)
{
	int room[] = { MAX_REAL_DEVICES, MAX_VIRTUAL_DEVICES };
	int admissions[] = { MAX_REAL_DEVICES,
		             is_first ? MAX_VIRTUAL_DEVICES : VIRTUAL_ADMISSIONS_PER_SAMPLE };
	if (present->count)
		qsort(present->items, present->count, sizeof(void *), compare_claims);
	for (size_t i = 0; i < present->count; i++) {
		struct device *device = present->items[i];
		bool is_chosen =
			room[device->is_virtual] && (device->is_recorded || admissions[device->is_virtual]);
		room[device->is_virtual] -= is_chosen;
		if (is_chosen && !device->is_recorded) {
			admissions[device->is_virtual]--;
			device->subject = new_subject(++sample->last_id);
		}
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
			*total +=
				is_counted(devices->items[i]) ? or_zero(devices->items[i]->value[field]) : 0;
	}
}

bool device_table_finish(struct device_table *table)
{
	struct sample *sample = table->sample;
	struct device_list present = { 0 }, *recorded = &sample->devices[table->kind];
	bool is_first = !recorded->count, has_total = false;
	gather(sample, recorded, &present);
	gather(sample, &sample->omitted_devices[table->kind], &present);
	devices_sort(&table->arrivals);
	gather(sample, &table->arrivals, &present);
	choose(sample, table->kind, &present, is_first);
	free(present.items);
	devices_free(&table->arrivals);
	for (size_t i = 0; i < recorded->count; i++)
		has_total |= is_counted(recorded->items[i]);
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
