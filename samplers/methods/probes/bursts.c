#include "samplers/methods/probes/bursts.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/methods/probes/harvest.h"
#include "samplers/methods/probes/sites.h"
#include "samplers/methods/probes/trials.h"
#include "samplers/timing.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>

/* What one burst may cost beyond the steady allowance. It varies, so that bursts end at all points of the
 * target's cycle of work. */
static const double MIN_QUANTUM_S = 0.01, MAX_QUANTUM_S = 0.05;
/* The last part of a burst records nothing, so that the blocks in passing use are seen freed. */
static const double DRAIN_SHARE = 0.15, MAX_DRAIN_S = 0.05;
/* A hit in the midst of real work, with cold caches and other threads, costs more than one in a trial. */
static const double COST_MARGIN = 2;
static const double HARVEST_INTERVAL_S = 0.1, MAX_STRETCH = 30, COSTLY_SHARE = 0.25;
static const double COSTLY_PATIENCE_S = 0.003, RECORDING_PATIENCE_S = 0.025;

/* A burst that the budget would let go on ends all the same, to give other return sites a turn, or to merge
 * the links that were added one by one. */
static const double TURN_S = 2;
enum { MAX_LINKS = 128 };

enum { FEWEST_BUSY_LINKS = 3 }; /* malloc, a return site, and free */

enum burst_phase { RESTING, RECORDING, DRAINING, CLOSING };

/* The cost to the target is measured apart for attaching, for the burst proper and for closing. */
struct meter {
	double hits_before_s, target_cpu_before_s;
	double imposed_s;
};

struct burst {
	double start_s, recording_end_s, end_s;
	double quantum_s;
	double sampler_before_s;
	double attaching_s, imposed_s; /* as metered */
};

struct bursts {
	struct bursts_setup setup;
	struct program program;
	struct probe_costs costs;
	struct probe_list entries;
	struct return_sites sites;
	struct links links;
	struct harvest harvest;
	enum burst_phase phase;
	struct burst burst;
	struct meter meter;
	unsigned number;
	int usual_priority;
	double fixed_s;    /* the sampler's CPU time for attaching and closing */
	double overhead_s; /* that, and what the target paid for both in the last burst */
	double next_start_s, next_harvest_s;
};

static double now_s(const struct bursts *bursts)
{
	return monotonic_s() - bursts->setup.origin_s;
}

static double target_cpu_s(const struct bursts *bursts)
{
	return clock_seconds(bursts->setup.reader.target->cpu_clock);
}

static int load_program(struct bursts *bursts, struct error *err)
{
	const struct target_process *target = bursts->setup.reader.target;
	/* A multi-link finds its process by the main thread. */
	bool multi = target->thread == target->pid && !getenv("MEMFLOOR_NO_UPROBE_MULTI");
	if (multi && program_load(&bursts->program, true, err) == 0 && links_multi_works(&bursts->program))
		return 0;
	program_unload(&bursts->program);
	return program_load(&bursts->program, false, err);
}

static int attach_entries(struct bursts *bursts, size_t first, size_t count, struct error *err)
{
	return links_attach(&bursts->links, &bursts->program, bursts->setup.reader.target->thread,
	                    bursts->entries.items + first, count, err);
}

/* The kernel visits every process that maps a file for each probe in it, whatever the PID filter. One probe
 * tells what all will cost. */
static int estimate_overhead(struct bursts *bursts, struct error *err)
{
	const struct probe_list *probes = &bursts->entries;
	double began_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
	size_t rare = 0;
	for (size_t i = 0; i < probes->count; i++)
		rare = probes->items[i].cookie.source == SOURCE_KERNEL ? i : rare;
	int code = attach_entries(bursts, rare, 1, err);
	double one_s = clock_seconds(CLOCK_PROCESS_CPUTIME_ID) - began_s;
	links_close(&bursts->links, &bursts->program);
	bursts->overhead_s = bursts->fixed_s = one_s * (double)probes->count;
	double remaining_s = governor_remaining_s(bursts->setup.governor);
	if (code == 0 && bursts->overhead_s > remaining_s)
		return error_set(
			err, -EDQUOT,
			"attaching the probes would take %.0f ms of CPU, and the budget has %.0f ms left",
			bursts->overhead_s * 1e3, fmax(remaining_s, 0) * 1e3);
	return code;
}

