#include "lib/history/thinning.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/feed.h"
#include "lib/store/copy.h"
#include "lib/store/parts.h"
#include "lib/store/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
	LEAST_SAMPLES_PER_STEP = 10,
	PROCESS_BYTES = 350,   /* roughly what a process takes, with its events and its first and last row */
	LEAST_STEPS_SHARE = 4, /* of the file's allowance, however many processes came and went */
	CACHE_KIB = 512,
	WRITE_AT_BYTES = 64 * 1024,
	STEPS_BETWEEN_CHECKS = 10000,
};

struct survey {
	int64_t first_seq, last_seq, last_key, first_clock_ms, last_clock_ms, processes;
};

struct thinning {
	const struct store *store;
	const struct thinning_order *order;
	const atomic_bool *is_cancelled;
	struct database out;
	struct digest digest;
	struct feed_head head, kept; /* the last sample that was read, and that was kept */
	int64_t written_seq;         /* the last in the table `sample` */
	bool follows_gap;
	double credit_bytes, bytes_per_ms;
	struct buffer kept_seqs; /* of this segment, each with a comma */
};

static int is_cancelled(void *thinning)
{
	return *((struct thinning *)thinning)->is_cancelled;
}

static int open_segment(struct thinning *thinning, int64_t number, sqlite3 **db, struct error *err)
{
	SCOPED char *path = store_segment_path(thinning->store, number);
	int code = sql_open(path, false, db, err);
	if (code == 0)
		sqlite3_progress_handler(*db, STEPS_BETWEEN_CHECKS, is_cancelled, thinning);
	return code < 0 ? code : sql_run(*db, err, "PRAGMA cache_size = -%d; BEGIN", CACHE_KIB);
}

/* `*run` is for the caller to free. */
static int survey(struct thinning *thinning, int64_t number, struct survey *out, char **run,
                  struct error *err)
{
	SCOPED_SQL *db = NULL;
	int64_t found[6] = { 0 };
	int code = open_segment(thinning, number, &db, err);
	if (code == 0)
		code = sql_numbers(
			db, found, 6, err,
			"SELECT min(seq), max(seq), max(seq * keyframe), min(clock_ms), max(clock_ms), "
			"(SELECT count(*) FROM process) FROM sample");
	if (code < 0 || found[0] <= 0)
		return code < 0 ? code : error_set(err, -ENODATA, "it holds no sample");
	*out = (struct survey){ found[0], found[1], found[2], found[3], found[4], found[5] };
	*run = part_run(db);
	return 0;
}

/* As many segments as share their ids and are likely to fit. `*prior_key` is the last keyframe of the segment
 * before them if that leads right up to them, else 0. */
static int choose(struct thinning *thinning, struct segment_range *chosen, struct survey *all,
                  int64_t *prior_key, struct error *err)
{
	const struct thinning_order *order = thinning->order;
	SCOPED char *run = NULL;
	*chosen = (struct segment_range){ order->segments.first, order->segments.first };
	int code = survey(thinning, chosen->first, all, &run, err);
	for (; code == 0 && run && chosen->last < order->segments.last; chosen->last++) {
		SCOPED char *next_run = NULL;
		struct survey next = { 0 };
		if (survey(thinning, chosen->last + 1, &next, &next_run, &(struct error){ 0 }) < 0 ||
		    !text_equal(run, next_run) || next.first_seq <= all->last_seq ||
		    (all->processes + next.processes) * PROCESS_BYTES > order->max_bytes / 2)
			break;
		all->last_seq = next.last_seq;
		all->last_clock_ms = next.last_clock_ms;
		all->processes += next.processes;
	}
	SCOPED char *prior_run = NULL;
	struct survey prior = { 0 };
	bool has_prior = code == 0 && run &&
	                 survey(thinning, chosen->first - 1, &prior, &prior_run, &(struct error){ 0 }) == 0 &&
	                 text_equal(run, prior_run) && prior.last_seq + 1 == all->first_seq;
	*prior_key = has_prior ? prior.last_key : 0;
	return code;
}

static int create(struct thinning *thinning, const char *draft, struct error *err)
{
	int code = database_create(&thinning->out, draft, FILE_THINNED, err);
	if (code < 0)
		return code;
	sqlite3_progress_handler(thinning->out.db, STEPS_BETWEEN_CHECKS, is_cancelled, thinning);
	/* Nobody reads a draft, and after a crash it is thrown away. The indexes are made first, as making
	 * them later would sort in memory. */
	return sql_run(
		thinning->out.db, err,
		"PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA cache_size = -%d; "
		"PRAGMA max_page_count = %" PRId64 "; "
		"CREATE INDEX process_by_pid ON process (pid); "
		"CREATE INDEX service_by_name ON service (name); "
		"CREATE INDEX event_by_process ON event (process); "
		"CREATE INDEX notable_event ON event (seq) WHERE kind NOT IN ('start', 'exit', 'exec')",
		CACHE_KIB, thinning->order->max_bytes / THINNED_PAGE_BYTES);
}

