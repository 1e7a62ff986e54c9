/* Answers requests one at a time, in a thread that exists only while there are some. Their connections are
 * suspended meanwhile, so the HTTP thread stays free. Clients take turns. */
#pragma once

#include "lib/base/buffer.h"

#include <microhttpd.h>
#include <stdatomic.h>
#include <stdbool.h>

struct answer {
	unsigned status; /* 0 for none, 100 to go on with the request */
	const char *content_type;
	struct buffer body;
};

/* The first member of a struct that the caller allocates. That must hold copies of all it needs, because it
 * may outlive the server. */
struct call {
	void (*prepare)(struct call *); /* optional; the server still exists, and it must not block */
	struct answer (*run)(struct call *);
	void (*release)(struct call *); /* frees all but the struct itself */

	struct call_queue *queue;
	atomic_int references; /* once it is submitted, the connection and the queue */
	/* Under the queue's lock. */
	struct call *next;
	const void *client;
	unsigned long turn;
	struct MHD_Connection *suspended;
	struct answer answer;
};

/* A background thread has low priority, and gives its memory back to the system. */
struct call_queue *queue_new(const char *name, size_t most_calls, bool is_background);
/* Resumes every connection, and waits for no answer. Call it before the daemon is stopped, and queue_free()
 * after. Both accept NULL. */
void queue_close(struct call_queue *queue);
void queue_free(struct call_queue *queue);

/* Suspends the connection until the call has run. False if the queue is full or closed, or has no thread.
 * `client` is only compared. */
bool queue_submit(struct call_queue *queue, struct call *call, struct MHD_Connection *connection,
                  const void *client);
/* Once the connection is resumed. If the call has not run, there is none. */
struct answer call_take_answer(struct call *call);
/* Resumes the connection if it still waits. Accepts NULL, and a call that was not submitted. */
void call_free(struct call *call);
