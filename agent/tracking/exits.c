#include "agent/tracking/exits.h"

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

/* The series that stands for a whole life: the heap if there is one, unless most of a Go program is outside
 * it. */
static struct judged_series *main_series(const struct watch *watch)
{
	struct judged_series *heap = watch_find_series(watch, SIGNAL_HEAP);
	if (heap && watch_heap(watch)->last.is_minor_part)
		heap = NULL;
	return heap ? heap : watch_find_series(watch, SIGNAL_MEMORY);
}

static void release(struct recent_exit *ended)
{
	ended->watch->family->members--;
	watch_free(ended->watch);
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

void exits_add(struct tracker *tracker, struct watch *watch)
{
	struct sample *sample = tracker->sample;
	const struct process *process = watch->process;
	struct recent_exit ended = { .watch = watch,
		                     .clock_ms = sample->clock_ms,
		                     .end.oom_killed = process->was_oom_killed };
	ended.was_recycled = sharing_leave(tracker, watch, outcome_of(tracker, watch));
	const struct judged_series *series = main_series(watch);
	ended.end.near_limit = series && limits_share_used(tracker, watch, series->signal) >= NEAR_LIMIT;
	inspector_forget(tracker->inspector, watch);
	bool lives_on = process->replaced || process->subject.is_withdrawn;
	if (lives_on || watch->policy->ignore || !series || !trend_has_history(&series->trend)) {
		release(&ended);
		return;
	}
	ended.command_hash = process->command_hash;
	watch->process = NULL;
	watch->cgroup = NULL;
	*ARRAY_PUSH(&tracker->exits) = ended;
}

/* A restart repeats the command line. The jobs of make or of a shell differ in their arguments. */
void exits_note_arrival(struct exits *exits, const struct process *process)
{
	for (size_t i = 0; i < exits->count; i++) {
		struct recent_exit *ended = &exits->items[i];
		const struct identity *before = ended->watch->family->identity;
		if (!ended->end.restarted && ended->command_hash == process->command_hash &&
		    text_equal(before->service, process->identity->service)) {
			ended->end.restarted = true;
			return;
		}
	}
}

static void add_to_lives(struct recent_exit *ended)
{
	struct family *family = ended->watch->family;
	const struct judged_series *series = main_series(ended->watch);
	struct life life = trend_end(&series->trend, family_baseline(family, series->signal), ended->end);
	/* A process that lived long enough has had its own verdict, and is left out. A leaking worker that
	 * was recycled is added all the same, to show whether recycling contains the leak. */
	bool is_old =
		life.end_ms - life.start_ms > JUDGED_MIN_DURATIONS * ended->watch->policy->min_duration_ms;
	bool was_judged = series->was_confirmed ? !ended->was_recycled : is_old && !life.end.oom_killed;
	if (!was_judged && lives_add(&family->lives, &life)) {
		family->lives_role = ended->watch->role;
		family->lives_signal = series->signal;
	}
	release(ended);
}

void exits_settle(struct tracker *tracker)
{
	const struct sample *sample = tracker->sample;
	struct exits *exits = &tracker->exits;
	size_t kept = 0;
	for (size_t i = 0; i < exits->count; i++) {
		struct recent_exit *ended = &exits->items[i];
		int64_t wait_ms = MAX(WAIT_SAMPLES * sample->interval_ms,
		                      ended->watch->policy->min_duration_ms / WAIT_SHARE_OF_MIN_DURATION);
		if (sample->clock_ms - ended->clock_ms >= MAX(wait_ms, LEAST_WAIT_MS))
			add_to_lives(ended);
		else
			exits->items[kept++] = *ended;
	}
	exits->count = kept;
}

void exits_free(struct exits *exits)
{
	while (exits->count)
		release(&exits->items[--exits->count]);
	free(exits->items);
}
