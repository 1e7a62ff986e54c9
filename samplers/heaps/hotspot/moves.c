#include "samplers/heaps/hotspot/moves.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/classes.h"
#include "samplers/timing.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_SPACES = 1 << 16,
	MAX_MOVING = 500000,
	MAX_WORK = 400000000, /* in reads from the cache */
	MIN_WORK = 20000000,  /* and one more for each byte that the heap may have */
	MISS_WORK = 100,
	MAX_WAITS = 1500,
	MAX_RELOCATIONS = 8, /* in a row, each overtaken by the next collection */
	STATE_BYTES = 128,
	FORWARDED = 3, /* the low bits of the header of an object that has been copied */
	FEW = 64,
	OBJECTS_PER_INVALID = 100,
};
static const double WAIT_S = 0.002;

struct old_space {
	uint64_t address; /* of the JVM's record of it */
	uint64_t top;     /* when the trace began; 0 if it was not old */
	bool is_visited;
};

struct moving_object {
	uint64_t address;       /* 0 once its slot no longer leads to it */
	uint64_t owner, offset; /* of that slot. A root has no owner */
	const struct hotspot_class *class;
	uint32_t length;
	uint32_t stamp; /* of the page with the slot. An older copy of its own page may not show it yet */
};

uint64_t hotspot_decode(const struct hotspot_layout *layout, uint64_t reference)
{
	return layout->oop_bytes == WORD || !reference ? reference
	                                               : layout->oop_base + (reference << layout->oop_shift);
}

static bool is_in_heap(const struct hotspot_layout *layout, uint64_t address)
{
	return address % WORD == 0 && address - layout->heap_start < layout->heap_bytes;
}

static struct moving_object *moving_of(const struct hotspot_heap *heap, uint64_t id)
{
	return id % WORD == ID_MOVING ? &heap->moving.items[id >> ID_SHIFT] : NULL;
}

static uint64_t address_of(const struct hotspot_heap *heap, uint64_t id)
{
	return moving_of(heap, id) ? moving_of(heap, id)->address : id % WORD ? 0 : id;
}

static bool is_old(struct hotspot_heap *heap, uint64_t address)
{
	uint64_t index = (address - heap->old_start) >> heap->space_shift;
	if (index >= heap->spaces.count || address >= heap->spaces.items[index].top)
		return false;
	heap->spaces.items[index].is_visited = true;
	return true;
}

static bool read_cached(struct hotspot_heap *heap, uint64_t address, void *out, size_t length)
{
	size_t misses = heap->cache->misses;
	bool is_read =
		heap->work_left > 0 && !heap->is_torn && page_cache_read(heap->cache, address, out, length);
	heap->work_left -= 1 + (int64_t)(length / 16 + MISS_WORK * (heap->cache->misses - misses));
	return is_read;
}

static bool read_within(struct hotspot_heap *heap, uint64_t id, uint64_t offset, void *out, size_t length)
{
	const struct moving_object *moving = moving_of(heap, id);
	uint64_t address = address_of(heap, id);
	if (!address)
		return false;
	/* Its slot may lead to a shorter array by now. */
	if (moving && moving->class && moving->class->element_bytes &&
	    offset + length > moving->class->bytes + (uint64_t)moving->length * moving->class->element_bytes)
		return false;
	if (moving) {
		page_cache_forget_before(heap->cache, address + offset, moving->stamp);
		page_cache_forget_before(heap->cache, address + offset + length - 1, moving->stamp);
	}
	return read_cached(heap, address + offset, out, length);
}

static uint64_t read_slot(struct hotspot_heap *heap, uint64_t owner, uint64_t offset)
{
	uint64_t value = 0;
	if (!owner)
		return read_cached(heap, offset, &value, sizeof value) ? value : 0;
	return read_within(heap, owner, offset, &value, heap->layout->oop_bytes)
	               ? hotspot_decode(heap->layout, value)
	               : 0;
}

