#include "cli/story.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/chart.h"
#include "lib/render/efficiency_text.h"
#include "lib/render/incident_text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_EVENTS_TOLD = 12, FORECAST_PARTS = 4 /* the chart looks this part of its span ahead */ };

size_t story_points(int columns)
{
	return (size_t)MIN(2 * MAX(columns, 1), HISTORY_MAX_POINTS);
}

int story_read(struct story *story, const struct store *store, const struct incident *incident,
               struct history_query query, struct error *err)
{
	story_free(story);
	story->track = incident ? incident_track(incident) : "private_bytes";
	if (incident) {
		int code = incident_story_read(store, incident, incident->id, &story->incident, err);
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

char *story_title(const struct incident *incident)
{
	const struct incident_subject *subject = &incident->subject;
	if (subject->pid == UNKNOWN)
		return xasprintf("Incident %" PRId64 ": %s %s", incident->id,
		                 subject_kind_names[subject->kind], subject->name);
	return xasprintf("Incident %" PRId64 ": %s (pid %" PRId64 ") in %s%s%s", incident->id, subject->name,
	                 subject->pid, incident_service(incident), subject->pod ? ", pod " : "",
	                 text_or(subject->pod, ""));
}

/* From the onset on, and for an open incident somewhat into the future. */
static void add_forecast(struct chart *chart, const struct incident *incident, struct point fit[2])
{
	const struct point *first = chart->values.items, *last = first + chart->values.count - 1;
	if (isnan(incident_fitted_at(incident, incident->onset_ms)))
		return;
	int64_t end_ms = MIN(last->time_ms, incident->closed_ms);
	double step_ms = (double)(last->time_ms - first->time_ms) / FORECAST_PARTS;
	chart->looks_ahead = incident_is_open(incident) && (double)(incident->updated_ms - end_ms) < step_ms;
	if (chart->looks_ahead)
		end_ms += llround(fmin(step_ms, incident->seconds_to_limit * SECOND_MS));
	fit[0] = (struct point){ incident->onset_ms, incident_fitted_at(incident, incident->onset_ms) };
	fit[1] = (struct point){ end_ms, incident_fitted_at(incident, end_ms) };
	chart->fit = (struct chart_points){ fit, 2 };
	chart->limit = incident_ceiling(incident);
}

static struct chart_note *make_notes(const struct history *history, struct chart *chart, int64_t cursor_ms)
{
	struct chart_note *notes = xcalloc(history->events.count + 1, sizeof *notes);
	for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
		for (size_t i = 0; i < history->events.count; i++)
			if (history->events.items[i]->event.kind == kind)
				notes[chart->note_count++] =
					(struct chart_note){ history->events.items[i]->time_ms,
					                     event_letter(kind) };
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
	const struct incident *incident = story->incident.record;
	const struct track *track = history_track(&story->history, story->track);
	struct chart chart = {
		.floor = { story->incident.floors.items, story->incident.floors.count },
		.format = incident && incident->unit == SIGNAL_IN_COUNT ? count_format : NULL,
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
	SCOPED char *caption = !has_samples
	                               ? xstrdup("Its floor; the samples have expired")
	                               : xasprintf("%s%s", track->field->help,
	                                           track->field->kind == KIND_COUNTER ? ", per second" : "");
	text_paragraph(out, MAX(MIN(CHART_MARGIN, frame.columns - 1 - (int)strlen(caption)), 0), "%s",
	               caption);
	chart_print(&chart, out);
	return true;
}

static void tell_events(struct section_list *account, const struct recorded_event_list *events)
{
	size_t first = events->count - MIN(events->count, MOST_EVENTS_TOLD);
	struct section *section = account_add(account, SECTION_EVENTS, first ? "Latest events" : "Events");
	for (size_t i = first; i < events->count; i++) {
		const struct recorded_event *recorded = events->items[i];
		const struct event *event = &recorded->event;
		section_add(section, LINE_TEXT, "%c %s  %-11s %s", event_letter(event->kind),
		            time_format(recorded->time_ms).text, event_kind_names[event->kind],
		            text_or(event->summary, text_or(event->detail, text_or(recorded->name, ""))));
	}
}

struct section_list story_account(const struct story *story)
{
	struct section_list account = story->incident.record ? incident_account(story->incident.record)
	                                                     : (struct section_list){ 0 };
	if (story->incident.record)
		efficiency_tell(&account, story->incident.record, story->incident.host);
	if (story->history.events.count)
		tell_events(&account, &story->history.events);
	return account;
}
