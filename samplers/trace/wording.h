/* Places and types in words. The caller frees the texts. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/trace/places.h"

/* Replaces its `root`, `root_module` and `path`: "bus", and then "_events.config (Array)". */
void place_set_path(struct retention *retention, struct places *places, uint32_t place);
/* "bus → _events.config (Array)" */
char *place_text(struct places *places, uint32_t place);
/* "Order", or "closure of order (api.js:9)" */
char *type_text(const struct managed_type *type);
