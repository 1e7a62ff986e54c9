/* An incident's hardware counters, in words. */
#pragma once

#include "lib/model/incident.h"
#include "lib/render/account.h"

/* Adds a section ahead of the next steps, if anything was counted. */
void efficiency_tell(struct section_list *account, const struct incident *incident,
                     struct onset_efficiency host);
