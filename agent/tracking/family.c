#include "agent/tracking/family.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

enum { MAX_IDLE_FAMILIES = 2000 };

char *family_key_of_program(const char *service, const char *program)
{
	SCOPED char *key = xasprintf("program %s %s", text_or(service, "?"), text_or(program, "?"));
	/* As an incident has the names. */
	return text_repaired(key);
}

struct family *families_get(struct families *families, const char *key)
{
	size_t place = LOWER_BOUND(i, families->count, strcmp(families->items[i]->key, key) < 0);
	if (place < families->count && text_equal(families->items[place]->key, key))
		return families->items[place];
	struct family *family = xcalloc(1, sizeof *family);
	family->key = xstrdup(key);
	values_forget(family->totals, PROCESS_FIELD_COUNT);
	*ARRAY_PUSH(families) = NULL;
	memmove(&families->items[place + 1], &families->items[place],
	        (families->count - 1 - place) * sizeof(void *));
	return families->items[place] = family;
}

struct baseline *family_baseline(struct family *family, enum signal signal)
{
	if (!family->baselines[signal])
		family->baselines[signal] = xcalloc(1, sizeof(struct baseline));
	return family->baselines[signal];
}

static void family_free(struct family *family)
{
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		free(family->baselines[i]);
	free(family->identity);
	free(family->key);
	free(family);
}

struct rule_subject family_subject(const struct family *family)
{
	return rule_subject_of_process(family->name, family->uid, family->identity);
}

static bool remembers_something(const struct family *family)
{
	for (size_t i = 0; i < SIGNAL_COUNT; i++)
		if (family->baselines[i] && (family->baselines[i]->count || family->baselines[i]->changed))
			return true;
	return family->lives.count > 0;
}

static bool is_idle(const struct family *family)
{
	return !family->members && !family->lives_watch;
}

void families_expire(struct families *families, int64_t wall_ms)
{
	size_t idle = 0, kept = 0;
	const struct family *stalest = NULL;
	for (size_t i = 0; i < families->count; i++) {
		struct family *family = families->items[i];
		if (!is_idle(family)) {
			family->used_ms = wall_ms;
			continue;
		}
		if (!remembers_something(family))
			continue;
		idle++;
		if (!stalest || family->used_ms < stalest->used_ms)
			stalest = family;
	}
	int64_t stale_ms = stalest && idle > MAX_IDLE_FAMILIES ? stalest->used_ms : INT64_MIN;
	for (size_t i = 0; i < families->count; i++) {
		struct family *family = families->items[i];
		if (is_idle(family) && (family->used_ms <= stale_ms || !remembers_something(family)))
			family_free(family);
		else
			families->items[kept++] = family;
	}
	families->count = kept;
}

void families_free(struct families *families)
{
	while (families->count)
		family_free(families->items[--families->count]);
	free(families->items);
}
