/* Adds up what each subject used within a range, whether or not it is still there at the end. */
#pragma once

#include "lib/history/ranking.h"
#include "lib/store/directory.h"

struct tally_query {
	enum history_kind kind; /* not the host */
	int64_t begin_ms, end_ms;
	const char *match;   /* words, each part of one of its names or of its pid; may be NULL */
	const char *service; /* only the processes of this one; may be NULL */
	size_t limit;
};

/* Free the ranking in any case. */
int tally_read(const struct store *store, const struct tally_query *query, struct ranking *out,
               struct error *err);
