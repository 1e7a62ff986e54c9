/* Reads the recording back, one sample at a time, while the agent may be writing. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/directory.h"

struct replay_filter {
	int64_t begin_ms, end_ms;              /* wall time, both included */
	bool host, processes, cgroups, events; /* the parts to read */
	bool devices[DEVICE_KIND_COUNT];
	pid_t pid; /* 0 for all */
	/* A glob for a process's name, program or service, a cgroup's path, or a device's name or label; NULL
	 * for all. */
	const char *name;
	bool only_memory; /* of all values, read only anonymous and swapped memory */
};
#define WHOLE_RECORDING .begin_ms = INT64_MIN, .end_ms = INT64_MAX

/* A segment that cannot be read is left out with a warning. */
struct replay *replay_open(const struct store *store, const struct replay_filter *filter);
/* NULL at the end. The sample is good until the next call. No lock is held between calls that could delay the
 * agent. */
const struct sample *replay_next(struct replay *replay);
/* Passes over the samples before `seq`, at the cost of a seek. It cannot go back. */
void replay_skip_to(struct replay *replay, int64_t seq);
/* Gives a negative errno if a segment was left out for a reason that is not damage, such as a newer format.
 */
int replay_close(struct replay *replay);