static struct hotspot_object read_header(struct hotspot_heap *heap, uint64_t id)
{
	const struct hotspot_layout *layout = heap->layout;
	struct hotspot_object object = { id };
	uint64_t header[2] = { 0 };
	if (!read_within(heap, id, 0, header, layout->header_bytes) || (header[0] & FORWARDED) == FORWARDED)
		return object;
	uint64_t narrow = layout->header_bytes == 8 ? header[0] >> layout->at.compact_class_shift : header[1];
	object.class = hotspot_class(heap, layout->header_bytes == 16
	                                           ? narrow
	                                           : layout->klass_base + (narrow << layout->klass_shift));
	if (object.class && object.class->element_bytes &&
	    (!read_within(heap, id, layout->header_bytes, &object.length, sizeof object.length) ||
	     (uint64_t)object.length * object.class->element_bytes > layout->heap_bytes))
		object.class = NULL;
	return object;
}

/* False during a collection. Both are read at once, and the count of full collections follows that of all. */
static bool read_collections(const struct hotspot_heap *heap, struct collections *out)
{
	const struct hotspot_entries *at = &heap->layout->at;
	char bytes[STATE_BYTES];
	if (at->heap_is_collecting >= sizeof bytes || at->heap_collections > sizeof bytes - sizeof *out ||
	    memory_read(heap->target->process, heap->layout->heap, bytes, sizeof bytes) != sizeof bytes)
		return false;
	memcpy(out, bytes + at->heap_collections, sizeof *out);
	return !bytes[at->heap_is_collecting];
}

static bool await_collection(struct hotspot_heap *heap)
{
	for (int waits = 0; !read_collections(heap, &heap->collections); waits++) {
		if (waits == MAX_WAITS || memory_next_resident(heap->target->process, heap->layout->heap,
		                                               heap->layout->heap + 1) != heap->layout->heap)
			return false;
		pause_for(WAIT_S);
	}
	page_cache_clear(heap->cache);
	return true;
}

static bool has_collected(struct hotspot_heap *heap)
{
	struct collections now;
	heap->checked_misses = heap->cache->misses;
	return !read_collections(heap, &now) || now.all != heap->collections.all;
}

/* G1 frees a humongous region in a young collection, so that is not old. */
static uint64_t read_old_top(struct hotspot_heap *heap, uint64_t space)
{
	const struct hotspot_old_entries *old = &heap->layout->old;
	return space && (heap->layout->collector != HOTSPOT_G1 ||
	                 hotspot_native(heap, space + old->type, 4) & (old->old_mask | old->archive_mask))
	               ? hotspot_native(heap, space + old->top, WORD)
	               : 0;
}

static void add_space(struct hotspot_heap *heap, uint64_t space)
{
	*ARRAY_PUSH(&heap->spaces) = (struct old_space){ space, read_old_top(heap, space) };
}

static void read_spaces(struct hotspot_heap *heap)
{
	const struct hotspot_layout *layout = heap->layout;
	const struct hotspot_old_entries *old = &layout->old;
	uint64_t generation = old->generation + (layout->collector == HOTSPOT_PARALLEL ? 0 : layout->heap);
	heap->spaces.count = 0;
	if (layout->collector != HOTSPOT_G1) {
		uint64_t space =
			hotspot_native(heap, hotspot_native(heap, generation, WORD) + old->space, WORD);
		heap->old_start = hotspot_native(heap, space + old->bottom, WORD);
		heap->space_shift = 63;
		add_space(heap, space);
		return;
	}
	uint64_t table = generation + old->table,
		 items = hotspot_native(heap, table + old->table_items, WORD),
		 count = hotspot_native(heap, table + old->table_count, WORD);
	heap->old_start = layout->heap_start;
	heap->space_shift = hotspot_native(heap, table + old->table_shift, 4) % 64;
	for (uint64_t i = 0; i < MIN(count, MAX_SPACES); i++)
		add_space(heap, hotspot_native(heap, items + i * WORD, WORD));
}

