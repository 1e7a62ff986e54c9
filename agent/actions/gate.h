/* Whether an action may run now. A pure state machine: no clock and no I/O. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Over all rules and services, so that a wrong glob cannot take the host apart. Dry runs have a separate
 * quota.
 */
enum { MAX_ACTIONS_PER_HOUR = 30 };

/* A rule that applies to an incident asks to act on it. */
struct gate_request {
	const char *key; /* the rule and the service, which share a cool-down */
	int64_t incident_id;
	double seconds_to_kill;
	bool is_sampled; /* or never will be */
	bool is_dry_run;
	int64_t sample_first_ms, cooldown_ms;
};

enum gate_decision {
	DECISION_SKIP,
	DECISION_SAMPLE,  /* have it sampled first */
	DECISION_HURRY,   /* the deadline is near: take what the sampler has */
	DECISION_LIMITED, /* the hourly limit holds it back; given once, and then DECISION_SKIP */
	DECISION_ACT,
};

/* Of one rule and service. */
struct gate_entry {
	char *key;
	bool has_acted, was_limited, was_asked;
	int64_t acted_ms, cooldown_end_ms;
	int64_t incident_id, waiting_since_ms; /* the id is 0 unless it waits for the sampler */
};

/* Start from { 0 }. */
struct gate {
	struct gate_entry *items;
	size_t count, capacity;
	struct {
		int64_t free_ms[MAX_ACTIONS_PER_HOUR]; /* when each slot can be used again */
		int reserved; /* in this round, for more urgent requests that wait for the sampler */
	} quota[2];           /* real, and dry */
};

/* Make every request of the round, the most urgent first, and then call gate_end_round(). */
enum gate_decision gate_decide(struct gate *gate, const struct gate_request *request, int64_t now_ms);
/* Forgets the waits that were not asked for again. Returns whether any goes on. */
bool gate_end_round(struct gate *gate, int64_t now_ms);
void gate_free(struct gate *gate);

/* The cool-downs and the hour's count. Saved times are the gate's plus `offset_ms`. */
json_t *gate_save(const struct gate *gate, int64_t offset_ms);
void gate_restore(struct gate *gate, const json_t *saved, int64_t offset_ms, int64_t now_ms);
