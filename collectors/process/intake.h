/* Enters what was read of a process into the sample: its values, and its start, exec or exit. */
#pragma once

#include "collectors/collector.h"
#include "collectors/process/proc_reader.h"

/* For one sweep. */
struct intake {
	const struct host *host;
	struct sample *sample;
	bool reports_starts;
	int64_t uptime_ms; /* read when first needed */
	int failure;       /* the last error other than a process having gone */
};

/* Gives the process that now has this PID, or NULL. `known` is the one that had it, or NULL. */
struct process *intake_reading(struct intake *intake, const struct proc_reading *reading,
                               struct process *known, int64_t cpu_clock_ns);
/* Accepts NULL. */
void intake_departure(struct sample *sample, struct process *process);

bool intake_is_same_program(const struct process *process, const struct proc_stat *stat);
/* Of the same program. */
void intake_values(struct process *process, const struct proc_reading *reading);
