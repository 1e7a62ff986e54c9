/* The incidents that the agent follows. One lasts from the first suspicion of a leak until the rise stops, or
 * all its members have ended. */
#pragma once

#include "agent/escalation/looks.h"
#include "agent/escalation/plan.h"
#include "agent/tracking/watch.h"
#include "lib/model/incident.h"

/* The CPU time of a program's processes at a moment. */
struct cpu_mark {
	int64_t clock_ms; /* 0 for none */
	int64_t cpu_microseconds;
};

/* A rise that has stopped keeps its incident for a while, in case it goes on. */
struct pause {
	int64_t until_clock_ms; /* 0 while it rises */
	enum outcome outcome;   /* if it does not go on */
};

struct tracked_incident {
	int64_t id;
	char *subject;           /* from watch_key() */
	struct incident *record; /* other threads hold references, so see incident_amend() */
	struct watch_list members;
	/* The worst member. NULL once closed, and for one from the last run that no subject has claimed yet.
	 */
	struct watch *watch;
	uint64_t role, command; /* the hashes of its first process; 0 if unknown */

	enum signal signal;
	enum state state;
	enum severity severity;
	double seconds_to_limit, seconds_to_kill; /* INFINITY for none */
	double seconds_at_severity;               /* the time to the limit when the severity was set */
	double first_rate_per_hour, lowest_onset_floor, highest_floor;
	bool is_near_limit;    /* see struct forecast */
	bool awaits_diagnosis; /* a suspect that only a diagnosis, or much more time, can settle */
	struct pause pause;
	struct cpu_mark cpu;
	int64_t described_clock_ms;

	struct escalation escalation;
	struct looks looks;
	struct watch *sampled;      /* the process that the investigation stays with, or NULL */
	char *history;              /* the sampler's, or NULL */
	int64_t history_pid;        /* whose it is */
	int64_t found_clock_ms;     /* since when the diagnosis has had its present signature */
	int64_t diagnosed_onset_ms; /* of the rise when it was diagnosed, or 0 */
	enum runtime runtime;       /* as the sampler last saw it */
	bool has_sample;            /* its diagnosis comes from a window, not a look */
	bool is_resumed;            /* the diagnoser has taken up what the last run found */
	bool is_history_unsaved;

	/* For the alerts, in this sample only. */
	bool has_lost_member_to_oom, has_follow_up_result;

	struct family *followed_family; /* a reference, while its follow-up goes on */
	int recurrences;                /* of its leak, up to this incident */
	bool is_as_restored;            /* its record and urgency are still those of the last run */
	bool is_closed, is_unsaved;
	int holds; /* a closed incident stays in memory while something may still amend it */
};

struct tracked_list {
	struct tracked_incident **items; /* oldest first */
	size_t count, capacity;
};

struct incidents {
	struct tracked_incident **items; /* oldest first */
	size_t count, capacity;
	struct tracked_list followed; /* closed leaks whose successors are watched */
	int64_t last_id;
	int64_t restored_seen_ms; /* when those of the last run were last seen */
};

/* Its record is NULL, and it has no members yet. */
struct tracked_incident *incidents_open(struct incidents *incidents, const char *subject);
/* For something that is already over. Its record is NULL. */
struct tracked_incident *incidents_add_closed(struct incidents *incidents, const char *subject);
/* Takes an incident from the ledger. */
void incidents_restore(struct incidents *incidents, const char *subject, const struct incident *record);
/* NULL if it is not in memory, or only among the followed. */
struct tracked_incident *tracked_find(const struct incidents *incidents, int64_t id);
void incidents_close_unclaimed(struct incidents *incidents, struct sample *sample);
/* Frees those that are closed, saved and not held, or moves them to the followed. */
void incidents_sweep(struct incidents *incidents);
void incidents_free(struct incidents *incidents);
/* The open ones, most urgent first, and then NULL. The caller frees the array. */
struct tracked_incident **incidents_ranked(const struct incidents *incidents);

/* Accepts NULL. */
struct urgency tracked_urgency(const struct tracked_incident *incident);
/* Whether it is from the agent's last run, and its subject has not been seen in this one. */
bool tracked_is_unclaimed(const struct tracked_incident *incident);
bool tracked_is_paused(const struct tracked_incident *incident);
/* Whether it is closed, and it is not yet known whether the fix worked. */
bool tracked_awaits_follow_up(const struct tracked_incident *incident);
void tracked_free(struct tracked_incident *incident);

/* Whether the process died for lack of memory, in the kernel or in its runtime. */
bool outcome_is_out_of_memory(enum outcome outcome);

struct cpu_mark cpu_mark_of(const struct watch *watch, const struct sample *sample);
/* In cores. NaN if no time has passed. */
double cpu_share_between(struct cpu_mark from, struct cpu_mark to);

void incident_add_member(struct tracked_incident *incident, struct watch *watch);
void incident_remove_member(struct tracked_incident *incident, struct watch *watch);
/* Returns the record, to be changed and then saved. */
struct incident *incident_amend(struct tracked_incident *incident);
/* Sets the sentence that says how it ended or why it is paused. Accepts NULL. */
void incident_set_ending(struct tracked_incident *incident, const char *sentence);
/* Its investigation starts again. */
void incident_forget_diagnosis(struct tracked_incident *incident);
void incident_close(struct tracked_incident *incident, struct sample *sample, enum outcome outcome);
/* Puts "incident N (NAME) ..." on the timeline, and in the log if it has been a leak. */
PRINTF_LIKE(3)
void incident_announce(const struct tracked_incident *incident, struct sample *sample, const char *format,
                       ...);
/* Likewise for a new state or severity. */
void incident_announce_verdict(const struct tracked_incident *incident, struct sample *sample);
