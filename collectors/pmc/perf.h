/* Counting perf events by name, through libpfm4. */
#pragma once

#include "collectors/collector.h"

#include <linux/perf_event.h>

/* -ENOENT for a name that libpfm4 does not know, -EOPNOTSUPP for a hardware event that `auto` leaves off. */
int perf_encode(const struct host *host, const char *event, struct perf_event_attr *out, struct error *err);

/* The same for page-faults, without loading libpfm4. */
struct perf_event_attr perf_page_faults(void);

struct perf_reading {
	uint64_t count, enabled_ns, running_ns;
};

/* For one thread on any CPU (cpu -1), or for everything on one CPU (thread -1). Gives the descriptor, or a
 * negative errno. */
int perf_open(const struct perf_event_attr *event, pid_t thread, int cpu);
bool perf_read(int fd, struct perf_reading *out);

/* One event on one CPU. */
struct perf_counter {
	int fd;
	struct perf_reading last; /* that the total includes */
	uint64_t seen_enabled_ns;
	int64_t total; /* scaled for the time in which other events had the hardware */
};

enum counter_progress {
	COUNTER_RAN,
	COUNTER_WAITED,  /* for the hardware all along; the total makes up for that when it runs again */
	COUNTER_STOPPED, /* for good */
};

/* The total goes on from where it was. Gives a negative errno. */
int perf_counter_open(struct perf_counter *counter, const struct perf_event_attr *event, int cpu);
/* Brings the total up to date. At least `passed_ms` have passed since it was opened or last updated. */
enum counter_progress perf_counter_update(struct perf_counter *counter, int64_t passed_ms);
