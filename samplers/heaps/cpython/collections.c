#include "samplers/heaps/cpython/collections.h"

#include <sys/param.h>
#include <unistd.h>

/* The waits are counted for the whole trace, as a table in swap stays short. */
enum { MANY_MISSING = 256, FIRST_WAIT_US = 1000, MAX_WAITS = 7 };

enum {
	LIST_CAPACITY = 32,
	SET_USED = 24,
	SET_MASK = 32,
	SET_TABLE = 40,
	SET_SMALL_TABLE = 64,
	ORDERED_NODE_BYTES = 32,
	DEQUE_FIRST_BLOCK = 24,
	DEQUE_FIRST_INDEX = 40,
	DEQUE_BLOCK_ITEMS = 64, /* between two links */
	QUEUE_FIRST = 32,
	QUEUE_ITEMS = 40,
	QUEUE_CAPACITY = 48,
	QUEUE_COUNT = 56,
	LRU_DICT = 72,
	ELEMENT_TEXT = 24,
	ELEMENT_TAIL = 32,
	ELEMENT_EXTRA = 40, /* attributes, count, capacity and children */
	ELEMENT_EXTRA_BYTES = 64,
	BYTE_ARRAY_CAPACITY = 24,
	BYTE_ARRAY_DATA = 32,
	ARRAY_DATA = 24,
	ARRAY_CAPACITY = 32,
	ARRAY_FORMAT = 40,
	FORMAT_ITEM_BYTES = 4,
	STRING_IO_DATA = 16,
	STRING_IO_LENGTH = 32,
	STRING_IO_CAPACITY = 40,
	NUMPY_DATA = 16,
	NUMPY_DIMENSION_COUNT = 24,
	NUMPY_DIMENSIONS = 32,
	NUMPY_STRIDES = 40,
	NUMPY_FORMAT = 56,
	NUMPY_FLAGS = 64,
	NUMPY_OWNS_DATA = 4,
	NUMPY_FORMAT_KIND = 24,
	NUMPY_MAX_DIMENSIONS = 64,
};

static uint64_t array_bytes(struct python *python, uint64_t address, uint64_t capacity, uint64_t item_bytes)
{
	return python_backed_bytes(python, python_word(python, address),
	                           python_word(python, capacity) * item_bytes);
}

static uint64_t numpy_bytes(const struct python *python, uint64_t array)
{
	uint64_t dimensions = python_word(python, array + NUMPY_DIMENSIONS),
		 strides = python_word(python, array + NUMPY_STRIDES), bytes = 0;
	int count = python_int(python, array + NUMPY_DIMENSION_COUNT);
	if (!(python_int(python, array + NUMPY_FLAGS) & NUMPY_OWNS_DATA) || count > NUMPY_MAX_DIMENSIONS)
		return 0;
	for (int i = 0; i < count; i++) {
		uint64_t length = python_word(python, dimensions + (uint64_t)i * WORD);
		if (!length)
			return 0;
		bytes = MAX(bytes, length * python_word(python, strides + (uint64_t)i * WORD));
	}
	return bytes;
}

static uint64_t dict_bytes(struct python *python, uint64_t dict, bool is_ordered)
{
	struct dict_table table = dict_table_of(python, dict);
	return table.bytes +
	       (is_ordered ? table.slots * WORD + MIN(python_word(python, dict + OB_SIZE), table.count) *
	                                                  ORDERED_NODE_BYTES
	                   : 0);
}

static uint64_t string_io_bytes(struct python *python, uint64_t object)
{
	uint64_t bytes =
		array_bytes(python, object + STRING_IO_DATA, object + STRING_IO_CAPACITY, sizeof(uint32_t));
	/* While it is only written to, its text lies in a writer. */
	return python->layout->has_outer_writer
	               ? MAX(bytes, (uint32_t)python_word(python, object + STRING_IO_LENGTH))
	               : bytes;
}

