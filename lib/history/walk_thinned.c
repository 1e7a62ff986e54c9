#include "lib/history/walk_thinned.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/members.h"
#include "lib/history/ranges.h"
#include "lib/history/tracks.h"
#include "lib/store/columns.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

enum { SUBJECT_ID, SUBJECT_LAST_SEQ, SUBJECT_STARTED, SUBJECT_TYPE, SUBJECT_LABEL };

#define OF_DEVICE \
	{ \
		"device_sample", "SELECT id, last_seq, NULL, type, label FROM device WHERE kind = ?3 AND " \
				 "name = ?1 ORDER BY id" \
	}
static const struct {
	const char *table, *subjects;
} kinds[HISTORY_KIND_COUNT] = {
	[HISTORY_HOST] = { "(SELECT *, 0 AS id FROM host)", "SELECT 0, NULL, NULL" },
	[HISTORY_PROCESS] = { "process_sample", "SELECT id, last_seq, started_ms FROM own CROSS JOIN process "
	                                        "USING (id) ORDER BY id" },
	[HISTORY_SERVICE] = { "service_sample", "SELECT id, NULL, NULL FROM service WHERE name = ?1 AND (?2 "
	                                        "IS NULL AND whole OR program = ?2)" },
	[HISTORY_CGROUP] = { "cgroup_sample",
	                     "SELECT id, last_seq, NULL FROM cgroup WHERE path = ?1 ORDER BY id" },
	[HISTORY_DISK] = OF_DEVICE,
	[HISTORY_INTERFACE] = OF_DEVICE,
	[HISTORY_NETNS] = OF_DEVICE,
	[HISTORY_FILESYSTEM] = OF_DEVICE,
};

struct kept {
	int64_t seq, time_ms, clock_ms, interval_ms, samples, span_ms;
};

struct thinned_reader {
	struct walk *walk;
	const struct span *span;
	struct {
		struct kept *items; /* from the keyframe on */
		size_t count, capacity;
	} kept;
	sqlite3_stmt *values, *memory, *fields, *moment;
	struct field track_fields[MAX_TRACKS];
	struct field_table tracks;
	struct column_map columns;
	int by_name[MAX_TRACKS];

	/* Of the subject as it was last seen. The clock is UNKNOWN before that. */
	int64_t now[MAX_TRACKS], clock_ms;
	int64_t taken_seq; /* the last of the id before */
};

static int read_kept(struct thinned_reader *reader, sqlite3 *db, struct error *err)
{
	SCOPED_STATEMENT *row = NULL;
	int code = sql_prepare(db, &row, err,
	                       "SELECT seq, time_ms, clock_ms, interval_ms, samples, span_ms, keyframe FROM "
	                       "kept CROSS JOIN main.sample USING (seq) "
	                       "WHERE seq <= %" PRId64 " ORDER BY seq",
	                       reader->span->last_seq);
	while (code >= 0 && (code = sql_step(row, err)) > 0) {
		if (sqlite3_column_int(row, 6))
			reader->kept.count = 0;
		*ARRAY_PUSH(&reader->kept) =
			(struct kept){ sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
			               sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
			               sqlite3_column_int64(row, 4), sqlite3_column_int64(row, 5) };
	}
	return code;
}

static int compare_names(const void *a, const void *b, void *fields)
{
	const struct field *items = fields;
	return strcmp(items[*(const int *)a].id, items[*(const int *)b].id);
}

static int reader_open(struct thinned_reader *reader, sqlite3 *db, struct error *err)
{
	enum history_kind kind = reader->walk->query->kind;
	reader->tracks = (struct field_table){ .items = reader->track_fields, .count = tracks_count(kind) };
	for (size_t i = 0; i < reader->tracks.count; i++) {
		reader->track_fields[i] = *tracks_field(kind, i);
		reader->by_name[i] = (int)i;
	}
	qsort_r(reader->by_name, reader->tracks.count, sizeof(int), compare_names, reader->track_fields);
	int code = read_kept(reader, db, err);
	if (code == 0)
		code = sql_prepare(db, &reader->values, err, "SELECT * FROM %s WHERE seq = ? AND id = ?",
		                   kinds[kind].table);
	if (code == 0)
		code = sql_prepare(db, &reader->memory, err,
		                   "SELECT low, mean, high FROM memory_range WHERE seq = ? AND id = ?");
	if (code == 0)
		code = sql_prepare(db, &reader->fields, err,
		                   "SELECT low, mean, high, field FROM field_range WHERE seq = ? AND id = ? "
		                   "ORDER BY field");
	if (code == 0)
		code = sql_prepare(db, &reader->moment, err, "SELECT time_ms FROM main.sample WHERE seq = ?");
	if (code == 0)
		column_map_init(&reader->columns, &reader->tracks, reader->values);
	return code;
}

static void reader_close(struct thinned_reader *reader)
{
	statement_release(&reader->values);
	statement_release(&reader->memory);
	statement_release(&reader->fields);
	statement_release(&reader->moment);
	free(reader->kept.items);
}

