/* A family holds what is learned across restarts: for one program of one service, for one cgroup, or for one
 * pool of the host. */
#pragma once

#include "detectors/lives.h"
#include "lib/config/rules.h"
#include "lib/model/sample.h"
#include "lib/model/signal.h"
#include "lib/model/urgency.h"

struct family {
	char *key;
	struct baseline *baselines[SIGNAL_COUNT]; /* NULL for a signal that it has never had */
	int members;                              /* watches that point here */
	int64_t used_ms;                          /* wall time at which it last had one */

	/* For programs. */
	struct identity *identity; /* of the newest process; NULL until one is seen */
	char name[PROCESS_NAME_SIZE];
	pid_t pid;
	uid_t uid;
	struct lives lives;
	enum signal lives_signal;
	uint64_t lives_role;       /* of the last to end */
	struct watch *lives_watch; /* the tracker's, while the lives show a leak */

	/* Summed anew in every sample. */
	struct urgency urgency; /* of the most urgent incident within it */
	struct process *largest;
	int processes;
	int64_t largest_mapping_bytes;
	int64_t totals[PROCESS_FIELD_COUNT]; /* counters accumulate instead */
};

struct families {
	struct family **items; /* by key */
	size_t count, capacity;
};

/* The caller frees it. */
char *family_key_of_program(const char *service, const char *program);
/* Finds it, or makes it. */
struct family *families_get(struct families *families, const char *key);
/* Forgets those that have no member and nothing to remember, and the longest unused beyond a bound. */
void families_expire(struct families *families, int64_t wall_ms);
void families_free(struct families *families);

/* Finds it, or makes it. */
struct baseline *family_baseline(struct family *family, enum signal signal);

/* Its newest process, as rules see it. */
struct rule_subject family_subject(const struct family *family);
