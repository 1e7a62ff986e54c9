/* The agent and the sampler on a made-up clock, with a look always waiting. */
#include "agent/escalation/budget.h"
#include "lib/base/clock.h"
#include "tests/unit/series.h"
#include "tests/unit/unit.h"

#define SHARE 0.05

struct load {
	int64_t interval_ms;
	double sample_s; /* the agent's CPU time for each sample */
	double burst_s;  /* and for every tenth */
	double look_s;   /* as the sampler reports it */
	double exit_s;   /* what it uses after that */
	int look_samples;
};

struct shares {
	double agent, sampler;
};

static struct shares run_for_an_hour(struct cpu_budget *budget, struct load load)
{
	struct shares used = { 0 };
	double before_s = budget->cpu_s;
	int samples_left = 0;
	for (int64_t i = 1, began_ms = budget->now_ms; i <= HOUR_MS / load.interval_ms; i++) {
		used.agent += load.sample_s + (i % 10 ? 0 : load.burst_s);
		cpu_budget_update(budget, SHARE, before_s + used.agent + used.sampler, samples_left > 0,
		                  began_ms + i * load.interval_ms);
		if (!samples_left && load.look_samples && cpu_budget_allows_run(budget))
			samples_left = load.look_samples;
		if (samples_left && --samples_left == 0) {
			cpu_budget_charge_run(budget, load.look_s);
			used.sampler += load.look_s + load.exit_s;
		}
	}
	return (struct shares){ used.agent / 3600, used.sampler / 3600 };
}

static void together_they_use_the_budget_and_no_more(void **state)
{
	static const struct load loads[] = {
		{ 1000, 0.001, 0, 0.06, 0, 1 },  { 1000, 0.015, 0, 0.05, 0.005, 1 },
		{ 1000, 0.01, 0.1, 0.05, 0, 1 }, { 10000, 0.1, 0, 0.9, 0.01, 2 },
		{ 100, 0.002, 0, 0.03, 0, 1 },   { 1000, 0.02, 0, 4.5, 0, 100 },
	};
	for (size_t i = 0; i < sizeof loads / sizeof *loads; i++) {
		struct shares used = run_for_an_hour(&(struct cpu_budget){ 0 }, loads[i]);
		assert_between(used.agent + used.sampler, 0.95 * SHARE, 1.01 * SHARE);
	}
}

static void an_agent_that_is_over_the_budget_leaves_the_sampler_half(void **state)
{
	struct shares used =
		run_for_an_hour(&(struct cpu_budget){ 0 }, (struct load){ 1000, 0.2, 0, 0.05, 0, 1 });
	assert_between(used.sampler, 0.49 * SHARE, 0.51 * SHARE);
}

static void a_quiet_hour_is_not_saved_up(void **state)
{
	struct cpu_budget budget = { 0 };
	run_for_an_hour(&budget, (struct load){ 1000, 0.001 });
	assert_true(cpu_budget_allows_run(&budget));
	struct shares used = run_for_an_hour(&budget, (struct load){ 1000, 0.001, 0, 0.5, 0, 1 });
	assert_between(used.agent + used.sampler, 0.95 * SHARE, 1.01 * SHARE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(together_they_use_the_budget_and_no_more),
		cmocka_unit_test(an_agent_that_is_over_the_budget_leaves_the_sampler_half),
		cmocka_unit_test(a_quiet_hour_is_not_saved_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
