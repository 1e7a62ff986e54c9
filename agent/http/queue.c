#include "agent/http/queue.h"

#include "agent/host/own_heap.h"
#include "lib/base/alloc.h"
#include "lib/base/thread.h"

#include <sys/resource.h>

enum { BACKGROUND_NICENESS = 10 };

struct call_queue {
	const char *name;
	size_t most_calls;
	bool is_background;
	atomic_int references; /* the server and the thread */

	pthread_mutex_t lock; /* for all below; never held during I/O */
	struct call *first;   /* the one that the thread is at */
	bool is_closed;
};

struct call_queue *queue_new(const char *name, size_t most_calls, bool is_background)
{
	struct call_queue *queue = xcalloc(1, sizeof *queue);
	*queue = (struct call_queue){ name, most_calls, is_background, 1, PTHREAD_MUTEX_INITIALIZER };
	return queue;
}

void queue_free(struct call_queue *queue)
{
	if (queue && atomic_fetch_sub(&queue->references, 1) == 1)
		free(queue);
}

static void drop_reference(struct call *call)
{
	if (atomic_fetch_sub(&call->references, 1) > 1)
		return;
	call->release(call);
	buffer_free(&call->answer.body);
	free(call);
}

static void resume(struct call *call)
{
	if (call->suspended)
		MHD_resume_connection(call->suspended);
	call->suspended = NULL;
}

/* It leaves the queue at once, so that calls never outnumber connections. */
static void withdraw(struct call *call)
{
	HOLD(&call->queue->lock);
	resume(call);
	for (struct call *before = call->queue->first; before; before = before->next)
		if (before->next == call) {
			before->next = call->next;
			atomic_fetch_sub(&call->references, 1);
		}
}

void call_free(struct call *call)
{
	if (call && call->queue)
		withdraw(call);
	if (call)
		drop_reference(call);
}

void queue_close(struct call_queue *queue)
{
	if (!queue)
		return;
	HOLD(&queue->lock);
	queue->is_closed = true;
	for (struct call *call = queue->first; call; call = call->next)
		resume(call);
}

/* Returns whether anybody waits for it. */
static bool prepare(struct call *call)
{
	HOLD(&call->queue->lock);
	if (call->suspended && call->prepare)
		call->prepare(call);
	return call->suspended;
}

/* Returns the next call. */
static struct call *deliver(struct call *call, struct answer answer)
{
	HOLD(&call->queue->lock);
	call->answer = answer;
	resume(call);
	return call->queue->first = call->next;
}

static void *run(void *first)
{
	struct call_queue *queue = ((struct call *)first)->queue;
	bool is_background = queue->is_background;
	/* On Linux this applies to the calling thread alone. */
	if (is_background)
		setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BACKGROUND_NICENESS);
	struct own_heap heap = is_background ? own_heap_unlock() : (struct own_heap){ 0 };
	for (struct call *call = first, *next; call; call = next) {
		next = deliver(call, prepare(call) ? call->run(call) : (struct answer){ 0 });
		drop_reference(call);
	}
	queue_free(queue);
	/* An answer is built of many small blocks, whose pages would otherwise stay resident. */
	if (is_background)
		own_heap_trim(heap);
	return NULL;
}

static bool start_thread(struct call_queue *queue, struct call *first)
{
	pthread_t thread;
	if (thread_start(&thread, queue->name, run, first) < 0)
		return false;
	pthread_detach(thread);
	atomic_fetch_add(&queue->references, 1);
	return true;
}

bool queue_submit(struct call_queue *queue, struct call *call, struct MHD_Connection *connection,
                  const void *client)
{
	call->queue = queue;
	call->client = client;
	/* A new thread first waits for this lock. */
	HOLD(&queue->lock);
	size_t count = 0;
	for (const struct call *other = queue->first; other; other = other->next, count++)
		if (other == queue->first || other->client == client)
			call->turn = other->turn + 1;
	if (count >= queue->most_calls || queue->is_closed || (!count && !start_thread(queue, call)))
		return false;
	struct call **place = &queue->first;
	while (*place && (*place)->turn <= call->turn)
		place = &(*place)->next;
	call->next = *place;
	*place = call;
	atomic_store(&call->references, 2);
	call->suspended = connection;
	MHD_suspend_connection(connection);
	return true;
}

struct answer call_take_answer(struct call *call)
{
	HOLD(&call->queue->lock);
	struct answer answer = call->answer;
	call->answer = (struct answer){ 0 };
	return answer;
}
