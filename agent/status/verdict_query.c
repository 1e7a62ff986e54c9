#include "agent/status/verdict_query.h"

#include "lib/base/file.h"
#include "lib/base/thread.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <time.h>

/* Less than a command waits for the agent. */
enum { TIMEOUT_SECONDS = 4 };

int verdict_query_open(struct verdict_query *query, struct error *err)
{
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&query->changed, &monotonic);
	query->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return query->fd < 0 ? error_system(err, -errno, "making an eventfd") : 0;
}

void verdict_query_close(struct verdict_query *query)
{
	fd_release(&query->fd);
}

int verdict_query_ask(struct verdict_query *query, pid_t pid, struct process_verdict **out, struct error *err)
{
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += TIMEOUT_SECONDS;
	HOLD(&query->lock);
	while (query->pid)
		if (pthread_cond_timedwait(&query->changed, &query->lock, &deadline) != 0)
			return error_set(err, -ETIMEDOUT, "the agent is busy; try again");
	query->pid = pid;
	query->is_answered = false;
	eventfd_write(query->fd, 1);
	for (int code = 0; code == 0 && !query->is_answered;)
		code = pthread_cond_timedwait(&query->changed, &query->lock, &deadline);
	*out = query->answer;
	query->answer = NULL;
	query->pid = 0;
	pthread_cond_broadcast(&query->changed);
	if (!query->is_answered)
		return error_set(err, -ETIMEDOUT, "the agent is busy; try again");
	return *out ? 0 : error_set(err, -ENOENT, "no process with the pid %d is being watched", pid);
}

void verdict_query_answer(struct verdict_query *query,
                          struct process_verdict *(*judge)(const void *context, pid_t pid),
                          const void *context)
{
	HOLD(&query->lock);
	eventfd_read(query->fd, &(eventfd_t){ 0 });
	if (!query->pid || query->is_answered)
		return;
	query->answer = judge(context, query->pid);
	query->is_answered = true;
	pthread_cond_broadcast(&query->changed);
}
