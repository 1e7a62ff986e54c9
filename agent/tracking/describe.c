#include "agent/tracking/describe.h"

#include "agent/escalation/inspector.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <math.h>

json_t *describe_time(const struct sample *sample, int64_t clock_ms)
{
	return json_seconds(sample->time_ms - (sample->clock_ms - clock_ms));
}

static json_t *whole(double number)
{
	return fabs(number) < 9e18 ? json_integer(llround(number)) : json_null();
}

json_t *describe_reason(const struct finding *finding)
{
	const struct signal_info *signal = &signals[finding->signal];
	SCOPED_BUFFER text = { 0 };
	buffer_printf(&text, "%s%s: ", signal->title,
	              finding->watch->kind == WATCH_CGROUP && finding->signal == SIGNAL_MEMORY
	                      ? " that no one process accounts for"
	                      : "");
	size_t start = text.length;
	verdict_explain(&finding->verdict, signal->format, &text);
	text.data[start] = (char)tolower((unsigned char)text.data[start]);
	if (finding->verdict.state >= STATE_SUSPECT && finding_is_presumed(finding))
		buffer_puts(&text, " No major collection has confirmed it yet, so it may be garbage.");
	if (finding->may_be_garbage)
		buffer_puts(&text, " The JVM allocates so much between collections that it may be garbage.");
	const json_t *most = json_array_get(json_object_get(inspector_report(finding->watch), "growing"), 0);
	if (most && finding->verdict.state >= STATE_SUSPECT)
		buffer_printf(&text, " What grew most was %s.", json_text_at(most, "name", "?"));
	return json_text(text.data);
}

void describe_origin(json_t *record, const struct identity *identity)
{
	json_object_set_new(record, "build_id", json_text(identity ? identity->build_id : NULL));
	json_object_set_new(record, "container", json_text(identity ? identity->container : NULL));
	json_object_set_new(record, "pod", json_text(identity ? identity->pod : NULL));
	json_object_set_new(record, "namespace", json_text(identity ? identity->namespace : NULL));
}

/* The path of a container's cgroup is all IDs, so it goes by the names that its processes have. */
static void name_container(json_t *record, const struct sample *sample, const struct cgroup *cgroup)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct identity *identity = sample->processes.items[i]->identity;
		if (!identity || !identity->container || !text_equal(identity->cgroup, cgroup->path))
			continue;
		describe_origin(record, identity);
		json_object_set_new(record, "build_id", json_null());
		json_object_set_new(record, "service", json_text(identity->service));
		return;
	}
}

void describe_subject(json_t *record, const struct watch *watch)
{
	static const char *const kinds[] = { "process", "process", "cgroup", "host" };
	const struct family *family = watch->family;
	const struct process *process = watch->process;
	const struct identity *identity = process ? process->identity : family->identity;
	const char *name = process ? process->name : family->name, *service = "host", *cgroup = NULL;
	if (watch->kind == WATCH_HOST) {
		name = signals[watch->pool].name;
	} else if (watch->kind == WATCH_CGROUP) {
		name = cgroup = watch->cgroup->path;
		service = text_ends_with(cgroup, ".service") ? path_base(cgroup) : cgroup;
	} else {
		service = identity->service;
		cgroup = identity->cgroup;
	}
	json_object_set_new(record, "kind", json_string(kinds[watch->kind]));
	json_object_set_new(record, "pid",
	                    identity ? json_integer(process ? process->pid : family->pid) : json_null());
	json_object_set_new(record, "name", json_text(name));
	json_object_set_new(record, "service", json_text(service));
	json_object_set_new(record, "program", json_text(identity ? identity->program : NULL));
	json_object_set_new(record, "cgroup", json_text(cgroup));
	describe_origin(record, identity);
	json_object_set_new(record, "start_ticks",
	                    process ? json_integer(process->start_ticks) : json_null());
}

static void add_trend(json_t *record, const struct sample *sample, const struct finding *finding)
{
	const struct trend_verdict *verdict = &finding->verdict;
	bool is_bytes = signal_is_bytes(finding->signal);
	json_object_set_new(record, "signal", json_string(signals[finding->signal].name));
	json_object_set_new(record, "unit", json_string(is_bytes ? "bytes" : "count"));
	json_object_set_new(record, "rate_bytes_per_hour", whole(is_bytes ? verdict->rate_per_hour : NAN));
	json_object_set_new(record, "rate_per_hour", json_measure(round(verdict->rate_per_hour * 100) / 100));
	json_object_set_new(record, "rate_low_per_hour",
	                    json_measure(round(verdict->rate_low_per_hour * 100) / 100));
	json_object_set_new(record, "rate_high_per_hour",
	                    json_measure(round(verdict->rate_high_per_hour * 100) / 100));
	json_object_set_new(record, "onset", describe_time(sample, verdict->onset_ms));
	json_object_set_new(record, "onset_floor", whole(verdict->onset_floor));
	json_object_set_new(record, "floor", whole(verdict->floor));
	json_object_set_new(record, "fitted", whole(verdict_line_at(verdict, sample->clock_ms)));
	json_object_set_new(record, "lives", verdict->lives ? json_integer(verdict->lives) : json_null());
}

