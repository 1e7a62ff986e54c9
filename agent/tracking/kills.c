#include "agent/tracking/kills.h"

#include "agent/tracking/describe.h"
#include "agent/tracking/post_mortem.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <inttypes.h>

/* Each takes a pass over all processes. The less urgent kills of one sample are only events. */
enum { MAX_POST_MORTEMS_PER_SAMPLE = 32 };

static bool repeats(const struct post_mortem *post_mortem, const struct tracked_incident *incident)
{
	const struct post_mortem *earlier = incident->record->post_mortem;
	return text_equal(post_mortem->victim->name, earlier->victim->name) &&
	       text_equal(post_mortem->limit->name, earlier->limit->name);
}

static void attach(struct tracked_incident *incident, const struct post_mortem *post_mortem)
{
	struct incident *record = incident_amend(incident);
	struct post_mortem *counted = record_copy(post_mortem);
	counted->kills += record->post_mortem ? or_zero(record->post_mortem->kills) : 0;
	record_replace(&record->post_mortem, counted);
}

/* NULL if there are too many already. */
static struct tracked_incident *incident_of_its_own(struct tracker *tracker, const struct oom_kill *kill,
                                                    const struct post_mortem *post_mortem)
{
	struct recent_kills *recent = &tracker->recent_kills;
	for (size_t i = 0; i < recent->count; i++)
		if (repeats(post_mortem, recent->items[i].incident))
			return recent->items[i].incident;
	if (recent->count == MAX_RECENT_KILLS)
		return NULL;
	SCOPED char *subject =
		xasprintf("kill %s %" PRId64 " %d", tracker->epoch, tracker->sample->seq, kill->pid);
	struct tracked_incident *incident = incidents_add_closed(&tracker->incidents, subject);
	describe_victim_incident(incident, kill, post_mortem);
	incident->holds++;
	recent->items[recent->count].incident = incident;
	recent->items[recent->count++].clock_ms = tracker->sample->clock_ms;
	return incident;
}

static const struct watch *victim_watch(const struct oom_kill *kill)
{
	return kill->process ? process_watch(kill->process) : NULL;
}

static bool may_get_incident(const struct oom_kill *kill)
{
	return kill->pid && !(victim_watch(kill) && victim_watch(kill)->policy->ignore);
}

static void record_kill(struct tracker *tracker, const struct oom_kill *kill)
{
	struct growers growers;
	SCOPED_RECORD struct post_mortem *post_mortem = post_mortem_make(tracker, kill, &growers);
	const char *summary = post_mortem->summary;
	sample_add_event(tracker->sample, EVENT_OOM_KILL, kill->process, summary);
	if (!may_get_incident(kill))
		return;
	struct tracked_incident *victim_incident = watch_incident(victim_watch(kill));
	if (!victim_incident)
		victim_incident = incident_of_its_own(tracker, kill, post_mortem);
	struct tracked_incident *culprit_incident =
		growers.count ? watch_incident(growers.items[0].watch) : NULL;
	if (culprit_incident && culprit_incident != victim_incident)
		attach(culprit_incident, post_mortem);
	if (!victim_incident)
		return;
	attach(victim_incident, post_mortem);
	if (victim_incident->record->post_mortem->kills == 1)
		log_warning("%s See: memfloor show %" PRId64, summary, victim_incident->id);
}

static void forget_old(struct tracker *tracker)
{
	struct recent_kills *recent = &tracker->recent_kills;
	for (size_t i = recent->count; i-- > 0;)
		if (tracker->sample->clock_ms - recent->items[i].clock_ms >
		    tracker->host->config->min_duration_ms) {
			recent->items[i].incident->holds--;
			recent->items[i] = recent->items[--recent->count];
		}
}

/* Leaks come first, and last the victims that were not seen or that a rule ignores. */
static int most_urgent_first(const void *a, const void *b)
{
	const struct oom_kill *first = *(const struct oom_kill *const *)a,
			      *second = *(const struct oom_kill *const *)b;
	int order = urgency_compare(tracked_urgency(watch_incident(victim_watch(first))),
	                            tracked_urgency(watch_incident(victim_watch(second))));
	if (!order)
		order = may_get_incident(second) - may_get_incident(first);
	return order ? order : (first > second) - (first < second);
}

void kills_record(struct tracker *tracker)
{
	struct sample *sample = tracker->sample;
	forget_old(tracker);
	size_t count = sample->oom_kills.count;
	SCOPED const struct oom_kill **ranked = xcalloc(count, sizeof(struct oom_kill *));
	for (size_t i = 0; i < count; i++)
		ranked[i] = &sample->oom_kills.items[i];
	qsort(ranked, count, sizeof(struct oom_kill *), most_urgent_first);
	/* They are recorded in the order in which they happened, because an incident keeps its latest. */
	for (size_t i = 0; i < count; i++) {
		const struct oom_kill *kill = &sample->oom_kills.items[i];
		if (!kill->pid)
			sample_add_event(sample, EVENT_OOM_KILL, kill->process,
			                 "The OOM killer ended a process that was not seen.");
		else if (count > MAX_POST_MORTEMS_PER_SAMPLE &&
		         most_urgent_first(&kill, &ranked[MAX_POST_MORTEMS_PER_SAMPLE]) >= 0)
			sample_add_event(sample, EVENT_OOM_KILL, kill->process,
			                 "The OOM killer ended too many at once for a post-mortem of each.");
		else
			record_kill(tracker, kill);
	}
}
