#include "lib/model/identity.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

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

struct identity *identity_copy(const struct identity *identity)
{
	size_t size = sizeof *identity;
#define MEASURE(name) size += room_for(identity->name);
	IDENTITY_TEXTS(MEASURE)
	struct identity *copy = xcalloc(1, size);
	*copy = *identity;
	char *cursor = (char *)(copy + 1);
#define PACK(name) copy->name = pack(&cursor, identity->name);
	IDENTITY_TEXTS(PACK)
	return copy;
}

bool identity_equal(const struct identity *a, const struct identity *b)
{
#define AND_SAME(name) &&text_equal(a->name, b->name)
	return a && b IDENTITY_TEXTS(AND_SAME);
}
