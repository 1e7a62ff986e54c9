#include "agent/alerts/alert_table.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"

/* A suspect far from any limit is not worth a message at any threshold. */
static bool is_serious(const struct alert_source *source)
{
	return !source->is_closed && !source->is_contained &&
	       (source->state == STATE_LEAKING || source->severity > SEVERITY_INFO);
}

bool alert_source_pages(const struct alert_source *source, enum severity threshold)
{
	return !source->is_muted &&
	       (source->was_oom_killed || (is_serious(source) && source->severity >= threshold));
}

static bool keeps_open(const struct alert_source *source, const struct alert *alert)
{
	return is_serious(source) || source->was_oom_killed ||
	       (source->incident_id == alert->incident_id && !source->is_contained);
}

/* An unreported kill ranks highest, then open incidents by severity, then closed ones. */
static int rank(const struct alert_source *source, const struct alert *alert)
{
	if (source->was_oom_killed && !source->is_muted && !alert->has_reported_kill)
		return 2 + SEVERITY_COUNT;
	return source->is_closed ? source->was_oom_killed : 2 + (int)source->severity;
}

/* The best of one alert's sources so far, and how many of them are open. */
struct primary_selection {
	const struct alert_source *primary, *contained;
	int open;
};

static void consider(struct primary_selection *selection, const struct alert_source *one,
                     const struct alert *alert)
{
	if (one->is_contained && !one->is_closed)
		selection->contained = one;
	if (!keeps_open(one, alert))
		return;
	selection->open += !one->is_closed;
	const struct alert_source *best = selection->primary;
	int margin = best ? rank(one, alert) - rank(best, alert) : 1;
	if (margin > 0 || (margin == 0 && one->seconds_to_kill < best->seconds_to_kill))
		selection->primary = one;
}

static void set_primary(struct alert_table *table, struct alert *alert, const struct alert_source *primary,
                        int64_t now_ms)
{
	SCOPED_RECORD struct incident *before = alert->record;
	table->has_changed |= primary->is_closed != alert->incident_is_closed ||
	                      (primary->is_closed && primary->record != before);
	alert->record = record_retain(primary->record);
	alert->incident_id = primary->incident_id;
	alert->incident_is_closed = primary->is_closed;
	alert->seen_ms = now_ms;
}

static void notify_of_changes(struct alert_table *table, struct alert *alert,
                              const struct alert_source *primary, const struct alert_rules *rules)
{
	bool is_new = !alert->first_incident_id;
	enum severity severity = primary->was_oom_killed ? SEVERITY_CRITICAL : primary->severity;
	bool is_worse =
		primary->was_oom_killed ? !alert->has_reported_kill : is_new || severity > alert->severity;
	if (!is_worse || !alert_source_pages(primary, rules->threshold))
		return;
	if (is_new) {
		alert->first_incident_id = primary->incident_id;
		alert->host = text_copy(rules->host);
	}
	alert->severity = severity;
	alert->has_reported_kill |= primary->was_oom_killed;
	table->has_changed = true;
	rules->notify(rules->context,
	              primary->was_oom_killed ? ALERT_OOM_KILLED
	              : is_new                ? ALERT_OPENED
	                                      : ALERT_ESCALATED,
	              alert);
}

/* Opens the alerts that are missing, and returns a selection for each in the table. The caller frees them. */
static struct primary_selection *select_primaries(struct alert_table *table,
                                                  const struct alert_source *sources, size_t count,
                                                  enum severity threshold)
{
	/* A hash table from each service to the index of its alert. */
	SCOPED_JSON *places = json_object();
	for (size_t i = 0; i < table->count; i++)
		json_object_set_new_nocheck(places, table->items[i].service, json_integer((json_int_t)i));
	for (const struct alert_source *one = sources; one < sources + count; one++) {
		if (!alert_source_pages(one, threshold) || json_object_get(places, one->service))
			continue;
		json_object_set_new_nocheck(places, one->service, json_integer((json_int_t)table->count));
		*ARRAY_PUSH(table) = (struct alert){ .service = xstrdup(one->service) };
	}
	struct primary_selection *selections = xcalloc(table->count, sizeof *selections);
	for (const struct alert_source *one = sources; one < sources + count; one++) {
		const json_t *place = json_object_get(places, one->service);
		if (place)
			consider(&selections[json_integer_value(place)], one,
			         &table->items[json_integer_value(place)]);
	}
	return selections;
}

