#include "agent/writer.h"

#include "agent/thinner.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"
#include "lib/base/units.h"
#include "lib/store/ledger.h"

#include <errno.h>
#include <unistd.h>

enum { MAX_QUEUED_FRAMES = 256, SETTLE_MS = 500 };
#define MAX_QUEUED_BYTES ((size_t)(32 * MIB))

struct writer {
	struct store *store;
	struct ring *ring;
	struct writer_hooks hooks;
	pthread_t thread;
	struct framer framer; /* the sampling thread's */

	/* The writer's own. */
	struct thinner *thinner;       /* NULL unless one is at work */
	struct error thinning_failure; /* as last logged */
	struct buffer unwritten_rows;
	struct ledger_stamp ledger_stamp;
	struct error store_failure; /* as last logged */
	bool ledger_is_failing;
	bool saw_change; /* at the last check */

	pthread_mutex_t lock; /* for all below; never held during I/O */
	pthread_cond_t wake;
	struct frame queue[MAX_QUEUED_FRAMES];
	size_t first, count, queued_bytes;
	int queued_openings;
	struct buffer ledger_rows;
	struct ring_limits limits;
	bool limits_changed, ring_wants_opening, dropped_a_frame, dropped_rows, is_stopping;
	struct writer_status status;
};

struct task {
	struct frame frame; /* without rows, if there is none */
	struct ring_limits limits;
	bool limits_changed;
	bool awaits_everything;
};

static bool take_task(struct writer *writer, struct task *task)
{
	HOLD(&writer->lock);
	while (!writer->count && !writer->ledger_rows.length && !writer->is_stopping)
		pthread_cond_wait(&writer->wake, &writer->lock);
	bool has_work = writer->count || writer->ledger_rows.length;
	*task = (struct task){ .limits = writer->limits,
		               .limits_changed = writer->limits_changed,
		               .awaits_everything = writer->status.wants_everything };
	writer->limits_changed = false;
	if (writer->count) {
		task->frame = writer->queue[writer->first];
		writer->first = (writer->first + 1) % MAX_QUEUED_FRAMES;
		writer->count--;
		writer->queued_bytes -= task->frame.rows.length;
		/* On a slow disk, one sync after the backlog serves for all of it. */
		if (writer->count && task->frame.is_urgent) {
			writer->queue[writer->first].is_urgent = true;
			task->frame.is_urgent = false;
		}
	}
	if (writer->unwritten_rows.length >= MAX_QUEUED_BYTES)
		writer->dropped_rows |= writer->ledger_rows.length > 0;
	else if (writer->ledger_rows.length)
		buffer_append(&writer->unwritten_rows, writer->ledger_rows.data, writer->ledger_rows.length);
	buffer_free(&writer->ledger_rows);
	return has_work;
}

static void end_thinning(struct writer *writer)
{
	if (!writer->thinner)
		return;
	struct segment_range made;
	struct error err;
	int code = thinner_finish(writer->thinner, &made, &err);
	writer->thinner = NULL;
	ring_end_thinning(writer->ring, code, made);
	/* A segment may have had to make room while it was read. */
	if (code == -ECANCELED || code == -ENOENT)
		return;
	if (code < 0 && !text_equal(err.message, writer->thinning_failure.message))
		log_warning("%s", err.message);
	writer->thinning_failure = code < 0 ? err : (struct error){ 0 };
}

static void begin_thinning(struct writer *writer, struct ring_limits limits)
{
	struct thinning_order order;
	if (!writer->thinner && ring_begin_thinning(writer->ring, limits, &order) &&
	    !(writer->thinner = thinner_start(writer->store, &order)))
		ring_end_thinning(writer->ring, -EAGAIN, order.segments);
}

static int reclaim(struct writer *writer, struct error *err)
{
	ring_suspend(writer->ring);
	int code = store_reclaim(writer->store, err);
	bool is_missing = code < 0 && access(writer->store->path, F_OK) != 0;
	HOLD(&writer->lock);
	writer->status.loss = code == -ESTALE ? STORE_UNMOUNTED : is_missing ? STORE_MISSING : STORE_PRESENT;
	return code;
}

static int reopen(struct writer *writer, struct error *err)
{
	int64_t last_seq;
	int code = ring_reopen(writer->ring, clock_boot_ms(), &last_seq, err);
	if (code < 0)
		return code;
	log_warning("the store %s was changed from outside; going on with what is there now",
	            writer->store->path);
	HOLD(&writer->lock);
	writer->status.last_seq = last_seq;
	return 1;
}

