#include "samplers/heaps/spans.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

void spans_add(struct spans *spans, uint64_t start, uint64_t end, enum span_kind kind)
{
	if (start < end)
		*ARRAY_PUSH(spans) = (struct span){ start, end, kind };
}

void spans_add_between(struct spans *spans, uint64_t start, uint64_t end, const struct spans *holes)
{
	for (size_t i = spans_after(holes, start); i < holes->count && holes->items[i].start < end; i++) {
		spans_add(spans, start, holes->items[i].start, SPAN_OBJECTS);
		start = holes->items[i].end;
	}
	spans_add(spans, start, end, SPAN_OBJECTS);
}

static int compare_starts(const void *a, const void *b)
{
	const struct span *left = a, *right = b;
	return (left->start > right->start) - (left->start < right->start);
}

void spans_sort(struct spans *spans)
{
	size_t kept = 0;
	if (spans->count)
		qsort(spans->items, spans->count, sizeof *spans->items, compare_starts);
	for (size_t i = 0; i < spans->count; i++) {
		struct span span = spans->items[i];
		span.start = MAX(span.start, kept ? spans->items[kept - 1].end : 0);
		if (span.start < span.end)
			spans->items[kept++] = span;
	}
	spans->count = kept;
}

size_t spans_after(const struct spans *spans, uint64_t address)
{
	return LOWER_BOUND(i, spans->count, spans->items[i].end <= address);
}

const struct span *spans_find(const struct spans *spans, uint64_t address)
{
	size_t index = spans_after(spans, address);
	return index < spans->count && spans->items[index].start <= address ? &spans->items[index] : NULL;
}

const struct span *spans_find_grown(const struct spans *spans, uint64_t address)
{
	size_t index = spans_after(spans, address);
	const struct span *span = index < spans->count ? &spans->items[index] : NULL,
			  *before = index ? &spans->items[index - 1] : NULL;
	if (span && span->start <= address && span->kind != SPAN_METADATA)
		return span;
	return before && before->kind == SPAN_OBJECTS && address - before->end < MAX_SPAN_GROWTH_BYTES
	               ? before
	               : NULL;
}
