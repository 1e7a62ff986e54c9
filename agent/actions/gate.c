#include "agent/actions/gate.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <math.h>
#include <sys/param.h>

/* The rest of the wait is for the sampler to name what it has found. */
#define SHARE_BEFORE_HURRY 0.75

static struct gate_entry *entry_of(struct gate *gate, const char *key)
{
	for (size_t i = 0; i < gate->count; i++)
		if (text_equal(gate->items[i].key, key))
			return &gate->items[i];
	struct gate_entry *entry = ARRAY_PUSH(gate);
	*entry = (struct gate_entry){ .key = xstrdup(key) };
	return entry;
}

static int64_t *free_slot(struct gate *gate, bool is_dry_run, int64_t now_ms)
{
	int reserved = gate->quota[is_dry_run].reserved;
	for (size_t i = 0; i < MAX_ACTIONS_PER_HOUR; i++)
		if (gate->quota[is_dry_run].free_ms[i] <= now_ms && reserved-- == 0)
			return &gate->quota[is_dry_run].free_ms[i];
	return NULL;
}

/* Waits for at most half of the time that was left until the kill when the wait began. */
static enum gate_decision wait_for_sampler(struct gate_entry *entry, const struct gate_request *request,
                                           int64_t now_ms)
{
	if (!entry->incident_id)
		entry->waiting_since_ms = now_ms;
	entry->incident_id = request->incident_id;
	double waited_ms = (double)(now_ms - entry->waiting_since_ms);
	double max_wait_ms = fmin((double)request->sample_first_ms,
	                          (waited_ms + request->seconds_to_kill * SECOND_MS) / 2);
	if (request->is_sampled || waited_ms >= max_wait_ms)
		return DECISION_ACT;
	return waited_ms >= SHARE_BEFORE_HURRY * max_wait_ms ? DECISION_HURRY : DECISION_SAMPLE;
}

enum gate_decision gate_decide(struct gate *gate, const struct gate_request *request, int64_t now_ms)
{
	struct gate_entry *entry = entry_of(gate, request->key);
	/* A reload may have changed the cool-down. */
	if (entry->has_acted)
		entry->cooldown_end_ms = entry->acted_ms + request->cooldown_ms;
	if (now_ms < entry->cooldown_end_ms ||
	    (entry->incident_id && entry->incident_id != request->incident_id))
		return DECISION_SKIP;
	entry->was_asked = true;
	int64_t *slot = free_slot(gate, request->is_dry_run, now_ms);
	bool was_limited = entry->was_limited;
	entry->was_limited = !slot;
	if (!slot) {
		entry->incident_id = 0;
		return was_limited ? DECISION_SKIP : DECISION_LIMITED;
	}
	enum gate_decision decision = wait_for_sampler(entry, request, now_ms);
	if (decision == DECISION_ACT) {
		*slot = now_ms + HOUR_MS;
		*entry = (struct gate_entry){ entry->key, .has_acted = true, .acted_ms = now_ms,
			                      .cooldown_end_ms = now_ms + request->cooldown_ms };
	} else {
		gate->quota[request->is_dry_run].reserved++;
	}
	return decision;
}

bool gate_end_round(struct gate *gate, int64_t now_ms)
{
	bool waits = false;
	size_t kept = 0;
	for (size_t i = 0; i < gate->count; i++) {
		struct gate_entry entry = gate->items[i];
		if (!entry.was_asked && now_ms >= entry.cooldown_end_ms) {
			free(entry.key);
			continue;
		}
		if (!entry.was_asked)
			entry.incident_id = 0;
		entry.was_asked = false;
		waits |= entry.incident_id != 0;
		gate->items[kept++] = entry;
	}
	gate->count = kept;
	gate->quota[false].reserved = gate->quota[true].reserved = 0;
	return waits;
}

void gate_free(struct gate *gate)
{
	while (gate->count)
		free(gate->items[--gate->count].key);
	free(gate->items);
}

json_t *gate_save(const struct gate *gate, int64_t offset_ms)
{
	json_t *cooldowns = json_array(), *slots = json_array();
	for (size_t i = 0; i < gate->count; i++) {
		const struct gate_entry *entry = &gate->items[i];
		if (entry->has_acted)
			json_array_append_new(
				cooldowns,
				json_pack("[sII]", entry->key, (json_int_t)entry->acted_ms + offset_ms,
			                  (json_int_t)entry->cooldown_end_ms - entry->acted_ms));
	}
	for (size_t i = 0; i < MAX_ACTIONS_PER_HOUR; i++)
		if (gate->quota[false].free_ms[i])
			json_array_append_new(
				slots, json_integer(gate->quota[false].free_ms[i] + offset_ms - HOUR_MS));
	return json_pack("{so so}", "cooldowns", cooldowns, "acted", slots);
}

/* The wall clock may have been set back, but nothing has happened in the future. */
static int64_t restored_ms(json_int_t saved_ms, int64_t offset_ms, int64_t now_ms)
{
	return MIN(MAX(saved_ms, 0), now_ms + offset_ms) - offset_ms;
}

void gate_restore(struct gate *gate, const json_t *saved, int64_t offset_ms, int64_t now_ms)
{
	const json_t *cooldowns = json_object_get(saved, "cooldowns");
	const json_t *slots = json_object_get(saved, "acted");
	for (size_t i = 0; i < json_array_size(cooldowns); i++) {
		const char *key;
		json_int_t acted_ms, cooldown_ms;
		if (json_unpack(json_array_get(cooldowns, i), "[sII]", &key, &acted_ms, &cooldown_ms) < 0)
			continue;
		struct gate_entry *entry = entry_of(gate, key);
		entry->has_acted = true;
		entry->acted_ms = restored_ms(acted_ms, offset_ms, now_ms);
		entry->cooldown_end_ms = entry->acted_ms + MIN(MAX(cooldown_ms, 0), 365 * DAY_MS);
	}
	for (size_t i = 0; i < MIN(json_array_size(slots), MAX_ACTIONS_PER_HOUR); i++)
		gate->quota[false].free_ms[i] =
			restored_ms(json_integer_value(json_array_get(slots, i)), offset_ms, now_ms) +
			HOUR_MS;
}
