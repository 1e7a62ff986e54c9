/* The services that are muted for a while. Times are wall times. */
#pragma once

#include "lib/model/silence.h"

/* Replaces any silence of the same pattern; a duration of 0 only lifts it. False if there are too many. */
bool silences_set(struct silence_list *silences, const struct silence_order *order, int64_t now_ms);
/* Returns whether any has ended. */
bool silences_expire(struct silence_list *silences, int64_t now_ms);
/* The one that covers the service for longest, or NULL. */
const struct silence *silences_find(const struct silence_list *silences, const char *service,
                                    bool of_actions);
