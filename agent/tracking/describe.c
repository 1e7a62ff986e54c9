#include "agent/tracking/describe.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <math.h>

int64_t describe_time(const struct sample *sample, int64_t clock_ms)
{
	return sample->time_ms - (sample->clock_ms - clock_ms);
}

char *describe_reason(const struct assessment *assessment)
{
	const struct signal_info *signal = &signals[assessment->signal];
	SCOPED_BUFFER text = { 0 };
	const struct watch *owner =
		assessment->watch->process ? process_watch(assessment->watch->process) : NULL;
	buffer_printf(
		&text, "%s%s: ",
		signal_title(assessment->signal, owner ? watch_heap(owner)->last.runtime : RUNTIME_UNKNOWN),
		assessment->watch->kind == WATCH_CGROUP && assessment->signal == SIGNAL_MEMORY
			? " that no one process accounts for"
			: "");
	size_t start = text.length;
	verdict_explain(&assessment->verdict, signal->format, &text);
	text.data[start] = (char)tolower((unsigned char)text.data[start]);
	const struct inspection *inspection = assessment->watch->inspected->report;
	if (inspection && inspection->growing.count && assessment->verdict.state >= STATE_SUSPECT &&
	    assessment->signal != SIGNAL_HEAP)
		buffer_printf(&text, " What grew most was %s.", inspection->growing.items[0]->name);
	return buffer_take(&text);
}

/* Invalid UTF-8 is repaired as the store would, so that alerts and silences match the same name after a
 * restart. */
static void set_name(char **place, const char *text)
{
	free(*place);
	*place = text ? text_repaired(text) : NULL;
}

static void describe_container(struct incident_subject *subject, const struct identity *identity)
{
	set_name(&subject->container, identity->container);
	set_name(&subject->pod, identity->pod);
	set_name(&subject->namespace, identity->namespace);
}

/* The path of a container's cgroup is all IDs, so it goes by the names that its processes have. */
static void name_container(struct incident_subject *subject, const struct sample *sample,
                           const struct cgroup *cgroup)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct identity *identity = sample->processes.items[i]->identity;
		if (!identity || !identity->container || !text_equal(identity->cgroup, cgroup->path))
			continue;
		describe_container(subject, identity);
		set_name(&subject->service, identity->service);
		return;
	}
}

void describe_subject(struct incident_subject *subject, const struct watch *watch)
{
	static const enum subject_kind kinds[] = {
		[WATCH_PROCESS] = SUBJECT_PROCESS,
		[WATCH_LIVES] = SUBJECT_PROCESS,
		[WATCH_CGROUP] = SUBJECT_CGROUP,
		[WATCH_HOST] = SUBJECT_HOST,
	};
	const struct family *family = watch->family;
	const struct process *process = watch->process;
	const struct identity *known = process ? process->identity : family->identity;
	struct identity identity = known ? identity_draft(known) : (struct identity){ 0 };
	const char *name = process ? process->name : family->name;
	if (watch->kind == WATCH_HOST) {
		name = signal_names[watch->group->pool];
		identity.service = "host";
	} else if (watch->kind == WATCH_CGROUP) {
		name = identity.cgroup = watch->cgroup->path;
		identity.service = text_ends_with(name, ".service") ? path_base(name) : name;
	}
	subject->kind = kinds[watch->kind];
	subject->pid = !known ? UNKNOWN : process ? process->pid : family->pid;
	subject->start_ticks = process ? process->start_ticks : UNKNOWN;
	set_name(&subject->name, name);
	set_name(&subject->service, identity.service);
	set_name(&subject->program, identity.program);
	set_name(&subject->cgroup, identity.cgroup);
	set_name(&subject->build_id, identity.build_id);
	describe_container(subject, &identity);
}

static double hundredths(double number)
{
	return round(number * 100) / 100;
}

static void describe_trend(struct incident *record, const struct sample *sample,
                           const struct assessment *assessment)
{
	const struct trend_verdict *verdict = &assessment->verdict;
	bool is_bytes = signal_is_bytes(assessment->signal);
	record->signal = assessment->signal;
	record->unit = is_bytes ? SIGNAL_IN_BYTES : SIGNAL_IN_COUNT;
	record->rate_bytes_per_hour = is_bytes ? round(verdict->rate_per_hour) : NAN;
	record->rate_per_hour = hundredths(verdict->rate_per_hour);
	record->rate_low_per_hour = hundredths(verdict->rate_low_per_hour);
	record->rate_high_per_hour = hundredths(verdict->rate_high_per_hour);
	record->onset_ms = describe_time(sample, verdict->onset_ms);
	record->onset_floor = verdict->onset_floor;
	record->floor = verdict->floor;
	record->fitted = verdict_line_at(verdict, sample->clock_ms);
	record->lives = verdict->lives ? verdict->lives : UNKNOWN;
}

