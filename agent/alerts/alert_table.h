/* Which services have an alert open, and which messages to send. A pure state machine: no clock and no I/O.
 */
#pragma once

#include "agent/alerts/message.h"

#include <jansson.h>
#include <stdbool.h>

/* An incident as of now, from which an alert can come. */
struct alert_source {
	const char *service;
	int64_t incident_id;
	enum state state;
	enum severity severity;
	double seconds_to_kill;
	bool is_closed, was_oom_killed;
	bool is_contained;
	bool is_muted; /* it can keep an alert open, but neither opens nor raises one */
	struct incident *record;
};

/* A service has at most one, however many of its processes leak. */
struct alert {
	char *service;
	int64_t first_incident_id;
	enum severity severity; /* the highest that has been sent */
	bool has_reported_kill;
	int64_t seen_ms;
	/* The primary incident, which its messages describe, and how many are open beside that one. */
	int64_t incident_id;
	struct incident *record;
	bool incident_is_closed;
	int siblings;
	char *host; /* its name at the opening, which is part of the key; NULL if unknown */
	bool has_reported_recurrence;
};

/* Start from { 0 }. */
struct alert_table {
	struct alert *items;
	size_t count, capacity;
	bool has_changed; /* in the present review */
};

/* What is known of the process that has replaced a leak. */
enum successor { SUCCESSOR_UNKNOWN, SUCCESSOR_PENDING, SUCCESSOR_FIXED };

struct alert_rules {
	enum severity threshold;
	int64_t linger_ms; /* an alert stays open this long after its incidents, to cover a restart */
	void (*notify)(void *context, enum alert_event event, const struct alert *alert);
	void *context;
	const char *host;
	/* A pending successor keeps the alert open for longer, and a fixed one closes it at once. May be
	 * NULL. */
	enum successor (*successor)(void *context, const struct alert *alert);
};

/* Whether it would open an alert. */
bool alert_source_pages(const struct alert_source *source, enum severity threshold);
/* Returns whether the table needs saving. */
bool alert_table_review(struct alert_table *table, const struct alert_source *sources, size_t count,
                        const struct alert_rules *rules, int64_t now_ms);
void alert_table_free(struct alert_table *table);

json_t *alert_table_save(const struct alert_table *table);
/* Skips invalid entries. */
void alert_table_restore(struct alert_table *table, const json_t *saved, int64_t now_ms);
