#include "agent/alerts/outbox.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_PAUSE_MS (5 * MINUTE_MS)

/* Its seconds count from the epoch, so that messages of different ages compare. The end of an alert can wait
 * for all else. */
static struct urgency urgency_of(const struct message *message)
{
	if (message->event == ALERT_CLOSED || message->event == ALERT_FIXED)
		return (struct urgency){ 0 };
	struct urgency urgency = message->event == ALERT_OOM_KILLED
	                                 ? (struct urgency){ STATE_LEAKING, SEVERITY_CRITICAL, 0, true }
	                                 : incident_urgency(&message->incident);
	urgency.seconds_to_limit += (double)message->time_ms / SECOND_MS;
	return urgency;
}

static bool is_more_urgent(const struct outbox_entry *one, const struct outbox_entry *other)
{
	return urgency_compare(one->urgency, other->urgency) < 0;
}

/* Returns the message. */
static struct message *take_out(struct outbox *outbox, struct outbox_entry *entry)
{
	struct outbox_entry *end = outbox->items + outbox->count, *successor = entry + 1;
	while (successor < end && strcmp(successor->service, entry->service) != 0)
		successor++;
	if (successor < end)
		successor->follows_another = entry->follows_another;
	struct message *message = entry->message;
	memmove(entry, entry + 1, (size_t)(end - entry - 1) * sizeof *entry);
	outbox->count--;
	return message;
}

/* The newest among equals, so that no service gets a later message without the earlier. */
static struct outbox_entry *least_urgent(const struct outbox *outbox)
{
	struct outbox_entry *least = &outbox->items[outbox->count - 1];
	for (size_t i = outbox->count; i-- > 0;)
		if (!outbox->items[i].is_being_sent && is_more_urgent(least, &outbox->items[i]))
			least = &outbox->items[i];
	return least;
}

struct message *outbox_post(struct outbox *outbox, struct message *message, int64_t now_ms)
{
	struct outbox_entry entry = { record_retain(message), incident_service(&message->incident),
		                      urgency_of(message), now_ms };
	for (size_t i = 0; i < outbox->count; i++) {
		struct outbox_entry *earlier = &outbox->items[i];
		if (strcmp(earlier->service, entry.service) != 0)
			continue;
		entry.follows_another = true;
		earlier->urgency = urgency_max(earlier->urgency, entry.urgency);
	}
	*ARRAY_PUSH(outbox) = entry;
	if (outbox->count <= OUTBOX_CAPACITY)
		return NULL;
	outbox->dropped++;
	return take_out(outbox, least_urgent(outbox));
}

int64_t outbox_due_ms(const struct outbox *outbox)
{
	int64_t due_ms = INT64_MAX;
	for (size_t i = 0; i < outbox->count; i++)
		if (!outbox->items[i].follows_another)
			due_ms = MIN(due_ms, outbox->items[i].due_ms);
	return MAX(due_ms, outbox->paused_until_ms);
}

/* A message that the receiver refuses holds up only its own service. */
const struct message *outbox_take(struct outbox *outbox, int64_t now_ms)
{
	if (now_ms < outbox->paused_until_ms)
		return NULL;
	struct outbox_entry *next = NULL;
	for (size_t i = 0; i < outbox->count; i++) {
		struct outbox_entry *entry = &outbox->items[i];
		if (!entry->follows_another && entry->due_ms <= now_ms &&
		    (!next || is_more_urgent(entry, next) ||
		     (!is_more_urgent(next, entry) && entry->due_ms < next->due_ms)))
			next = entry;
	}
	if (!next)
		return NULL;
	/* The wait behind other entries does not use up its retries. */
	if (!next->was_tried)
		next->first_tried_ms = now_ms;
	next->was_tried = next->is_being_sent = true;
	return next->message;
}

static struct outbox_entry *taken_entry(const struct outbox *outbox)
{
	struct outbox_entry *entry = outbox->items;
	while (!entry->is_being_sent)
		entry++;
	return entry;
}

const struct message *outbox_taken(const struct outbox *outbox)
{
	return taken_entry(outbox)->message;
}

struct message *outbox_settle(struct outbox *outbox, bool was_delivered, int64_t retry_for_ms, int64_t now_ms)
{
	struct outbox_entry *entry = taken_entry(outbox);
	if (was_delivered) {
		/* The receiver is back, and the most urgent may be the ones that have backed off longest. */
		if (entry->failures)
			outbox_retry_now(outbox);
		outbox->delivered++;
		record_release(take_out(outbox, entry));
		return NULL;
	}
	outbox->failures++;
	int64_t last_ms = entry->first_tried_ms + retry_for_ms;
	if (now_ms >= last_ms) {
		outbox->dropped++;
		return take_out(outbox, entry);
	}
	int64_t pause_ms = MIN(SECOND_MS << MIN(entry->failures, 20), LONGEST_PAUSE_MS);
	entry->due_ms = MIN(now_ms + pause_ms, last_ms);
	entry->failures++;
	entry->is_being_sent = false;
	return NULL;
}

void outbox_retry_now(struct outbox *outbox)
{
	outbox->paused_until_ms = 0;
	for (size_t i = 0; i < outbox->count; i++) {
		struct outbox_entry *entry = &outbox->items[i];
		if (entry->was_tried)
			entry->due_ms = entry->first_tried_ms;
		entry->failures = 0;
	}
}

void outbox_clear(struct outbox *outbox)
{
	while (outbox->count)
		record_release(outbox->items[--outbox->count].message);
	free(outbox->items);
	outbox->items = NULL;
	outbox->capacity = 0;
	outbox->paused_until_ms = 0;
}
