#include "lib/history/walk.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/tracks.h"
#include "lib/store/roster.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A frame costs FRAME_WORK, and one more for each process in it that was chosen. This is enough for every
 * sample of one process in a week at 10 s, or in the two days that follow thinned files. */
enum { TOTAL_WORK = 400000, WORK_BESIDE_THINNED = 110000, FRAME_WORK = 5 };
/* Samples may be this much later than their interval says before there is a gap. */
#define LATENESS 1.5
enum { SLACK_MS = 2000 };

struct frame_head {
	int64_t seq, time_ms, clock_ms, interval_ms;
	bool is_keyframe;
};

/* The id of each member, followed by its values. */
struct rows {
	int64_t *items;
	size_t count, capacity;
};

struct reader {
	sqlite3_stmt *heads, *host;
	struct column_map host_columns;
	struct roster roster;
	struct rows now, before;
	int64_t before_clock_ms; /* UNKNOWN if the frame before was not read */
};

struct walk walk_begin(const struct history_query *query, struct bins *bins, int64_t frames, bool is_long)
{
	double work = !is_long                         ? TOTAL_WORK
	              : query->kind == HISTORY_SERVICE ? WORK_BESIDE_THINNED / 3.0
	                                               : WORK_BESIDE_THINNED;
	return (struct walk){ query, bins, work / (double)MAX(frames, 1) };
}

static char *glob_for(const char *name)
{
	struct buffer glob = { 0 };
	for (; *name; name++)
		buffer_printf(&glob, strchr("*?[", *name) ? "[%c]" : "%c", *name);
	return buffer_take(&glob);
}

static int reader_open(struct reader *reader, sqlite3 *db, const struct history_query *query,
                       struct error *err)
{
	int code =
		sql_prepare(db, &reader->heads, err,
	                    "SELECT seq, time_ms, clock_ms, interval_ms, keyframe FROM sample WHERE seq >= "
	                    "(SELECT min(seq) FROM sample WHERE keyframe AND seq >= ?) ORDER BY seq");
	if (code < 0)
		return code;
	if (query->kind != HISTORY_HOST) {
		bool by_pid = query->kind == HISTORY_PROCESS;
		SCOPED char *glob = by_pid ? NULL : glob_for(query->name);
		enum roster_kind kind = query->kind >= HISTORY_DISK
		                                ? ROSTER_OF_DEVICES + (query->kind - HISTORY_DISK)
		                        : query->kind == HISTORY_CGROUP ? ROSTER_OF_CGROUPS
		                                                        : ROSTER_OF_PROCESSES;
		return roster_open(&reader->roster, db, kind, by_pid ? query->pid : 0, glob, err);
	}
	code = sql_prepare(db, &reader->host, err, "SELECT * FROM host WHERE seq = ?");
	if (code == 0)
		column_map_init(&reader->host_columns, &host_fields, reader->host);
	return code;
}

static void reader_close(struct reader *reader)
{
	statement_release(&reader->heads);
	statement_release(&reader->host);
	roster_close(&reader->roster);
	free(reader->now.items);
	free(reader->before.items);
}

/* The roster chooses more loosely. */
static bool belongs(const struct history_query *query, const struct roster_member *member)
{
	const struct process *process = (const struct process *)member->subject;
	if (query->kind >= HISTORY_DISK)
		return text_equal(((const struct device *)member->subject)->name, query->name);
	if (query->kind == HISTORY_CGROUP)
		return true;
	if (query->kind == HISTORY_PROCESS)
		return process->start_ticks == query->start_ticks;
	return process->identity && text_equal(process->identity->service, query->name) &&
	       (!query->program || text_equal(process->identity->program, query->program));
}

/* Gives the room for its values. */
static int64_t *add_row(struct rows *rows, int64_t id, size_t fields)
{
	rows->items = array_reserve(rows->items, &rows->capacity, rows->count + 1 + fields, sizeof(int64_t));
	int64_t *row = rows->items + rows->count;
	rows->count += 1 + fields;
	row[0] = id;
	return row + 1;
}

static int read_host(struct reader *reader, int64_t seq, struct error *err)
{
	int code;
	sqlite3_bind_int64(reader->host, 1, seq);
	while ((code = sql_step(reader->host, err)) > 0) {
		int64_t *values = add_row(&reader->now, 0, HOST_FIELD_COUNT);
		values_forget(values, HOST_FIELD_COUNT);
		column_map_read(&reader->host_columns, reader->host, values);
	}
	return code;
}

static void note_device(struct history *history, const struct device *device)
{
	if (!history->device)
		history->device = device_copy(device);
	device_describe(history->device, device->type, device->label);
}

/* A process that began since the frame before counted from nothing. An exec keeps the ticks and the counters.
 */
static void note_birth(struct reader *reader, const struct process *process)
{
	struct rows *before = &reader->before;
	double latest_start_ms =
		((double)process->start_ticks + 1) * SECOND_MS / (double)sysconf(_SC_CLK_TCK);
	bool is_brief = process->value[PROCESS_peak_bytes] != UNKNOWN;
	if (reader->before_clock_ms == UNKNOWN ||
	    (!is_brief && latest_start_ms <= (double)reader->before_clock_ms) ||
	    (before->count && before->items[before->count - 1 - PROCESS_FIELD_COUNT] >= process->subject.id))
		return;
	memset(add_row(before, process->subject.id, PROCESS_FIELD_COUNT), 0,
	       PROCESS_FIELD_COUNT * sizeof(int64_t));
}