uint64_t collection_bytes(struct python *python, const struct python_class *class, uint64_t object)
{
	uint64_t word;
	uint32_t item_bytes = 0;
	switch (class->kind) {
	case KIND_LIST:
		return array_bytes(python, object + LIST_ITEMS, object + LIST_CAPACITY, WORD);
	case KIND_DICT:
	case KIND_ORDERED_DICT:
		return dict_bytes(python, object, class->kind == KIND_ORDERED_DICT);
	case KIND_LRU_CACHE:
		return dict_bytes(python, python_word(python, object + LRU_DICT), false);
	case KIND_SET:
		word = python_word(python, object + SET_TABLE);
		return word == object + SET_SMALL_TABLE
		               ? 0
		               : python_backed_bytes(python, word,
		                                     (python_word(python, object + SET_MASK) + 1) * 2 * WORD);
	case KIND_DEQUE:
		return ((uint32_t)python_word(python, object + OB_SIZE) / DEQUE_BLOCK_ITEMS + UINT64_C(1)) *
		       (DEQUE_BLOCK_ITEMS + 2) * WORD;
	case KIND_SIMPLE_QUEUE:
		return python->layout->has_ring_queue
		               ? array_bytes(python, object + QUEUE_ITEMS, object + QUEUE_CAPACITY, WORD)
		               : 0;
	case KIND_ELEMENT:
		word = python_word(python, object + ELEMENT_EXTRA);
		return word ? ELEMENT_EXTRA_BYTES +
		                       (uint64_t)(uint32_t)python_word(python, word + WORD) * WORD
		            : 0;
	case KIND_BYTE_ARRAY:
		return array_bytes(python, object + BYTE_ARRAY_DATA, object + BYTE_ARRAY_CAPACITY, 1);
	case KIND_ARRAY:
		python_read_static(python, python_word(python, object + ARRAY_FORMAT) + FORMAT_ITEM_BYTES,
		                   &item_bytes, sizeof item_bytes);
		return array_bytes(python, object + ARRAY_DATA, object + ARRAY_CAPACITY, item_bytes);
	case KIND_STRING_IO:
		return string_io_bytes(python, object);
	case KIND_NUMPY:
		return python_backed_bytes(python, python_word(python, object + NUMPY_DATA),
		                           numpy_bytes(python, object));
	default:
		return 0;
	}
}

static void put_items(struct sink *sink, uint64_t address, uint64_t length)
{
	struct stream stream;
	stream_start(&stream, address, length);
	for (size_t count; (count = stream_next(sink->python, &stream));)
		for (size_t i = 0; i < count; i++)
			if (stream.words[i])
				sink_entry(sink, 0, stream.words[i]);
}

static bool put_pair(void *sink, uint64_t key, uint64_t value)
{
	sink_entry(sink, key, value);
	return true;
}

static void put_dict(struct sink *sink, uint64_t dict)
{
	struct dict_table table = dict_table_of(sink->python, dict);
	dict_visit(sink->python, &table, put_pair, sink);
}

/* A deleted entry has the hash -1. */
static void put_set(struct sink *sink, uint64_t set)
{
	struct stream stream;
	stream_start(&stream, python_word(sink->python, set + SET_TABLE),
	             (python_word(sink->python, set + SET_MASK) + 1) * 2);
	for (size_t count; (count = stream_next(sink->python, &stream));)
		for (size_t i = 0; i + 1 < count; i += 2)
			if (stream.words[i] && stream.words[i + 1] != UINT64_MAX)
				sink_entry(sink, 0, stream.words[i]);
}

static void put_list(struct sink *sink, uint64_t list)
{
	put_items(sink, python_word(sink->python, list + LIST_ITEMS),
	          python_word(sink->python, list + OB_SIZE));
}

/* A resize unmaps the old table, perhaps while it is read, and publishes the new one before it is full. So
 * where many entries are missing it is read on after a wait, or the collection would seem to have shrunk. */
static void put_resizable(struct sink *sink, void (*put)(struct sink *, uint64_t),
                          const struct python_class *class, uint64_t object, uint64_t length_offset)
{
	struct python *python = sink->python;
	uint32_t first = sink->entries;
	do {
		uint64_t length = python_word(python, object + length_offset);
		sink->repeats = sink->entries - first;
		put(sink, object);
		sink->repeats = 0;
		if (length < sink->entries - first + (uint64_t)MANY_MISSING || python->waits == MAX_WAITS)
			return;
		usleep(FIRST_WAIT_US << python->waits++);
		page_cache_clear(python->cache);
	} while (python_class_of(python, object) == class);
}

