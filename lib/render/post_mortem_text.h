/* An incident's `post_mortem`, in words. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* When the kill was, what happened, and who had been growing. Nothing if the incident has no post-mortem. */
void post_mortem_print(FILE *out, const json_t *incident);
/* What had been growing most, if that has another incident than this one or none. Else NULL. */
const json_t *post_mortem_other_cause(const json_t *incident);
