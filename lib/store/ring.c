#include "lib/store/ring.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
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

struct segment {
	int64_t number;
	int64_t last_clock_ms;
	bool is_sealed;
};

struct ring {
	const struct store *store;
	struct boot boot;
	int64_t run; /* the uptime at the agent's start */
	struct ring_position position;
	struct {
		struct segment *items; /* oldest first; the last is the active one, if one is */
		size_t count, capacity;
	} segments;
	int64_t last_number;
	size_t files_listed; /* segments in the directory at the last look, and those made since */
	bool is_suspended;

	struct database active;
	char *active_path;
	struct file_stamp active_parts[PART_COUNT]; /* after the last write */
	int64_t opened_clock_ms, opening_bytes;
	bool is_full, lost_a_frame;

	struct budget budget;
	int64_t active_bytes, other_bytes, held_bytes;
	int frames_since_survey;
};

/* Learns how the segment ends, and moves the position there. -ENOMSG if it has no sample. */
static int resume_after(struct ring *ring, struct segment *segment, struct error *err)
{
	SCOPED char *path = store_segment_path(ring->store, segment->number);
	SCOPED_SQL *db = NULL;
	SCOPED_STATEMENT *last = NULL;
	int code = sql_open(path, false, &db, err);
	if (code == 0)
		code = sql_prepare(db, &last, err,
		                   "SELECT seq, clock_ms, boot_id, clock_offset_ms FROM sample, origin ORDER "
		                   "BY seq DESC LIMIT 1");
	if (code == 0)
		code = sql_step(last, err);
	if (code <= 0)
		return code < 0 ? code : -ENOMSG;
	segment->last_clock_ms = sqlite3_column_int64(last, 1);
	segment->is_sealed = !sql_is_unsealed(db);
	int64_t offset_ms = text_equal(sql_column_text(last, 2), ring->boot.id)
	                            ? sqlite3_column_int64(last, 3)
	                            : segment->last_clock_ms;
	ring->position.seq = sqlite3_column_int64(last, 0);
	ring->position.clock_offset_ms = MAX(offset_ms, segment->last_clock_ms - ring->boot.uptime_ms);
	return 0;
}

static int check_formats(const struct store *store, const struct segment_numbers *numbers, struct error *err)
{
	for (size_t i = 0; i <= numbers->count; i++) {
		SCOPED char *path = i < numbers->count ? store_segment_path(store, numbers->items[i])
		                                       : store_ledger_path(store);
		SCOPED_SQL *db = NULL;
		if (sql_open(path, false, &db, err) == -EPROTO)
			return error_prefix(err, -EPROTO, "leaving the store untouched because of %s", path);
	}
	return 0;
}

static int load_segments(struct ring *ring, struct error *err)
{
	struct segment_numbers numbers = store_list_segments(ring->store);
	SCOPED int64_t *owned = numbers.items;
	int code = check_formats(ring->store, &numbers, err);
	if (code < 0)
		return code;
	ring->files_listed = numbers.count;
	for (size_t i = 0; i < numbers.count; i++) {
		struct segment segment = { .number = owned[i] };
		ring->last_number = MAX(ring->last_number, segment.number);
		code = resume_after(ring, &segment, err);
		SCOPED char *path = store_segment_path(ring->store, segment.number);
		/* A kill can come before the first sample of the newest. */
		if ((code == -ENODATA || code == -ENOMSG) && i + 1 == numbers.count)
			store_file_remove(path);
		else if (code == -EBADMSG || code == -ENODATA)
			store_file_set_aside(path, err);
		else
			*ARRAY_PUSH(&ring->segments) = segment;
	}
	/* One whose end is unknown is no older than the rest. */
	for (size_t i = 0; i < ring->segments.count; i++)
		if (!ring->segments.items[i].last_clock_ms)
			ring->segments.items[i].last_clock_ms =
				ring->boot.uptime_ms + ring->position.clock_offset_ms;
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
	ring->run = boot->uptime_ms;
	int code = load_segments(ring, err);
	if (code < 0) {
		free(ring);
		return code;
	}
	*position = ring->position;
	*out = ring;
	return 0;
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
	ring->segments.items[ring->segments.count - 1].is_sealed = database_close(&ring->active);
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
	ring->segments.count = 0;
	ring->other_bytes = 0;
	ring->is_suspended = true;
}

