#include "cli/screen/screen.h"

#include "cli/client.h"
#include "cli/incidents.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	AGENT_TIMEOUT_MS = 500,
	ASK_AGAIN_MS = 10000, /* while no sample arrives */
	USUAL_SPARKLINE_SAMPLES = 360,
	LEAST_ZOOM = -10,
	MOST_ZOOM = 4,
};

const struct view views[VIEW_COUNT] = {
	{ "processes", "procs", view_processes, 'm', true },
	{ "services", "svcs", view_services, 'p', true },
	{ "cgroups", "cgrps", view_cgroups, 'G', true },
	{ "incidents", "incidents", view_incidents, 'i' },
	{ "events", "events", view_events, 'e' },
	{ "disk", "disk", view_io, 'd', .fill_panel = view_disks },
	{ "network", "net", view_network, 'n' },
	{ "filesystems", "filesystems", view_filesystems, 'f' },
};

/* Gives whether it had changed. */
static bool read_ledger(struct screen *screen)
{
	SCOPED char *path = store_ledger_path(screen->store);
	struct stat info = { 0 };
	stat(path, &info);
	/* A write stays in the log if a reader was in the way, and that shows only in the size. */
	int64_t bytes = store_file_bytes(path);
	if (screen->saved.is_known && bytes == screen->ledger_bytes &&
	    info.st_mtim.tv_sec == screen->ledger_time.tv_sec &&
	    info.st_mtim.tv_nsec == screen->ledger_time.tv_nsec)
		return false;
	screen->ledger_time = info.st_mtim;
	screen->ledger_bytes = bytes;
	records_free(&screen->saved);
	screen->saved.is_known = true;
	struct error err;
	if (incidents_read(screen->store, INCIDENTS_ALL, &screen->saved, &err) < 0)
		log_warning("%s", err.message);
	return true;
}

/* Gives whether there is anything new. */
static bool catch_up(struct screen *screen)
{
	bool has_news = catalog_refresh(&screen->catalog, screen->store);
	has_news |= read_ledger(screen);
	if (!has_news && clock_awake_ms() - screen->asked_ms < ASK_AGAIN_MS)
		return false;
	has_news |= screen->status != NULL;
	record_release_at(&screen->status);
	has_news |= client_ask_status_within(screen->store, AGENT_TIMEOUT_MS, &screen->status,
	                                     &screen->no_agent) == 0;
	screen->asked_ms = clock_awake_ms();
	if (has_news) {
		records_free(&screen->incidents);
		screen->incidents = incidents_update(&screen->saved, screen->status);
	}
	return has_news;
}

void screen_open(struct screen *screen, const struct store *store)
{
	*screen = (struct screen){ .store = store };
	buffer_puts(&screen->filter, "");
	buffer_puts(&screen->typed, "");
	catch_up(screen);
	screen->index = MAX(screen->catalog.count, 1) - 1;
}

void screen_close(struct screen *screen)
{
	page_close(&screen->page);
	list_free(&screen->list);
	list_free(&screen->panel);
	free(screen->verdicts.items);
	sparklines_free(&screen->sparklines);
	scene_free(&screen->scene);
	records_free(&screen->incidents);
	records_free(&screen->saved);
	record_release_at(&screen->status);
	catalog_free(&screen->catalog);
	buffer_free(&screen->typed);
	buffer_free(&screen->filter);
}

bool screen_is_fresh(const struct screen *screen)
{
	const struct catalog *catalog = &screen->catalog;
	return catalog->count && !catalog_is_overdue(&catalog->items[catalog->count - 1], clock_wall_ms());
}

void screen_fill_list(struct screen *screen)
{
	struct list_state *state = &screen->list_states[screen->view];
	struct view_input input = {
		&screen->catalog,    &screen->scene,
		&screen->sparklines, &screen->verdicts,
		&screen->incidents,  state->sorted_by || state->is_reversed || screen->filter.length
	};
	list_free(&screen->list);
	views[screen->view].fill(&screen->list, &input);
	list_arrange(&screen->list, state, screen->filter.data);
	list_free(&screen->panel);
	screen->panel.is_passive = true;
	if (views[screen->view].fill_panel)
		views[screen->view].fill_panel(&screen->panel, &input);
	list_arrange(&screen->panel, &(struct list_state){ 0 }, "");
}

static int64_t span_at(const struct catalog_entry *entry, int zoom)
{
	int64_t usual_ms = USUAL_SPARKLINE_SAMPLES * MAX(entry->interval_ms, 1);
	return zoom < 0 ? usual_ms << -zoom : usual_ms >> zoom;
}

/* The zoom that is asked for, but no wider than it takes to hold all that was recorded by then. */
static int useful_zoom(const struct screen *screen)
{
	const struct catalog_entry *entry = &screen->catalog.items[screen->index];
	int zoom = screen->zoom;
	while (zoom < MOST_ZOOM &&
	       span_at(entry, zoom + 1) >= entry->time_ms - screen->catalog.items[0].time_ms)
		zoom++;
	return zoom;
}

static void move_sparklines(struct screen *screen)
{
	sparklines_move(&screen->sparklines, &screen->catalog, screen->index,
	                span_at(&screen->catalog.items[screen->index], useful_zoom(screen)),
	                &screen->scene.now);
}

bool screen_lacks_sparklines(const struct screen *screen)
{
	return screen->catalog.count && !screen->sparklines.is_complete &&
	       views[screen->view].has_sparklines && !screen->page.is_open;
}

