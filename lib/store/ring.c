#include "lib/store/ring.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/parts.h"
#include "lib/store/rows.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	SEGMENTS_PER_MAX_AGE = 8,
	FRAMES_PER_SURVEY = 64,
};

enum { PART_FILE, PART_LOG, PART_INDEX, PART_COUNT };
static const char *const part_endings[PART_COUNT] = { "", "-wal", "-shm" };

struct ring {
	const struct store *store;
	struct boot boot;
	int64_t run; /* tells the runs of the agent within a boot apart */
	struct ring_position position;
	struct inventory files;
	int64_t last_number;
	size_t files_listed; /* segments in the directory at the last look, and those made since */
	bool is_suspended;

	struct database active;
	char *active_path;
	struct file_stamp active_parts[PART_COUNT]; /* after the last write */
	int64_t opening_bytes;
	bool is_full, lost_a_frame;

	struct budget budget;
	int64_t active_bytes, other_bytes, held_bytes;
	int frames_since_survey;

	struct thinning_order thinning; /* all 0 unless one is under way */
	int64_t draft_bytes;            /* its part of other_bytes */
	int64_t failed_number;          /* the active segment when it last failed */
};

/* Learns what the file holds, and if asked to moves the position to its end. -ENOMSG if it has no sample. */
static int examine(struct ring *ring, const char *path, struct stored_file *file, bool resumes,
                   struct error *err)
{
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *last = NULL;
	file->bytes = store_file_bytes(path);
	int code = sql_open(path, false, &db, err);
	if (code == 0)
		code = sql_prepare(db, &last, err,
		                   "SELECT seq, clock_ms, boot_id, clock_offset_ms, (SELECT clock_ms FROM "
		                   "sample ORDER BY seq LIMIT 1) "
		                   "FROM sample, origin ORDER BY seq DESC LIMIT 1");
	if (code == 0)
		code = sql_step(last, err);
	if (code <= 0)
		return code < 0 ? code : -ENOMSG;
	file->first_clock_ms = sqlite3_column_int64(last, 4);
	file->last_clock_ms = sqlite3_column_int64(last, 1);
	file->is_sealed = !sql_is_unsealed(db);
	if (!resumes)
		return 0;
	int64_t offset_ms = text_equal(sql_column_text(last, 2), ring->boot.id)
	                            ? sqlite3_column_int64(last, 3)
	                            : file->last_clock_ms;
	ring->position.seq = sqlite3_column_int64(last, 0);
	ring->position.clock_offset_ms = MAX(offset_ms, file->last_clock_ms - ring->boot.uptime_ms);
	return 0;
}

static int check_format(const char *path, struct error *err)
{
	SCOPED_SQL *db = NULL;
	if (sql_open(path, false, &db, err) == -EPROTO)
		return error_prefix(err, -EPROTO, "leaving the store untouched because of %s", path);
	return 0;
}

static int check_formats(const struct store *store, const struct parts *parts, struct error *err)
{
	SCOPED char *ledger = store_ledger_path(store);
	int code = 0;
	for (size_t i = 0; code == 0 && i < parts->count; i++) {
		SCOPED char *path = part_path(store, &parts->items[i]);
		code = check_format(path, err);
	}
	return code < 0 ? code : check_format(ledger, err);
}

/* The thinned files, and then the segments. */
static struct parts list_files(struct ring *ring)
{
	struct segment_numbers numbers = store_list_segments(ring->store);
	struct segment_ranges thinned = store_list_thinned(ring->store);
	struct parts parts = { 0 };
	for (size_t i = 0; i < thinned.count; i++)
		*ARRAY_PUSH(&parts) = (struct part){ thinned.items[i], thinned.items[i] };
	for (size_t i = 0; i < numbers.count; i++)
		*ARRAY_PUSH(&parts) = (struct part){ { numbers.items[i], numbers.items[i] } };
	ring->files_listed = numbers.count;
	free(numbers.items);
	free(thinned.items);
	return parts;
}

/* One whose end is unknown is no older than the rest. */
static void date_unknown(struct stored_files *files, int64_t now_ms)
{
	for (size_t i = 0; i < files->count; i++)
		if (!files->items[i].last_clock_ms)
			files->items[i].first_clock_ms = files->items[i].last_clock_ms = now_ms;
}