/* A later segment's names replace an earlier one's. */
static int copy_names_and_events(struct thinning *thinning, int64_t number, bool is_first, struct error *err)
{
	static const enum table tables[] = { TABLE_PROCESS, TABLE_CGROUP, TABLE_DEVICE, TABLE_EVENT,
		                             TABLE_ORIGIN };
	SCOPED_SQL *db = NULL;
	int code = open_segment(thinning, number, &db, err);
	if (code == 0)
		code = sql_run(thinning->out.db, err, "BEGIN");
	for (size_t i = 0; code == 0 && i < ARRAY_SIZE(tables) - !is_first; i++)
		code = copy_rows(&UNCHANGED_COPY(db, thinning->out.db), tables[i], "1", 0, 0, err);
	return code < 0 ? code : sql_run(thinning->out.db, err, "COMMIT");
}

/* Each whole service, and each program of those that have several. Their ids count down from -1. */
static int list_services(sqlite3 *db, int64_t *count, struct error *err)
{
	int code = sql_run(db, err,
	                   "CREATE TEMP TABLE pair AS SELECT DISTINCT service AS name, program FROM process "
	                   "WHERE service NOT NULL; "
	                   "CREATE TEMP TABLE listed AS SELECT name, CASE count(*) WHEN 1 THEN program END "
	                   "AS program, 1 AS whole FROM pair GROUP BY name; "
	                   "INSERT INTO listed SELECT name, program, 0 FROM pair WHERE program NOT NULL AND "
	                   "name IN (SELECT name FROM listed WHERE program IS NULL); "
	                   "INSERT INTO service SELECT -rowid, * FROM listed");
	return code < 0 ? code : sql_numbers(db, count, 1, err, "SELECT count(*) FROM service");
}

static int write_rows(struct thinning *thinning, struct error *err)
{
	if (!thinning->digest.rows.length)
		return 0;
	int code = database_write(&thinning->out, &thinning->digest.rows, err);
	buffer_clear(&thinning->digest.rows);
	return code;
}

static void put_sample(struct thinning *thinning, const struct feed_head *head, bool is_kept)
{
	struct buffer *rows = &thinning->digest.rows;
	if (!is_kept && head->seq <= thinning->written_seq)
		return;
	rows_begin(rows, TABLE_SAMPLE);
	rows_number(rows, head->seq);
	rows_number(rows, head->time_ms);
	rows_number(rows, is_kept ? head->clock_ms : UNKNOWN);
	rows_number(rows, is_kept ? head->interval_ms : UNKNOWN);
	rows_number(rows, !thinning->kept.seq);
	thinning->written_seq = head->seq;
}

static int measure(struct thinning *thinning, int64_t *bytes, struct error *err)
{
	int code = write_rows(thinning, err);
	return code < 0 ? code
	                : sql_numbers(thinning->out.db, bytes, 1, err,
	                              "SELECT page_count * %d FROM pragma_page_count", THINNED_PAGE_BYTES);
}

/* The last sample that was read, unless it has been kept. */
static int keep(struct thinning *thinning, struct error *err)
{
	const struct feed_head *head = &thinning->head;
	struct digest *digest = &thinning->digest;
	if (head->seq == thinning->kept.seq || !digest->sample)
		return 0;
	int64_t before = 0, after = 0;
	int code = measure(thinning, &before, err);
	put_sample(thinning, head, true);
	rows_begin(&digest->rows, TABLE_KEPT);
	rows_number(&digest->rows, head->seq);
	rows_number(&digest->rows, digest->sample + 1 - digest->first_sample);
	rows_number(&digest->rows,
	            thinning->follows_gap ? 0 : MAX(0, head->time_ms - thinning->kept.time_ms));
	for (size_t cursor = 0; code == 0 && !digest_keep_sample(digest, &cursor);)
		code = write_rows(thinning, err);
	if (code == 0)
		code = measure(thinning, &after, err);
	/* The first has been allowed for with the names. */
	thinning->credit_bytes -= thinning->kept.seq ? (double)(after - before) : 0;
	buffer_printf(&thinning->kept_seqs, "%" PRId64 ", ", head->seq);
	thinning->kept = *head;
	thinning->follows_gap = false;
	return code;
}

