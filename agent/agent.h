/* Starts, samples, reconfigures and stops the agent. */
#pragma once

#include "agent/state.h"

/* Owns the configuration and the access from now on. Takes the first sample and starts serving. Call
 * agent_close() whatever the result. */
int agent_open(struct agent *agent, struct config config, struct access *access, struct error *err);
/* Takes a last sample, saves everything and seals the store. */
void agent_close(struct agent *agent);

/* Shorter under pressure. */
int64_t agent_interval_ms(const struct agent *agent);
void agent_sample(struct agent *agent);
void agent_sample_suspects(struct agent *agent);
/* When the descriptor of `shared.query` is readable. */
void agent_answer_query(struct agent *agent);
/* Whether the store is gone in a way that a restart by systemd would repair, and no alert or action is
 * pending. */
bool agent_needs_restart(const struct agent *agent);
/* Takes the configuration if it can be applied, and frees it otherwise. */
int agent_reconfigure(struct agent *agent, struct config config, struct error *err);
