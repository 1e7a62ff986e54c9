#include "agent/tracking/pause.h"

#include "lib/base/alloc.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
	LONGEST_PAUSE = 72, /* in min_durations: a day, at the default */
	RESTART_SHARE = 4,  /* of one, in which a supervisor has started the next process */
};

/* As long as the rise has lasted, which carries a leak of the working day through the night. */
static int64_t length_ms(const struct tracked_incident *incident, const struct sample *sample)
{
	int64_t unit_ms = incident->watch->policy->min_duration_ms;
	return MAX(unit_ms, MIN(sample->time_ms - incident->record->onset_ms, LONGEST_PAUSE * unit_ms));
}

void pause_begin(struct tracked_incident *incident, struct sample *sample, enum outcome outcome,
                 const char *sentence)
{
	incident->pause = (struct pause){ sample->clock_ms + length_ms(incident, sample), outcome };
	incident->seconds_to_limit = incident->seconds_to_kill = INFINITY;
	incident->is_near_limit = incident->awaits_diagnosis = false;
	struct incident *record = incident_amend(incident);
	record->state = incident->state = STATE_SUSPECT;
	record->severity = incident->severity = SEVERITY_INFO;
	record->seconds_to_limit = record->seconds_to_limit_low = record->seconds_to_limit_high = NAN;
	record_release_at(&record->limit);
	record_release_at(&record->restart);
	incident_set_ending(incident, sentence);
	incident_announce_verdict(incident, sample);
}

void pause_end(struct tracked_incident *incident)
{
	incident->pause = (struct pause){ 0 };
	incident_set_ending(incident, NULL);
}

/* The detector may have seen only the last of several rises fall back. */
static struct assessment over_the_incident(const struct tracked_incident *incident,
                                           struct assessment assessment)
{
	double halfway = (incident->lowest_onset_floor + incident->highest_floor) / 2;
	if (assessment.verdict.reason == TREND_RECOVERED && assessment.verdict.floor > halfway)
		assessment.verdict.reason = TREND_LEVELLED;
	return assessment;
}

static enum outcome outcome_of(enum trend_reason reason)
{
	return reason == TREND_LEVELLED    ? OUTCOME_LEVELLED
	       : reason == TREND_RECOVERED ? OUTCOME_RECOVERED
	       : reason == TREND_EXPECTED  ? OUTCOME_EXPECTED
	                                   : OUTCOME_WITHDRAWN;
}

static void pause_rise(struct tracked_incident *incident, struct sample *sample,
                       const struct assessment *last)
{
	SCOPED char *reason = describe_reason(last);
	pause_begin(incident, sample, outcome_of(last->verdict.reason), reason);
}

static void withdraw(struct tracked_incident *incident, struct sample *sample, const struct assessment *last)
{
	SCOPED char *reason = describe_reason(last);
	incident_set_ending(incident, reason);
	incident_amend(incident)->state = STATE_OK;
	incident_close(incident, sample, outcome_of(last->verdict.reason));
}

/* Its processes have gone, so the leak may as well have been restarted as have stopped. */
static void close_lives(struct tracked_incident *incident, struct sample *sample)
{
	const struct family *family = incident->watch->family;
	int64_t unit_ms = incident->watch->policy->min_duration_ms;
	bool awaits_next =
		family->processes || sample->time_ms - incident->record->updated_ms < unit_ms / RESTART_SHARE;
	if (sample->clock_ms < incident->pause.until_clock_ms && awaits_next)
		return;
	incident_set_ending(incident, NULL);
	incident_close(incident, sample, OUTCOME_EXITED);
}

void pause_or_close(struct tracked_incident *incident, struct sample *sample,
                    const struct assessment *assessment)
{
	struct assessment last = over_the_incident(incident, *assessment);
	bool is_paused = tracked_is_paused(incident);
	/* Lost blocks prove a leak, so the baseline must not learn this plateau as harmless. */
	if (!is_paused && incident_has_lost_blocks(incident->record))
		baseline_forget_plateau(family_baseline(last.watch->family, incident->signal),
		                        (float)incident->record->onset_floor);
	if (last.outcome != OUTCOME_NONE)
		incident_close(incident, sample, last.outcome);
	else if (last.watch->kind == WATCH_LIVES)
		close_lives(incident, sample);
	else if (last.verdict.reason == TREND_EXPECTED ||
	         (is_paused && sample->clock_ms >= incident->pause.until_clock_ms))
		withdraw(incident, sample, &last);
	else if (!is_paused)
		pause_rise(incident, sample, &last);
}