static bool has_freed_a_space(struct hotspot_heap *heap)
{
	for (struct old_space *space = heap->spaces.items; space != heap->spaces.items + heap->spaces.count;
	     space++) {
		if (!space->top || read_old_top(heap, space->address) >= space->top)
			continue;
		if (space->is_visited)
			return true;
		space->top = 0;
	}
	return false;
}

static uint32_t stamp_of(const struct hotspot_heap *heap, uint64_t owner, uint64_t offset)
{
	return page_cache_stamp(heap->cache, address_of(heap, owner) + offset);
}

static void relocate(struct hotspot_heap *heap, uint32_t index)
{
	struct moving_object *moving = &heap->moving.items[index];
	const struct hotspot_class *class = moving->class;
	uint64_t address = read_slot(heap, moving->owner, moving->offset);
	moving->address = is_in_heap(heap->layout, address) ? address : 0;
	moving->stamp = stamp_of(heap, moving->owner, moving->offset);
	if (class) {
		struct hotspot_object now = read_header(heap, (uint64_t)index << ID_SHIFT | ID_MOVING);
		moving->address = now.class == class ? moving->address : 0;
		moving->length = now.length;
	}
	if (moving->address && hash_table_get(&heap->moving.index, address) == NO_INDEX)
		*hash_table_at(&heap->moving.index, address) = index;
}

static void follow_collection(struct hotspot_heap *heap)
{
	uint32_t full = heap->collections.full;
	int tries = 0;
	do {
		heap->is_torn = tries++ == MAX_RELOCATIONS || !await_collection(heap) ||
		                heap->collections.full != full || has_freed_a_space(heap);
		hash_table_free(&heap->moving.index);
		heap->moving.index = (struct hash_table){ 0 };
		for (uint32_t i = 0; i < heap->moving.count && !heap->is_torn; i++)
			relocate(heap, i);
	} while (!heap->is_torn && has_collected(heap));
}

/* Whether no collection has run since the last check. If one has, the young objects are relocated and the
 * caller must read again. */
static bool is_current(struct hotspot_heap *heap)
{
	if (heap->is_torn || heap->checked_misses == heap->cache->misses || !has_collected(heap))
		return true;
	follow_collection(heap);
	return false;
}

bool hotspot_read(struct hotspot_heap *heap, uint64_t id, uint64_t offset, void *out, size_t length)
{
	for (;;) {
		bool is_read = read_within(heap, id, offset, out, length);
		if (!moving_of(heap, id) || is_current(heap))
			return is_read;
	}
}

static uint64_t load(struct hotspot_heap *heap, uint64_t owner, uint64_t offset)
{
	uint64_t address;
	bool was_old;
	do {
		address = read_slot(heap, owner, offset);
		was_old = address && is_old(heap, address);
	} while ((moving_of(heap, owner) || (address && !was_old)) && !is_current(heap));
	if (!is_in_heap(heap->layout, address))
		return 0;
	if (was_old)
		return address;
	uint32_t *index = hash_table_at(&heap->moving.index, address);
	if (*index == NO_INDEX) {
		if (heap->moving.count >= MAX_MOVING)
			heap->work_left = 0;
		*index = (uint32_t)heap->moving.count;
		*ARRAY_PUSH(&heap->moving) = (struct moving_object){ address, owner, offset,
			                                             .stamp = stamp_of(heap, owner, offset) };
	}
	return (uint64_t)*index << ID_SHIFT | ID_MOVING;
}

uint64_t hotspot_load(struct hotspot_heap *heap, uint64_t id, uint64_t offset)
{
	return id && offset ? load(heap, id, offset) : 0;
}

uint64_t hotspot_load_root(struct hotspot_heap *heap, uint64_t address)
{
	return address ? load(heap, 0, address) : 0;
}

