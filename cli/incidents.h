/* Every incident that a store or its agent knows. */
#pragma once

#include "lib/render/json.h"
#include "lib/store/directory.h"

/* Those in the ledger, by id. The caller releases the array in any case. */
int incidents_read(const struct store *store, json_t **out, struct error *err);
/* A new array by id, in which the word of the agent's status, if there is one, replaces the ledger's. */
json_t *incidents_update(const json_t *saved, const json_t *status);
/* In an array by id. NULL if it is not there. */
const json_t *incidents_find(const json_t *incidents, int64_t id);