static void put_deque(struct sink *sink, uint64_t deque)
{
	struct python *python = sink->python;
	uint64_t left = python_word(python, deque + OB_SIZE),
		 block = python_word(python, deque + DEQUE_FIRST_BLOCK);
	uint32_t stamp = page_cache_stamp(python->cache, deque + DEQUE_FIRST_BLOCK);
	for (uint64_t first = python_word(python, deque + DEQUE_FIRST_INDEX);
	     left && first < DEQUE_BLOCK_ITEMS && python_may_point(block) &&
	     python_spend(python, SMALL_PAGE_BYTES);
	     first = 0) {
		uint64_t count = MIN(left, DEQUE_BLOCK_ITEMS - first);
		uint64_t link = block + (uint64_t)(DEQUE_BLOCK_ITEMS + 1) * WORD;
		put_items(sink, block + (first + 1) * WORD, count);
		left -= count;
		/* The block may be newer than the copy of its page, as after appendleft. */
		page_cache_forget_before(python->cache, link, stamp);
		block = python_word(python, link);
	}
}

static void put_ring(struct sink *sink, uint64_t queue)
{
	struct python *python = sink->python;
	uint64_t first = python_word(python, queue + QUEUE_FIRST),
		 items = python_word(python, queue + QUEUE_ITEMS),
		 capacity = python_word(python, queue + QUEUE_CAPACITY),
		 count = python_word(python, queue + QUEUE_COUNT);
	if (first >= capacity || count > capacity)
		return;
	put_items(sink, items + first * WORD, MIN(count, capacity - first));
	put_items(sink, items, count - MIN(count, capacity - first));
}

/* The lowest bit of its texts is a flag. */
static void put_element(struct sink *sink, uint64_t element)
{
	struct python *python = sink->python;
	uint64_t extra[4];
	sink_name(sink, REFERENCE_FIELD, python_word(python, element + ELEMENT_TEXT) & ~UINT64_C(1),
	          handle_of_text("text"));
	sink_name(sink, REFERENCE_FIELD, python_word(python, element + ELEMENT_TAIL) & ~UINT64_C(1),
	          handle_of_text("tail"));
	if (!page_cache_read(python->cache, python_word(python, element + ELEMENT_EXTRA), extra,
	                     sizeof extra))
		return;
	sink_name(sink, REFERENCE_FIELD, extra[0], handle_of_text("attrib"));
	put_items(sink, extra[3], extra[1]);
}

void collection_entries(struct sink *sink, const struct python_class *class, uint64_t object)
{
	struct python *python = sink->python;
	uint64_t dict;
	char kind = 0;
	switch (class->kind) {
	case KIND_TUPLE:
		put_items(sink, object + python->layout->tuple_items, python_word(python, object + OB_SIZE));
		break;
	case KIND_LIST:
		put_resizable(sink, put_list, class, object, OB_SIZE);
		break;
	case KIND_DICT:
	case KIND_ORDERED_DICT:
		put_resizable(sink, put_dict, class, object, OB_SIZE);
		break;
	case KIND_LRU_CACHE:
		dict = python_word(python, object + LRU_DICT);
		put_resizable(sink, put_dict, python_class_of(python, dict), dict, OB_SIZE);
		break;
	case KIND_SET:
		put_resizable(sink, put_set, class, object, SET_USED);
		break;
	case KIND_DEQUE:
		put_deque(sink, object);
		break;
	case KIND_SIMPLE_QUEUE:
		if (python->layout->has_ring_queue)
			put_ring(sink, object);
		break;
	case KIND_ELEMENT:
		put_element(sink, object);
		break;
	case KIND_NUMPY:
		python_read_static(python, python_word(python, object + NUMPY_FORMAT) + NUMPY_FORMAT_KIND,
		                   &kind, 1);
		if (kind == 'O')
			put_items(sink, python_word(python, object + NUMPY_DATA),
			          numpy_bytes(python, object) / WORD);
		break;
	default:
		break;
	}
}