static int seek(sqlite3_stmt *statement, int64_t seq, int64_t id, struct error *err)
{
	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, seq);
	sqlite3_bind_int64(statement, 2, id);
	return sql_step(statement, err);
}

static double number_in(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN : sqlite3_column_double(row, column);
}

static struct spread spread_in(sqlite3_stmt *row)
{
	return (struct spread){ number_in(row, 0), number_in(row, 1), number_in(row, 2) };
}

/* Gives whether it has a row there. */
static int read_values(struct thinned_reader *reader, int64_t seq, int64_t id, struct error *err)
{
	enum history_kind kind = reader->walk->query->kind;
	int code = seek(reader->values, seq, id, err);
	if (code <= 0)
		return code;
	int64_t stored[MAX_TRACKS];
	values_forget(stored, reader->tracks.count);
	column_map_read(&reader->columns, reader->values, stored);
	if (kind == HISTORY_SERVICE)
		memcpy(reader->now, stored, sizeof stored);
	else
		tracks_values(kind, stored, reader->now);
	return 1;
}

static int read_ranges(struct thinned_reader *reader, int64_t seq, int64_t id, struct spread *spreads,
                       struct error *err)
{
	int level_track = tracks_level_index(reader->walk->query->kind);
	int code = level_track < 0 ? 0 : seek(reader->memory, seq, id, err);
	if (code > 0) {
		double level = spreads[level_track].mean;
		struct spread memory = spread_in(reader->memory);
		for (size_t i = 0; i < reader->tracks.count; i++)
			if (reader->track_fields[i].kind == KIND_GAUGE)
				spreads[i] = ranges_implied(spreads[i].mean, level, memory);
		spreads[level_track] = memory;
	}
	const int *track = reader->by_name, *end = track + reader->tracks.count;
	for (code = code < 0 ? code : seek(reader->fields, seq, id, err); code > 0;
	     code = sql_step(reader->fields, err)) {
		const char *name = text_or(sql_column_text(reader->fields, 3), "");
		int order = -1;
		while (track < end && (order = strcmp(reader->track_fields[*track].id, name)) < 0)
			track++;
		if (order != 0)
			continue;
		struct spread own = spread_in(reader->fields);
		/* A counter's mean is that of its totals, where there are two. */
		if (isnan(own.mean))
			own.mean = isnan(spreads[*track].mean)
			                   ? own.high
			                   : fmax(own.low, fmin(spreads[*track].mean, own.high));
		spreads[*track] = own;
	}
	return code;
}

static void spread_values(const struct thinned_reader *reader, const int64_t *before, double seconds,
                          struct spread *out)
{
	for (size_t i = 0; i < reader->tracks.count; i++) {
		const struct field *field = &reader->track_fields[i];
		bool is_gauge = field->kind == KIND_GAUGE;
		int64_t amount = is_gauge      ? reader->now[i]
		                 : seconds > 0 ? difference(reader->now[i], before[i])
		                               : UNKNOWN;
		double value = amount == UNKNOWN ? NAN
		                                 : (double)amount / (double)field_divisor(field) /
		                                           (is_gauge ? 1 : seconds);
		out[i] = (struct spread){ value, value, value };
	}
}

static void add_point(struct thinned_reader *reader, const struct kept *kept, const struct spread *spreads,
                      const struct spread *ends)
{
	struct walk *walk = reader->walk;
	double absent_ms = (double)kept->time_ms - (double)kept->span_ms - (double)walk->time_ms;
	bool is_gap = walk->seq && (walk->was_absent || absent_ms > (double)kept->interval_ms);
	bins_add_spreads(walk->bins, kept->time_ms,
	                 is_gap ? (int64_t)fmax(0, fmin(absent_ms + (double)kept->span_ms, 1e15)) : 0,
	                 spreads, ends, (int)MAX(1, MIN(kept->samples, 1000000)));
	walk->seq = kept->seq;
	walk->time_ms = kept->time_ms;
}

