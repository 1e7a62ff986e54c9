/* The messages that wait for one receiver, and when each is tried. A pure state machine: no clock and no I/O.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_LETTERS = 200 };

struct letter {
	json_t *message; /* those with the same "service" go in order */
	int64_t posted_ms, due_ms;
	int failures;
	bool is_being_sent;
};

/* Start from { 0 }. */
struct outbox {
	struct letter *items; /* oldest first */
	size_t count, capacity;
	int64_t delivered, failures, dropped;
};

/* Takes a reference. A full outbox drops its oldest letter, and then gives false. */
bool outbox_post(struct outbox *outbox, json_t *message, int64_t now_ms);
/* When outbox_take() next has something; INT64_MAX if it is empty. */
int64_t outbox_due_ms(const struct outbox *outbox);
/* The message to send now, or NULL. Call outbox_settle() before taking another. */
const json_t *outbox_take(struct outbox *outbox, int64_t now_ms);
/* Gives whether the message will be tried again. */
bool outbox_settle(struct outbox *outbox, bool was_delivered, int64_t retry_for_ms, int64_t now_ms);
/* Ends every back-off. */
void outbox_hurry(struct outbox *outbox);
/* Forgets the letters and keeps the counts. */
void outbox_clear(struct outbox *outbox);
