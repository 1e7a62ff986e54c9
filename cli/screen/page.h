/* What covers the list: the story of one row, or the help. */
#pragma once

#include "cli/screen/list.h"
#include "cli/screen/verdicts.h"
#include "cli/story.h"

/* Start from { 0 }. */
struct page {
	bool is_open;
	const char *help; /* if it is set, it shows in place of the story */
	struct target target;
	char *name;    /* the query's */
	int zoom;      /* how often the chart's span is halved */
	int top;       /* the lines that are scrolled away */
	bool has_more; /* below the last line shown */

	struct story story;
	struct history_query loaded; /* its range and points */
	int64_t loaded_seq;          /* the last of the recording then */
};

struct page_input {
	const struct store *store;
	const struct catalog *catalog;
	int64_t time_ms; /* the moment shown */
	const struct verdicts *verdicts;
};

void page_open(struct page *page, const struct target *target);
void page_close(struct page *page);
/* Reads the story first, if what it has does not serve. */
void page_draw(struct page *page, const struct page_input *input, struct canvas *canvas, int first_row,
               int end_row);