static void alert_free(struct alert *alert)
{
	free(alert->service);
	free(alert->host);
	record_release(alert->record);
}

/* Returns whether it stays open. */
static bool review(struct alert_table *table, struct alert *alert, const struct primary_selection *selection,
                   const struct alert_rules *rules, int64_t now_ms)
{
	const struct alert_source *primary = selection->primary;
	if (primary) {
		set_primary(table, alert, primary, now_ms);
		notify_of_changes(table, alert, primary, rules);
		return alert->first_incident_id;
	}
	enum successor successor =
		rules->successor ? rules->successor(rules->context, alert) : SUCCESSOR_UNKNOWN;
	if (successor != SUCCESSOR_FIXED && now_ms - alert->seen_ms < rules->linger_ms)
		return true;
	if (selection->contained)
		set_primary(table, alert, selection->contained, now_ms);
	else if (successor == SUCCESSOR_PENDING)
		return true;
	/* Even for a silenced service: whoever was told of the start must hear of the end. */
	rules->notify(rules->context, ALERT_CLOSED, alert);
	table->has_changed = true;
	return false;
}

bool alert_table_review(struct alert_table *table, const struct alert_source *sources, size_t count,
                        const struct alert_rules *rules, int64_t now_ms)
{
	table->has_changed = false;
	SCOPED struct primary_selection *selections =
		select_primaries(table, sources, count, rules->threshold);
	size_t kept = 0;
	for (size_t i = 0; i < table->count; i++) {
		struct alert *alert = &table->items[i];
		const struct alert_source *primary = selections[i].primary;
		alert->siblings = selections[i].open - (primary && !primary->is_closed);
		if (review(table, alert, &selections[i], rules, now_ms))
			table->items[kept++] = *alert;
		else
			alert_free(alert);
	}
	table->count = kept;
	return table->has_changed;
}

void alert_table_free(struct alert_table *table)
{
	while (table->count)
		alert_free(&table->items[--table->count]);
	free(table->items);
	*table = (struct alert_table){ 0 };
}

json_t *alert_table_save(const struct alert_table *table)
{
	json_t *saved = json_array();
	for (const struct alert *alert = table->items; alert < table->items + table->count; alert++) {
		SCOPED_RECORD struct incident *brief = incident_abridge(record_copy(alert->record));
		json_array_append_new(
			saved,
			json_pack("{so so sI sI si sb sb so}", "service", json_text(alert->service), "host",
		                  json_text(alert->host), "first", (json_int_t)alert->first_incident_id,
		                  "latest", (json_int_t)alert->incident_id, "severity", alert->severity,
		                  "killed", alert->has_reported_kill, "recurred",
		                  alert->has_reported_recurrence, "incident", json_of_record(brief)));
	}
	return saved;
}

static void restore_alert(struct alert_table *table, json_t *saved, int64_t now_ms)
{
	const char *service;
	json_int_t first, latest;
	int severity, killed;
	json_t *record;
	if (json_unpack(saved, "{ss sI sI si sb so}", "service", &service, "first", &first, "latest", &latest,
	                "severity", &severity, "killed", &killed, "incident", &record) < 0 ||
	    first <= 0 || severity < 0 || severity >= SEVERITY_COUNT)
		return;
	SCOPED_RECORD struct incident *incident = RECORD_OF_JSON(incident, record);
	if (!incident_is_valid(incident))
		return;
	*ARRAY_PUSH(table) = (struct alert){
		.service = xstrdup(service),
		.first_incident_id = first,
		.severity = severity,
		.has_reported_kill = killed,
		.seen_ms = now_ms,
		.incident_id = latest,
		.record = record_retain(incident),
		.host = text_copy(json_text_at(saved, "host", NULL)),
		.has_reported_recurrence = json_is_true(json_object_get(saved, "recurred")),
	};
}

void alert_table_restore(struct alert_table *table, const json_t *saved, int64_t now_ms)
{
	for (size_t i = 0; i < json_array_size(saved); i++)
		restore_alert(table, json_array_get(saved, i), now_ms);
}
