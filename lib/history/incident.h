/* One incident with what it takes to draw it. */
#pragma once

#include "lib/history/types.h"
#include "lib/model/incident.h"
#include "lib/model/point.h"
#include "lib/store/directory.h"

struct incident_story {
	struct incident *record;
	struct point_list floors; /* the detector's floor in wall time, as of the last save; may be none */
	struct onset_efficiency host;
};

/* `known` is what the agent says now, which counts over the ledger, or NULL. -ENOENT if there is no such
 * incident. */
int incident_story_read(const struct store *store, const struct incident *known, int64_t id,
                        struct incident_story *out, struct error *err);
void incident_story_free(struct incident_story *story);
#define SCOPED_STORY __attribute__((cleanup(incident_story_free))) struct incident_story

/* The incident's subject, from somewhat before the onset until somewhat after it was closed. The query points
 * into the incident. */
struct history_query incident_query(const struct incident *incident, size_t points);
/* The id of the track that shows what grows. A cgroup's or the host's floor lies below that track by what its
 * processes account for. */
const char *incident_track(const struct incident *incident);
/* Whether it is of the query's subject, or of something within that. */
bool incident_concerns(const struct incident *incident, const struct history_query *query);
