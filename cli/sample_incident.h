/* Joins `memfloor sample` to the agent's investigation of the same process. */
#pragma once

#include "lib/helper/helper.h"
#include "lib/store/directory.h"

/* Start from SAMPLE_INCIDENT_NONE. */
struct sample_incident {
	struct store store;
	int64_t id; /* 0 if the process has no open incident */
	char *history;
};
#define SAMPLE_INCIDENT_NONE ((struct sample_incident){ STORE_UNOPENED })

/* Completes the request with what the agent knows. Only a store that was named has to be there. Reports a
 * failure, and gives the exit status. */
int sample_incident_join(struct sample_incident *incident, struct helper_request *request);
/* For a sample of the kernel, which has no incident until it is known what it has found. */
void sample_incident_match_kernel(struct sample_incident *incident, const struct diagnosis *diagnosis);
/* Hands the result to the agent, and says on standard error whether it took it. */
void sample_incident_file(const struct sample_incident *incident, const struct diagnosis *diagnosis,
                          const char *history);
void sample_incident_close(struct sample_incident *incident);
