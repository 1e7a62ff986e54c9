/* Incidents in words. */
#pragma once

#include "lib/base/units.h"
#include "lib/model/incident.h"
#include "lib/render/account.h"

/* In the incident's unit. */
struct unit_text incident_amount(const struct incident *incident, double value);
/* "never" for what is unknown or endless. */
struct unit_text incident_time_left(double seconds);
/* The program's own frame in the likeliest stack, or NULL. Not yet safe for a terminal. The caller frees it.
 */
char *incident_culprit(const struct incident *incident);
/* Such as "its heap limit", or NULL if it has none. The caller frees it. */
char *incident_limit_text(const struct incident *incident);
/* One word for a list: its state, or what says more, such as "contained", "fragmentation" or "fixed". */
const char *incident_state_word(const struct incident *incident);

/* The reason, and the forecast or how it ended. */
void incident_tell_evidence(struct section *section, const struct incident *incident);
/* Or what to do to get one. It may add nothing. */
void incident_tell_diagnosis(struct section *section, const struct incident *incident);
/* For one that has a follow-up. */
void incident_tell_follow_up(struct section *section, const struct incident *incident);
/* Any OOM kill, the evidence, the diagnosis and the next step. */
struct section_list incident_account(const struct incident *incident);