static int take_sample(struct thinned_reader *reader, const struct kept *kept, int64_t id, int64_t started_ms,
                       struct error *err)
{
	enum history_kind kind = reader->walk->query->kind;
	int64_t before[MAX_TRACKS];
	memcpy(before, reader->now, sizeof before);
	int code = read_values(reader, kept->seq, id, err);
	if (code < 0 || (code == 0 && reader->clock_ms == UNKNOWN))
		return code;
	double elapsed_ms =
		reader->clock_ms == UNKNOWN ? 0 : (double)kept->clock_ms - (double)reader->clock_ms;
	/* A process or a service that is new has counted from nothing. */
	bool is_born = started_ms != UNKNOWN && kept->span_ms &&
	               (double)started_ms > (double)kept->time_ms - (double)kept->span_ms - START_SLACK_MS;
	if (reader->clock_ms == UNKNOWN && (is_born || kind == HISTORY_SERVICE)) {
		memset(before, 0, sizeof before);
		elapsed_ms = is_born ? (double)kept->time_ms - (double)started_ms : (double)kept->span_ms;
	}
	reader->clock_ms = kept->clock_ms;
	struct spread ends[MAX_TRACKS] = { 0 }, spreads[MAX_TRACKS];
	spread_values(reader, before, elapsed_ms / SECOND_MS, ends);
	memcpy(spreads, ends, sizeof spreads);
	if (code > 0)
		code = read_ranges(reader, kept->seq, id, spreads, err);
	if (code < 0 || kept->seq < reader->span->first_seq)
		return code;
	bool is_absent = kind == HISTORY_SERVICE && isnan(spreads[TRACK_PROCESSES].mean);
	if (!is_absent)
		add_point(reader, kept, spreads, ends);
	reader->walk->was_absent =
		kind == HISTORY_SERVICE && reader->now[TRACK_PROCESSES] == UNKNOWN && is_absent;
	return 0;
}

/* Its last row lies before the sample that was kept next. */
static int take_end(struct thinned_reader *reader, const struct kept *next, int64_t last_seq, int64_t id,
                    int64_t started_ms, struct error *err)
{
	sqlite3_reset(reader->moment);
	sqlite3_bind_int64(reader->moment, 1, last_seq);
	int code = sql_step(reader->moment, err);
	if (code <= 0)
		return code;
	struct kept last = *next;
	last.seq = last_seq;
	last.time_ms = sqlite3_column_int64(reader->moment, 0);
	double early_ms = (double)next->time_ms - (double)last.time_ms;
	if (early_ms < 0 || early_ms >= (double)next->span_ms)
		return 0;
	last.clock_ms = (int64_t)fmax(0, fmin((double)last.clock_ms - early_ms, 1e18));
	last.span_ms -= (int64_t)early_ms;
	last.samples -= MIN(next->seq - last_seq, MAX(last.samples, 0));
	return take_sample(reader, &last, id, started_ms, err);
}

static int take_subject(struct thinned_reader *reader, sqlite3_stmt *subject, struct error *err)
{
	struct walk *walk = reader->walk;
	enum history_kind kind = walk->query->kind;
	int64_t id = sqlite3_column_int64(subject, SUBJECT_ID),
		last_seq = sql_column_number(subject, SUBJECT_LAST_SEQ);
	int64_t started_ms = sql_column_number(subject, SUBJECT_STARTED), seq_before = walk->seq;
	/* After an exec it is the same process, which has its next row at the next sample that was kept. */
	int64_t after_seq = kind == HISTORY_PROCESS && reader->clock_ms != UNKNOWN ? reader->taken_seq : 0;
	reader->clock_ms = after_seq ? reader->clock_ms : UNKNOWN;
	int code = 0;
	for (const struct kept *kept = reader->kept.items;
	     code == 0 && kept < reader->kept.items + reader->kept.count; kept++) {
		bool has_ended = last_seq != UNKNOWN && kept->seq > last_seq;
		if (kept->seq > after_seq)
			code = has_ended ? take_end(reader, kept, last_seq, id, started_ms, err)
			                 : take_sample(reader, kept, id, started_ms, err);
		if (has_ended) {
			walk->was_absent |= kind != HISTORY_PROCESS && walk->seq != seq_before;
			break;
		}
	}
	reader->taken_seq = last_seq;
	if (kind >= HISTORY_DISK && walk->seq != seq_before) {
		struct history *history = walk->bins->history;
		if (!history->device)
			history->device =
				device_new(id, (enum device_kind)(kind - HISTORY_DISK), walk->query->name);
		device_describe(history->device, sql_column_text(subject, SUBJECT_TYPE),
		                sql_column_text(subject, SUBJECT_LABEL));
	}
	return code;
}

int walk_thinned(struct walk *walk, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	const struct history_query *query = walk->query;
	struct thinned_reader reader = { walk, &stretch->span, .clock_ms = UNKNOWN };
	SCOPED_STATEMENT *subjects = NULL;
	int64_t seq_before = walk->seq;
	int code = reader_open(&reader, db, err);
	if (code == 0)
		code = sql_prepare(db, &subjects, err, "%s", kinds[query->kind].subjects);
	if (code == 0) {
		sqlite3_bind_text(subjects, 1, query->name, -1, SQLITE_STATIC);
		sqlite3_bind_text(subjects, 2, query->program, -1, SQLITE_STATIC);
		sqlite3_bind_text(subjects, 3, history_kind_names[query->kind], -1, SQLITE_STATIC);
	}
	while (code >= 0 && (code = sql_step(subjects, err)) > 0)
		code = take_subject(&reader, subjects, err);
	reader_close(&reader);
	walk->was_absent |= walk->seq == seq_before;
	if (walk->seq != seq_before)
		walk->bins->history->resolution_ms =
			MAX(walk->bins->history->resolution_ms, stretch->span.step_ms);
	return code;
}
