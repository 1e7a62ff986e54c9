/* Experiments that the sampler makes on itself before it touches a target. */
#pragma once

#include "samplers/probes/program.h"

/* What one probe hit costs the thread that makes it, on this machine and kernel. */
struct probe_costs {
	double emulated_s, stepped_s;
	double return_s; /* with the copy of the stack */
	/* Not CPU time: how much longer the probes stay in, on average, for each busy link to close. */
	double lingering_s;
};

int trial_measure_costs(struct program *program, struct probe_costs *out, struct error *err);
/* From Linux 6.11 a return probe makes a system call, for which some kernels let a seccomp filter kill the
 * process. This tries it on a child. */
bool trial_return_probe_passes_seccomp(const struct program *program);

double probe_costs_total_s(const struct probe_costs *costs, const struct probe_counters *counters);
