/* Keeps the agent and its helpers together within escalation.budget, by holding back the sampler's next run.
 * The caller reads the clocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Start from { 0 }. */
struct cpu_budget {
	double share; /* of one core */
	int64_t now_ms;
	double paid_until_ms; /* when the budget will have covered all that has been charged */
	double cpu_s;         /* at the last update */
	double uncharged_s;   /* negative while a run has been charged that `cpu_s` does not hold */
};

/* Call after each sample. `cpu_s` is all that the agent and its reaped children have used. */
void cpu_budget_update(struct cpu_budget *budget, double share, double cpu_s, bool sampler_runs,
                       int64_t now_ms);
/* For a run that has ended, with what it took from its target. */
void cpu_budget_charge_run(struct cpu_budget *budget, double cpu_s);
bool cpu_budget_allows_run(const struct cpu_budget *budget);
