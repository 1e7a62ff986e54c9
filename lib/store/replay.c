#include "lib/store/replay.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/event_rows.h"
#include "lib/store/parts.h"
#include "lib/store/roster.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

struct segment_reader {
	sqlite3 *db;
	int64_t seq; /* of the last frame that was read, or -1 */
	int64_t first_seq, last_seq;
	sqlite3_stmt *next, *host, *pmcs, *events;
	struct column_map host_columns, exit_columns;
	struct roster processes, cgroups, devices[DEVICE_KIND_COUNT];
	bool has_devices; /* some are wanted, and the segment has their tables */
};

struct replay {
	const struct store *store;
	struct replay_filter filter;
	struct parts parts;
	size_t parts_begun;
	int64_t least_seq;
	struct segment_reader reader;
	struct sample sample; /* its present processes, cgroups and devices belong to the rosters */
	int failure;
};

static void reader_close(struct replay *replay)
{
	struct segment_reader *reader = &replay->reader;
	replay->sample.processes.count = replay->sample.cgroups.count = 0;
	roster_close(&reader->processes);
	roster_close(&reader->cgroups);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++) {
		replay->sample.devices[kind].count = 0;
		roster_close(&reader->devices[kind]);
	}
	reader->has_devices = false;
	statement_release(&reader->next);
	statement_release(&reader->host);
	statement_release(&reader->pmcs);
	statement_release(&reader->events);
	sql_release(&reader->db);
}

/* Events outlast the samples that are thinned away, and keep their times. So do the first and the last row
 * of a process, which can be given where no other subject is wanted. The caller frees the condition. */
static char *samples_wanted(const struct replay_filter *filter)
{
	bool wants_others =
		filter->host || filter->cgroups || memchr(filter->devices, true, sizeof filter->devices);
	if (wants_others || !filter->processes || !filter->pid)
		return xstrdup(wants_others || filter->processes ? IS_KEPT : "1");
	return xasprintf("(" IS_KEPT
	                 " OR EXISTS (SELECT 1 FROM process_sample WHERE seq = sample.seq AND id IN "
	                 "(SELECT id FROM process WHERE pid = %d)))",
	                 filter->pid);
}

static int prepare_statements(struct segment_reader *reader, const struct replay_filter *filter,
                              struct error *err)
{
	sqlite3 *db = reader->db;
	SCOPED char *wanted = samples_wanted(filter);
	reader->processes.only_memory = reader->cgroups.only_memory = filter->only_memory;
	int code =
		sql_prepare(db, &reader->next, err,
	                    "SELECT seq, time_ms, clock_ms, interval_ms, keyframe FROM sample WHERE seq > ? "
	                    "AND %s ORDER BY seq LIMIT 1",
	                    wanted);
	if (code == 0 && filter->host)
		code = sql_prepare(db, &reader->pmcs, err,
		                   "SELECT event, count FROM pmc WHERE seq = ? LIMIT %d", MAX_PMCS);
	if (code == 0 && filter->host)
		code = sql_prepare(db, &reader->host, err, "SELECT * FROM host WHERE seq = ?");
	if (code == 0 && filter->host)
		column_map_init(&reader->host_columns, &host_fields, reader->host);
	if (code == 0 && (filter->processes || filter->events))
		code = roster_open(&reader->processes, db, ROSTER_OF_PROCESSES, filter->pid, filter->name,
		                   err);
	if (code == 0 && filter->cgroups)
		code = roster_open(&reader->cgroups, db, ROSTER_OF_CGROUPS, 0, filter->name, err);
	for (enum device_kind kind = 0; code == 0 && kind < DEVICE_KIND_COUNT; kind++)
		if (filter->devices[kind] && (reader->has_devices = schema_has_table(db, TABLE_DEVICE)))
			code = roster_open(&reader->devices[kind], db, ROSTER_OF_DEVICES + kind, 0,
			                   filter->name, err);
	if (code == 0 && filter->events)
		code = sql_prepare(db, &reader->events, err,
		                   "SELECT process, * FROM event WHERE seq = ? %s ORDER BY number",
		                   filter->pid || filter->name ? "AND process IN chosen_process" : "");
	if (code == 0 && filter->events)
		column_map_init(&reader->exit_columns, &exit_fields, reader->events);
	return code;
}

