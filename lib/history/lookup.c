#include "lib/history/lookup.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/store/parts.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <fnmatch.h>

bool names_match(const char *glob, const char *name, const char *program, const char *service)
{
	const char *names[] = { name, program, service };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] && (text_equal(glob, names[i]) || fnmatch(glob, names[i], 0) == 0))
			return true;
	return false;
}

static bool is_wanted(struct process_wanted wanted, pid_t pid, const char *name, const char *program,
                      const char *service)
{
	return (wanted.pid && pid == wanted.pid) ||
	       (wanted.name && names_match(wanted.name, name, program, service));
}

static int largest_first(const void *a, const void *b)
{
	const struct found_process *first = a, *second = b;
	if (first->private_bytes != second->private_bytes)
		return first->private_bytes < second->private_bytes ? 1 : -1;
	return (first->pid > second->pid) - (first->pid < second->pid);
}

struct found_processes lookup_running(const struct store *store, struct process_wanted wanted)
{
	struct found_processes found = { 0 };
	int64_t last_ms = recording_survey(store, false).last_ms;
	if (last_ms == UNKNOWN)
		return found;
	struct replay *replay =
		replay_open(store, &(struct replay_filter){ .begin_ms = last_ms,
	                                                    .end_ms = INT64_MAX,
	                                                    .processes = true,
	                                                    .pid = wanted.name ? 0 : wanted.pid });
	const struct sample *sample = replay_next(replay);
	for (size_t i = 0; sample && i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		const struct identity *identity = process->identity;
		if (process_private_bytes(process) != UNKNOWN &&
		    is_wanted(wanted, process->pid, process->name, identity ? identity->program : NULL,
		              identity ? identity->service : NULL))
			*ARRAY_PUSH(&found) = (struct found_process){ process->pid, process->start_ticks,
				                                      process_private_bytes(process) };
	}
	replay_close(replay);
	if (found.count)
		qsort(found.items, found.count, sizeof *found.items, largest_first);
	return found;
}

static bool search_part(const struct store *store, struct part *part, struct process_wanted wanted,
                        struct found_process *out)
{
	enum { PID, START_TICKS, NAME, PROGRAM, SERVICE };
	struct error ignored;
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *row = NULL;
	if (part_open(store, part, &db, &ignored) < 0 ||
	    sql_prepare(db, &row, &ignored,
	                "SELECT pid, start_ticks, name, program, service FROM process WHERE service NOT NULL "
	                "ORDER BY last_seq IS NULL DESC, last_seq DESC, id DESC") < 0)
		return false;
	while (sql_step(row, &ignored) > 0) {
		*out = (struct found_process){ sqlite3_column_int(row, PID),
			                       sql_column_number(row, START_TICKS), UNKNOWN };
		if (is_wanted(wanted, out->pid, sql_column_text(row, NAME), sql_column_text(row, PROGRAM),
		              sql_column_text(row, SERVICE)))
			return true;
	}
	return false;
}

bool lookup_latest(const struct store *store, struct process_wanted wanted, struct found_process *out)
{
	SCOPED_PARTS parts = parts_list(store, PARTS_FINEST);
	for (size_t i = parts.count; i-- > 0;)
		if (search_part(store, &parts.items[i], wanted, out))
			return true;
	return false;
}
