#include "lib/render/old_sentences.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

char *closed_reason_text(const char *reason)
{
	static const char *const outlooks[] = { ", without levelling off", ", and has not levelled off" };
	for (size_t i = 0; reason && i < ARRAY_SIZE(outlooks); i++) {
		const char *at = strstr(reason, outlooks[i]);
		if (at)
			return xasprintf("%.*s%s", (int)(at - reason), reason, at + strlen(outlooks[i]));
	}
	return xstrdup(text_or(reason, ""));
}

char *ending_text(const char *ending)
{
	static const char turn[] = " rose, but ", joint[] = " ago and is at ";
	const char *rose = ending ? strstr(ending, turn) : NULL;
	const char *ago = rose ? strstr(rose, joint) : NULL;
	if (!ago)
		return xstrdup(text_or(ending, ""));
	int subject = (int)(rose - ending);
	const char *lasted = text_after(rose + strlen(turn), "levelled off "), *size = ago + strlen(joint);
	if (!lasted || lasted > ago)
		return xasprintf("%.*s fell back to %s", subject, ending, size);
	return xasprintf("%.*s levelled off at %.*s and stayed there for %.*s.", subject, ending,
	                 (int)strlen(size) - text_ends_with(size, "."), size, (int)(ago - lasted), lasted);
}
