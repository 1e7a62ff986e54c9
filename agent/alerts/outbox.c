#include "agent/alerts/outbox.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <string.h>
#include <sys/param.h>

#define LONGEST_PAUSE_MS (5 * MINUTE_MS)

static void discard(struct outbox *outbox, struct letter *letter)
{
	json_decref(letter->message);
	outbox->count--;
	memmove(letter, letter + 1, (size_t)(outbox->items + outbox->count - letter) * sizeof *letter);
}

bool outbox_post(struct outbox *outbox, json_t *message, int64_t now_ms)
{
	bool has_room = outbox->count < MAX_LETTERS;
	if (!has_room) {
		discard(outbox, outbox->items + outbox->items[0].is_being_sent);
		outbox->dropped++;
	}
	*ARRAY_PUSH(outbox) = (struct letter){ json_incref(message), now_ms, now_ms };
	return has_room;
}

static bool is_first_of_its_service(const struct outbox *outbox, const struct letter *letter)
{
	json_t *service = json_object_get(letter->message, "service");
	for (const struct letter *earlier = outbox->items; earlier < letter; earlier++)
		if (json_equal(json_object_get(earlier->message, "service"), service))
			return false;
	return true;
}

/* A message that the receiver refuses holds up only its own service. */
static struct letter *next_letter(const struct outbox *outbox)
{
	struct letter *next = NULL;
	for (size_t i = 0; i < outbox->count; i++)
		if ((!next || outbox->items[i].due_ms < next->due_ms) &&
		    is_first_of_its_service(outbox, &outbox->items[i]))
			next = &outbox->items[i];
	return next;
}

int64_t outbox_due_ms(const struct outbox *outbox)
{
	const struct letter *next = next_letter(outbox);
	return next ? next->due_ms : INT64_MAX;
}

const json_t *outbox_take(struct outbox *outbox, int64_t now_ms)
{
	struct letter *next = next_letter(outbox);
	if (!next || next->due_ms > now_ms)
		return NULL;
	next->is_being_sent = true;
	return next->message;
}

bool outbox_settle(struct outbox *outbox, bool was_delivered, int64_t retry_for_ms, int64_t now_ms)
{
	struct letter *letter = outbox->items;
	while (!letter->is_being_sent)
		letter++;
	int64_t last_ms = letter->posted_ms + retry_for_ms;
	outbox->delivered += was_delivered;
	outbox->failures += !was_delivered;
	if (was_delivered || now_ms >= last_ms) {
		outbox->dropped += !was_delivered;
		discard(outbox, letter);
		return false;
	}
	int64_t pause_ms = MIN(SECOND_MS << MIN(letter->failures, 20), LONGEST_PAUSE_MS);
	letter->due_ms = MIN(now_ms + pause_ms, last_ms);
	letter->failures++;
	letter->is_being_sent = false;
	return true;
}

void outbox_hurry(struct outbox *outbox)
{
	for (size_t i = 0; i < outbox->count; i++) {
		outbox->items[i].due_ms = outbox->items[i].posted_ms;
		outbox->items[i].failures = 0;
	}
}

void outbox_clear(struct outbox *outbox)
{
	while (outbox->count)
		json_decref(outbox->items[--outbox->count].message);
	free(outbox->items);
	outbox->items = NULL;
	outbox->capacity = 0;
}
