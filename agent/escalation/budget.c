#include "agent/escalation/budget.h"

#include "lib/base/clock.h"

#include <math.h>

/* Recording is never delayed, but it is charged at most this share of the budget, so the sampler always gets
 * the rest. */
#define MAX_AGENT_SHARE 0.5
/* A burst of the agent's own work is paid off later, up to this many seconds' worth of the budget. */
#define LARGEST_BURST_S 10

static void charge(struct cpu_budget *budget, double cpu_s)
{
	budget->paid_until_ms = fmin(budget->paid_until_ms + cpu_s / budget->share * SECOND_MS,
	                             (double)(budget->now_ms + DAY_MS));
	budget->uncharged_s -= cpu_s;
}

void cpu_budget_update(struct cpu_budget *budget, double share, double cpu_s, bool sampler_runs,
                       int64_t now_ms)
{
	if (!budget->share)
		*budget = (struct cpu_budget){ share, now_ms, (double)now_ms, cpu_s };
	/* Unused budget is not saved up, except while the sampler runs, which is charged at its end. */
	if (!sampler_runs)
		budget->paid_until_ms = fmax(budget->paid_until_ms, (double)budget->now_ms);
	double seconds = (double)(now_ms - budget->now_ms) / SECOND_MS, burst_s = LARGEST_BURST_S * share;
	budget->uncharged_s += cpu_s - budget->cpu_s;
	budget->share = share;
	budget->now_ms = now_ms;
	budget->cpu_s = cpu_s;
	charge(budget, fmax(0, fmin(budget->uncharged_s, seconds * share * MAX_AGENT_SHARE)));
	budget->uncharged_s = fmax(-burst_s, fmin(budget->uncharged_s, burst_s));
}

void cpu_budget_charge_run(struct cpu_budget *budget, double cpu_s)
{
	charge(budget, cpu_s);
}

bool cpu_budget_allows_run(const struct cpu_budget *budget)
{
	return (double)budget->now_ms >= budget->paid_until_ms;
}
