/* Every incident that a store or its agent knows, and their table. */
#pragma once

#include "lib/model/status.h"
#include "lib/store/directory.h"

enum incident_choice { INCIDENTS_NONE, INCIDENTS_OPEN, INCIDENTS_CLOSED, INCIDENTS_ALL }; /* bits */

/* Adds those in the ledger, by id. */
int incidents_read(const struct store *store, enum incident_choice choice, struct incident_list *out,
                   struct error *err);
/* A new list by id, in which the agent's records replace the ledger's. The status may be NULL. */
struct incident_list incidents_update(const struct incident_list *saved, const struct agent_status *status);

void incidents_print_table(const struct incident_list *incidents);
/* What the agent says that it could not see. */
void blind_spots_print(const struct agent_status *status);
