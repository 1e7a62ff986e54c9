#include "lib/model/identity.h"

#include "lib/base/alloc.h"
#include "lib/base/thread.h"

#include <search.h>
#include <string.h>

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static void *shared_tree;

#define AS_OFFSET(name) offsetof(struct identity, name),
static const size_t text_offsets[] = { IDENTITY_TEXTS(AS_OFFSET) };
enum { TEXT_COUNT = ARRAY_SIZE(text_offsets) };

static const char **text_at(const struct identity *identity, size_t index)
{
	return (const char **)((char *)identity + text_offsets[index]);
}

static size_t room_for(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

static const char *pack(char **cursor, const char *text)
{
	if (!text)
		return NULL;
	char *start = *cursor;
	*cursor = mempcpy(start, text, room_for(text));
	return start;
}

/* `sharers` is not read, because another thread may be changing it. */
struct identity identity_draft(const struct identity *identity)
{
	struct identity draft = { .runtime = identity->runtime,
		                  .heap_limit_bytes = identity->heap_limit_bytes };
	for (size_t i = 0; i < TEXT_COUNT; i++)
		*text_at(&draft, i) = *text_at(identity, i);
	return draft;
}

struct identity *identity_copy(const struct identity *identity)
{
	size_t size = sizeof *identity;
	for (size_t i = 0; i < TEXT_COUNT; i++)
		size += room_for(*text_at(identity, i));
	struct identity *copy = xcalloc(1, size);
	*copy = identity_draft(identity);
	char *cursor = (char *)(copy + 1);
	for (size_t i = 0; i < TEXT_COUNT; i++)
		*text_at(copy, i) = pack(&cursor, *text_at(identity, i));
	return copy;
}

static int compare_texts(const struct identity *first, const struct identity *second)
{
	for (size_t i = 0; i < TEXT_COUNT; i++) {
		const char *a = *text_at(first, i), *b = *text_at(second, i);
		int order = a && b ? strcmp(a, b) : !b - !a;
		if (order)
			return order;
	}
	return 0;
}

static int compare(const void *first, const void *second)
{
	const struct identity *a = first, *b = second;
	if (a->runtime != b->runtime)
		return a->runtime < b->runtime ? -1 : 1;
	if (a->heap_limit_bytes != b->heap_limit_bytes)
		return a->heap_limit_bytes < b->heap_limit_bytes ? -1 : 1;
	return compare_texts(a, b);
}

struct identity *identity_share(const struct identity *identity)
{
	HOLD(&shared_lock);
	struct identity *shared = (struct identity *)identity;
	if (!identity->sharers) {
		struct identity **slot = allocated(tsearch(identity, &shared_tree, compare));
		if (*slot == identity)
			*slot = identity_copy(identity);
		shared = *slot;
	}
	shared->sharers++;
	return shared;
}

void identity_release(struct identity *identity)
{
	HOLD(&shared_lock);
	if (identity && identity->sharers) {
		if (--identity->sharers)
			return;
		tdelete(identity, &shared_tree, compare);
	}
	free(identity);
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
	return a && b && compare_texts(a, b) == 0;
}