void screen_read_sparklines(struct screen *screen)
{
	if (!screen_lacks_sparklines(screen))
		return;
	sparklines_complete(&screen->sparklines, screen->store);
	screen_fill_list(screen);
}

void screen_zoom(struct screen *screen, int steps)
{
	screen->zoom = MAX(LEAST_ZOOM, MIN(useful_zoom(screen) + steps, MOST_ZOOM));
	move_sparklines(screen);
	screen_fill_list(screen);
}

void screen_go(struct screen *screen, size_t index, enum playback playback)
{
	const struct catalog *catalog = &screen->catalog;
	screen->index = MIN(index, catalog->count - 1);
	screen->playback = playback;
	const struct catalog_entry *entry = &catalog->items[screen->index];
	if (entry->seq != screen->scene.now.seq) {
		if (!scene_load(&screen->scene, screen->store, catalog, screen->index))
			log_warning("this sample cannot be read");
		move_sparklines(screen);
	}
	/* The agent's status is newer than the store, most of all when the disk is full. */
	verdicts_update(&screen->verdicts, &screen->incidents, catalog, entry,
	                playback == PLAYBACK_LIVE && screen->status);
	screen_fill_list(screen);
}

static int go_to_time(struct screen *screen, int64_t time_ms, struct error *err)
{
	const struct catalog *catalog = &screen->catalog;
	size_t index = catalog_find_nearest(catalog, time_ms);
	const struct catalog_entry *nearest = &catalog->items[index];
	int64_t distance_ms = llabs(nearest->time_ms - time_ms);
	/* People type whole minutes. */
	bool is_outside = (index == 0 && time_ms < nearest->time_ms) ||
	                  (index + 1 == catalog->count && time_ms > nearest->time_ms);
	if (is_outside && distance_ms > MAX(MINUTE_MS, nearest->interval_ms))
		return error_set(err, -ERANGE, "the recording runs from %s to %s",
		                 time_format(catalog->items[0].time_ms).text,
		                 time_format(catalog->items[catalog->count - 1].time_ms).text);
	screen_go(screen, index, PLAYBACK_PAST);
	if (!is_outside && distance_ms > nearest->interval_ms)
		error_set(&screen->notice, 0, "Nothing was recorded at %s; this is the nearest sample.",
		          time_format(time_ms).text);
	return 0;
}

int screen_go_to_time(struct screen *screen, const char *text, struct error *err)
{
	/* A bare time of day means the day that is shown, or else the day before or after it. */
	static const int days[] = { 0, -1, 1 };
	int64_t time_ms;
	bool may_be_bare = isdigit((unsigned char)*text) && duration_parse(text, &time_ms, err) < 0 &&
	                   !strcasestr(text, "ago");
	int64_t shown_ms = screen->catalog.items[screen->index].time_ms;
	for (size_t i = 0; may_be_bare && i < ARRAY_SIZE(days); i++) {
		int code = moment_parse(text, shown_ms + days[i] * DAY_MS, &time_ms, err);
		if (code < 0 || go_to_time(screen, time_ms, err) == 0)
			return code;
	}
	int code = moment_parse(text, clock_wall_ms(), &time_ms, err);
	return code < 0 ? code : go_to_time(screen, time_ms, err);
}

/* The nearest in that direction, or NULL. Of several in one sample, the most important. */
static const struct recorded_event *next_event(const struct catalog *catalog, int64_t seq, int direction)
{
	const struct recorded_event *found = NULL;
	int64_t least = INT64_MAX;
	for (size_t i = 0; i < catalog->events.count; i++) {
		const struct recorded_event *event = catalog->events.items[i];
		int64_t distance = (event->seq - seq) * direction;
		if (distance <= 0 || distance > least)
			continue;
		if (!found || distance < least || event->event.kind > found->event.kind)
			found = event;
		least = distance;
	}
	return found;
}

void screen_go_to_event(struct screen *screen, int direction)
{
	const struct catalog *catalog = &screen->catalog;
	const struct recorded_event *found =
		next_event(catalog, catalog->items[screen->index].seq, direction);
	if (!found) {
		error_set(&screen->notice, 0, "There is no %s event.", direction > 0 ? "later" : "earlier");
		return;
	}
	screen_go(screen, catalog_find_seq(catalog, found->seq), PLAYBACK_PAST);
	enum event_kind kind = event_shown_kind(&found->event, &screen->incidents);
	error_set(&screen->notice, 0, "%c %s%s%s", event_letter(kind), event_kind_names[kind],
	          found->event.detail ? ": " : "", text_or(found->event.detail, ""));
}

void screen_tick(struct screen *screen)
{
	const struct catalog *catalog = &screen->catalog;
	int64_t seq = catalog->count ? catalog->items[screen->index].seq : 0;
	bool has_news = catch_up(screen);
	if (!catalog->count) {
		screen->playback = PLAYBACK_LIVE;
		return;
	}
	size_t index = screen->playback == PLAYBACK_LIVE ? SIZE_MAX : catalog_find_seq(catalog, seq);
	if (screen->playback == PLAYBACK_PLAYING)
		screen_go(screen, index + 1, index + 2 < catalog->count ? PLAYBACK_PLAYING : PLAYBACK_LIVE);
	else if (has_news)
		screen_go(screen, index, screen->playback);
	screen_read_sparklines(screen);
}
