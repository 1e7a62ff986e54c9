/* The API's answers, as docs/api.md describes them. The agent serves them, and a report holds them. */
#pragma once

#include "lib/history/history.h"
#include "lib/history/incident.h"
#include "lib/history/ranking.h"
#include "lib/model/status.h"

#include <jansson.h>

enum { MAX_SERIES_FIELDS = 20, MAX_SUBJECTS = 500, MAX_OFFSET = 50000, MAX_INCIDENTS = 500 };

struct incidents_query {
	int64_t begin_ms, end_ms; /* those that were open at some time in between */
	size_t limit;
	bool latest_first; /* the closed ones, whether or not they did harm */
};

/* `status` is the agent's, or NULL. Failures: -EINVAL a wrong question, -ENOENT no such thing. */

json_t *answer_recording(const struct store *store);
/* `fields` are ids with commas between them, or NULL for those that the page draws. */
int answer_series(const struct store *store, const struct history_query *query, const char *fields,
                  json_t **out, struct error *err);
/* Leaves the ranking in that order. */
json_t *answer_of_ranking(struct ranking *ranking, enum ranking_order order, size_t offset);
/* Beyond `limit`, a part's smallest children share a row. */
json_t *answer_memory(const struct store *store, int64_t begin_ms, int64_t end_ms, size_t limit);
/* `listed`, which starts empty, gets the incidents of the answer. */
json_t *answer_incidents(const struct store *store, const struct agent_status *status,
                         const struct incidents_query *query, struct incident_list *listed);
int answer_incident(const struct store *store, const struct agent_status *status, int64_t id, json_t **out,
                    struct error *err);
json_t *answer_of_story(const struct incident_story *story);

/* It points into `ranked`. */
struct history_query ranked_subject(const struct ranking *ranking, const struct ranked *ranked);
/* The parameters that name the query's subject. */
json_t *subject_parameters(const struct history_query *query);