static int prepare(struct bursts *bursts, struct error *err)
{
	const struct bursts_setup *setup = &bursts->setup;
	if (setup->allocators->has_go_runtime)
		return error_set(err, -ENOTSUP, "probes would not see a Go program's heap");
	if (setup->allocators->runs_translated)
		return error_set(err, -ENOTSUP,
		                 "Valgrind would take a probe for a trap, and end the program");
	double began_s = now_s(bursts), target_cpu_before_s = target_cpu_s(bursts);
	int code = load_program(bursts, err);
	if (code < 0 || (code = trial_measure_costs(&bursts->program, &bursts->costs, err)) < 0)
		return code;
	bursts->program.state->runtime_start = setup->allocators->runtime_start;
	bursts->program.state->runtime_bytes = setup->allocators->runtime_bytes;
	bool skip_glibc = setup->allocators->replaces_libc && !setup->glibc_heap_in_use;
	struct code target_code = { setup->reader.target, setup->stacks->modules,
		                    setup->status->shadow_stack };
	bursts->entries =
		code_probe_entries(&target_code, setup->allocators, skip_glibc ? ~(1U << SOURCE_GLIBC) : ~0U);
	return_sites_open(&bursts->sites, target_code, &bursts->program, setup->blocks, setup->origin_s);
	if (!bursts->entries.count)
		return error_set(err, -ENOENT,
		                 "no symbols of glibc, jemalloc, tcmalloc or mimalloc were found");
	if ((code = estimate_overhead(bursts, err)) < 0)
		return code;
	/* A target that does little but allocate would spend all its time in the probes while they are
	 * closed. */
	double cores = (target_cpu_s(bursts) - target_cpu_before_s) / (now_s(bursts) - began_s);
	double closing_s = cores * FEWEST_BUSY_LINKS * bursts->costs.lingering_s;
	if (closing_s > governor_remaining_s(setup->governor))
		return error_set(err, -EDQUOT,
		                 "this kernel removes probes slowly, which could cost %.0f ms of CPU and "
		                 "exceed the budget",
		                 closing_s * 1e3);
	return 0;
}

int bursts_open(const struct bursts_setup *setup, struct bursts **out, struct error *err)
{
	struct bursts *bursts = xcalloc(1, sizeof *bursts);
	bursts->setup = *setup;
	bursts->usual_priority = getpriority(PRIO_PROCESS, 0);
	bursts->harvest = (struct harvest){ &bursts->program, setup->blocks, setup->stacks, setup->reader,
		                            setup->wants_all_sites };
	int code = prepare(bursts, err);
	if (code < 0)
		bursts_close(bursts, false);
	*out = code < 0 ? NULL : bursts;
	return code;
}

static double hits_s(const struct bursts *bursts)
{
	struct probe_counters counters = program_counters(&bursts->program);
	return probe_costs_total_s(&bursts->costs, &counters);
}

static void charge(struct bursts *bursts, double imposed_s)
{
	governor_charge(bursts->setup.governor, imposed_s - bursts->meter.imposed_s);
	bursts->meter.imposed_s = imposed_s;
}

/* The probes cannot have cost the target more than all the CPU time that it used. Its clock lags by up to
 * a tick, and is gone once it has exited. */
static double read_meter(struct bursts *bursts)
{
	double counted_s = hits_s(bursts) - bursts->meter.hits_before_s;
	double used_s = target_cpu_s(bursts) - bursts->meter.target_cpu_before_s;
	charge(bursts, fmax(counted_s, fmin(COST_MARGIN * counted_s, used_s)));
	return bursts->meter.imposed_s;
}

static void reset_meter(struct bursts *bursts)
{
	bursts->meter = (struct meter){ hits_s(bursts), target_cpu_s(bursts) };
}

static double cost_share(const struct bursts *bursts)
{
	return bursts->burst.imposed_s / (now_s(bursts) - bursts->burst.start_s);
}

/* A sampler that waits for a CPU cannot end its burst, so from attaching to closing it goes first. */
static void set_urgent(const struct bursts *bursts, bool urgent)
{
	setpriority(PRIO_PROCESS, 0, urgent ? PRIO_MIN : bursts->usual_priority);
}

