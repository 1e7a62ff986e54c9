/* The incidents that the agent follows. One lasts from the first suspicion of a subject until the rise ends
 * or the subject does. */
#pragma once

#include "agent/escalation/looks.h"
#include "agent/escalation/plan.h"
#include "agent/tracking/watch.h"
#include "lib/model/incident.h"

struct tracked_incident {
	int64_t id;
	char *subject;           /* from watch_key() */
	struct incident *record; /* other threads hold references, so see incident_amend() */
	/* NULL once closed, and for one from the last run that no subject has claimed yet. */
	struct watch *watch;

	enum signal signal;
	enum state state;
	enum severity severity;
	double seconds_to_limit, seconds_to_kill; /* INFINITY for none */
	double seconds_at_severity;               /* the time to the limit when the severity was set */
	int64_t described_clock_ms;
	struct escalation escalation;
	struct looks looks;
	char *history;        /* the sampler's, or NULL */
	enum runtime runtime; /* as the sampler last saw it */
	bool has_sample;      /* its diagnosis is of a window */
	bool is_resumed, is_history_unsaved;

	bool is_as_restored; /* its record and urgency are still those of the last run */
	bool is_closed, is_unsaved;
	int holds; /* a closed incident stays in memory while something may still amend it */
};

struct incidents {
	struct tracked_incident **items; /* oldest first */
	size_t count, capacity;
	int64_t last_id;
	int64_t restored_seen_ms; /* when those of the last run were last seen */
};

/* Claims the subject's incident from the last run, or opens a new one, whose record is NULL. */
void incidents_open(struct incidents *incidents, struct watch *watch, const char *subject);
/* For something that is already over. Its record is NULL. */
struct tracked_incident *incidents_add_closed(struct incidents *incidents, const char *subject);
/* Takes an incident from the ledger. */
void incidents_restore(struct incidents *incidents, const char *subject, const struct incident *record);
void incidents_close_unclaimed(struct incidents *incidents, struct sample *sample);
/* Frees those that are closed, saved and not held. */
void incidents_sweep(struct incidents *incidents);
void incidents_free(struct incidents *incidents);
/* The open ones, most urgent first, and then NULL. The caller frees the array. */
struct tracked_incident **incidents_ranked(const struct incidents *incidents);

/* Accepts NULL. */
struct urgency tracked_urgency(const struct tracked_incident *incident);
/* Whether its diagnosis says that the rise is garbage, or a few more looks may. Neither holds near a kill.
 * The first accepts NULL, and the second takes the watch of a process. */
bool tracked_is_garbage(const struct tracked_incident *incident);
bool tracked_awaits_traces(const struct watch *watch);
/* Gives the record, to be changed and then saved. */
struct incident *incident_amend(struct tracked_incident *incident);
void incident_close(struct tracked_incident *incident, struct sample *sample, enum outcome outcome);
/* Puts "incident N (NAME) ..." on the timeline, and in the log if it has been a leak. */
PRINTF_LIKE(3)
void incident_announce(const struct tracked_incident *incident, struct sample *sample, const char *format,
                       ...);
/* Likewise for a new state or severity. */
void incident_announce_verdict(const struct tracked_incident *incident, struct sample *sample);
