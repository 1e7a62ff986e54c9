#include "cli/story.h"

#include "cli/incidents.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/chart.h"
#include "lib/render/incident_text.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_EVENTS_TOLD = 12, FORECAST_PARTS = 4 /* the chart looks this part of its span ahead */ };

/* Lightest first. */
static const struct {
	const char *kind;
	char letter;
} letters[] = {
	{ "reload", '\'' },   { "clock_step", '~' }, { "agent_start", '|' }, { "agent_stop", '|' },
	{ "gap", '|' },       { "start", '+' },      { "exec", '+' },        { "exit", 'x' },
	{ "suspicion", '?' }, { "incident", '!' },   { "mark", 'M' },        { "oom_kill", 'K' },
};

int event_weight(const char *kind)
{
	int weight = ARRAY_SIZE(letters);
	while (weight && !text_equal(letters[weight - 1].kind, kind))
		weight--;
	return weight;
}

char event_letter(const char *kind)
{
	int weight = event_weight(kind);
	return (char)(weight ? letters[weight - 1].letter : '*');
}

size_t story_points(int columns)
{
	return (size_t)MIN(2 * MAX(columns, 1), HISTORY_MAX_POINTS);
}

int story_read(struct story *story, const struct store *store, const json_t *incident,
               struct history_query query, struct error *err)
{
	story_free(story);
	story->track = incident ? incident_track(incident) : "private_bytes";
	if (incident) {
		SCOPED_JSON *status = json_pack("{s[O]}", "leaks", incident);
		int64_t id = json_integer_value(json_object_get(incident, "id"));
		int code = incident_story_read(store, status, id, &story->incident, err);
		if (code < 0)
			return code;
	}
	return history_read(store, &query, &story->history, err);
}

void story_free(struct story *story)
{
	incident_story_free(&story->incident);
	history_free(&story->history);
	*story = (struct story){ 0 };
}

char *story_title(const json_t *incident)
{
	double id = json_number_at(incident, "id"), pid = json_number_at(incident, "pid");
	const char *name = json_text_at(incident, "name", "?");
	if (isnan(pid))
		return xasprintf("Incident %.0f: %s %s", id, json_text_at(incident, "kind", ""), name);
	const char *pod = json_text_at(incident, "pod", "");
	return xasprintf("Incident %.0f: %s (pid %.0f) in %s%s%s", id, name, pid,
	                 json_text_at(incident, "service", "?"), *pod ? ", pod " : "", pod);
}

static struct unit_text count_format(double count)
{
	struct unit_text text;
	snprintf(text.text, sizeof text.text, "%.0f", count);
	return text;
}

/* From the onset on, and for an open incident somewhat into the future. */
static void add_forecast(struct chart *chart, const json_t *incident, struct point fit[2])
{
	const struct point *first = chart->values.items, *last = first + chart->values.count - 1;
	int64_t updated_ms = json_time_ms_at(incident, "updated"),
		onset_ms = json_time_ms_at(incident, "onset");
	double fitted = json_number_at(incident, "fitted"),
	       per_ms = json_number_at(incident, "rate_per_hour") / HOUR_MS;
	if (updated_ms == INT64_MAX || onset_ms == INT64_MAX || isnan(fitted + per_ms))
		return;
	int64_t end_ms = MIN(last->time_ms, json_time_ms_at(incident, "closed"));
	double step_ms = (double)(last->time_ms - first->time_ms) / FORECAST_PARTS;
	chart->looks_ahead =
		json_time_ms_at(incident, "closed") == INT64_MAX && (double)(updated_ms - end_ms) < step_ms;
	if (chart->looks_ahead)
		end_ms += llround(fmin(step_ms, json_number_at(incident, "seconds_to_limit") * SECOND_MS));
	fit[0] = (struct point){ onset_ms, fitted + per_ms * (double)(onset_ms - updated_ms) };
	fit[1] = (struct point){ end_ms, fitted + per_ms * (double)(end_ms - updated_ms) };
	chart->fit = (struct chart_points){ fit, 2 };
	chart->limit = json_number_at(incident, "floor") +
	               json_number_at(json_object_get(incident, "limit"), "headroom");
}