static double whole_seconds(double seconds)
{
	return isfinite(seconds) ? round(seconds) : NAN;
}

static void describe_forecast(struct incident *record, const struct limit_forecast *forecast)
{
	const struct subject_limit *limit = &forecast->nearest;
	record->seconds_to_limit = whole_seconds(forecast->time.seconds_to_limit);
	record->seconds_to_limit_low = whole_seconds(forecast->time.soonest_seconds);
	record->seconds_to_limit_high = whole_seconds(forecast->time.latest_seconds);
	record_replace(&record->limit, limit->kind == LIMIT_NONE ? NULL : RECORD_NEW(incident_limit));
	if (record->limit)
		*record->limit = (struct incident_limit){ limit->kind, text_copy(limit->name), limit->size,
			                                  limit->headroom, limit->kills };
}

static void describe_cpu_share(struct tracked_incident *incident, struct cpu_mark now)
{
	if (!incident->cpu.clock_ms)
		incident->cpu = now;
	else if (now.clock_ms > incident->cpu.clock_ms)
		incident->record->cpu_share = round(1e5 * cpu_share_between(incident->cpu, now)) / 1e5;
}

void describe_incident(struct tracked_incident *incident, const struct sample *sample,
                       const struct assessment *assessment, const struct limit_forecast *forecast)
{
	struct incident *record = incident->record =
		incident->record ? record_unshare(incident->record) : RECORD_NEW(incident);
	record->id = incident->id;
	describe_subject(&record->subject, assessment->watch);
	if (assessment->watch->kind == WATCH_CGROUP)
		name_container(&record->subject, sample, assessment->watch->cgroup);
	record->state = incident->state;
	record->severity = incident->severity;
	record->contained = assessment->verdict.is_contained;
	free(record->reason);
	record->reason = describe_reason(assessment);
	describe_trend(record, sample, assessment);
	describe_forecast(record, forecast);
	if (record->subject.kind == SUBJECT_PROCESS)
		describe_cpu_share(incident, cpu_mark_of(assessment->watch, sample));
	record->updated_ms = sample->time_ms;
	if (record->opened_ms == NEVER)
		record->opened_ms = sample->time_ms;
	if (record->confirmed_ms == NEVER && incident->state == STATE_LEAKING)
		record->confirmed_ms = sample->time_ms;
	if (assessment->watch->inspected->report)
		record_replace(&record->inspection, record_retain(assessment->watch->inspected->report));
}

void describe_victim_incident(struct tracked_incident *incident, const struct oom_kill *kill,
                              const struct post_mortem *post_mortem)
{
	const struct watch *watch = kill->process ? process_watch(kill->process) : NULL;
	const struct oom_victim *victim = post_mortem->victim;
	struct incident *record = incident->record = RECORD_NEW(incident);
	record->id = incident->id;
	record->subject.kind = SUBJECT_PROCESS;
	record->subject.pid = victim->pid;
	set_name(&record->subject.name, victim->name);
	set_name(&record->subject.service, victim->service);
	set_name(&record->subject.cgroup, victim->cgroup);
	if (watch)
		describe_subject(&record->subject, watch);
	*ARRAY_PUSH(&record->pids) = victim->pid;
	record->state = incident->state = watch ? watch_state(watch) : STATE_WARMING;
	record->severity = incident->severity;
	record->reason = xstrdup("It was killed without having been found to leak.");
	record->signal = SIGNAL_MEMORY;
	record->unit = SIGNAL_IN_BYTES;
	record->opened_ms = record->updated_ms = record->closed_ms = post_mortem->time_ms;
	record->outcome = OUTCOME_OOM_KILLED;
	record->onset_ms =
		post_mortem->growing.count ? post_mortem->growing.items[0]->since_ms : post_mortem->time_ms;
}

bool describe_floors(const struct tracked_incident *incident, const struct sample *sample,
                     struct point_list *out)
{
	const struct judged_series *series =
		incident->watch ? watch_find_series(incident->watch, incident->signal) : NULL;
	struct floor_point points[FLOOR_MAX_POINTS];
	for (size_t i = 0, count = series ? trend_points(&series->trend, points) : 0; i < count; i++)
		*ARRAY_PUSH(out) =
			(struct point){ describe_time(sample, points[i].time_ms), points[i].value };
	return series;
}
