/* Applies the `actions` rules to confirmed leaks, and records what came of each. */
#pragma once

#include "agent/actions/action_run.h"
#include "agent/actions/gate.h"
#include "agent/escalation/diagnoser.h"
#include "lib/model/status.h"

/* Start from { 0 }. */
struct actor {
	struct gate gate;
	struct {
		struct action_run *items;
		size_t count, capacity;
	} running;
	bool waits_for_sampler, is_unsaved;
	int64_t results[ACTION_RESULT_COUNT];
	struct error failure; /* empty unless the last action failed */
};

/* Returns whether it recorded anything. */
bool actor_work(struct actor *actor, struct tracker *tracker, struct diagnoser *diagnoser,
                const struct silence_list *silences, int64_t now_ms);
/* When there is next work to do, if no sample comes first; INT64_MAX if never. */
int64_t actor_due_ms(const struct actor *actor, int64_t now_ms);
/* Ends the actions that still run, and records that. */
void actor_stop(struct actor *actor, struct sample *sample);
void actor_free(struct actor *actor);
struct actions_status *actor_describe(const struct actor *actor, const struct config *config);
