/* What the agent does about incidents when it is configured to: alerts and actions, unless they are silenced.
 * It runs in the sampling thread, and child processes do all that can block. */
#pragma once

#include "agent/actions/actor.h"
#include "agent/alerts/alerter.h"
#include "lib/model/silence.h"
#include "lib/store/directory.h"

/* Start from RESPONDER_UNOPENED. */
struct responder {
	int fd; /* readable when responder_work() is due */
	struct tracker *tracker;
	struct diagnoser *diagnoser;
	struct alerter alerter;
	struct actor actor;
	int64_t actor_due_ms;
	struct silence_list silences;
	bool silences_are_unsaved, is_stopping;
};
#define RESPONDER_UNOPENED ((struct responder){ .fd = -1 })

/* Takes up what the last run saved. */
int responder_open(struct responder *responder, const struct store *store, struct tracker *tracker,
                   struct diagnoser *diagnoser, struct error *err);
/* Call before the last sample. Nothing is started after it; what is undelivered waits for the next run. */
void responder_stop(struct responder *responder);
void responder_close(struct responder *responder);

/* Call after tracker_update(), while the incidents that have just closed are still there. */
void responder_review(struct responder *responder);
/* Returns whether something happened that the next sample should record soon. */
bool responder_work(struct responder *responder);
/* Whether an alert or an action is waiting or under way. */
bool responder_is_busy(const struct responder *responder);
/* Adds what has changed, or everything, to the rows for the ledger. */
void responder_save(struct responder *responder, struct buffer *rows, bool everything);
/* Fills in its part of the status. */
void responder_describe(const struct responder *responder, struct agent_status *status);

void responder_silence(struct responder *responder, const struct silence_order *silence);
void responder_test(struct responder *responder);
/* The settings have been reloaded, so what failed may work now. */
void responder_retry(struct responder *responder);
