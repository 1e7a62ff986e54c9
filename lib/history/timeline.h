/* The events that go with a history. */
#pragma once

#include "lib/history/stretch.h"
#include "lib/store/directory.h"

/* Start with the first three members, and free `incidents.items` afterwards. */
struct timeline {
	const struct store *store;
	const struct history_query *query;
	struct history *history;
	bool knows_incidents; /* the ledger is read only once an event needs it */
	struct {
		int64_t *items;
		size_t count, capacity;
	} incidents;
};

/* Adds those of one stretch. Stretches must come oldest first, and stretch_choose_processes() before each. */
int timeline_read(struct timeline *timeline, sqlite3 *db, const struct stretch *stretch, struct error *err);
