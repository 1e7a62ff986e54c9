#include "agent/writer.h"

#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/thread.h"
#include "lib/base/units.h"
#include "lib/store/ledger.h"

#include <errno.h>

enum { MAX_QUEUED_FRAMES = 256 };
#define MAX_QUEUED_BYTES ((size_t)(32 * MIB))

struct writer {
	const struct store *store;
	struct ring *ring;
	pthread_t thread;
	struct framer framer; /* the sampling thread's */

	pthread_mutex_t lock; /* for all below; never held during I/O */
	pthread_cond_t wake;
	struct frame queue[MAX_QUEUED_FRAMES];
	size_t first, count, queued_bytes;
	int queued_openings;
	struct buffer ledger_rows;
	struct ring_limits limits;
	bool limits_changed, ring_wants_opening, dropped_a_frame, is_stopping;
	struct writer_status status;
};

struct task {
	struct frame frame; /* without rows, if there is none */
	struct ring_limits limits;
	bool limits_changed;
};

static bool take_task(struct writer *writer, struct task *task, struct buffer *ledger_rows)
{
	HOLD(&writer->lock);
	while (!writer->count && !writer->ledger_rows.length && !writer->is_stopping)
		pthread_cond_wait(&writer->wake, &writer->lock);
	bool has_work = writer->count || writer->ledger_rows.length;
	*task = (struct task){ .limits = writer->limits, .limits_changed = writer->limits_changed };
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
	if (writer->ledger_rows.length && ledger_rows->length < MAX_QUEUED_BYTES)
		buffer_append(ledger_rows, writer->ledger_rows.data, writer->ledger_rows.length);
	buffer_free(&writer->ledger_rows);
	return has_work;
}

/* Gives whether recording has just stopped or just resumed. */
static bool note_frame(struct writer *writer, const struct frame *frame, const struct error *failure)
{
	HOLD(&writer->lock);
	struct writer_status *status = &writer->status;
	bool was_failing = status->failure.message[0];
	writer->queued_openings -= frame->kind == FRAME_OPENING;
	writer->ring_wants_opening = ring_wants_opening(writer->ring);
	status->used_bytes = ring_used_bytes(writer->ring);
	status->budget = ring_budget(writer->ring);
	status->lost_samples += failure != NULL;
	if (!failure)
		status->failure.message[0] = '\0';
	else if (!was_failing)
		status->failure = *failure;
	return was_failing != (failure != NULL);
}

static bool write_frame(struct writer *writer, struct task *task)
{
	struct error err;
	bool failed = ring_write(writer->ring, &task->frame, task->limits, &err) < 0;
	buffer_free(&task->frame.rows);
	if (!note_frame(writer, &task->frame, failed ? &err : NULL))
		return !failed;
	if (failed)
		log_warning("cannot record to %s: %s; detection goes on", writer->store->path, err.message);
	else
		log_info("recording again");
	return !failed;
}

static void write_ledger(struct writer *writer, struct buffer *rows)
{
	struct error err;
	bool failed = ledger_write(writer->store, rows, ring_budget(writer->ring).ledger_bytes, &err) < 0;
	if (failed && !writer_status(writer).ledger_is_behind)
		log_warning("%s", err.message);
	if (!failed)
		buffer_free(rows);
	ring_remeasure(writer->ring);
	HOLD(&writer->lock);
	writer->status.ledger_is_behind = failed;
}

static void *run(void *argument)
{
	struct writer *writer = argument;
	SCOPED_BUFFER ledger_rows = { 0 };
	for (struct task task; take_task(writer, &task, &ledger_rows);) {
		if (task.limits_changed)
			ring_remeasure(writer->ring);
		bool disk_works = !task.frame.rows.data || write_frame(writer, &task);
		if (disk_works && ledger_rows.length)
			write_ledger(writer, &ledger_rows);
	}
	/* Sealing frees the log's space, which may be just what the ledger lacked. */
	struct budget budget = ring_budget(writer->ring);
	ring_close(writer->ring);
	if (ledger_rows.length)
		ledger_write(writer->store, &ledger_rows, budget.ledger_bytes, &(struct error){ 0 });
	return NULL;
}

int writer_start(const struct store *store, struct ring *ring, struct writer **out, struct error *err)
{
	struct writer *writer = xcalloc(1, sizeof *writer);
	*writer = (struct writer){ .store = store,
		                   .ring = ring,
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

void writer_save(struct writer *writer, const struct buffer *rows)
{
	HOLD(&writer->lock);
	if (!rows->length || writer->ledger_rows.length > MAX_QUEUED_BYTES)
		return;
	buffer_append(&writer->ledger_rows, rows->data, rows->length);
	pthread_cond_signal(&writer->wake);
}

struct writer_status writer_status(struct writer *writer)
{
	HOLD(&writer->lock);
	return writer->status;
}