static int load_files(struct ring *ring, struct error *err)
{
	SCOPED_PARTS parts = list_files(ring);
	int code = check_formats(ring->store, &parts, err);
	if (code < 0)
		return code;
	int64_t resumed = 0;
	for (size_t i = 0; i < parts.count; i++) {
		bool is_thinned = parts.items[i].thinned.last;
		struct stored_file file = { parts.items[i].segments };
		SCOPED char *path = part_path(ring->store, &parts.items[i]);
		ring->last_number = MAX(ring->last_number, file.segments.last);
		code = examine(ring, path, &file, file.segments.last >= resumed, err);
		resumed = code == 0 ? MAX(resumed, file.segments.last) : resumed;
		/* A kill can come before the first sample of the newest. */
		if ((code == -ENODATA || code == -ENOMSG) && i + 1 == parts.count && !is_thinned)
			store_file_remove(path);
		else if (code == -EBADMSG || code == -ENODATA)
			store_file_set_aside(path, err);
		else if (is_thinned)
			*ARRAY_PUSH(&ring->files.thinned) = file;
		else
			*ARRAY_PUSH(&ring->files.segments) = file;
	}
	const struct stored_files *thinned = &ring->files.thinned;
	ring->files.last_thinned = thinned->count ? thinned->items[thinned->count - 1].segments.last : 0;
	date_unknown(&ring->files.segments, ring->boot.uptime_ms + ring->position.clock_offset_ms);
	date_unknown(&ring->files.thinned, ring->boot.uptime_ms + ring->position.clock_offset_ms);
	SCOPED char *draft = store_file_path(ring->store, DRAFT_FILE);
	store_file_remove(draft);
	store_remove_strays(ring->store);
	ring->held_bytes = store_total_bytes(ring->store);
	return 0;
}

int ring_open(const struct store *store, const struct boot *boot, struct ring **out,
              struct ring_position *position, struct error *err)
{
	struct ring *ring = xcalloc(1, sizeof *ring);
	ring->store = store;
	ring->boot = *boot;
	int code = load_files(ring, err);
	if (code < 0) {
		free(ring);
		return code;
	}
	ring->run = boot->uptime_ms + ring->position.seq;
	*position = ring->position;
	*out = ring;
	return 0;
}

static struct stored_file *newest(struct ring *ring)
{
	return &ring->files.segments.items[ring->files.segments.count - 1];
}

static void close_active(struct ring *ring)
{
	if (!ring->active.db)
		return;
	/* SQLite has the index mapped, and a page that was cut off would raise SIGBUS. It rebuilds a blank
	 * one. */
	struct file_stamp index = store_file_stamp(ring->active_path, part_endings[PART_INDEX]);
	const struct file_stamp *mapped = &ring->active_parts[PART_INDEX];
	SCOPED char *index_path = xasprintf("%s%s", ring->active_path, part_endings[PART_INDEX]);
	if (index.inode == mapped->inode && index.bytes < mapped->bytes &&
	    truncate(index_path, mapped->bytes) != 0)
		log_warning("cannot mend %s: %s", index_path, strerror(errno));
	newest(ring)->is_sealed = database_close(&ring->active);
	newest(ring)->bytes = store_file_bytes(ring->active_path);
	ring->files.has_active = false;
	free(ring->active_path);
	ring->active_path = NULL;
	ring->active_bytes = 0;
	memset(ring->active_parts, 0, sizeof ring->active_parts);
}

/* A part that was replaced during the write keeps its old stamp, for ring_is_intact() to notice. */
static void measure_active(struct ring *ring)
{
	ring->active_bytes = 0;
	for (size_t i = 0; ring->active.db && i < PART_COUNT; i++) {
		struct file_stamp now = store_file_stamp(ring->active_path, part_endings[i]);
		if (!ring->active_parts[i].inode || now.inode == ring->active_parts[i].inode)
			ring->active_parts[i] = now;
		ring->active_bytes += now.bytes;
	}
}

bool ring_is_intact(struct ring *ring)
{
	struct segment_numbers numbers = store_list_segments(ring->store);
	free(numbers.items);
	bool is_intact = !ring->is_suspended && numbers.count <= ring->files_listed;
	ring->files_listed = MIN(ring->files_listed, numbers.count);
	for (size_t i = 0; ring->active.db && i < PART_COUNT; i++) {
		struct file_stamp now = store_file_stamp(ring->active_path, part_endings[i]);
		const struct file_stamp *left = &ring->active_parts[i];
		is_intact &= now.inode && now.inode == left->inode && now.bytes >= left->bytes;
	}
	return is_intact;
}

void ring_suspend(struct ring *ring)
{
	close_active(ring);
	ring->files.segments.count = ring->files.thinned.count = 0;
	ring->other_bytes = 0;
	ring->is_suspended = true;
}

static void shift_clock(struct stored_files *files, int64_t by_ms)
{
	for (size_t i = 0; i < files->count; i++) {
		files->items[i].first_clock_ms += by_ms;
		files->items[i].last_clock_ms += by_ms;
	}
}

