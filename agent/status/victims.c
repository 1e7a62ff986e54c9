#include "agent/status/victims.h"

#include "agent/tracking/watch.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <string.h>

#define KEEP_MS HOUR_MS

static void forget(struct victims *victims, size_t index)
{
	identity_release(victims->items[index].identity);
	victims->count--;
	memmove(victims->items + index, victims->items + index + 1,
	        (victims->count - index) * sizeof *victims->items);
}

static void note_kill(struct victims *victims, const struct sample *sample, const struct process *process)
{
	if (process && process_watch(process) && process_watch(process)->policy->ignore)
		return;
	const struct identity *identity =
		process && process->identity ? process->identity : &(struct identity){ 0 };
	for (size_t i = victims->count; i-- > 0;)
		if (text_equal(victims->items[i].identity->service, identity->service))
			forget(victims, i);
	if (victims->count == MAX_VICTIMS) {
		victims->omitted++;
		victims->omitted_clock_ms = victims->items[0].clock_ms;
		forget(victims, 0);
	}
	*ARRAY_PUSH(victims) = (struct victim){ identity_share(identity), sample->time_ms, sample->clock_ms };
}

void victims_update(struct victims *victims, const struct sample *sample)
{
	if (sample->clock_ms - victims->omitted_clock_ms > KEEP_MS)
		victims->omitted = 0;
	while (victims->count && sample->clock_ms - victims->items[0].clock_ms > KEEP_MS)
		forget(victims, 0);
	for (size_t i = 0; i < sample->oom_kills.count; i++)
		note_kill(victims, sample, sample->oom_kills.items[i].process);
}

struct victims victims_copy(const struct victims *victims)
{
	struct victims copy = { .omitted = victims->omitted };
	for (size_t i = 0; i < victims->count; i++) {
		struct victim *victim = ARRAY_PUSH(&copy);
		*victim = victims->items[i];
		victim->identity = identity_share(victim->identity);
	}
	return copy;
}

void victims_free(struct victims *victims)
{
	while (victims->count)
		forget(victims, victims->count - 1);
	free(victims->items);
}