struct hotspot_object hotspot_object(struct hotspot_heap *heap, uint64_t id)
{
	struct moving_object *moving = moving_of(heap, id);
	struct hotspot_object object;
	do
		object = read_header(heap, id);
	while ((moving || (id && !object.class)) && !is_current(heap));
	if (moving && object.class) {
		moving->class = object.class;
		moving->length = object.length;
	}
	uint64_t address = address_of(heap, id);
	if (object.class || !address || heap->role & ROLE_CONSERVATIVE)
		return object;
	if (page_cache_peek(heap->cache, address, WORD))
		heap->invalid++;
	else
		heap->unreadable++;
	return object;
}

void hotspot_forget(struct hotspot_heap *heap, uint64_t id, uint64_t offset)
{
	page_cache_forget(heap->cache, address_of(heap, id) + offset);
}

bool hotspot_is_lost(const struct hotspot_heap *heap, uint64_t id)
{
	return moving_of(heap, id) && !address_of(heap, id);
}

bool hotspot_may_be_object(struct hotspot_heap *heap, uint64_t address)
{
	return is_in_heap(heap->layout, address) && read_header(heap, address).class;
}

/* The links get no ids, as there may be millions. After a collection it goes on from the last old one. */
int64_t hotspot_count_links(struct hotspot_heap *heap, uint64_t id, uint64_t offset)
{
	int64_t count = 0, safe_count = 0;
	for (uint64_t link = address_of(heap, id), safe = id; link;) {
		uint64_t next = read_slot(heap, link, offset);
		/* It may be younger than the copy of its page. */
		if (next && !is_old(heap, next))
			page_cache_forget_before(heap->cache, next + offset, stamp_of(heap, link, offset));
		if (!is_current(heap)) {
			link = address_of(heap, safe), count = safe_count;
			continue;
		}
		if (next == link)
			return -1;
		if (is_old(heap, link)) {
			safe = link;
			safe_count = count;
		}
		count++;
		link = is_in_heap(heap->layout, next) && next != address_of(heap, id) ? next : 0;
	}
	return count;
}

static int64_t all_work(const struct hotspot_heap *heap)
{
	return MIN_WORK + (int64_t)MIN(heap->layout->heap_bytes, MAX_WORK - MIN_WORK);
}

bool hotspot_may_search(const struct hotspot_heap *heap)
{
	return !heap->is_torn && heap->moving.count < MAX_MOVING * 2 / 3 &&
	       heap->work_left > all_work(heap) / 3;
}

void hotspot_forget_ids(struct hotspot_heap *heap, size_t count)
{
	if (count == heap->moving.count)
		return;
	heap->moving.count = count;
	hash_table_keep_below(&heap->moving.index, (uint32_t)count);
}

static int fail_as_moved(struct error *why)
{
	return error_set(why, -EAGAIN, "a collection moved its objects while they were read");
}

int hotspot_moves_begin(struct hotspot_heap *heap, struct error *why)
{
	heap->work_left = all_work(heap);
	for (int tries = 0; tries < MAX_RELOCATIONS && await_collection(heap); tries++) {
		read_spaces(heap);
		if (!has_collected(heap))
			return 0;
	}
	return fail_as_moved(why);
}

int hotspot_moves_end(struct hotspot_heap *heap, struct error *why)
{
	size_t tolerated = FEW + heap->inspected / OBJECTS_PER_INVALID;
	if (heap->moving.count > MAX_MOVING)
		return error_set(why, -EAGAIN, "too many of its objects are young");
	if (heap->work_left <= 0)
		return error_set(why, -E2BIG, "its objects take too long to follow");
	is_current(heap);
	if (!heap->is_torn && heap->unreadable > tolerated)
		return error_set(why, -EAGAIN, "much of its heap is in swap");
	if (!heap->is_torn && heap->invalid > tolerated)
		return error_set(why, -EAGAIN, "too many of its references lead to no object");
	return heap->is_torn ? fail_as_moved(why) : 0;
}
