/* Incidents, as `leaks --json` has them, in words. */
#pragma once

#include "lib/render/json.h"

/* Orders the array: open before closed, then the most urgent first. */
void incidents_sort(json_t *incidents);
void incidents_print_table(const json_t *incidents);
/* The reason, the forecast and the diagnosis, or what to do to get one. */
void incident_print_details(const json_t *incident);
/* What a status says that it could not see. */
void blind_spots_print(const json_t *status);
