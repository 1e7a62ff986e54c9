#include "lib/series/series.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

int64_t series_span_ms(const struct series *series)
{
	return series->count ? series->items[series->count - 1].time_ms - series->items[0].time_ms : 0;
}

void series_free(struct series *series)
{
	free(series->name);
	free(series->items);
}

void series_file_note(struct series_file *file, const char *format, ...)
{
	char note[512];
	va_list args;
	va_start(args, format);
	vsnprintf(note, sizeof note, format, args);
	va_end(args);
	for (size_t i = 0; i < file->notes.count; i++)
		if (text_equal(file->notes.items[i], note))
			return;
	*ARRAY_PUSH(&file->notes) = xstrdup(note);
}

void series_file_free(struct series_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		series_free(&file->items[i]);
	free(file->items);
	while (file->notes.count)
		free(file->notes.items[--file->notes.count]);
	free(file->notes.items);
	*file = (struct series_file){ 0 };
}
