/* HTTP requests to the agent, over the Unix socket in its store. */
#pragma once

#include "lib/model/process_verdict.h"
#include "lib/model/status.h"
#include "lib/store/directory.h"

/* The agent's /status. -ECONNREFUSED if no agent runs on this store. */
int client_ask_status(const struct store *store, struct agent_status **status, struct error *err);
int client_ask_status_within(const struct store *store, int64_t timeout_ms, struct agent_status **status,
                             struct error *err);
/* After a short pause, replaces the status with the present one. */
int client_ask_again(const struct store *store, struct agent_status **status, struct error *err);
/* NULL if it gives none, as for a process that has gone. The caller releases it. */
struct process_verdict *client_ask_verdict(const struct store *store, pid_t pid);
/* Percent-encoded, for a query string. The caller frees it. */
char *client_escape(const char *text);
/* Posts to a target such as /mark?text=deploy. The body may be empty. */
int client_post(const struct store *store, const char *target, const char *body, struct error *err);
