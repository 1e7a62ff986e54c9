/* A disk, a network interface, a network namespace or a file system. */
#pragma once

#include "lib/model/fields.h"
#include "lib/model/subject.h"

/* Only these types count toward the host's totals. The others repeat their traffic, or never leave the host.
 */
#define DISK_TYPE_REAL "disk"
#define INTERFACE_TYPE_REAL "physical"

struct device {
	struct subject subject;
	enum device_kind kind;
	char *name;  /* unique within its kind at any one time */
	char *type;  /* may be NULL */
	char *label; /* an LVM volume's name, a namespace's owner or a mount's source; may be NULL */
	int64_t value[DEVICE_FIELD_COUNT];

	/* Not recorded. */
	int64_t seen_seq;
	double weight;   /* recent traffic; if there are too many, the highest are recorded */
	bool is_new;     /* first seen in this sample, or its counters began again */
	bool is_virtual; /* of a type that comes by the thousand */
	bool is_recorded;
};

struct device_list {
	struct device **items;
	size_t count, capacity;
};

struct device *device_new(int64_t id, enum device_kind kind, const char *name);
/* Copies only the recorded members. */
struct device *device_copy(const struct device *device);
void device_free(struct device *device);
void device_describe(struct device *device, const char *type, const char *label);

/* Its values, indexed like the fields of its device_class. */
static inline const int64_t *device_values(const struct device *device)
{
	return &device->value[device_classes[device->kind].first];
}

/* The share of a file system's space or inodes that is used, as df gives it. NaN if unknown. */
double filesystem_fullness(const struct device *device);
double filesystem_inode_share(const struct device *device);

void devices_sort(struct device_list *list);
/* In a list that is sorted by name. NULL if there is none. */
struct device *devices_find(const struct device_list *list, const char *name);
/* Frees the devices, and keeps the list's memory. */
void devices_clear(struct device_list *list);
void devices_free(struct device_list *list);
