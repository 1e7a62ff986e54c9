#include "samplers/heaps/cpython/exit_callbacks.h"

#include <sys/param.h>

/* Each callback is a function, its arguments and its keywords. */
enum { CALLBACK_ITEMS = 3, CALLBACK_BYTES = 32, CAPACITY_STEP = 16 };

bool exit_callbacks_are_list(struct python *python, uint64_t list)
{
	if (!python_is(python, list, KIND_LIST) || !python_word(python, list + OB_SIZE))
		return false;
	uint64_t first = python_word(python, python_word(python, list + LIST_ITEMS));
	return python_tuple_length(python, first) == CALLBACK_ITEMS &&
	       python_is(python, python_tuple_item(python, first, 1), KIND_TUPLE);
}

bool exit_callbacks_lie_at(struct python *python, uint64_t address)
{
	uint64_t array = python_word(python, address);
	int32_t count = python_int(python, address + WORD),
		capacity = python_int(python, address + WORD + sizeof count);
	if (!python_may_point(array) || count <= 0 || count > capacity || capacity % CAPACITY_STEP)
		return false;
	for (int32_t i = count; i-- > MAX(count - STREAM_WORDS, 0);) {
		uint64_t callback = python_word(python, array + (uint64_t)i * WORD);
		if (callback)
			return python_class_of(python, python_word(python, callback)) &&
			       python_is(python, python_word(python, callback + WORD), KIND_TUPLE);
	}
	return false;
}

uint64_t exit_callbacks_bytes(const struct python *python, uint64_t address)
{
	return (uint32_t)python_int(python, address + WORD) * (uint64_t)(WORD + CALLBACK_BYTES);
}

void exit_callbacks_entries(struct sink *sink, uint64_t address)
{
	struct python *python = sink->python;
	struct stream stream;
	uint64_t callback[CALLBACK_ITEMS];
	stream_start(&stream, python_word(python, address), (uint32_t)python_int(python, address + WORD));
	for (size_t count; (count = stream_next(python, &stream));) {
		for (size_t i = 0; i < count && python_spend(python, SMALL_PAGE_BYTES); i++) {
			if (!page_cache_read(python->cache, stream.words[i], callback, sizeof callback))
				continue;
			sink_put(sink, (struct managed_reference){ callback[2], .entry = sink->entries,
			                                           .kind = REFERENCE_ENTRY });
			sink_entry(sink, callback[0], callback[1]);
		}
	}
}
