#include "samplers/heaps/cpython/reader.h"

#include <sys/param.h>

#define MAX_STREAMED_BYTES (UINT64_C(4) << 30)
#define MAX_BUFFER_BYTES (UINT64_C(1) << 38)
enum { SPARSE_BYTES = 256 << 10, CACHED_BYTES = 8192 };

bool python_read_static(const struct python *python, uint64_t address, void *out, size_t length)
{
	return page_cache_read(python->cache, address, out, length) ||
	       memory_read_constant(python->target->process, python->target->layout, address, out, length) ==
	               length;
}

bool python_c_string(const struct python *python, uint64_t address, char *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		part = MIN(size - done, SMALL_PAGE_BYTES - (address + done) % SMALL_PAGE_BYTES);
		if (!python_read_static(python, address + done, out + done, part))
			return false;
		if (memchr(out + done, 0, part))
			return true;
	}
	return false;
}

bool python_spend(struct python *python, uint64_t bytes)
{
	python->streamed_bytes += MIN(bytes, MAX_STREAMED_BYTES);
	return python->streamed_bytes < MAX_STREAMED_BYTES;
}

uint64_t python_backed_bytes(struct python *python, uint64_t address, uint64_t bytes)
{
	if (!address || bytes < SPARSE_BYTES)
		return address ? bytes : 0;
	return bytes < MAX_BUFFER_BYTES && python_spend(python, bytes / PAGE_BYTES * WORD)
	               ? memory_backed_bytes(python->target->process, address, bytes)
	               : 0;
}

size_t stream_next(struct python *python, struct stream *stream)
{
	size_t count = MIN(stream->left, STREAM_WORDS), bytes = count * WORD;
	/* A long array bypasses the cache, which it would only flush. */
	if (!count || !python_spend(python, bytes) ||
	    !(bytes <= CACHED_BYTES
	              ? page_cache_read(python->cache, stream->address, stream->words, bytes)
	              : memory_read(python->target->process, stream->address, stream->words, bytes) == bytes))
		return stream->left = 0;
	stream->address += bytes;
	stream->left -= count;
	return count;
}
