#include "collectors/oom/oom_counters.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/text.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>

/* A large victim takes a while to give its memory back and go. */
enum { MIN_WAIT_MS = 3000 };

static bool is_recent(const struct sample *sample, int64_t clock_ms)
{
	return clock_ms && sample->clock_ms - clock_ms <= MAX(sample->interval_ms * 3 / 2, MIN_WAIT_MS);
}

static bool was_the_largest(const struct sample *sample, int64_t bytes)
{
	for (size_t i = 0; i < sample->processes.count; i++)
		if (process_private_bytes(sample->processes.items[i]) > bytes)
			return false;
	return !sample->hidden_by;
}

static bool held_half_a_limit(const struct sample *sample, const struct cgroup *cgroup, int64_t bytes)
{
	int64_t limit = sample->host[HOST_mem_total_bytes];
	for (; cgroup; cgroup = cgroup->parent)
		if (cgroup->value[CGROUP_limit_bytes] != UNKNOWN)
			limit = MIN(limit, cgroup->value[CGROUP_limit_bytes]);
	return limit != UNKNOWN && bytes >= limit / 2;
}

/* A process that is exiting shows no memory. Large ones take longest to exit, so it counts as the largest. */
static int64_t apparent_size(const struct process *process)
{
	int64_t bytes = process_private_bytes(process);
	return bytes == UNKNOWN ? INT64_MAX : bytes;
}

static bool leaves_a_larger_sibling(const struct sample *sample, const struct process *process)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *other = sample->processes.items[i];
		if (other->identity && apparent_size(other) > apparent_size(process) &&
		    text_equal(other->identity->cgroup, process->identity->cgroup))
			return true;
	}
	return false;
}

static bool lies_in(const struct process *process, const struct cgroup *cgroup)
{
	return process->identity->cgroup && cgroup_is_within(process->identity->cgroup, cgroup->path);
}

static bool kill_was_elsewhere(const struct sample *sample, const struct process *process)
{
	for (size_t i = 0; i < sample->cgroups.count; i++)
		if (sample->cgroups.items[i]->unexplained_kills &&
		    !lies_in(process, sample->cgroups.items[i]))
			return true;
	return false;
}

static bool may_be_the_victim(const struct sample *sample, const struct process *process)
{
	if (process->replaced || process->was_oom_killed || !process->identity ||
	    (process->exit_value && process->exit_value[EXIT_exit_signal] != SIGKILL))
		return false;
	const struct cgroup *cgroup = sample_find_any_cgroup(sample, process->identity->cgroup);
	if (cgroup && cgroup->unexplained_kills)
		return process->exit_value || !leaves_a_larger_sibling(sample, process);
	if (cgroup && cgroup->value[CGROUP_oom_kills] > 0 && sample_find_cgroup(sample, cgroup->path))
		return false;
	int64_t bytes = process_private_bytes(process);
	if (bytes == UNKNOWN || kill_was_elsewhere(sample, process))
		return false;
	/* A restart removes the cgroup or makes it anew, and its count is lost. */
	return held_half_a_limit(sample, cgroup, bytes) ||
	       ((!cgroup || cgroup->value[CGROUP_oom_kills] == UNKNOWN) && was_the_largest(sample, bytes));
}

/* The OOM killer takes the largest. */
static struct process *find_victim(const struct sample *sample)
{
	struct process *victim = NULL;
	for (size_t i = 0; i < sample->departed_processes.count; i++) {
		struct process *process = sample->departed_processes.items[i];
		if ((!victim || apparent_size(process) > apparent_size(victim)) &&
		    may_be_the_victim(sample, process))
			victim = process;
	}
	return victim;
}

/* On v2 every ancestor has counted the kill too. */
static void explain_kill(struct sample *sample, const struct process *victim)
{
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		if (cgroup->unexplained_kills && lies_in(victim, cgroup))
			cgroup->unexplained_kills--;
	}
}

static void count_kills(const struct sample *sample, struct cgroup *cgroup)
{
	int64_t rise = difference(cgroup->value[CGROUP_oom_kills], cgroup->previous[CGROUP_oom_kills]);
	if (!is_recent(sample, cgroup->oom_clock_ms))
		cgroup->unexplained_kills = 0;
	if (rise > 0) {
		cgroup->unexplained_kills += rise;
		cgroup->oom_clock_ms = sample->clock_ms;
	}
}

static void add_kill(struct sample *sample, struct process *victim)
{
	struct oom_kill kill = {
		.process = victim, .anon_bytes = UNKNOWN, .limit_bytes = UNKNOWN, .is_inferred = true
	};
	if (victim) {
		explain_kill(sample, victim);
		victim->was_oom_killed = true;
		kill.pid = victim->pid;
		memcpy(kill.name, victim->name, sizeof kill.name);
	}
	*ARRAY_PUSH(&sample->oom_kills) = kill;
}

void oom_counters_infer(struct oom_counters *counters, struct sample *sample)
{
	int64_t rise = or_zero(difference(sample->host[HOST_oom_kills], counters->host_kills));
	counters->host_kills = sample->host[HOST_oom_kills];
	counters->unexplained += rise;
	if (rise)
		counters->rose_clock_ms = sample->clock_ms;
	for (size_t i = 0; i < sample->cgroups.count; i++)
		count_kills(sample, sample->cgroups.items[i]);
	for (struct process *victim; counters->unexplained && (victim = find_victim(sample));
	     counters->unexplained--)
		add_kill(sample, victim);
	if (counters->unexplained && !is_recent(sample, counters->rose_clock_ms)) {
		add_kill(sample, NULL);
		counters->unexplained = 0;
	}
}
