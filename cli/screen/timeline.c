#include "cli/screen/timeline.h"

#include "cli/screen/figure.h"
#include "cli/screen/views.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define LEAST_RANGE 0.02 /* of all memory, so that steady looks steady */
#define CRITICAL_SHARE 0.95

struct slot {
	bool is_recorded, has_gap;
	double used_share;
	bool has_event;
	enum event_kind event; /* the one that shows */
};

struct timeline {
	int64_t first_ms, last_ms;
	int count;
	struct slot *slots;
};

static int slot_of(const struct timeline *timeline, int64_t time_ms)
{
	double share = (double)(time_ms - timeline->first_ms) /
	               (double)MAX(timeline->last_ms - timeline->first_ms, 1);
	return (int)lround(fmax(0, fmin(share, 1)) * (timeline->count - 1));
}

static void fill(const struct timeline *timeline, const struct catalog *catalog,
                 const struct incident_list *incidents)
{
	for (size_t i = 0; i < catalog->count; i++) {
		const struct catalog_entry *entry = &catalog->items[i],
					   *next = i + 1 < catalog->count ? entry + 1 : entry;
		bool is_gap = catalog_is_overdue(entry, next->time_ms);
		int first = slot_of(timeline, entry->time_ms),
		    end = MAX(slot_of(timeline, next->time_ms), first + 1);
		for (struct slot *slot = timeline->slots + first;
		     slot < timeline->slots + (is_gap ? first + 1 : end); slot++) {
			slot->used_share = slot->is_recorded ? fmax(slot->used_share, entry->used_share)
			                                     : entry->used_share;
			slot->is_recorded = true;
			slot->has_gap |= is_gap;
		}
	}
	for (size_t i = 0; i < catalog->events.count; i++) {
		const struct recorded_event *event = catalog->events.items[i];
		struct slot *slot = &timeline->slots[slot_of(timeline, event->time_ms)];
		enum event_kind kind = event_shown_kind(&event->event, incidents);
		slot->event = MAX(slot->event, kind);
		slot->has_event = true;
	}
}

static void draw_levels(const struct timeline *timeline, struct pen *pen)
{
	double low = NAN, high = NAN;
	for (const struct slot *slot = timeline->slots; slot < timeline->slots + timeline->count; slot++) {
		low = slot->is_recorded ? fmin(low, slot->used_share) : low;
		high = slot->is_recorded ? fmax(high, slot->used_share) : high;
	}
	for (const struct slot *slot = timeline->slots; slot < timeline->slots + timeline->count; slot++)
		pen_put_level(pen, slot->used_share >= CRITICAL_SHARE ? STYLE_CRITICAL : STYLE_DATA,
		              slot->is_recorded ? (slot->used_share - low) / fmax(high - low, LEAST_RANGE)
		                                : NAN);
	pen_printf(pen, STYLE_FAINT, " max %s", figure_format(FORM_PERCENT, high).text);
}

static void draw_events(const struct timeline *timeline, struct pen *pen, int shown)
{
	for (int i = 0; i < timeline->count; i++) {
		const struct slot *slot = &timeline->slots[i];
		enum event_kind kind = slot->has_event ? slot->event : EVENT_GAP;
		if (slot->has_event || slot->has_gap)
			pen_printf(pen, event_style(kind), "%c", event_letter(kind));
		else if (i == shown)
			pen_put(pen, STYLE_STRONG, "^");
		else
			pen_put(pen, STYLE_FAINT,
			        !slot->is_recorded        ? " "
			        : pen->canvas->is_unicode ? "─"
			                                  : "-");
	}
}

/* 13:30:05, or in a long recording 12-25 13:30. */
static struct unit_text label(int64_t time_ms, bool by_day)
{
	struct unit_text out;
	struct time_text whole = time_format(time_ms);
	snprintf(out.text, sizeof out.text, "%.*s", by_day ? 11 : 8,
	         whole.text + (by_day ? sizeof "2026" : sizeof "2026-12-25"));
	return out;
}

void timeline_draw(const struct catalog *catalog, const struct incident_list *incidents, size_t index,
                   struct canvas *canvas, int row)
{
	struct timeline timeline = { INT64_MAX, INT64_MIN };
	for (size_t i = 0; i < catalog->count; i++) {
		timeline.first_ms = MIN(timeline.first_ms, catalog->items[i].time_ms);
		timeline.last_ms = MAX(timeline.last_ms, catalog->items[i].time_ms);
	}
	bool by_day = timeline.last_ms - timeline.first_ms > DAY_MS / 2;
	struct unit_text first = label(timeline.first_ms, by_day), last = label(timeline.last_ms, by_day);
	int margin = (int)strlen(first.text) + 1;
	timeline.count = MAX(canvas->columns - 2 * margin, 1);
	SCOPED struct slot *slots = timeline.slots = xcalloc((size_t)timeline.count, sizeof *slots);
	fill(&timeline, catalog, incidents);
	int shown = slot_of(&timeline, catalog->items[index].time_ms);
	struct pen pen = pen_at(canvas, row, 0);
	pen_printf(&pen, STYLE_FAINT, "%-*s", margin, "mem used");
	draw_levels(&timeline, &pen);
	pen = pen_at(canvas, row + 1, 0);
	pen_printf(&pen, STYLE_FAINT, "%s ", first.text);
	draw_events(&timeline, &pen, shown);
	pen_printf(&pen, STYLE_FAINT, " %s", last.text);
	canvas_invert(canvas, row + 1, margin + shown, 1);
}