static void add_forecast(json_t *record, const struct prospect *prospect)
{
	const struct limit *limit = &prospect->nearest;
	json_object_set_new(record, "seconds_to_limit", whole(prospect->forecast.seconds_to_limit));
	json_object_set_new(record, "seconds_to_limit_low", whole(prospect->forecast.soonest_seconds));
	json_object_set_new(record, "seconds_to_limit_high", whole(prospect->forecast.latest_seconds));
	json_object_set_new(record, "limit",
	                    limit->kind ? json_pack("{ss so so so sb}", "kind", limit->kind, "name",
	                                            json_text(limit->name), "size", whole(limit->size),
	                                            "headroom", whole(limit->headroom), "kills", limit->kills)
	                                : json_null());
}

/* Takes the reference to `otherwise`. */
static void carry_over(json_t *record, const json_t *before, const char *key, json_t *otherwise)
{
	SCOPED_JSON *fallback = otherwise;
	json_t *known = json_object_get(before, key);
	json_object_set(record, key, known && !json_is_null(known) ? known : fallback);
}

void describe_incident(struct incident *incident, const struct sample *sample, const struct finding *finding,
                       const struct prospect *prospect)
{
	SCOPED_JSON *before = incident->record;
	json_t *record = incident->record = json_pack("{sI}", "id", (json_int_t)incident->id);
	describe_subject(record, finding->watch);
	if (finding->watch->kind == WATCH_CGROUP)
		name_container(record, sample, finding->watch->cgroup);
	json_object_set_new(record, "state", json_string(state_names[incident->state]));
	json_object_set_new(record, "severity", json_string(severity_names[incident->severity]));
	json_object_set_new(record, "reason", describe_reason(finding));
	add_trend(record, sample, finding);
	add_forecast(record, prospect);
	carry_over(record, before, "opened", json_seconds(sample->time_ms));
	carry_over(record, before, "confirmed",
	           incident->state == STATE_LEAKING ? json_seconds(sample->time_ms) : json_null());
	json_object_set_new(record, "updated", json_seconds(sample->time_ms));
	json_object_set_new(record, "closed", json_null());
	json_object_set_new(record, "outcome", json_null());
	json_object_set_new(record, "ending", json_null());
	json_t *inspection = inspector_report(finding->watch);
	carry_over(record, inspection ? NULL : before, "inspection",
	           inspection ? json_incref(inspection) : json_null());
	carry_over(record, before, "diagnosis", json_null());
	carry_over(record, before, "diagnosis_error", json_null());
	carry_over(record, before, "silenced_until", json_null());
	carry_over(record, before, "action", json_null());
	carry_over(record, before, "post_mortem", json_null());
}

void describe_victim_incident(struct incident *incident, const struct oom_kill *kill,
                              const json_t *post_mortem)
{
	static const char *const without_meaning[] = { "program",
		                                       "start_ticks",
		                                       "rate_bytes_per_hour",
		                                       "rate_per_hour",
		                                       "rate_low_per_hour",
		                                       "rate_high_per_hour",
		                                       "onset_floor",
		                                       "floor",
		                                       "fitted",
		                                       "lives",
		                                       "seconds_to_limit",
		                                       "seconds_to_limit_low",
		                                       "seconds_to_limit_high",
		                                       "limit",
		                                       "confirmed",
		                                       "ending",
		                                       "inspection",
		                                       "diagnosis",
		                                       "diagnosis_error",
		                                       "silenced_until",
		                                       "action" };
	const struct watch *watch = kill->process ? kill->process->subject.watch : NULL;
	json_t *record = incident->record =
		json_pack("{sI ss}", "id", (json_int_t)incident->id, "kind", "process");
	json_t *time = json_object_get(post_mortem, "time");
	json_object_update(record, json_object_get(post_mortem, "victim"));
	json_object_del(record, "bytes");
	for (size_t i = 0; i < ARRAY_SIZE(without_meaning); i++)
		json_object_set_new(record, without_meaning[i], json_null());
	describe_origin(record, NULL);
	if (watch)
		describe_subject(record, watch);
	incident->state = watch ? watch_state(watch) : STATE_WARMING;
	SCOPED_JSON *rest =
		json_pack("{ss ss ss ss ss sO sO sO ss}", "state", state_names[incident->state], "severity",
	                  severity_names[incident->severity], "reason",
	                  "It was killed without having been found to leak.", "signal", "memory", "unit",
	                  "bytes", "opened", time, "updated", time, "closed", time, "outcome", "oom_killed");
	json_object_update(record, rest);
	json_t *since = json_object_get(json_array_get(json_object_get(post_mortem, "growing"), 0), "since");
	json_object_set(record, "onset", since ? since : time);
}

json_t *describe_floors(const struct incident *incident, const struct sample *sample)
{
	const struct series *series =
		incident->watch ? watch_find_series(incident->watch, incident->signal) : NULL;
	if (!series)
		return NULL;
	struct floor_point points[FLOOR_MAX_POINTS];
	json_t *floors = json_array();
	for (size_t i = 0, count = trend_points(&series->trend, points); i < count; i++)
		json_array_append_new(floors, json_pack("[oo]", describe_time(sample, points[i].time_ms),
		                                        whole(points[i].value)));
	return floors;
}
