/* A subject's past as a chart and words, with its incident if it has one. `show` and the screen share it. */
#pragma once

#include "lib/history/history.h"
#include "lib/history/incident.h"
#include "lib/render/account.h"

#include <stdio.h>

/* Start from { 0 }. */
struct story {
	struct incident_story incident; /* its record is NULL for a subject without one */
	struct history history;
	const char *track;
};

struct story_frame {
	int columns, plot_rows;
	int64_t cursor_ms; /* marked on the time axis; 0 for none */
};

/* `incident` may be NULL. */
int story_read(struct story *story, const struct store *store, const struct incident *incident,
               struct history_query query, struct error *err);
void story_free(struct story *story);
/* The points that fill a chart of this many columns. */
size_t story_points(int columns);

/* Gives whether there was enough to draw. */
bool story_print_chart(FILE *out, const struct story *story, struct story_frame frame);
/* The diagnosis, the evidence, the next step, and what happened when. */
struct section_list story_account(const struct story *story);

/* "Incident 3: api (pid 71) in api.service". Not yet safe for a terminal. The caller frees it. */
char *story_title(const struct incident *incident);