/* The samples on both sides of it are kept, so that no range reaches across it. */
static bool is_gap(const struct thinning *thinning, const struct feed_head *before,
                   const struct feed_head *head)
{
	double least_ms = MAX((double)thinning->order->step_ms, 3 * (double)before->interval_ms);
	double elapsed_ms = (double)head->time_ms - (double)before->time_ms;
	return elapsed_ms < 0 || elapsed_ms > least_ms;
}

/* The first sample in each step of the wall clock, unless the last ones have taken more than their share. */
static bool is_due(const struct thinning *thinning, const struct feed_head *before)
{
	int64_t step_ms = thinning->order->step_ms;
	return thinning->follows_gap ||
	       (thinning->head.time_ms / step_ms != before->time_ms / step_ms &&
	        thinning->credit_bytes >= 0 &&
	        thinning->digest.sample + 1 - thinning->digest.first_sample >= LEAST_SAMPLES_PER_STEP);
}

static int take_sample(struct thinning *thinning, struct feed *feed, const struct feed_head *head,
                       bool is_in_file, struct error *err)
{
	struct digest *digest = &thinning->digest;
	struct feed_head before = thinning->head;
	bool has_gap = !digest->sample || is_gap(thinning, &before, head);
	/* A keyframe may show that somebody went in a sample that was lost. */
	int code = has_gap || head->seq != before.seq + 1 ? keep(thinning, err) : 0;
	thinning->follows_gap |= has_gap;
	double elapsed_ms = before.seq ? (double)head->clock_ms - (double)before.clock_ms : 0;
	thinning->credit_bytes += is_in_file ? elapsed_ms * thinning->bytes_per_ms : 0;
	thinning->head = *head;
	bool has_departure = digest_begin_sample(digest, head->seq, elapsed_ms / SECOND_MS, is_in_file);
	if ((has_departure || head->is_keyframe) && digest->sample > 1)
		put_sample(thinning, &before, false);
	if (code == 0)
		code = feed_digest(feed, head, &before, digest, err);
	if (code < 0 || !is_in_file)
		return MIN(code, 0);
	if (is_due(thinning, &before))
		return keep(thinning, err);
	if (code > 0)
		put_sample(thinning, head, false);
	return digest->rows.length > WRITE_AT_BYTES ? write_rows(thinning, err) : 0;
}

/* A segment's last sample is kept, so that the file can stand in for any of its segments. */
static int end_segment(struct thinning *thinning, sqlite3 *db, int64_t number, int64_t first_seq,
                       struct error *err)
{
	int code = keep(thinning, err);
	SCOPED char *kept = xasprintf("seq IN (%s0)", text_or(thinning->kept_seqs.data, ""));
	buffer_clear(&thinning->kept_seqs);
	if (code == 0)
		code = sql_run(thinning->out.db, err,
		               "BEGIN; INSERT INTO segment VALUES (%" PRId64 ", %" PRId64 ", %" PRId64 ")",
		               number, first_seq, thinning->head.seq);
	if (code == 0)
		code = copy_rows(&UNCHANGED_COPY(db, thinning->out.db), TABLE_HOST, kept, 0, 0, err);
	if (code == 0)
		code = copy_rows(&UNCHANGED_COPY(db, thinning->out.db), TABLE_PMC, kept, 0, 0, err);
	return code < 0 ? code : sql_run(thinning->out.db, err, "COMMIT");
}

/* With a `prior_key`, the segment only gives the values that the first sample of the file follows. */
static int take_segment(struct thinning *thinning, int64_t number, int64_t prior_key, struct error *err)
{
	sqlite3 *db = NULL;
	struct feed feed = { 0 };
	int64_t first_seq = thinning->head.seq + 1;
	int code = open_segment(thinning, number, &db, err);
	feed.db = db;
	if (code == 0)
		code = feed_begin(&feed, db, thinning->out.db, prior_key, err);
	for (struct feed_head head; code == 0 && (code = feed_next(&feed, &head, err)) > 0;)
		code = is_cancelled(thinning) ? -ECANCELED
		                              : take_sample(thinning, &feed, &head, !prior_key, err);
	if (code == 0 && !prior_key)
		code = end_segment(thinning, db, number, first_seq, err);
	feed_end(&feed);
	return code;
}