/* -ENODATA if the segment has nothing in the range. */
static int reader_open(struct replay *replay, struct part *part, struct error *err)
{
	struct segment_reader *reader = &replay->reader;
	const struct replay_filter *filter = &replay->filter;
	int64_t range[2] = { UNKNOWN, UNKNOWN };
	SCOPED char *wanted = samples_wanted(filter);
	int code = part_open(replay->store, part, &reader->db, err);
	if (code == 0)
		code = sql_numbers(reader->db, range, 2, err,
		                   "SELECT min(seq), max(seq) FROM sample WHERE seq >= %" PRId64
		                   " AND time_ms BETWEEN %" PRId64 " AND %" PRId64 " AND %s",
		                   replay->least_seq, filter->begin_ms, filter->end_ms, wanted);
	if (code < 0 || range[0] == UNKNOWN)
		return code < 0 ? code : -ENODATA;
	reader->seq = -1;
	reader->first_seq = range[0];
	reader->last_seq = range[1];
	code = prepare_statements(reader, filter, err);
	/* Nobody writes to a sealed segment, so one lock can serve for all of it. */
	return code < 0 || sql_is_unsealed(reader->db) ? code : sql_run(reader->db, err, "BEGIN");
}

static int read_host(struct segment_reader *reader, struct sample *sample, struct error *err)
{
	sqlite3_bind_int64(reader->host, 1, sample->seq);
	int code;
	while ((code = sql_step(reader->host, err)) > 0)
		column_map_read(&reader->host_columns, reader->host, sample->host);
	sqlite3_bind_int64(reader->pmcs, 1, sample->seq);
	while (code >= 0 && (code = sql_step(reader->pmcs, err)) > 0) {
		struct pmc *pmc = &sample->pmcs[sample->pmc_count++];
		const char *event = sql_column_text(reader->pmcs, 0);
		snprintf(pmc->event, sizeof pmc->event, "%s", event ? event : "");
		pmc->count = sql_column_number(reader->pmcs, 1);
	}
	return code;
}

static int read_events(struct segment_reader *reader, struct sample *sample, struct error *err)
{
	sqlite3_stmt *row = reader->events;
	sqlite3_bind_int64(row, 1, sample->seq);
	int code;
	while ((code = sql_step(row, err)) > 0) {
		struct roster_member member = { 0 };
		code = roster_load(&reader->processes, sqlite3_column_int64(row, 0), &member, err);
		if (code < 0)
			break;
		struct process *process = (struct process *)member.subject;
		int64_t exit_value[EXIT_FIELD_COUNT];
		values_forget(exit_value, EXIT_FIELD_COUNT);
		column_map_read(&reader->exit_columns, row, exit_value);
		if (process && exit_value[EXIT_peak_bytes] != UNKNOWN)
			process->exit_value = xmemdup(exit_value, sizeof exit_value);
		if (process)
			*ARRAY_PUSH(&sample->departed_processes) = process;
		event_row_read(row, process ? process->name : NULL,
		               sample_add_event(sample, EVENT_NONE, process, NULL));
	}
	return code;
}

static int compare_processes(const void *a, const void *b)
{
	return (*(struct process *const *)a)->pid - (*(struct process *const *)b)->pid;
}

static int compare_cgroups(const void *a, const void *b)
{
	return strcmp((*(struct cgroup *const *)a)->path, (*(struct cgroup *const *)b)->path);
}

static void list_devices(struct roster *roster, struct device_list *devices)
{
	if (!roster->membership_changed)
		return;
	devices->count = 0;
	for (size_t i = 0; i < roster->present.count; i++)
		*ARRAY_PUSH(devices) = (struct device *)roster->present.items[i].subject;
	devices_sort(devices);
	roster->membership_changed = false;
}

static void list_members(struct segment_reader *reader, struct sample *sample)
{
	if (reader->processes.membership_changed) {
		sample->processes.count = 0;
		for (size_t i = 0; i < reader->processes.present.count; i++)
			*ARRAY_PUSH(&sample->processes) =
				(struct process *)reader->processes.present.items[i].subject;
		if (sample->processes.count)
			qsort(sample->processes.items, sample->processes.count, sizeof(void *),
			      compare_processes);
	}
	if (reader->cgroups.membership_changed) {
		sample->cgroups.count = 0;
		for (size_t i = 0; i < reader->cgroups.present.count; i++)
			*ARRAY_PUSH(&sample->cgroups) =
				(struct cgroup *)reader->cgroups.present.items[i].subject;
		if (sample->cgroups.count)
			qsort(sample->cgroups.items, sample->cgroups.count, sizeof(void *), compare_cgroups);
	}
	reader->processes.membership_changed = reader->cgroups.membership_changed = false;
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		list_devices(&reader->devices[kind], &sample->devices[kind]);
}

