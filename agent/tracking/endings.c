#include "agent/tracking/endings.h"

#include "agent/escalation/inspector.h"
#include "agent/tracking/limits.h"
#include "agent/tracking/tracker.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <sys/param.h>

enum { WAIT_SAMPLES = 3, WAIT_SHARE_OF_MIN_DURATION = 20, LEAST_WAIT_MS = 3000, JUDGED_MIN_DURATIONS = 3 };

/* A process that held this share of a limit ended at it. */
#define NEAR_LIMIT 0.9

/* A JVM dies of its heap. */
static struct series *telling_series(const struct watch *watch)
{
	struct series *heap = watch_find_series(watch, SIGNAL_HEAP);
	return heap ? heap : watch_find_series(watch, SIGNAL_MEMORY);
}

static bool is_largest_departure(const struct sample *sample, const struct watch *watch)
{
	for (size_t i = 0; i < sample->departed_processes.count; i++)
		if (process_private_bytes(sample->departed_processes.items[i]) > watch->last_private_bytes)
			return false;
	return true;
}

static void release(struct ending *ending)
{
	ending->watch->family->members--;
	watch_free(ending->watch);
	if (ending->incident)
		ending->incident->holds--;
	free(ending->cgroup_path);
}

void endings_add(struct tracker *tracker, struct watch *watch)
{
	struct sample *sample = tracker->sample;
	const struct process *process = watch->process;
	struct ending ending = { .watch = watch, .incident = watch->incident, .clock_ms = sample->clock_ms };
	if (ending.incident) {
		ending.incident->holds++;
		incident_close(ending.incident, sample, process->replaced ? "replaced" : "exited");
	}
	const struct series *series = telling_series(watch);
	ending.end.near_limit = series && limits_share_used(tracker, watch, series->signal) >= NEAR_LIMIT;
	inspector_forget(tracker->inspector, watch);
	if (process->replaced || watch->policy.ignore || !series || !trend_has_history(&series->trend)) {
		release(&ending);
		return;
	}
	ending.cgroup_path = watch->cgroup ? xstrdup(watch->cgroup->path) : NULL;
	ending.command_hash = process->identity->command_hash;
	ending.was_largest = is_largest_departure(sample, watch);
	watch->process = NULL;
	watch->cgroup = NULL;
	*ARRAY_PUSH(&tracker->endings) = ending;
}

/* A restart repeats the command line. The jobs of make or of a shell differ in their arguments. */
void endings_note_arrival(struct endings *endings, const struct process *process)
{
	for (size_t i = 0; i < endings->count; i++) {
		struct ending *ending = &endings->items[i];
		const struct identity *before = ending->watch->family->identity;
		if (!ending->end.restarted && ending->command_hash == process->identity->command_hash &&
		    text_equal(before->service, process->identity->service)) {
			ending->end.restarted = true;
			return;
		}
	}
}

/* The counters may be read a sample before or after the exit is seen. */
static bool saw_oom_kill(const struct watch *counters, const struct ending *ending, int64_t interval_ms)
{
	return counters->oom_clock_ms != UNKNOWN &&
	       llabs(counters->oom_clock_ms - ending->clock_ms) <= interval_ms * 3 / 2;
}

/* The OOM killer takes the largest. A cgroup's own counter, where it is still there, rules out a kill
 * elsewhere. */
static bool was_oom_killed(const struct tracker *tracker, const struct ending *ending)
{
	const struct sample *sample = tracker->sample;
	const struct cgroup *cgroup = sample_find_cgroup(sample, ending->cgroup_path);
	if (!ending->was_largest || !saw_oom_kill(tracker->whole_host, ending, sample->interval_ms))
		return false;
	/* A restart makes the cgroup anew, with a count of 0. */
	int64_t own_kills = cgroup ? cgroup->value[CGROUP_oom_kills] : UNKNOWN;
	if (own_kills == UNKNOWN || (own_kills == 0 && ending->end.near_limit))
		return true;
	return saw_oom_kill(cgroup->subject.watch, ending, sample->interval_ms);
}

static void hand_over(struct ending *ending, struct sample *sample)
{
	struct family *family = ending->watch->family;
	const struct series *series = telling_series(ending->watch);
	struct life life = trend_end(&series->trend, &family->baselines[series->signal], ending->end);
	/* A process that lived long enough has had a verdict of its own. */
	bool was_judged =
		trend_state(&series->trend) == STATE_LEAKING ||
		(life.end_ms - life.start_ms > JUDGED_MIN_DURATIONS * ending->watch->policy.min_duration_ms &&
	         !life.end.oom_killed);
	if (!was_judged) {
		lives_add(&family->lives, &life);
		family->lives_signal = series->signal;
	}
	if (ending->incident && ending->end.oom_killed) {
		incident_amend(ending->incident, "outcome", json_string("oom_killed"));
		incident_announce(ending->incident, sample, "was ended by the OOM killer");
	}
	release(ending);
}

void endings_settle(struct tracker *tracker)
{
	const struct sample *sample = tracker->sample;
	struct endings *endings = &tracker->endings;
	size_t kept = 0;
	for (size_t i = 0; i < endings->count; i++) {
		struct ending *ending = &endings->items[i];
		int64_t wait_ms = MAX(WAIT_SAMPLES * sample->interval_ms,
		                      ending->watch->policy.min_duration_ms / WAIT_SHARE_OF_MIN_DURATION);
		ending->end.oom_killed |= was_oom_killed(tracker, ending);
		if (sample->clock_ms - ending->clock_ms >= MAX(wait_ms, LEAST_WAIT_MS))
			hand_over(ending, tracker->sample);
		else
			endings->items[kept++] = *ending;
	}
	endings->count = kept;
}

void endings_free(struct endings *endings)
{
	while (endings->count)
		release(&endings->items[--endings->count]);
	free(endings->items);
}