static bool is_as_left(struct writer *writer)
{
	return store_is_claimed(writer->store) && ring_is_intact(writer->ring) &&
	       ledger_is_unchanged(writer->store, &writer->ledger_stamp) &&
	       store_file_stamp(writer->store->path, "/" SOCKET_FILE).inode;
}

/* Negative if the store cannot be used now, and 1 if it has just been taken up anew. */
static int check_store(struct writer *writer, struct error *err)
{
	bool has_changed = !is_as_left(writer);
	if (has_changed || (writer->thinner && thinner_is_done(writer->thinner)))
		end_thinning(writer);
	/* An `rm -r` or a `cp` may be half done, and new files would make it fail. */
	if (has_changed && !writer->saw_change)
		usleep(SETTLE_MS * 1000);
	writer->saw_change = has_changed;
	int code = !has_changed || store_is_claimed(writer->store) ? 0 : reclaim(writer, err);
	writer->hooks.checked(writer->hooks.context, code == 0);
	return code < 0 || !has_changed || ring_is_intact(writer->ring) ? code : reopen(writer, err);
}

static void note_frame(struct writer *writer, const struct frame *frame, int code)
{
	HOLD(&writer->lock);
	struct writer_status *status = &writer->status;
	writer->queued_openings -= frame->kind == FRAME_OPENING;
	writer->ring_wants_opening = ring_wants_opening(writer->ring);
	status->used_bytes = ring_used_bytes(writer->ring);
	status->budget = ring_budget(writer->ring);
	status->lost_samples += code < 0;
	status->failure = writer->store_failure;
}

/* Gives whether the store can be used, and has room. */
static bool write_frame(struct writer *writer, struct task *task)
{
	struct error err, *known = &writer->store_failure;
	int checked = check_store(writer, &err), code = checked;
	bool is_news = checked > 0 || (checked < 0 && !text_equal(err.message, known->message));
	if (!task->frame.rows.data)
		return checked >= 0;
	if (checked >= 0)
		code = ring_write(writer->ring, &task->frame, task->limits, &err);
	buffer_free(&task->frame.rows);
	if (code == 0 && !writer->saw_change)
		begin_thinning(writer, task->limits);
	if (code == 0 && known->message[0]) {
		log_info("recording again");
		known->message[0] = '\0';
	} else if (code < 0 && code != -EAGAIN && (is_news || !known->message[0])) {
		log_warning("cannot record to %s: %s; detection goes on", writer->store->path, err.message);
		*known = err;
	}
	note_frame(writer, &task->frame, code);
	if (is_news)
		writer->hooks.wake(writer->hooks.context);
	return code == 0 || code == -EAGAIN;
}

/* The rows that close the file's open incidents go first, so that those of the agent's own replace them. */
static int adopt_ledger(struct writer *writer, struct error *err)
{
	SCOPED_BUFFER rows = { 0 };
	int64_t last_id = 0;
	int code = ledger_adopt(writer->store, &rows, &last_id, err);
	if (code < 0)
		return code;
	log_warning("%s/" LEDGER_FILE " is not as the agent left it; saving everything again",
	            writer->store->path);
	writer->ledger_stamp = ledger_stamp(writer->store);
	if (writer->unwritten_rows.length)
		buffer_append(&rows, writer->unwritten_rows.data, writer->unwritten_rows.length);
	buffer_free(&writer->unwritten_rows);
	writer->unwritten_rows = rows;
	rows = (struct buffer){ 0 };
	pthread_mutex_lock(&writer->lock);
	writer->status.last_incident_id = last_id;
	writer->status.wants_everything = true;
	pthread_mutex_unlock(&writer->lock);
	writer->hooks.wake(writer->hooks.context);
	return 0;
}

static int write_rows(struct writer *writer, int64_t max_bytes, struct error *err)
{
	int code = ledger_write(writer->store, &writer->unwritten_rows, max_bytes, err);
	/* A file that was replaced meanwhile keeps the old stamp, and is noticed next time. */
	struct ledger_stamp after = ledger_stamp(writer->store);
	if (after.file.inode == writer->ledger_stamp.file.inode)
		writer->ledger_stamp = after;
	if (code < 0)
		return code;
	buffer_free(&writer->unwritten_rows);
	HOLD(&writer->lock);
	writer->status.wants_everything |= writer->dropped_rows;
	writer->dropped_rows = false;
	return 0;
}