static int read_members(struct reader *reader, const struct walk *walk, const struct frame_head *head,
                        struct error *err)
{
	const struct history_query *query = walk->query;
	size_t fields = tracks_stored(query->kind)->count;
	int code = roster_advance(&reader->roster, head->seq, head->is_keyframe, err);
	for (size_t i = 0; i < reader->roster.present.count; i++) {
		const struct roster_member *member = &reader->roster.present.items[i];
		if (!belongs(query, member))
			continue;
		memcpy(add_row(&reader->now, member->subject->id, fields), member->values,
		       fields * sizeof(int64_t));
		if (query->kind >= HISTORY_DISK)
			note_device(walk->bins->history, (const struct device *)member->subject);
		else if (history_is_of_processes(query->kind))
			note_birth(reader, (const struct process *)member->subject);
	}
	return code;
}

/* Rates are taken member by member, so that one which joins or goes makes no spike. */
static void sum_up(const struct reader *reader, enum history_kind kind, int64_t clock_ms, double *totals)
{
	const struct rows *now = &reader->now, *before = &reader->before;
	size_t width = 1 + tracks_stored(kind)->count;
	double seconds = ((double)clock_ms - (double)reader->before_clock_ms) / SECOND_MS;
	for (size_t i = 0; i < MAX_TRACKS; i++)
		totals[i] = NAN;
	for (size_t at = 0, old = 0; at < now->count; at += width) {
		while (old < before->count && before->items[old] < now->items[at])
			old += width;
		bool was_there = old < before->count && before->items[old] == now->items[at];
		tracks_add(kind, &now->items[at + 1], was_there ? &before->items[old + 1] : NULL, seconds,
		           totals);
	}
}

static int64_t absence_ms(const struct walk *walk, const struct frame_head *head)
{
	double elapsed_ms = (double)head->time_ms - (double)walk->time_ms;
	double expected_ms = (double)(head->seq - walk->seq + 1) * (double)head->interval_ms;
	bool is_gap = walk->was_absent || elapsed_ms > LATENESS * expected_ms + SLACK_MS;
	return walk->seq && is_gap ? (int64_t)fmax(0, fmin(elapsed_ms, 1e15)) : 0;
}

static int take_frame(struct walk *walk, struct reader *reader, const struct frame_head *head,
                      struct error *err)
{
	struct rows spare = reader->before;
	reader->before = reader->now;
	reader->now = (struct rows){ spare.items, 0, spare.capacity };
	int code = reader->host ? read_host(reader, head->seq, err) : read_members(reader, walk, head, err);
	if (code >= 0 && reader->now.count) {
		double totals[MAX_TRACKS];
		sum_up(reader, walk->query->kind, head->clock_ms, totals);
		bins_add(walk->bins, head->time_ms, absence_ms(walk, head), totals);
		walk->seq = head->seq;
		walk->time_ms = head->time_ms;
	}
	walk->was_absent = !reader->now.count;
	walk->credit += walk->credit_per_frame - FRAME_WORK - (double)reader->roster.present.count;
	reader->before_clock_ms = head->clock_ms;
	return code;
}

/* Only a keyframe stands by itself, so reading goes on from the first one after the debt is paid off. */
static void skip_ahead(struct walk *walk, struct reader *reader, int64_t seq)
{
	walk->bins->history->is_thinned = true;
	reader->now.count = 0;
	reader->before_clock_ms = UNKNOWN;
	sqlite3_reset(reader->heads);
	sqlite3_bind_int64(reader->heads, 1,
	                   seq + 1 + (int64_t)fmin(-walk->credit / walk->credit_per_frame, 1e15));
}

static int read_frames(struct walk *walk, struct reader *reader, int64_t first_seq, int64_t last_seq,
                       struct error *err)
{
	sqlite3_stmt *row = reader->heads;
	sqlite3_bind_int64(row, 1, first_seq);
	int64_t next_seq = first_seq;
	int code, run = 0;
	while ((code = sql_step(row, err)) > 0 && sqlite3_column_int64(row, 0) <= last_seq) {
		struct frame_head head = { sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
			                   sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3),
			                   sqlite3_column_int(row, 4) };
		walk->credit += (double)(head.seq - next_seq) * walk->credit_per_frame;
		next_seq = head.seq + 1;
		code = take_frame(walk, reader, &head, err);
		if (code < 0)
			break;
		/* It takes two samples to make a rate. */
		if (++run >= 2 && walk->credit < 0) {
			skip_ahead(walk, reader, head.seq);
			run = 0;
		}
	}
	walk->credit += (double)(last_seq + 1 - next_seq) * walk->credit_per_frame;
	return MIN(code, 0);
}

int walk_stretch(struct walk *walk, sqlite3 *db, const struct stretch *stretch, struct error *err)
{
	struct reader reader = { .before_clock_ms = UNKNOWN };
	int64_t keyframe;
	int code = sql_numbers(db, &keyframe, 1, err,
	                       "SELECT max(seq) FROM sample WHERE keyframe AND seq <= %" PRId64,
	                       stretch->span.first_seq);
	if (code == 0)
		code = reader_open(&reader, db, walk->query, err);
	if (code == 0)
		code = read_frames(walk, &reader, MAX(keyframe, 0), stretch->span.last_seq, err);
	reader_close(&reader);
	return code;
}