/* Over the frames since the last that was read, or since a keyframe among them. */
static int advance_rosters(struct segment_reader *reader, const struct replay_filter *filter, int64_t seq,
                           bool is_keyframe, struct error *err)
{
	int code = 0;
	int64_t key_seq = is_keyframe ? seq : UNKNOWN;
	if (!is_keyframe && seq > reader->seq + 1 &&
	    (filter->processes || filter->cgroups || reader->has_devices))
		code = sql_numbers(reader->db, &key_seq, 1, err,
		                   "SELECT max(seq) FROM sample WHERE keyframe AND seq > %" PRId64
		                   " AND seq < %" PRId64,
		                   reader->seq, seq);
	int64_t first_seq = key_seq == UNKNOWN ? reader->seq + 1 : key_seq;
	if (code >= 0 && filter->processes)
		code = roster_leap(&reader->processes, first_seq, seq, key_seq != UNKNOWN, err);
	if (code >= 0 && filter->cgroups)
		code = roster_leap(&reader->cgroups, first_seq, seq, key_seq != UNKNOWN, err);
	for (enum device_kind kind = 0; code >= 0 && reader->has_devices && kind < DEVICE_KIND_COUNT; kind++)
		if (filter->devices[kind])
			code = roster_leap(&reader->devices[kind], first_seq, seq, key_seq != UNKNOWN, err);
	return code;
}

/* 1 if the frame is within the range, 0 if the clock was outside it for a while. */
static int read_frame(struct replay *replay, struct error *err)
{
	struct segment_reader *reader = &replay->reader;
	struct sample *sample = &replay->sample;
	const struct replay_filter *filter = &replay->filter;
	sqlite3_bind_int64(reader->next, 1, MAX(reader->seq, MAX(reader->first_seq, replay->least_seq) - 1));
	int code = sql_step(reader->next, err);
	if (code <= 0)
		return code < 0 ? code : -ENODATA;
	sample->seq = sqlite3_column_int64(reader->next, 0);
	sample->time_ms = sqlite3_column_int64(reader->next, 1);
	sample->clock_ms = sqlite3_column_int64(reader->next, 2);
	sample->interval_ms = sqlite3_column_int64(reader->next, 3);
	bool is_keyframe = sqlite3_column_int(reader->next, 4);
	bool is_wanted = sample->time_ms >= filter->begin_ms && sample->time_ms <= filter->end_ms;

	/* `next` is still open, so all of these read from one snapshot. */
	code = advance_rosters(reader, filter, sample->seq, is_keyframe, err);
	reader->seq = sample->seq;
	if (code >= 0 && is_wanted && filter->host)
		code = read_host(reader, sample, err);
	if (code >= 0 && is_wanted && filter->events)
		code = read_events(reader, sample, err);
	sqlite3_reset(reader->next);
	return code < 0 ? code : is_wanted;
}

static void leave_segment(struct replay *replay, int code, const struct error *err)
{
	reader_close(replay);
	/* The agent may have just unlinked it, or only just made it. */
	if (code == -ENODATA || code == -ENOENT)
		return;
	SCOPED char *path = part_path(replay->store, &replay->parts.items[replay->parts_begun - 1]);
	log_warning("leaving out %s: %s", path, err->message);
	if (code != -EBADMSG)
		replay->failure = code;
}

const struct sample *replay_next(struct replay *replay)
{
	struct segment_reader *reader = &replay->reader;
	while (reader->db || replay->parts_begun < replay->parts.count) {
		struct error err;
		int code = -ENODATA;
		sample_forget_events(&replay->sample);
		values_forget(replay->sample.host, HOST_FIELD_COUNT);
		replay->sample.pmc_count = 0;
		if (!reader->db) {
			code = reader_open(replay, &replay->parts.items[replay->parts_begun++], &err);
		} else if (reader->seq < reader->last_seq && replay->least_seq <= reader->last_seq) {
			code = read_frame(replay, &err);
		}
		if (code < 0)
			leave_segment(replay, code, &err);
		if (code > 0) {
			list_members(reader, &replay->sample);
			return &replay->sample;
		}
	}
	return NULL;
}

void replay_skip_to(struct replay *replay, int64_t seq)
{
	replay->least_seq = seq;
}

struct replay *replay_open(const struct store *store, const struct replay_filter *filter)
{
	struct replay *replay = xcalloc(1, sizeof *replay);
	replay->store = store;
	replay->filter = *filter;
	replay->parts = parts_list(store, PARTS_FINEST);
	return replay;
}

int replay_close(struct replay *replay)
{
	int failure = replay->failure;
	reader_close(replay);
	sample_free(&replay->sample);
	parts_free(&replay->parts);
	free(replay);
	return failure;
}
