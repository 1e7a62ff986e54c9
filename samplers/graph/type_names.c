#include "samplers/graph/type_names.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

enum { MAX_TYPE_BYTES = 160 };

/* The type between the two texts, or NULL. */
static char *argument_of(const char *type, const char *before, const char *after)
{
	const char *start = text_after(type, before), *end = start ? strstr(start, after) : NULL;
	return end ? xstrndup(start, (size_t)(end - start)) : NULL;
}

/* std::make_shared puts the object into its control block. */
static char *object_in_place(const char *type)
{
	return argument_of(type, "std::_Sp_counted_ptr_inplace<", ", std::allocator<void>");
}

static char *shared_object(const char *type)
{
	char *name = object_in_place(type);
	return name ? name : argument_of(type, "std::_Sp_counted_ptr<", "*, (__gnu_cxx::_Lock_policy)");
}

bool type_is_control_block(const char *type)
{
	SCOPED char *name = shared_object(type);
	return name;
}

char *type_plain_name(const char *type)
{
	char *name = object_in_place(type);
	return name ? name : xstrdup(type);
}

char *type_label(const char *type)
{
	SCOPED char *shared = shared_object(type);
	return xasprintf("%s`%.*s`", shared ? SHARED_LABEL : "", MAX_TYPE_BYTES, text_or(shared, type));
}