static struct chart_note *make_notes(const struct history *history, struct chart *chart, int64_t cursor_ms)
{
	struct chart_note *notes = xcalloc(history->events.count + 1, sizeof *notes);
	for (int weight = 0; weight <= (int)ARRAY_SIZE(letters); weight++)
		for (size_t i = 0; i < history->events.count; i++)
			if (event_weight(history->events.items[i].kind) == weight)
				notes[chart->note_count++] =
					(struct chart_note){ history->events.items[i].time_ms,
					                     event_letter(history->events.items[i].kind) };
	if (cursor_ms >= history->begin_ms && cursor_ms <= history->end_ms)
		notes[chart->note_count++] = (struct chart_note){ cursor_ms, '^' };
	chart->notes = notes;
	return notes;
}

/* Each point gives its lowest and its highest value. Where the samples are fewer than the columns, those that
 * follow one another without a gap are joined. */
static struct chart_points make_values(const struct history *history, const struct track *track, int columns)
{
	struct {
		struct point *items;
		size_t count, capacity;
	} values = { 0 };
	int64_t stride_ms = MAX((history->end_ms - history->begin_ms) / columns / 2, 1);
	for (size_t i = 0; track && i < history->count; i++) {
		int64_t time_ms = history->points[i].time_ms;
		struct spread spread = track->values[i];
		if (isnan(spread.low))
			continue;
		if (values.count && !history->points[i].after_gap) {
			struct point held = values.items[values.count - 1];
			while ((held.time_ms += stride_ms) < time_ms)
				*ARRAY_PUSH(&values) = held;
		}
		*ARRAY_PUSH(&values) = (struct point){ time_ms, spread.high };
		*ARRAY_PUSH(&values) = (struct point){ time_ms, spread.low };
	}
	return (struct chart_points){ values.items, values.count };
}

bool story_print_chart(FILE *out, const struct story *story, struct story_frame frame)
{
	const json_t *incident = story->incident.record;
	const struct track *track = history_track(&story->history, story->track);
	struct chart chart = {
		.floor = { story->incident.floors.items, story->incident.floors.count },
		.format = incident && !incident_is_in_bytes(incident) ? count_format : NULL,
		.dated = true,
		.width = MAX(frame.columns - CHART_MARGIN - 1, 2),
		.height = frame.plot_rows,
	};
	if (story->history.count > 1)
		chart.values = make_values(&story->history, track, chart.width);
	SCOPED struct point *values = (struct point *)chart.values.items;
	/* The floor outlives the samples. */
	bool has_samples = chart.values.count > 2;
	if (!has_samples)
		chart.values = chart.floor;
	if (chart.values.count < 2) {
		text_paragraph(out, 2, "Too little of it is in the recording to draw a chart.");
		return false;
	}
	struct point fit[2];
	if (incident)
		add_forecast(&chart, incident, fit);
	SCOPED struct chart_note *notes =
		has_samples ? make_notes(&story->history, &chart, frame.cursor_ms) : NULL;
	const char *caption = has_samples ? track->field->help : "Its floor; the samples have expired";
	text_paragraph(out, MAX(MIN(CHART_MARGIN, frame.columns - 1 - (int)strlen(caption)), 0), "%s",
	               caption);
	chart_print(&chart, out);
	return true;
}

static void print_events(FILE *out, const struct history *history)
{
	size_t count = history->events.count;
	if (count)
		fputs(count > MOST_EVENTS_TOLD ? "Latest events\n" : "Events\n", out);
	for (size_t i = count - MIN(count, MOST_EVENTS_TOLD); i < count; i++) {
		const struct history_event *event = &history->events.items[i];
		const char *detail = event->detail ? event->detail : event->name ? event->name : "";
		/* The reason follows the first sentence, and is told elsewhere. */
		const char *rest = text_equal(event->kind, "incident") ? strstr(detail, ". ") : NULL;
		text_paragraph(out, 2, "%c %s  %-11s %.*s", event_letter(event->kind),
		               time_format(event->time_ms).text, event->kind,
		               (int)(rest ? (size_t)(rest - detail) : strlen(detail)), detail);
	}
}

void story_print_words(FILE *out, const struct story *story)
{
	if (story->incident.record)
		incident_print_account(out, story->incident.record);
	print_events(out, &story->history);
}
