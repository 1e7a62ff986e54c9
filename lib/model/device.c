#include "lib/model/device.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

struct device *device_new(int64_t id, enum device_kind kind, const char *name)
{
	struct device *device = xcalloc(1, sizeof *device);
	device->subject = new_subject(id);
	device->kind = kind;
	device->name = xstrdup(name);
	values_forget(device->value, DEVICE_FIELD_COUNT);
	return device;
}

struct device *device_copy(const struct device *device)
{
	struct device *copy = device_new(device->subject.id, device->kind, device->name);
	device_describe(copy, device->type, device->label);
	memcpy(copy->value, device->value, sizeof copy->value);
	return copy;
}

void device_free(struct device *device)
{
	free(device->name);
	free(device->type);
	free(device->label);
	free(device);
}

void device_describe(struct device *device, const char *type, const char *label)
{
	if (text_equal(device->type, type) && text_equal(device->label, label))
		return;
	text_replace(&device->type, type);
	text_replace(&device->label, label);
}

double filesystem_fullness(const struct device *device)
{
	int64_t used = device->value[DEVICE_used_bytes], available = device->value[DEVICE_available_bytes];
	if (used == UNKNOWN || available == UNKNOWN || !(used || available))
		return NAN;
	return (double)used / ((double)used + (double)available);
}

double filesystem_inode_share(const struct device *device)
{
	int64_t used = device->value[DEVICE_used_inodes], all = device->value[DEVICE_inodes];
	return used == UNKNOWN || all <= 0 ? NAN : (double)used / (double)all;
}

static int compare_with_name(const void *name, const void *item)
{
	return strcmp(name, (*(struct device *const *)item)->name);
}

static int compare_names(const void *a, const void *b)
{
	return compare_with_name((*(struct device *const *)a)->name, b);
}

void devices_sort(struct device_list *list)
{
	if (list->count)
		qsort(list->items, list->count, sizeof(void *), compare_names);
}

struct device *devices_find(const struct device_list *list, const char *name)
{
	struct device **found =
		list->count ? bsearch(name, list->items, list->count, sizeof(void *), compare_with_name)
			    : NULL;
	return found ? *found : NULL;
}

void devices_clear(struct device_list *list)
{
	while (list->count)
		device_free(list->items[--list->count]);
}

void devices_free(struct device_list *list)
{
	devices_clear(list);
	free(list->items);
	*list = (struct device_list){ 0 };
}
