/* What `report` and `snapshot` share: their options, and a private file that appears whole or not at all. */
#pragma once

#include "cli/source.h"
#include "lib/model/status.h"

struct export_job;
/* Creates `path`, which does not exist yet. */
typedef int export_writer(const struct export_job *job, const char *path, struct error *err);

struct export_job {
	const char *path;
	export_writer *write;
	const struct store *store;
	struct agent_status *status; /* the agent's, if one runs */
	int64_t incident;            /* 0 for none */
	int64_t begin_ms, end_ms;
};

extern const struct usage_option export_options[];
int export_check(char **operands, struct error *err);
/* The whole command. Gives the exit status. */
int export_run(const struct store *store, export_writer *write);
