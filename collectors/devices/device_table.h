/* Updates the sample's devices of one kind. A collector notes each device that it finds, and then finishes
 * the table. If there are too many, the busiest are recorded, and the rest are followed in case they become
 * busy. */
#pragma once

#include "lib/model/sample.h"

enum { MAX_REAL_DEVICES = 256, MAX_VIRTUAL_DEVICES = 64, MAX_FOLLOWED_DEVICES = 10000 };

/* For one sample. Start with the first two members. */
struct device_table {
	struct sample *sample;
	enum device_kind kind;
	struct device_list arrivals;
};

/* `values` goes by enum device_field. Gives the device, for the caller to describe if it `is_new`, or NULL
 * if there is no room. */
struct device *device_table_note(struct device_table *table, const char *name, const int64_t *values);
/* A segment keeps one set of names for an id. So a device that gets others also gets a new id, and its past
 * is not put down to its new owner. */
void device_table_describe(struct device_table *table, struct device *device, const char *type,
                           const char *label);
/* Devices that were not noted depart. Gives whether any of the others counts toward the host's totals. */
bool device_table_finish(struct device_table *table);
/* Makes all devices of the kind depart. */
void device_table_clear(struct sample *sample, enum device_kind kind);
