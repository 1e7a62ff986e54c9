#include "lib/model/identity.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/thread.h"

#include <search.h>
#include <string.h>

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;
static void *shared_tree;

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

/* It leaves out the sharers, which another thread may be counting. */
struct identity identity_draft(const struct identity *identity)
{
	struct identity draft = { .runtime = identity->runtime,
		                  .heap_limit_bytes = identity->heap_limit_bytes };
#define BORROW(name) draft.name = identity->name;
	IDENTITY_TEXTS(BORROW)
	return draft;
}

struct identity *identity_copy(const struct identity *identity)
{
	size_t size = sizeof *identity;
#define MEASURE(name) size += room_for(identity->name);
	IDENTITY_TEXTS(MEASURE)
	struct identity *copy = xcalloc(1, size);
	*copy = identity_draft(identity);
	char *cursor = (char *)(copy + 1);
#define PACK(name) copy->name = pack(&cursor, identity->name);
	IDENTITY_TEXTS(PACK)
	return copy;
}

static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !b - !a;
}

static int compare(const void *first, const void *second)
{
	const struct identity *a = first, *b = second;
	int order = 0;
#define BY_NUMBER(name) order = order ? order : (a->name > b->name) - (a->name < b->name);
#define BY_TEXT(name) order = order ? order : compare_texts(a->name, b->name);
	BY_NUMBER(runtime)
	BY_NUMBER(heap_limit_bytes)
	IDENTITY_TEXTS(BY_TEXT)
	return order;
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
#define AND_SAME(name) &&text_equal(a->name, b->name)
	return a && b IDENTITY_TEXTS(AND_SAME);
}