/* After an adoption the rows wait for everything, so that no reader sees a part of it. */
static void write_ledger(struct writer *writer, const struct task *task)
{
	struct error err;
	int code;
	bool is_unchanged = ledger_is_unchanged(writer->store, &writer->ledger_stamp);
	if (!is_unchanged && writer->saw_change)
		code = adopt_ledger(writer, &err);
	else if (is_unchanged && writer->unwritten_rows.length && !task->awaits_everything)
		code = write_rows(writer, ring_budget(writer->ring).ledger_bytes, &err);
	else
		return;
	if (code < 0 && !writer->ledger_is_failing)
		log_warning("%s", err.message);
	writer->ledger_is_failing = code < 0;
	ring_remeasure(writer->ring);
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	for (struct task task; take_task(writer, &task);) {
		if (task.limits_changed)
			ring_remeasure(writer->ring);
		if (write_frame(writer, &task))
			write_ledger(writer, &task);
		HOLD(&writer->lock);
		writer->status.ledger_is_behind = writer->unwritten_rows.length > 0;
	}
	/* Sealing frees the log's space, which may be just what the ledger lacked. */
	struct error ignored;
	end_thinning(writer);
	bool is_usable = check_store(writer, &ignored) >= 0;
	struct budget budget = ring_budget(writer->ring);
	ring_close(writer->ring);
	if (is_usable && writer->unwritten_rows.length &&
	    (ledger_is_unchanged(writer->store, &writer->ledger_stamp) ||
	     adopt_ledger(writer, &ignored) == 0))
		write_rows(writer, budget.ledger_bytes, &ignored);
	buffer_free(&writer->unwritten_rows);
	return NULL;
}

int writer_start(struct store *store, struct ring *ring, struct writer_hooks hooks, struct writer **out,
                 struct error *err)
{
	struct writer *writer = xcalloc(1, sizeof *writer);
	*writer = (struct writer){ .store = store,
		                   .ring = ring,
		                   .hooks = hooks,
		                   .ledger_stamp = ledger_stamp(store),
		                   .lock = PTHREAD_MUTEX_INITIALIZER,
		                   .wake = PTHREAD_COND_INITIALIZER,
		                   .ring_wants_opening = true };
	int code = thread_start(&writer->thread, "writer", run, writer);
	if (code < 0) {
		ring_close(ring);
		free(writer);
		return error_system(err, code, "starting the writer");
	}
	*out = writer;
	return 0;
}

void writer_stop(struct writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->is_stopping = true;
	pthread_cond_signal(&writer->wake);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	free(writer);
}

/* If the queue is full, it counts the sample as lost and gives false. */
static bool admit_frame(struct writer *writer, bool *needs_opening)
{
	HOLD(&writer->lock);
	*needs_opening = writer->dropped_a_frame || (writer->ring_wants_opening && !writer->queued_openings);
	writer->dropped_a_frame =
		writer->count == MAX_QUEUED_FRAMES || writer->queued_bytes > MAX_QUEUED_BYTES;
	if (writer->dropped_a_frame) {
		writer->status.lost_samples++;
		error_set(&writer->status.failure, -EBUSY, "the disk cannot keep up");
	}
	return !writer->dropped_a_frame;
}

void writer_record(struct writer *writer, const struct sample *sample, struct ring_limits limits,
                   bool is_urgent)
{
	bool opening;
	if (!admit_frame(writer, &opening))
		return;
	struct frame frame = frame_make(&writer->framer, sample, opening);
	frame.is_urgent = is_urgent;
	HOLD(&writer->lock);
	writer->queue[(writer->first + writer->count++) % MAX_QUEUED_FRAMES] = frame;
	writer->queued_bytes += frame.rows.length;
	writer->queued_openings += opening;
	writer->limits_changed |= limits.max_bytes != writer->limits.max_bytes;
	writer->limits = limits;
	pthread_cond_signal(&writer->wake);
}

void writer_save(struct writer *writer, const struct buffer *rows, bool is_everything)
{
	HOLD(&writer->lock);
	if (!rows->length)
		return;
	writer->status.wants_everything &= !is_everything;
	if (writer->ledger_rows.length > MAX_QUEUED_BYTES)
		writer->dropped_rows = true;
	else
		buffer_append(&writer->ledger_rows, rows->data, rows->length);
	pthread_cond_signal(&writer->wake);
}

struct writer_status writer_status(struct writer *writer)
{
	HOLD(&writer->lock);
	return writer->status;
}
