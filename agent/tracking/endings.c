#include "agent/tracking/endings.h"

#include "agent/escalation/inspector.h"
#include "agent/tracking/limits.h"
#include "agent/tracking/sharing.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <signal.h>
#include <sys/param.h>

enum { WAIT_SAMPLES = 3, WAIT_SHARE_OF_MIN_DURATION = 20, LEAST_WAIT_MS = 3000, JUDGED_MIN_DURATIONS = 3 };
enum { BY_SIGNAL = 128 }; /* a JVM that is told to end adds this to the signal, as its status */

/* A process that held this share of a limit ended at it. */
#define NEAR_LIMIT 0.9

/* A JVM dies of its heap, and a Go program of whichever is the larger. */
static struct judged_series *telling_series(const struct watch *watch)
{
	struct judged_series *heap = watch_find_series(watch, SIGNAL_HEAP);
	if (heap && watch->last_heap.is_lesser)
		heap = NULL;
	return heap ? heap : watch_find_series(watch, SIGNAL_MEMORY);
}

static void release(struct ending *ending)
{
	ending->watch->family->members--;
	watch_free(ending->watch);
}

/* Without a report of its exit, a heap that was full of garbage must not pass for the cause. */
static bool died_of_its_heap(const struct tracker *tracker, const struct watch *watch)
{
	const struct tracked_incident *incident = watch->incident;
	const int64_t *exit = watch->process->exit_value;
	int64_t status = exit ? or_zero(exit[EXIT_exit_status]) : 0;
	int64_t signal = status > BY_SIGNAL ? status - BY_SIGNAL : exit ? or_zero(exit[EXIT_exit_signal]) : 0;
	bool has_crashed = signal ? signal == SIGABRT : status != 0;
	/* -XX:OnOutOfMemoryError often sends SIGKILL, but so do people. */
	bool is_unclear = !exit || signal == SIGKILL;
	return incident && incident->record &&
	       (has_crashed || (is_unclear && incident->state == STATE_LEAKING)) &&
	       limits_heap_is_full(tracker, watch, incident->record->rate_per_hour);
}

static enum outcome outcome_of(const struct tracker *tracker, const struct watch *watch)
{
	const struct process *process = watch->process;
	if (process->was_oom_killed)
		return OUTCOME_OOM_KILLED;
	if (process->subject.is_withdrawn)
		return OUTCOME_LOST;
	if (process->replaced)
		return OUTCOME_REPLACED;
	return died_of_its_heap(tracker, watch) ? OUTCOME_HEAP_EXHAUSTED : OUTCOME_EXITED;
}

void endings_add(struct tracker *tracker, struct watch *watch)
{
	struct sample *sample = tracker->sample;
	const struct process *process = watch->process;
	struct ending ending = { .watch = watch,
		                 .clock_ms = sample->clock_ms,
		                 .end.oom_killed = process->was_oom_killed };
	ending.was_recycled = sharing_leave(tracker, watch, outcome_of(tracker, watch));
	const struct judged_series *series = telling_series(watch);
	ending.end.near_limit = series && limits_share_used(tracker, watch, series->signal) >= NEAR_LIMIT;
	inspector_forget(tracker->inspector, watch);
	bool lives_on = process->replaced || process->subject.is_withdrawn;
	if (lives_on || watch->policy.ignore || !series || !trend_has_history(&series->trend)) {
		release(&ending);
		return;
	}
	ending.command_hash = process->command_hash;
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
		if (!ending->end.restarted && ending->command_hash == process->command_hash &&
		    text_equal(before->service, process->identity->service)) {
			ending->end.restarted = true;
			return;
		}
	}
}

static void hand_over(struct ending *ending)
{
	struct family *family = ending->watch->family;
	const struct judged_series *series = telling_series(ending->watch);
	struct life life = trend_end(&series->trend, family_baseline(family, series->signal), ending->end);
	/* A process that lived long enough has had a verdict of its own. But only the lives of those that are
	 * recycled tell whether that contains their leak. */
	bool is_old =
		life.end_ms - life.start_ms > JUDGED_MIN_DURATIONS * ending->watch->policy.min_duration_ms;
	bool was_judged = series->was_confirmed ? !ending->was_recycled : is_old && !life.end.oom_killed;
	if (!was_judged && lives_add(&family->lives, &life)) {
		family->lives_role = ending->watch->role;
		family->lives_signal = series->signal;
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
		if (sample->clock_ms - ending->clock_ms >= MAX(wait_ms, LEAST_WAIT_MS))
			hand_over(ending);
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
