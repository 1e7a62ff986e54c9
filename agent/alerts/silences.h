/* Services that are muted for a while. They are kept as /status shows them: a JSON array, which is replaced
 * and never changed, of objects with `service`, `since`, `until` and `actions`. Times are wall times. */
#pragma once

#include "lib/model/silence.h"
#include "lib/render/json.h"

/* Replaces any silence of the same pattern; a duration of 0 only lifts it. False if there are too many. */
bool silences_set(json_t **silences, const struct silence *silence, int64_t now_ms);
/* Gives whether any has ended. */
bool silences_expire(json_t **silences, int64_t now_ms);
/* The one that covers the service for longest, or NULL. */
const json_t *silences_find(const json_t *silences, const char *service, bool of_actions);
