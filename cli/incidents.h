/* Every incident that a store or its agent knows. */
#pragma once

#include "lib/render/json.h"
#include "lib/store/directory.h"

enum incident_choice { INCIDENTS_NONE, INCIDENTS_OPEN, INCIDENTS_CLOSED, INCIDENTS_ALL }; /* bits */

/* Those in the ledger, by id. The caller releases the array in any case. */
int incidents_read(const struct store *store, enum incident_choice choice, json_t **out, struct error *err);
/* A new array by id, in which the word of the agent's status, if there is one, replaces the ledger's. */
json_t *incidents_update(const json_t *saved, const json_t *status);
/* Or else in things, such as threads. */
bool incident_is_in_bytes(const json_t *incident);
/* In an array by id. NULL if it is not there. */
const json_t *incidents_find(const json_t *incidents, int64_t id);
