/* Adds up what each subject used within a range, whether or not it is still there at the end. */
#pragma once

#include "lib/history/ranking.h"
#include "lib/store/directory.h"

/* Free the ranking in any case. */
int tally_read(const struct store *store, const struct ranking_query *query, struct ranking *out,
               struct error *err);