int ring_reopen(struct ring *ring, int64_t uptime_ms, int64_t *last_seq, struct error *err)
{
	ring_suspend(ring);
	int64_t offset_ms = ring->position.clock_offset_ms;
	ring->boot.uptime_ms = uptime_ms;
	int code = load_segments(ring, err);
	/* Another agent's segments may count by another clock. They keep their age. */
	for (size_t i = 0; i < ring->segments.count; i++)
		ring->segments.items[i].last_clock_ms += offset_ms - ring->position.clock_offset_ms;
	ring->position.clock_offset_ms = offset_ms;
	ring->is_suspended = code < 0;
	ring_remeasure(ring);
	*last_seq = ring->position.seq;
	return code;
}

static size_t inactive_count(const struct ring *ring)
{
	return ring->segments.count - (ring->active.db != NULL);
}

/* A crash leaves a segment unsealed, and so does a reader at the wrong moment. */
static void seal_leftovers(struct ring *ring)
{
	for (size_t i = 0; i < inactive_count(ring); i++) {
		struct segment *segment = &ring->segments.items[i];
		if (segment->is_sealed)
			continue;
		SCOPED char *path = store_segment_path(ring->store, segment->number);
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
	free(ring->segments.items);
	free(ring);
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
	int64_t used = store_total_bytes(ring->store);
	ring->other_bytes = used - ring->active_bytes;
	ring->budget = budget_make(limits.max_bytes, used, ring->held_bytes, disk);
	if (ring->active.db)
		database_limit_log(&ring->active, ring->budget.log_bytes);
	ring->frames_since_survey = 0;
}

static void remove_oldest(struct ring *ring)
{
	SCOPED char *path = store_segment_path(ring->store, ring->segments.items[0].number);
	store_file_remove(path);
	memmove(ring->segments.items, ring->segments.items + 1,
	        --ring->segments.count * sizeof(struct segment));
}

static void trim(struct ring *ring, struct ring_limits limits, int64_t now_ms)
{
	/* Room for what may be written before the next trim: a log's worth, or the opening of a segment. */
	int64_t ahead = 2 * (ring->budget.log_bytes + ring->opening_bytes);
	ring->held_bytes =
		MAX(ring->held_bytes, MIN(ring_used_bytes(ring) + ahead, ring->budget.total_bytes));
	for (;;) {
		bool too_large = ring_used_bytes(ring) + ahead > ring->budget.total_bytes;
		bool too_old = inactive_count(ring) &&
		               now_ms - ring->segments.items[0].last_clock_ms > limits.max_age_ms;
		if (!too_large || !store_remove_damaged(ring->store, 0)) {
			if (!inactive_count(ring) || !(too_large || too_old))
				break;
			remove_oldest(ring);
		}
		ring->other_bytes = store_total_bytes(ring->store) - ring->active_bytes;
	}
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
	*ARRAY_PUSH(&ring->segments) = (struct segment){ .number = ++ring->last_number };
	ring->files_listed++;
	ring->active_path = xstrdup(path);
	ring->opened_clock_ms = frame->clock_ms;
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
static bool has_filled(const struct ring *ring, struct ring_limits limits, int64_t now_ms)
{
	int64_t room =
		MIN(MAX(ring->budget.segment_bytes, 3 * ring->opening_bytes), ring->budget.total_bytes / 2);
	return ring->active_bytes >= MAX(room + ring->budget.log_bytes, ring->opening_bytes * 5 / 4) ||
	       now_ms - ring->opened_clock_ms >= MIN(limits.max_age_ms / SEGMENTS_PER_MAX_AGE, DAY_MS);
}

int ring_write(struct ring *ring, const struct frame *frame, struct ring_limits limits, struct error *err)
{
	int code = append(ring, frame, err);
	if (code == 0 && frame->is_urgent)
		database_sync(&ring->active);
	ring->lost_a_frame = code < 0;
	if (code == 0)
		ring->segments.items[ring->segments.count - 1].last_clock_ms = frame->clock_ms;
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
