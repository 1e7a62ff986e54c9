/* The messages that wait for one receiver, and when each is tried. A pure state machine: no clock and no I/O.
 */
#pragma once

#include "agent/alerts/message.h"
#include "lib/model/urgency.h"

/* All four messages of 5,000 services. */
enum { OUTBOX_CAPACITY = 20000 };

struct outbox_entry {
	struct message *message;
	const char *service;    /* the message's; the entries of one service go in order */
	struct urgency urgency; /* its own, or inherited from a later entry that waits for it */
	int64_t due_ms, first_tried_ms;
	int failures; /* since the back-off began */
	bool was_tried, is_being_sent, follows_another;
};

/* Start from { 0 }. */
struct outbox {
	struct outbox_entry *items; /* oldest first */
	size_t count, capacity;
	int64_t delivered, failures, dropped;
	int64_t paused_until_ms; /* nothing is due before it */
};

/* Takes a reference. A full outbox drops its least urgent message, which may be this one, and gives it to the
 * caller to release. Otherwise NULL. */
struct message *outbox_post(struct outbox *outbox, struct message *message, int64_t now_ms);
/* When outbox_take() next has something; INT64_MAX if it is empty. */
int64_t outbox_due_ms(const struct outbox *outbox);
/* The most urgent message that is due, or NULL. Call outbox_settle() before taking another. */
const struct message *outbox_take(struct outbox *outbox, int64_t now_ms);
/* If the message is given up, gives it to the caller to release. Otherwise NULL. */
struct message *outbox_settle(struct outbox *outbox, bool was_delivered, int64_t retry_for_ms,
                              int64_t now_ms);
/* The message that was taken and is not settled yet. */
const struct message *outbox_taken(const struct outbox *outbox);
/* Ends every back-off, and any pause. */
void outbox_retry_now(struct outbox *outbox);
/* Forgets the entries and keeps the counts. */
void outbox_clear(struct outbox *outbox);
