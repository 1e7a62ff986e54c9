/* A suspect's own counters: page faults, and the events that the host counts. */
#pragma once

#include "collectors/pmc/perf.h"
#include "lib/model/incident.h"

struct process_counters;

/* For the sampling thread. It only chooses and encodes the events. */
struct process_counters *process_counters_new(const struct host *host, const struct sample *sample);
/* Accepts NULL. */
void process_counters_free(struct process_counters *counters);

/* Can block. The first call starts to count, and each later one fills in what was counted since then. */
void process_counters_report(struct process_counters *counters, int proc_fd, int sys_fd, pid_t pid,
                             struct inspection *report);

/* Adds one thread's readings of an event, one from each kind of core. */
void thread_readings_add(struct perf_reading *sum, const struct perf_reading *readings, size_t count);
/* The count, scaled for the time in which other events had the hardware. UNKNOWN if they nearly always had.
 */
int64_t thread_readings_estimate(struct perf_reading sum);