static int digest_segments(struct thinning *thinning, struct segment_range segments, int64_t prior_key,
                           struct error *err)
{
	int64_t services = 0;
	int code = list_services(thinning->out.db, &services, err);
	digest_init(&thinning->digest, code == 0 ? (size_t)services : 0);
	if (code == 0 && prior_key)
		code = take_segment(thinning, segments.first - 1, prior_key, err);
	for (int64_t number = segments.first; code == 0 && number <= segments.last; number++)
		code = take_segment(thinning, number, 0, err);
	digest_finish(&thinning->digest);
	if (code == 0)
		code = write_rows(thinning, err);
	/* Without the segment before, the digest has not seen those that ended with it. */
	if (code == 0 && !prior_key)
		code = sql_run(
			thinning->out.db, err,
			"INSERT INTO total (kind, life, id, first_seq, row_seq, last_seq) SELECT %d, %d, id, "
			"0, 0, last_seq FROM process WHERE last_seq < (SELECT min(seq) FROM kept)",
			HISTORY_PROCESS, LIFE_OTHER);
	digest_free(&thinning->digest);
	return code;
}

static int fill(struct thinning *thinning, const char *draft, struct segment_range *made, struct error *err)
{
	struct survey all = { 0 };
	int64_t prior_key = 0, names_bytes = 0;
	int code = choose(thinning, made, &all, &prior_key, err);
	if (code == 0)
		code = create(thinning, draft, err);
	for (int64_t number = made->first; code == 0 && number <= made->last; number++)
		code = copy_names_and_events(thinning, number, number == made->first, err);
	if (code == 0)
		code = measure(thinning, &names_bytes, err);
	/* The first and last rows of processes, and their totals, take about as much again as names and
	 * events. */
	double taken_per_ms =
		2 * (double)names_bytes / (double)MAX(1, all.last_clock_ms - all.first_clock_ms);
	double allowed_per_ms = thinning->order->bytes_per_ms;
	thinning->bytes_per_ms = MAX(allowed_per_ms - taken_per_ms, allowed_per_ms / LEAST_STEPS_SHARE);
	if (code == 0)
		code = digest_segments(thinning, *made, prior_key, err);
	/* The last commit waits for the disk. */
	return code < 0 ? code
	                : sql_run(thinning->out.db, err,
	                          "UPDATE sample SET interval_ms = ifnull((SELECT nullif(span_ms, 0) FROM "
	                          "kept WHERE kept.seq > sample.seq "
	                          "ORDER BY kept.seq LIMIT 1), interval_ms) WHERE seq IN (SELECT seq FROM "
	                          "kept); "
	                          "PRAGMA synchronous = FULL; PRAGMA user_version = %d",
	                          FORMAT_THINNED);
}

/* SQLite has one error for a full disk and for a file at its limit. */
static bool disk_has_room(const struct store *store, int64_t bytes)
{
	struct statvfs space;
	return fstatvfs(store->dir_fd, &space) == 0 && (int64_t)(space.f_bavail * space.f_frsize) >= bytes;
}

static int write_draft(const struct store *store, const struct thinning_order *order,
                       const atomic_bool *is_cancelled, const char *draft, struct segment_range *made,
                       struct error *err)
{
	struct thinning thinning = { store, order, is_cancelled };
	int code = fill(&thinning, draft, made, err);
	database_close(&thinning.out);
	buffer_free(&thinning.kept_seqs);
	if (code < 0)
		store_file_remove(draft);
	if (code == -ENOSPC && disk_has_room(store, order->max_bytes))
		return error_set(err, -EFBIG,
		                 "too many processes came and went for a thinned file to be small; raise "
		                 "store.max_size to keep that time for longer");
	return code;
}

int thinning_run(const struct store *store, const struct thinning_order *order,
                 const atomic_bool *is_cancelled, struct segment_range *made, struct error *err)
{
	SCOPED char *draft = store_file_path(store, DRAFT_FILE);
	struct thinning_order fewer = *order;
	int code = write_draft(store, order, is_cancelled, draft, made, err);
	/* A segment that is too large or damaged must not take those before it along. */
	while ((code == -EFBIG || code == -EBADMSG) && made->last > made->first && !*is_cancelled) {
		fewer.segments.last = made->first + (made->last - made->first - 1) / 2;
		code = write_draft(store, &fewer, is_cancelled, draft, made, err);
	}
	SCOPED char *path = store_thinned_path(store, *made);
	if (*is_cancelled)
		code = error_set(err, -ECANCELED, "it was cancelled");
	else if (code == 0 && rename(draft, path) != 0)
		code = error_system(err, -errno, "naming %s", path);
	/* A power cut must not undo the name and keep the removal of the segments. */
	if (code == 0)
		fsync(store->dir_fd);
	else
		store_file_remove(draft);
	return code < 0 ? error_prefix(err, code, "cannot thin the old samples in %s", store->path) : 0;
}
