/* Runs the collectors. Each fails alone, with a state and a reason, and is tried again less and less often.
 */
#pragma once

#include "collectors/collector.h"

enum collector_state {
	COLLECTOR_STATE_OK,
	COLLECTOR_STATE_PARTIAL,
	COLLECTOR_STATE_DISABLED,
	COLLECTOR_STATE_UNSUPPORTED,
	COLLECTOR_STATE_DENIED,
	COLLECTOR_STATE_FAILED,
	COLLECTOR_STATE_COUNT
};
extern const char *const collector_state_names[COLLECTOR_STATE_COUNT];

struct collector_run {
	const struct collector *collector;
	enum collector_state state;
	struct error reason; /* empty when ok */
	bool state_is_new;   /* since the sample before, so that it is logged once */

	void *private_state;
	bool is_open;
	int failures, samples_to_skip;
};

struct collection {
	struct host host;
	struct sample sample;
	struct collector_run *runs;
	size_t run_count;
};

/* The configuration must outlive the collection. Fails only if a root cannot be opened. */
int collection_open(struct collection *collection, const struct config *config, struct error *err);
/* Accepts a collection that failed to open. */
void collection_close(struct collection *collection);
/* The configuration has changed: every collector is opened anew. Processes and cgroups keep their identity.
 */
void collection_restart(struct collection *collection);

/* Brings `collection->sample` up to date. Call sample_settle() when done with it. */
void collection_read(struct collection *collection, int64_t time_ms, int64_t clock_ms);
/* Reads only the processes marked as suspects. */
void collection_read_suspects(struct collection *collection, int64_t clock_ms);
