/* The state of the screen, and how it moves in time. Live is the last sample of the store, followed. */
#pragma once

#include "cli/screen/page.h"
#include "cli/screen/views.h"
#include "lib/base/buffer.h"
#include "lib/model/status.h"

#include <time.h>

struct view {
	const char *name, *short_name;
	void (*fill)(struct list *list, const struct view_input *input);
	char key;
	bool has_sparklines;
	void (*fill_panel)(struct list *list,
	                   const struct view_input *input); /* optional: a few rows above it */
};
enum { VIEW_COUNT = 8 };
extern const struct view views[VIEW_COUNT];

enum playback {
	PLAYBACK_LIVE,
	PLAYBACK_PAUSED, /* from live, and not moved since */
	PLAYBACK_PAST,
	PLAYBACK_PLAYING,
};

enum prompt { PROMPT_NONE, PROMPT_FILTER, PROMPT_TIME };

struct screen {
	const struct store *store;
	struct catalog catalog;
	struct agent_status *status; /* the agent's, or NULL */
	struct error no_agent;       /* why there is none */
	int64_t asked_ms;            /* on the clock that leaves out suspend */
	struct incident_list saved, incidents;
	struct timespec ledger_time;
	int64_t ledger_bytes;

	enum playback playback;
	size_t index; /* in the catalog, of the sample shown */
	struct scene scene;
	int zoom; /* how often the sparklines' span is halved */
	struct sparklines sparklines;
	struct verdicts verdicts;

	size_t view;
	struct list_state list_states[VIEW_COUNT];
	struct list list, panel;
	struct page page;
	int body_rows; /* as last drawn */

	enum prompt prompt;
	struct buffer typed, filter;
	struct error notice; /* shown until the next key */
};

/* Nothing shows before the first screen_go(). */
void screen_open(struct screen *screen, const struct store *store);
void screen_close(struct screen *screen);

/* These need a sample in the catalog. */
/* An index past the end gives the last sample. */
void screen_go(struct screen *screen, size_t index, enum playback playback);
/* Takes a time as it was typed. -ERANGE names the recording's range, if the time lies outside it. */
int screen_go_to_time(struct screen *screen, const char *text, struct error *err);
/* To the next or the previous sample that has an event. */
void screen_go_to_event(struct screen *screen, int direction);
void screen_zoom(struct screen *screen, int steps);

/* After a jump the sparklines take longer to read than the sample, so they can wait for a pause in the keys.
 */
bool screen_lacks_sparklines(const struct screen *screen);
void screen_read_sparklines(struct screen *screen);

/* Catches up with the store and the agent, and plays on. */
void screen_tick(struct screen *screen);
/* After a change of view, sorting or filter. */
void screen_fill_list(struct screen *screen);
/* Whether the last sample is recent. */
bool screen_is_fresh(const struct screen *screen);
