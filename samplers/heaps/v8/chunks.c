#include "samplers/heaps/v8/chunks.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum { IS_POINTED_TO = 1 << 1, MAX_HEADER_BYTES = 64 << 10, METADATA_WORDS = 10, MAX_PROBES = 1 << 17 };
#define MAX_CHUNK_BYTES (UINT64_C(1) << 33)

/* In words. The heap is followed by the address of the first object. */
static const struct form {
	bool has_metadata; /* its second word points to the rest */
	unsigned flags, bytes, heap;
} FORMS[] = {
	{ false, .flags = 1, .bytes = 0, .heap = 2 }, /* up to Node.js 20 */
	{ true, .flags = 0, .bytes = 2, .heap = 3 },  /* 22 */
	{ true, .flags = 0, .bytes = 6, .heap = 8 },  /* 24 */
};

static enum v8_semispace semispace_of(uint64_t flags)
{
	uint64_t semispace = flags & (V8_FROM_SPACE | V8_TO_SPACE);
	return flags <= UINT32_MAX && flags & IS_POINTED_TO &&
	                       (semispace == V8_FROM_SPACE || semispace == V8_TO_SPACE)
	               ? (enum v8_semispace)semispace
	               : V8_NOT_YOUNG;
}

bool v8_chunk_read(const struct target_process *target, uint64_t start, struct v8_chunk *chunk)
{
	uint64_t header[METADATA_WORDS], metadata[METADATA_WORDS] = { 0 };
	if (memory_read(target, start, header, sizeof header) < sizeof header)
		return false;
	if (header[0] <= UINT32_MAX && header[1] > UINT16_MAX)
		memory_read(target, header[1], metadata, sizeof metadata);
	for (const struct form *form = FORMS; form < FORMS + ARRAY_SIZE(FORMS); form++) {
		const uint64_t *words = form->has_metadata ? metadata : header;
		uint64_t flags = header[form->flags], bytes = words[form->bytes];
		if (flags > UINT32_MAX || !bytes || bytes % SMALL_PAGE_BYTES || bytes > MAX_CHUNK_BYTES ||
		    words[form->heap + 1] - start - 1 >= MAX_HEADER_BYTES)
			continue;
		*chunk = (struct v8_chunk){ start, bytes, words[form->heap],
			                    bytes == V8_CHUNK_BYTES ? semispace_of(flags) : V8_NOT_YOUNG };
		return true;
	}
	/* The flags of the young generation have outlasted every change of form. */
	*chunk = (struct v8_chunk){ start, V8_CHUNK_BYTES, .semispace = semispace_of(header[0]) };
	return chunk->semispace != V8_NOT_YOUNG;
}

void v8_chunks_visit(const struct target_process *target, const struct target_layout *layout,
                     v8_chunk_visitor *visit, void *context)
{
	size_t probes = 0;
	for (size_t i = 0; i < layout->count; i++) {
		const struct mapping *mapping = &layout->items[i];
		if (!mapping_is_anonymous(mapping) || !mapping->writable || mapping->executable)
			continue;
		for (uint64_t start = roundup(mapping->start, V8_CHUNK_BYTES);
		     start < mapping->end && probes++ < MAX_PROBES;) {
			struct v8_chunk chunk;
			bool is_chunk =
				v8_chunk_read(target, start, &chunk) && chunk.bytes <= mapping->end - start;
			if (is_chunk)
				visit(context, &chunk);
			start += is_chunk ? roundup(chunk.bytes, V8_CHUNK_BYTES) : V8_CHUNK_BYTES;
		}
	}
}