int ring_reopen(struct ring *ring, int64_t uptime_ms, int64_t *last_seq, struct error *err)
{
	ring_suspend(ring);
	int64_t offset_ms = ring->position.clock_offset_ms;
	ring->boot.uptime_ms = uptime_ms;
	int code = load_files(ring, err);
	/* Another agent's segments may count by another clock. They keep their age. */
	shift_clock(&ring->files.segments, offset_ms - ring->position.clock_offset_ms);
	shift_clock(&ring->files.thinned, offset_ms - ring->position.clock_offset_ms);
	ring->position.clock_offset_ms = offset_ms;
	ring->is_suspended = code < 0;
	ring_remeasure(ring);
	*last_seq = ring->position.seq;
	return code;
}

/* A crash leaves a segment unsealed, and so does a reader at the wrong moment. */
static void seal_leftovers(struct ring *ring)
{
	for (size_t i = 0; i < ring->files.segments.count - ring->files.has_active; i++) {
		struct stored_file *segment = &ring->files.segments.items[i];
		if (segment->is_sealed)
			continue;
		SCOPED char *path = store_segment_path(ring->store, segment->segments.first);
		SCOPED_SQL *db = NULL;
		segment->is_sealed = sql_open(path, true, &db, &(struct error){ 0 }) == 0 && sql_seal(db);
	}
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	close_active(ring);
	seal_leftovers(ring);
	free(ring->files.segments.items);
	free(ring->files.thinned.items);
	free(ring);
}

static void measure_others(struct ring *ring)
{
	ring->draft_bytes = store_file_stamp(ring->store->path, "/" DRAFT_FILE).bytes;
	ring->other_bytes = store_total_bytes(ring->store) - ring->active_bytes;
}

/* Measures the directory and the disk. Between surveys only the active segment is measured. */
static void survey(struct ring *ring, struct ring_limits limits)
{
	seal_leftovers(ring);
	while (store_remove_damaged(ring->store, limits.max_age_ms))
		;
	struct statvfs space;
	struct disk_space disk = { limits.max_bytes * 2, limits.max_bytes * 2 };
	if (fstatvfs(ring->store->dir_fd, &space) == 0 && space.f_blocks)
		disk = (struct disk_space){ (int64_t)(space.f_blocks * space.f_frsize),
			                    (int64_t)(space.f_bavail * space.f_frsize) };
	measure_others(ring);
	ring->budget = budget_make(limits.max_bytes, ring_used_bytes(ring), ring->held_bytes, disk);
	if (ring->active.db)
		database_limit_log(&ring->active, ring->budget.log_bytes);
	ring->frames_since_survey = 0;
}

static void remove_oldest(struct ring *ring, struct stored_files *files)
{
	struct segment_range oldest = files->items[0].segments;
	SCOPED char *path = files == &ring->files.thinned ? store_thinned_path(ring->store, oldest)
	                                                  : store_segment_path(ring->store, oldest.first);
	store_file_remove(path);
	memmove(files->items, files->items + 1, --files->count * sizeof *files->items);
}

static void trim(struct ring *ring, struct ring_limits limits, int64_t now_ms)
{
	/* Room for what may be written before the next trim: a log's worth, or the opening of a segment. */
	int64_t ahead = 2 * (ring->budget.log_bytes + ring->opening_bytes);
	ring->held_bytes =
		MAX(ring->held_bytes, MIN(ring_used_bytes(ring) + ahead, ring->budget.total_bytes));
	for (;;) {
		int64_t promised = MAX(0, ring->thinning.max_bytes - ring->draft_bytes);
		bool too_large = ring_used_bytes(ring) + ahead + promised > ring->budget.total_bytes;
		if (!too_large || !store_remove_damaged(ring->store, 0)) {
			struct stored_files *files =
				inventory_for_age(&ring->files, now_ms - limits.max_age_ms);
			if (!files && too_large)
				files = inventory_for_space(&ring->files, ring->budget.total_bytes);
			if (!files)
				break;
			remove_oldest(ring, files);
		}
		measure_others(ring);
	}
}

bool ring_begin_thinning(struct ring *ring, struct ring_limits limits, struct thinning_order *out)
{
	if (!ring->active.db || ring->lost_a_frame || ring->failed_number == ring->last_number)
		return false;
	/* Making room may take the very segments that were to be thinned. */
	for (int64_t first = -1; first != ring->thinning.segments.first;) {
		first = ring->thinning.segments.first;
		if (!inventory_plan_thinning(&ring->files, ring->budget.total_bytes, limits.max_age_ms,
		                             ring->opening_bytes, &ring->thinning)) {
			ring->thinning = (struct thinning_order){ 0 };
			return false;
		}
		trim(ring, limits, newest(ring)->last_clock_ms);
	}
	*out = ring->thinning;
	return true;
}

