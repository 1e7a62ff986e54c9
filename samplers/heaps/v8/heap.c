#include "samplers/heaps/v8/heap.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/param.h>

enum { MISS_WORDS = 64, MAX_SHAPES = 1 << 19, DICTIONARY_ELEMENTS = 13 };

static bool spend(struct v8_heap *heap, size_t words)
{
	heap->work_left -= (int64_t)words;
	return heap->work_left > 0;
}

bool v8_read(struct v8_heap *heap, uint64_t address, void *out, size_t bytes)
{
	if (bytes > 2 * SMALL_PAGE_BYTES)
		return spend(heap, bytes / WORD) &&
		       memory_read(heap->target->process, address, out, bytes) == bytes;
	size_t misses = heap->cache->misses;
	bool is_read = heap->work_left > 0 && page_cache_read(heap->cache, address, out, bytes);
	return spend(heap, 1 + bytes / WORD + (heap->cache->misses - misses) * MISS_WORDS) && is_read;
}

uint64_t v8_word(struct v8_heap *heap, uint64_t address)
{
	uint64_t word = 0;
	size_t misses = heap->cache->misses;
	const void *bytes = heap->work_left > 0 ? page_cache_peek(heap->cache, address, sizeof word) : NULL;
	if (spend(heap, 1 + (heap->cache->misses - misses) * MISS_WORDS) && bytes)
		memcpy(&word, bytes, sizeof word);
	return word;
}

struct map_header {
	uint64_t map;
	uint8_t words, header_words, used_words, visitor;
	uint16_t instance_type;
	uint8_t is_callable : 2, : 6;
	uint8_t : 2, elements_kind : 6;
	uint32_t : 10, descriptors : 10, : 1, is_dictionary : 1, : 10;
};

static enum v8_kind kind_of_map(const struct v8_heap *heap, const struct map_header *map)
{
	enum v8_kind kind = map->instance_type < MAX_INSTANCE_TYPES ? heap->layout->kinds[map->instance_type]
	                                                            : V8_INVALID;
	/* The range of functions is shorter in some versions. */
	return kind == V8_FUNCTION && !(map->is_callable & 2) ? V8_OBJECT : kind;
}

static bool read_shape(struct v8_heap *heap, uint64_t value, struct v8_shape *shape)
{
	struct map_header map, meta;
	if (!v8_is_object(value) || !v8_read(heap, value - 1, &map, sizeof map) || !v8_is_object(map.map) ||
	    !v8_read(heap, map.map - 1, &meta, sizeof meta) || kind_of_map(heap, &meta) != V8_SHAPE)
		return false;
	*shape = (struct v8_shape){ value,
		                    (uint32_t)heap->shapes.count,
		                    NO_INDEX,
		                    map.instance_type,
		                    .bytes = map.words * WORD,
		                    .header_bytes = MIN(map.header_words, map.words) * WORD,
		                    .descriptors = map.descriptors,
		                    .kind = (uint8_t)kind_of_map(heap, &map),
		                    .is_dictionary = map.is_dictionary,
		                    .has_sparse_elements = map.elements_kind == DICTIONARY_ELEMENTS };
	return true;
}

struct v8_object v8_object_at(struct v8_heap *heap, uint64_t value)
{
	struct v8_object object = { value };
	uint64_t map = v8_field(heap, value, 0);
	uint32_t index = hash_table_get(&heap->shapes.index, map);
	if (index != NO_INDEX) {
		object.shape = heap->shapes.items[index];
	} else if (heap->shapes.count < MAX_SHAPES && read_shape(heap, map, &object.shape)) {
		*hash_table_at(&heap->shapes.index, map) = object.shape.index;
		*ARRAY_PUSH(&heap->shapes) = object.shape;
	}
	return object;
}

enum v8_kind v8_kind_of_shape(struct v8_heap *heap, uint64_t value)
{
	struct v8_shape shape;
	return read_shape(heap, value, &shape) ? shape.kind : V8_INVALID;
}

bool v8_is_hole(struct v8_heap *heap, uint64_t value)
{
	return value == heap->the_hole ||
	       ((value ^ heap->the_hole) < V8_CHUNK_BYTES && v8_kind_of(heap, value) == V8_HOLE);
}

void v8_records_start(struct v8_records *records, uint64_t object, uint64_t offset, uint64_t count,
                      size_t size)
{
	records->address = object - 1 + offset;
	records->left = v8_is_object(object) ? count * size : 0;
	records->size = size;
	records->next = records->count = 0;
}

const uint64_t *v8_records_next(struct v8_heap *heap, struct v8_records *records)
{
	if (records->next == records->count) {
		size_t count = MIN(records->left, ARRAY_SIZE(records->words));
		if (!count || !v8_read(heap, records->address, records->words, count * WORD))
			return NULL;
		records->address += count * WORD;
		records->left -= count;
		records->count = count;
		records->next = 0;
	}
	records->next += records->size;
	return &records->words[records->next - records->size];
}

/* It starts with the numbers of its entries, of those deleted and of all. A prefix follows, which varies. */
void v8_records_of_table(struct v8_heap *heap, struct v8_records *records, uint64_t table, size_t size)
{
	enum { MIN_BEFORE = 3, MAX_BEFORE = 6 };
	uint64_t capacity = v8_count(v8_slot(heap, table, 2)),
		 before = v8_length(heap, table) - capacity * size;
	bool is_table = before >= MIN_BEFORE && before <= MAX_BEFORE && powerof2(capacity);
	v8_records_start(records, table, ARRAY_SLOTS + before * WORD, is_table ? capacity : 0, size);
}

void v8_emit(struct v8_heap *heap, struct managed_reference reference)
{
	if (!reference.role && !v8_is_object(reference.address)) {
		if (reference.kind != REFERENCE_ENTRY)
			return;
		reference.address = 0;
	}
	reference.role |= heap->role;
	if (reference.kind == REFERENCE_ENTRY)
		reference.role |= ROLE_BELOW_ENTRY;
	if (reference.kind == REFERENCE_ANCHOR)
		reference.role &= ~ROLE_BELOW_ENTRY;
	heap->visit(heap->context, &reference);
}

void v8_heap_free(struct v8_heap *heap)
{
	for (size_t i = 0; i < heap->scripts.count; i++)
		free(heap->scripts.items[i].lines.items);
	INDEXED_FREE(heap->chunks);
	INDEXED_FREE(heap->isolates);
	INDEXED_FREE(heap->shapes);
	INDEXED_FREE(heap->types);
	INDEXED_FREE(heap->scripts);
	INDEXED_FREE(heap->anchors);
	INDEXED_FREE(heap->weak_values);
	hash_table_free(&heap->top_scopes);
	hash_table_free(&heap->instances);
	hash_table_free(&heap->passed_keys);
	hash_table_free(&heap->runtime_blocks);
	hash_table_free(&heap->words);
	*heap = (struct v8_heap){ 0 };
}
