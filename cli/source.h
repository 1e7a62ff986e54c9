/* Where the commands that read history get it, and what they say when it is old or lacking. */
#pragma once

#include "cli/command.h"
#include "lib/config/config.h"
#include "lib/model/status.h"
#include "lib/store/directory.h"

/* For the options of a command that reads history. */
#define SOURCE_OPTIONS \
	{ "store", "PATH", "a store or a snapshot (default: that of ./quickstart, or store.path)", \
	  .text = &source_store_path, .completion = COMPLETE_FILES }, \
		CONFIG_OPTION("the configuration that names it")
extern const char *source_store_path; /* NULL unless it is given */

#define TIME_FORMS "13:30, 'yesterday 14:00', '10m ago', '2026-12-25 13:30', epoch seconds, ..."
#define RANGE_OPTIONS(begin, end) \
	{ "begin", "TIME", "from this time (default: the start): " TIME_FORMS, .letter = 'b', \
	  .time_ms = (begin) }, \
	{ \
		"end", "TIME", "up to this time (default: the end)", .letter = 'e', .time_ms = (end), \
								     .ends_range = true \
	}
int source_check_range(int64_t begin_ms, int64_t end_ms, struct error *err);

/* The configuration, with store_path set to the store that applies. Reports a failure and gives the exit
 * status. */
int source_load_config(struct config *config);
/* Reports a failure and gives the exit status. */
int source_open(struct store *store);

/* For a command that does as well without. */
bool source_open_if_there(struct store *store);

/* The agent's status, or NULL. Warns how old the data is if there is none, or the agent has stalled. */
struct agent_status *source_ask_status(const struct store *store);
/* Says how far apart the samples are, if some of that range has been thinned. Gives whether it has. */
bool source_warn_if_thinned(const struct store *store, int64_t begin_ms, int64_t end_ms);
/* For a time range without a sample. Says which range there is. */
void source_warn_of_empty_range(const struct store *store);