static int start_burst(struct bursts *bursts, struct error *err)
{
	set_urgent(bursts, true);
	bursts->burst = (struct burst){ .quantum_s = bursts->burst.quantum_s,
		                        .sampler_before_s = bursts->setup.governor->sampler_s };
	reset_meter(bursts);
	double began_s = clock_thread_cpu_s();
	return_sites_attach(&bursts->sites, &bursts->links);
	int code = attach_entries(bursts, 0, bursts->entries.count, err);
	if (code < 0)
		return code;
	bursts->fixed_s = 2 * (clock_thread_cpu_s() - began_s);
	bursts->burst.attaching_s = read_meter(bursts);
	reset_meter(bursts);
	program_arm(&bursts->program, ++bursts->number);
	bursts->phase = RECORDING;
	bursts->burst.start_s = now_s(bursts);
	bursts->next_harvest_s = bursts->burst.start_s + HARVEST_INTERVAL_S;
	harvest_begin_burst(&bursts->harvest, bursts->burst.start_s);
	return 0;
}

static void stop_recording(struct bursts *bursts)
{
	bursts->program.state->recording = false;
	bursts->burst.recording_end_s = now_s(bursts);
	bursts->phase = DRAINING;
}

/* How many times less of its own work the target may have done in the burst than in as long a time without.
 * Where nearly all its CPU time went to the probes, the rest is too small to measure. */
static double measure_stretch(const struct bursts *bursts)
{
	const struct governor *governor = bursts->setup.governor;
	double used_s = target_cpu_s(bursts) - bursts->meter.target_cpu_before_s;
	double usual_s =
		(now_s(bursts) - bursts->burst.start_s) * governor->target_used_s / governor->elapsed_s;
	return fmin(fmax(usual_s / fmax(used_s - bursts->meter.imposed_s, used_s / MAX_STRETCH), 1),
	            MAX_STRETCH);
}

static void end_burst(struct bursts *bursts, bool target_lives)
{
	struct burst *burst = &bursts->burst;
	struct blocks *blocks = bursts->setup.blocks;
	if (target_lives)
		harvest_pick(&bursts->harvest, true, burst->recording_end_s);
	program_disarm(&bursts->program);
	burst->imposed_s = read_meter(bursts);
	double stretch = measure_stretch(bursts);
	reset_meter(bursts);
	burst->end_s = now_s(bursts);
	return_sites_review(&bursts->sites);
	links_start_closing(&bursts->links, &bursts->program);
	bursts->phase = CLOSING;
	set_urgent(bursts, false);

	harvest_unwind(&bursts->harvest);
	harvest_drop_freed(&bursts->harvest);
	blocks_end_burst(blocks, (burst->end_s - burst->start_s) / stretch);
	*ARRAY_PUSH(&blocks->bursts) =
		(struct burst_record){ burst->start_s, burst->recording_end_s, stretch };
	struct probe_counters counters = program_counters(&bursts->program);
	blocks->return_sites = (unsigned)bursts->sites.count;
	blocks->unprobed_sites = return_sites_unprobed(&bursts->sites);
	for (size_t i = 0; i < SITES; i++)
		blocks->sites[i].all_births = bursts->program.state->site_births[i];
	memcpy(blocks->evictors, (const void *)bursts->program.state->evictors, sizeof blocks->evictors);
	blocks->dropped_share = (double)counters.dropped / (double)(counters.dropped + counters.recorded);
}

/* Without multi-links the program is taken off a probe well before the probe is out, so the last hits go
 * uncounted. They are taken to have come at the burst's rate. */
static void finish_burst(struct bursts *bursts)
{
	const struct burst *burst = &bursts->burst;
	const struct governor *governor = bursts->setup.governor;
	double length_s = burst->end_s - burst->start_s;
	double closing_s = fmax(read_meter(bursts), burst->imposed_s / length_s * bursts->links.lingered_s);
	charge(bursts, closing_s);
	bursts->overhead_s = bursts->fixed_s + burst->attaching_s + closing_s;
	bursts->next_start_s =
		now_s(bursts) +
		random_between(0, 0.5) * (burst->imposed_s / governor_rate(governor) - length_s);
	bursts->burst.quantum_s = 0;
	bursts->phase = RESTING;
}

