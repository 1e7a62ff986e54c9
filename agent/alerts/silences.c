#include "agent/alerts/silences.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

static bool remove_ended(struct silence_list *silences, const struct silence *lifted, int64_t now_ms)
{
	size_t before = silences->count;
	for (size_t i = before; i-- > 0;)
		if (silences->items[i] == lifted || silences->items[i]->until_ms <= now_ms)
			records_remove(silences, i, 1);
	return silences->count != before;
}

bool silences_set(struct silence_list *silences, const struct silence_order *order, int64_t now_ms)
{
	remove_ended(silences, silence_named(silences, order->pattern), now_ms);
	if (!order->duration_ms)
		return true;
	if (silences->count >= MAX_SILENCES)
		return false;
	*LIST_ADD(silences, silence) = (struct silence){ text_repaired(order->pattern), now_ms,
		                                         now_ms + order->duration_ms, order->holds_actions };
	return true;
}

bool silences_expire(struct silence_list *silences, int64_t now_ms)
{
	return remove_ended(silences, NULL, now_ms);
}

const struct silence *silences_find(const struct silence_list *silences, const char *service, bool of_actions)
{
	const struct silence *longest = NULL;
	for (size_t i = 0; i < silences->count; i++) {
		const struct silence *one = silences->items[i];
		if ((!of_actions || one->actions) && (!longest || one->until_ms > longest->until_ms) &&
		    silence_covers(one->service, service))
			longest = one;
	}
	return longest;
}
