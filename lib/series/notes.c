#include "lib/series/notes.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

void notes_add(struct notes *notes, const char *format, ...)
{
	char note[512];
	va_list args;
	va_start(args, format);
	vsnprintf(note, sizeof note, format, args);
	va_end(args);
	for (size_t i = 0; i < notes->count; i++)
		if (text_equal(notes->items[i], note))
			return;
	*ARRAY_PUSH(notes) = xstrdup(note);
}

void notes_free(struct notes *notes)
{
	while (notes->count)
		free(notes->items[--notes->count]);
	free(notes->items);
}
