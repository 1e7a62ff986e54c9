/* The parts of a sample as rows, and the columns that go with them. */
#pragma once

#include "lib/model/sample.h"
#include "lib/render/table.h"

json_t *host_row(const struct sample *sample);
json_t *process_row(const struct sample *sample, const struct process *process);
json_t *cgroup_row(const struct sample *sample, const struct cgroup *cgroup);
json_t *device_row(const struct sample *sample, const struct device *device);
json_t *event_row(const struct sample *sample, const struct event *event);

/* The caller frees the items. The first column is the time. */
struct columns host_columns(void);
struct columns process_columns(void);
struct columns cgroup_columns(void);
struct columns device_columns(enum device_kind kind);
struct columns event_columns(void);

struct pmc_key {
	char text[PMC_NAME_SIZE + sizeof "pmc_"];
};
/* The member of a host row for an event: LLC-load-misses is pmc_llc_load_misses. */
struct pmc_key pmc_key(const char *event);
