#include "samplers/heaps/v8/moves.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <errno.h>

enum { MAX_CHUNKS = 1 << 18, MAX_ISOLATES = 1024, MAX_EPOCH = UINT16_MAX >> ROLE_EPOCH_SHIFT };
enum { FEW_TORN = 64, OBJECTS_PER_TORN = 100, WATCH_WORDS = 64 };
static const double WATCH_INTERVAL_S = 0.0005;

void v8_add_chunk(struct v8_heap *heap, const struct v8_chunk *chunk)
{
	*hash_table_at(&heap->chunks.index, chunk->start) = (uint32_t)heap->chunks.count;
	*ARRAY_PUSH(&heap->chunks) = *chunk;
	uint32_t index = hash_table_get(&heap->isolates.index, chunk->heap);
	if (index == NO_INDEX && chunk->heap && heap->isolates.count < MAX_ISOLATES) {
		index = *hash_table_at(&heap->isolates.index, chunk->heap) = (uint32_t)heap->isolates.count;
		*ARRAY_PUSH(&heap->isolates) = (struct v8_isolate){ chunk->heap };
	}
	if (index != NO_INDEX && chunk->semispace == V8_TO_SPACE &&
	    !heap->isolates.items[index].sentinel.semispace)
		heap->isolates.items[index].sentinel = *chunk;
}

/* Its `bytes` are 0 if there is none. */
static struct v8_chunk chunk_at(struct v8_heap *heap, uint64_t value)
{
	struct v8_chunk chunk = { value & ~(V8_CHUNK_BYTES - 1) }, found;
	uint32_t index = hash_table_get(&heap->chunks.index, chunk.start);
	if (index != NO_INDEX) {
		heap->chunks.items[index].is_visited = true;
		return heap->chunks.items[index];
	}
	if (heap->chunks.count < MAX_CHUNKS) {
		chunk = v8_chunk_read(heap->target->process, chunk.start, &found) ? found : chunk;
		v8_add_chunk(heap, &chunk);
	}
	return chunk;
}

static struct v8_chunk read_again(struct v8_heap *heap, struct v8_chunk chunk)
{
	struct v8_chunk now;
	heap->work_left -= WATCH_WORDS;
	chunk.semispace =
		v8_chunk_read(heap->target->process, chunk.start, &now) ? now.semispace : V8_NOT_YOUNG;
	return chunk;
}

/* A chunk leaves the young generation when that shrinks, or when it is promoted as a whole. */
static void replace_sentinel(struct v8_heap *heap, struct v8_isolate *isolate)
{
	for (size_t i = 0; i < heap->chunks.count && !isolate->sentinel.semispace; i++)
		if (heap->chunks.items[i].heap == isolate->heap && heap->chunks.items[i].semispace)
			isolate->sentinel = read_again(heap, heap->chunks.items[i]);
}

/* Starts a new epoch if the isolate has had a scavenge. */
static void watch(struct v8_heap *heap, struct v8_isolate *isolate)
{
	double now_s = clock_seconds(CLOCK_MONOTONIC);
	enum v8_semispace semispace = isolate->sentinel.semispace;
	if (!semispace || now_s - isolate->watched_s < WATCH_INTERVAL_S)
		return;
	isolate->watched_s = now_s;
	isolate->sentinel = read_again(heap, isolate->sentinel);
	if (isolate->sentinel.semispace == semispace)
		return;
	replace_sentinel(heap, isolate);
	heap->epoch += heap->epoch < MAX_EPOCH;
	isolate->scavenges[1] = isolate->scavenges[0];
	isolate->scavenges[0] = heap->epoch;
	page_cache_clear(heap->cache);
}

/* In the place of its map, an object that has moved has its new address. */
static struct v8_object follow_move(struct v8_heap *heap, uint64_t value)
{
	uint64_t address = v8_field(heap, value, 0);
	return v8_object_at(heap, address % WORD ? 0 : address + 1);
}

bool v8_locate(struct v8_heap *heap, uint64_t value, uint16_t role)
{
	struct v8_chunk chunk = v8_is_object(value) ? chunk_at(heap, value) : (struct v8_chunk){ .bytes = 1 };
	heap->torn += !chunk.bytes;
	heap->isolate = hash_table_get(&heap->isolates.index, chunk.heap);
	if (heap->isolate == NO_INDEX)
		return false;
	struct v8_isolate *isolate = &heap->isolates.items[heap->isolate];
	unsigned read_in = role >> ROLE_EPOCH_SHIFT;
	watch(heap, isolate);
	if (chunk.semispace && isolate->scavenges[1] > read_in)
		return false;
	heap->object = v8_object_at(heap, value);
	/* What an old copy points to is as old as itself. */
	unsigned epoch = chunk.semispace && heap->object.shape.kind ? read_in : heap->epoch;
	heap->role = (uint16_t)((role & ROLE_BELOW_ENTRY) | epoch << ROLE_EPOCH_SHIFT);
	if (!heap->object.shape.kind)
		heap->object = follow_move(heap, value);
	heap->inspected++;
	heap->torn += !heap->object.shape.kind && !chunk.semispace;
	return heap->object.shape.kind != V8_INVALID;
}

static bool is_array(enum v8_kind kind)
{
	return kind == V8_FIXED_ARRAY || kind == V8_DOUBLE_ARRAY || kind == V8_IGNORED;
}

uint64_t v8_backing_store(struct v8_heap *heap, uint64_t object, unsigned offset)
{
	uint64_t value = v8_field(heap, object, offset);
	struct v8_object store = v8_object_at(heap, value);
	/* A filler, which is what trimming leaves, has a size of its own. */
	if (!v8_is_object(value) || (is_array(store.shape.kind) && !store.shape.bytes))
		return v8_is_object(value) ? value : 0;
	page_cache_forget(heap->cache, object - 1 + offset);
	value = v8_field(heap, object, offset);
	page_cache_forget(heap->cache, value);
	store = v8_object_at(heap, value);
	store = store.shape.kind ? store : follow_move(heap, value);
	return is_array(store.shape.kind) && !store.shape.bytes ? store.value : 0;
}

/* A major collection empties sparse chunks, and gives them up or to the young generation. */
static bool has_freed_a_chunk(const struct v8_heap *heap)
{
	struct v8_chunk now;
	for (size_t i = 0; i < heap->chunks.count; i++) {
		const struct v8_chunk *chunk = &heap->chunks.items[i];
		if (chunk->is_visited && chunk->heap && !chunk->semispace && chunk->bytes == V8_CHUNK_BYTES &&
		    (!v8_chunk_read(heap->target->process, chunk->start, &now) || now.semispace))
			return true;
	}
	return false;
}

int v8_check_moves(const struct v8_heap *heap, struct error *why)
{
	if (heap->work_left <= 0)
		return error_set(why, -E2BIG, "its objects take too long to follow");
	if (heap->epoch == MAX_EPOCH || heap->torn > FEW_TORN + heap->inspected / OBJECTS_PER_TORN ||
	    has_freed_a_chunk(heap))
		return error_set(why, -EAGAIN, "a collection moved its objects while they were read");
	return 0;
}