void ring_end_thinning(struct ring *ring, int code, struct segment_range made)
{
	if (code == 0) {
		SCOPED char *path = store_thinned_path(ring->store, made);
		struct stored_file file = { made };
		if (examine(ring, path, &file, false, &(struct error){ 0 }) == 0)
			*ARRAY_PUSH(&ring->files.thinned) = file;
		ring->files.last_thinned = made.last;
	} else if (code == -EBADMSG || code == -ENODATA || code == -ENOENT || code == -EFBIG) {
		ring->files.last_thinned = ring->thinning.segments.first;
	} else if (code != -ECANCELED) {
		ring->failed_number = ring->last_number;
	}
	ring->thinning = (struct thinning_order){ 0 };
	measure_others(ring);
}

static int write_origin(struct ring *ring, struct error *err)
{
	struct utsname system;
	SCOPED_BUFFER rows = { 0 };
	rows_begin(&rows, TABLE_ORIGIN);
	rows_text(&rows, uname(&system) == 0 ? system.nodename : NULL);
	rows_text(&rows, ring->boot.id);
	rows_number(&rows, ring->position.clock_offset_ms);
	rows_text(&rows, PACKAGE_VERSION);
	rows_number(&rows, ring->run);
	return database_write(&ring->active, &rows, err);
}

static int begin_segment(struct ring *ring, const struct frame *frame, struct error *err)
{
	close_active(ring);
	SCOPED char *path = store_segment_path(ring->store, ring->last_number + 1);
	int code = database_create(&ring->active, path, FILE_SEGMENT, err);
	if (code == 0)
		code = write_origin(ring, err);
	if (code == 0)
		code = database_write(&ring->active, &frame->rows, err);
	if (code < 0) {
		database_close(&ring->active);
		store_file_remove(path);
		return code;
	}
	/* So that the log does not keep the size of this first frame. */
	sql_run(ring->active.db, &(struct error){ 0 }, "PRAGMA wal_checkpoint(TRUNCATE)");
	ring->last_number++;
	*ARRAY_PUSH(&ring->files.segments) =
		(struct stored_file){ { ring->last_number, ring->last_number }, frame->clock_ms };
	ring->files.has_active = true;
	ring->files_listed++;
	ring->active_path = xstrdup(path);
	ring->opening_bytes = store_file_bytes(path);
	ring->is_full = false;
	return 0;
}

static int append(struct ring *ring, const struct frame *frame, struct error *err)
{
	if (frame->seq <= ring->position.seq ||
	    (frame->kind != FRAME_OPENING && (ring->lost_a_frame || !ring->active.db)))
		return error_set(err, -EAGAIN, "waiting for a complete sample");
	if (frame->kind == FRAME_OPENING && (ring->is_full || !ring->active.db))
		return begin_segment(ring, frame, err);
	int code = database_write(&ring->active, &frame->rows, err);
	if (code < 0 && code != -ENOSPC)
		close_active(ring);
	return code;
}

/* A segment that is mostly its opening frame would be poor use of the space. */
static bool has_filled(struct ring *ring, struct ring_limits limits, int64_t now_ms)
{
	int64_t room =
		MIN(MAX(ring->budget.segment_bytes, 3 * ring->opening_bytes), ring->budget.total_bytes / 2);
	return ring->active_bytes >= MAX(room + ring->budget.log_bytes, ring->opening_bytes * 5 / 4) ||
	       now_ms - newest(ring)->first_clock_ms >= MIN(limits.max_age_ms / SEGMENTS_PER_MAX_AGE, DAY_MS);
}

int ring_write(struct ring *ring, const struct frame *frame, struct ring_limits limits, struct error *err)
{
	int code = append(ring, frame, err);
	if (code == 0 && frame->is_urgent)
		database_sync(&ring->active);
	ring->lost_a_frame = code < 0;
	if (code == 0)
		newest(ring)->last_clock_ms = frame->clock_ms;
	measure_active(ring);
	if (frame->kind == FRAME_OPENING || ++ring->frames_since_survey >= FRAMES_PER_SURVEY)
		survey(ring, limits);
	trim(ring, limits, frame->clock_ms);
	ring->is_full = code == 0 ? has_filled(ring, limits, frame->clock_ms) : ring->is_full;
	return code;
}

void ring_remeasure(struct ring *ring)
{
	ring->frames_since_survey = FRAMES_PER_SURVEY;
}

bool ring_wants_opening(const struct ring *ring)
{
	return !ring->active.db || ring->is_full || ring->lost_a_frame;
}

struct budget ring_budget(const struct ring *ring)
{
	return ring->budget;
}

int64_t ring_used_bytes(const struct ring *ring)
{
	return ring->active_bytes + ring->other_bytes;
}
