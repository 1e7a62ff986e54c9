/* A rise that stops may resume, so its incident stays open for a while instead of closing and opening
 * anew. */
#pragma once

#include "agent/tracking/describe.h"

/* `sentence` says what happened. */
void pause_begin(struct tracked_incident *incident, struct sample *sample, enum outcome outcome,
                 const char *sentence);
/* For an incident in which nothing rises: pauses it, or closes it once that has lasted. */
void pause_or_close(struct tracked_incident *incident, struct sample *sample,
                    const struct assessment *assessment);
void pause_end(struct tracked_incident *incident);
