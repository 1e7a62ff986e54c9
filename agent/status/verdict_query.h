/* Another thread's question about one process, which the sampling thread answers between two samples. To
 * publish every process's verdict with each sample would cost time and memory for what is seldom asked. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/process_verdict.h"

#include <pthread.h>
#include <sys/types.h>

/* Start from VERDICT_QUERY_UNOPENED. */
struct verdict_query {
	int fd; /* readable while a question waits */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	pid_t pid; /* 0 while nobody asks */
	bool is_answered;
	struct process_verdict *answer;
};
#define VERDICT_QUERY_UNOPENED ((struct verdict_query){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

int verdict_query_open(struct verdict_query *query, struct error *err);
/* Once no thread can ask. */
void verdict_query_close(struct verdict_query *query);

/* Waits a few seconds at most. -ENOENT if the agent watches no such process. The caller releases the answer.
 */
int verdict_query_ask(struct verdict_query *query, pid_t pid, struct process_verdict **out,
                      struct error *err);
/* `judge` returns NULL for a process that is not watched. */
void verdict_query_answer(struct verdict_query *query,
                          struct process_verdict *(*judge)(const void *context, pid_t pid),
                          const void *context);