static bool can_start(struct bursts *bursts)
{
	const struct governor *governor = bursts->setup.governor;
	struct burst *burst = &bursts->burst;
	if (burst->quantum_s == 0) {
		double wanted_s = fmax(random_between(MIN_QUANTUM_S, MAX_QUANTUM_S), bursts->overhead_s);
		double affordable_s = governor_remaining_s(governor) - bursts->overhead_s;
		burst->quantum_s = fmax(fmin(wanted_s, affordable_s / 3), MIN_QUANTUM_S);
	}
	if (now_s(bursts) < bursts->next_start_s)
		return false;
	double needed_s = burst->quantum_s + bursts->overhead_s;
	/* The first burst may run into debt: in a quiet process it costs next to nothing and never ends. */
	return (bursts->number ? governor_credit_s(governor) : governor_remaining_s(governor)) >= needed_s;
}

/* A burst that will be dear to end had better be long, if the budget allows. */
static bool has_spent(struct bursts *bursts, double share)
{
	const struct governor *governor = bursts->setup.governor;
	const struct burst *burst = &bursts->burst;
	double allowance_s = governor_rate(governor) * (now_s(bursts) - burst->start_s);
	double spent_s = burst->imposed_s + governor->sampler_s - burst->sampler_before_s;
	double closing_s = cost_share(bursts) * bursts->costs.lingering_s *
	                   links_count_busy(&bursts->links, &bursts->program);
	double spare_s = governor_remaining_s(governor) - closing_s;
	return spent_s - allowance_s >= share * fmax(burst->quantum_s, closing_s / 2) ||
	       (spare_s < 0 && spent_s >= share * MIN_QUANTUM_S);
}

static bool turn_is_over(const struct bursts *bursts)
{
	return (bursts->sites.some_wait || bursts->links.count > MAX_LINKS) &&
	       now_s(bursts) - bursts->burst.start_s > TURN_S;
}

static void keep_watch(struct bursts *bursts)
{
	double now = now_s(bursts);
	if (now < bursts->next_harvest_s || bursts->phase == DRAINING)
		return;
	bursts->next_harvest_s = now + HARVEST_INTERVAL_S;
	if (bursts->phase == RECORDING) {
		harvest_pick(&bursts->harvest, false, now);
		harvest_unwind(&bursts->harvest);
		harvest_drop_freed(&bursts->harvest);
	}
	if (!bursts_are_costly(bursts))
		harvest_inspect(&bursts->harvest, false, now);
}

int bursts_step(struct bursts *bursts, struct error *err)
{
	switch (bursts->phase) {
	case RESTING:
		if (can_start(bursts))
			return start_burst(bursts, err);
		break;
	case RECORDING:
		bursts->burst.imposed_s = read_meter(bursts);
		if (has_spent(bursts, 1 - DRAIN_SHARE) || turn_is_over(bursts))
			stop_recording(bursts);
		else
			return_sites_attach_new(&bursts->sites, &bursts->links);
		break;
	case DRAINING:
		bursts->burst.imposed_s = read_meter(bursts);
		if (has_spent(bursts, 1) || now_s(bursts) > bursts->burst.recording_end_s + MAX_DRAIN_S)
			end_burst(bursts, true);
		break;
	case CLOSING:
		if (links_finish_closing(&bursts->links, false))
			finish_burst(bursts);
		break;
	}
	keep_watch(bursts);
	return 0;
}

bool bursts_are_costly(const struct bursts *bursts)
{
	if (bursts->phase != RECORDING)
		return bursts->phase == DRAINING;
	return now_s(bursts) - bursts->burst.start_s < HARVEST_INTERVAL_S ||
	       cost_share(bursts) > COSTLY_SHARE;
}

double bursts_max_wait_s(const struct bursts *bursts)
{
	if (bursts_are_costly(bursts))
		return COSTLY_PATIENCE_S;
	return bursts->phase == RECORDING ? RECORDING_PATIENCE_S : HARVEST_INTERVAL_S;
}

void bursts_close(struct bursts *bursts, bool target_lives)
{
	if (!bursts)
		return;
	if (target_lives)
		harvest_inspect(&bursts->harvest, true, now_s(bursts));
	if (bursts->phase == RECORDING)
		stop_recording(bursts);
	if (bursts->phase == DRAINING)
		end_burst(bursts, target_lives);
	links_close(&bursts->links, &bursts->program);
	if (bursts->phase == CLOSING)
		finish_burst(bursts);
	set_urgent(bursts, false);
	harvest_free(&bursts->harvest);
	return_sites_close(&bursts->sites);
	free(bursts->entries.items);
	program_unload(&bursts->program);
	free(bursts);
}
