#include "lib/render/old_sentences.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

char *closed_reason_text(const char *reason)
{
	static const char outlook[] = ", without levelling off";
	const char *at = reason ? strstr(reason, outlook) : NULL;
	return at ? xasprintf("%.*s%s", (int)(at - reason), reason, at + strlen(outlook))
	          : xstrdup(text_or(reason, ""));
}

char *ending_text(const char *ending)
{
	static const char joint[] = " ago and is at ";
	const char *ago = ending ? strstr(ending, joint) : NULL;
	const char *lasted = ago ? text_after(ending, "The floor rose, but levelled off ") : NULL;
	if (!ago || ago < lasted)
		return xstrdup(text_or(ending, ""));
	const char *size = ago + strlen(joint);
	if (!lasted)
		return xasprintf("The floor fell back to %s", size);
	return xasprintf("The floor levelled off at %.*s and stayed there for %.*s.",
	                 (int)strlen(size) - text_ends_with(size, "."), size, (int)(ago - lasted), lasted);
}
