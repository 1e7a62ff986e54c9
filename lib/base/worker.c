#include "lib/base/worker.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/thread.h"

enum { MAX_THREADS = 32 };

struct job_queue {
	struct job *first, *last;
};

struct worker {
	const char *name;
	int64_t patience_ms;
	pthread_mutex_t lock;
	pthread_cond_t wake, finished;
	struct job_queue waiting, done;
	pthread_t current; /* the one thread that takes jobs; any others were abandoned */
	bool has_current, busy, closed;
	int64_t busy_since_ms;
	int threads; /* the last to leave frees a closed worker */
};

static void queue_push(struct job_queue *queue, struct job *job)
{
	job->next = NULL;
	if (queue->first)
		queue->last->next = job;
	else
		queue->first = job;
	queue->last = job;
}

static struct job *queue_pop(struct job_queue *queue)
{
	struct job *job = queue->first;
	if (job)
		queue->first = job->next;
	return job;
}

static bool is_current(const struct worker *worker)
{
	return worker->has_current && pthread_equal(worker->current, pthread_self());
}

static void unlock_and_free_if_last(struct worker *worker)
{
	bool last = worker->closed && worker->threads == 0;
	pthread_mutex_unlock(&worker->lock);
	if (last)
		free(worker);
}

static void *work(void *argument)
{
	struct worker *worker = argument;
	pthread_mutex_lock(&worker->lock);
	while (is_current(worker)) {
		struct job *job = queue_pop(&worker->waiting);
		if (!job) {
			pthread_cond_wait(&worker->wake, &worker->lock);
			continue;
		}
		worker->busy = true;
		worker->busy_since_ms = clock_awake_ms();
		pthread_mutex_unlock(&worker->lock);
		double began_s = clock_thread_cpu_s();
		job->run(job);
		job->cpu_s = clock_thread_cpu_s() - began_s;
		pthread_mutex_lock(&worker->lock);
		if (is_current(worker))
			worker->busy = false;
		if (worker->closed)
			job->release(job);
		else
			queue_push(&worker->done, job);
		pthread_cond_signal(&worker->finished);
	}
	worker->threads--;
	unlock_and_free_if_last(worker);
	return NULL;
}

/* Abandons a thread that is stuck, and starts one if jobs are waiting. */
static void ensure_thread(struct worker *worker)
{
	if (worker->busy && clock_awake_ms() - worker->busy_since_ms > worker->patience_ms)
		worker->has_current = worker->busy = false;
	if (worker->has_current || !worker->waiting.first || worker->threads == MAX_THREADS)
		return;
	if (thread_start(&worker->current, worker->name, work, worker) == 0) {
		pthread_detach(worker->current);
		worker->has_current = true;
		worker->threads++;
	}
}

struct worker *worker_new(const char *name, int64_t patience_ms)
{
	struct worker *worker = xcalloc(1, sizeof *worker);
	*worker = (struct worker){ .name = name,
		                   .patience_ms = patience_ms,
		                   .lock = PTHREAD_MUTEX_INITIALIZER,
		                   .wake = PTHREAD_COND_INITIALIZER };
	condition_init(&worker->finished);
	return worker;
}

void worker_free(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	for (struct job *job; (job = queue_pop(&worker->waiting)) || (job = queue_pop(&worker->done));)
		job->release(job);
	worker->closed = true;
	worker->has_current = false;
	pthread_cond_broadcast(&worker->wake);
	unlock_and_free_if_last(worker);
}

void worker_submit(struct worker *worker, struct job *job)
{
	HOLD(&worker->lock);
	queue_push(&worker->waiting, job);
	ensure_thread(worker);
	pthread_cond_signal(&worker->wake);
}

void worker_wait(struct worker *worker, int64_t most_ms)
{
	HOLD(&worker->lock);
	int64_t until_ms = clock_awake_ms() + most_ms;
	while (!worker->done.first && condition_wait_until(&worker->finished, &worker->lock, until_ms))
		;
}

struct job *worker_take(struct worker *worker)
{
	HOLD(&worker->lock);
	ensure_thread(worker);
	return queue_pop(&worker->done);
}

bool worker_is_catching_up(struct worker *worker)
{
	HOLD(&worker->lock);
	return worker->waiting.first && worker->has_current;
}
