#include "samplers/heaps/hotspot/threads.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/collections.h"
#include "samplers/heaps/hotspot/names.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_THREADS = 1 << 16,
	MAX_VALUES_OF_THREAD = 1024,
	MAX_VALUES = 200000,
	MAX_STACK_BYTES = 1 << 20,
	RUNNING_STACK_BYTES = 32 << 10,
	MAX_CHUNK_WORDS = 4096,
};

struct thread_value {
	uint64_t id;
	uint32_t next; /* of the same ThreadLocal */
};

/* The end of a thread's name may be the user's data, so only the start that /proc shows to anyone is used.
 * Numbers become *, so that a pool's threads form one group. */
static struct thread_group name_group(struct hotspot_heap *heap, struct hotspot_object thread)
{
	struct thread_group group = { "", NO_INDEX };
	char name[THREAD_NAME_BYTES] = "";
	size_t length =
		hotspot_string(heap, hotspot_field_object(heap, thread, THREAD_NAME), name, sizeof name - 1);
	for (size_t i = 0, end, out = 0; i < length; i = end) {
		bool has_digit = false;
		for (end = i; isalnum((unsigned char)name[end]); end++)
			has_digit |= isdigit((unsigned char)name[end]) != 0;
		size_t letters =
			strspn(name + i, "0123456789abcdef") >= end - i ? 0 : strcspn(name + i, "0123456789");
		end = MAX(end, i + 1);
		size_t kept = has_digit ? letters : end - i;
		memcpy(group.name + out, name + i, kept);
		out += kept;
		if (has_digit)
			group.name[out++] = '*';
	}
	/* How much of it fits depends on the length of its numbers. */
	char *star = length == sizeof name - 1 ? strchr(group.name, '*') : NULL;
	if (star)
		star[1] = '\0';
	return group;
}

static void take_value(struct hotspot_heap *heap, void *context, uint64_t id, uint32_t entry)
{
	struct hotspot_object node = hotspot_object(heap, id);
	uint64_t key = hotspot_is(node, KNOWN_WEAK_NODE) ? hotspot_load(heap, id, heap->referent) : 0;
	if (!key || heap->thread_values.count == MAX_VALUES)
		return;
	struct thread_value value = { hotspot_field_id(heap, node, WEAK_NODE_VALUE),
		                      hash_table_get(&heap->thread_values.index, key) };
	*hash_table_at(&heap->thread_values.index, key) = (uint32_t)heap->thread_values.count;
	*ARRAY_PUSH(&heap->thread_values) = value;
}

static void add_thread(struct hotspot_heap *heap, uint64_t address)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t slot = address + at->thread_object;
	struct hotspot_object thread = hotspot_object(
		heap, hotspot_load_root(heap, at->first_thread ? slot : hotspot_native(heap, slot, WORD)));
	if (!hotspot_is(thread, KNOWN_THREAD) || hash_table_get(&heap->threads.index, thread.id) != NO_INDEX)
		return;
	struct thread_group named = name_group(heap, thread);
	uint32_t index = (uint32_t)heap->threads.count,
		 *group = hash_table_at(&heap->groups.index, hash_text(0, named.name));
	if (*group == NO_INDEX) {
		*group = (uint32_t)heap->groups.count;
		named.first = index;
		*ARRAY_PUSH(&heap->groups) = named;
	} else {
		heap->threads.items[heap->groups.items[*group].last].next = index;
	}
	heap->groups.items[*group].last = *hash_table_at(&heap->threads.index, thread.id) = index;
	*ARRAY_PUSH(&heap->threads) = (struct hotspot_thread){ address, thread.id, *group, NO_INDEX };
	for (unsigned field = THREAD_LOCALS; field <= THREAD_INHERITED; field++) {
		struct hotspot_object map = hotspot_field_object(heap, thread, field);
		if (hotspot_is(map, KNOWN_WEAK_HASH))
			hotspot_visit_entries(heap, map,
			                      &(struct entry_walk){ hotspot_count_entries(heap, map),
			                                            MAX_VALUES_OF_THREAD, take_value });
	}
}

/* The JVM frees its list when a thread starts or ends, so that is copied first. */
void hotspot_threads_read(struct hotspot_heap *heap)
{
	const struct hotspot_entries *at = &heap->layout->at;
	SCOPED uint64_t *threads = xcalloc(MAX_THREADS, sizeof *threads);
	size_t count = 0;
	page_cache_clear(heap->cache);
	if (at->first_thread) {
		for (uint64_t thread = hotspot_native(heap, at->first_thread, WORD);
		     thread && count < MAX_THREADS;
		     thread = hotspot_native(heap, thread + at->thread_next, WORD))
			threads[count++] = thread;
	} else {
		uint64_t list = hotspot_native(heap, at->threads, WORD);
		count = hotspot_native(heap, list + at->threads_count, 4);
		count = MIN(count, MAX_THREADS);
		hotspot_read_native(heap, hotspot_native(heap, list + at->threads_items, WORD), threads,
		                    count * WORD);
	}
	for (size_t i = 0; i < count; i++)
		add_thread(heap, threads[at->first_thread ? count - 1 - i : i]);
	heap->is_torn |= !heap->threads.count;
}

void hotspot_emit_thread_group(struct hotspot_heap *heap, uint32_t group)
{
	for (uint32_t i = heap->groups.items[group].first, entry = 0; i != NO_INDEX;
	     i = heap->threads.items[i].next)
		heap->visit(heap->context,
		            &(struct managed_reference){ heap->threads.items[i].id, .entry = entry++,
		                                         .kind = REFERENCE_ENTRY });
}

void hotspot_emit_thread_values(struct hotspot_heap *heap, struct hotspot_object thread_local)
{
	for (uint32_t i = hash_table_get(&heap->thread_values.index, thread_local.id), entry = 0;
	     i != NO_INDEX; i = heap->thread_values.items[i].next)
		hotspot_emit(heap, (struct managed_reference){ heap->thread_values.items[i].id,
		                                               .entry = entry++, .kind = REFERENCE_ENTRY });
}

static const struct hotspot_thread *find_thread(const struct hotspot_heap *heap, uint64_t id)
{
	uint32_t index = hash_table_get(&heap->threads.index, id);
	return index == NO_INDEX ? NULL : &heap->threads.items[index];
}

uint64_t hotspot_stack_bytes(struct hotspot_heap *heap, struct hotspot_object thread)
{
	const struct hotspot_thread *live = find_thread(heap, thread.id);
	const struct hotspot_entries *at = &heap->layout->at;
	if (!live)
		return 0;
	uint64_t base = hotspot_native(heap, live->address + at->thread_stack_base, WORD);
	uint64_t bytes = hotspot_native(heap, live->address + at->thread_stack_bytes, WORD);
	bytes = MIN(bytes, MAX_STACK_BYTES);
	return bytes ? memory_backed_bytes(heap->target->process, base - bytes, bytes) : 0;
}

/* A frame also points into what its objects hold. So the program's own objects go first, and arrays last. */
static void emit_local(struct hotspot_heap *heap, const struct hotspot_thread *thread, uint64_t slot)
{
	struct hotspot_object object = hotspot_object(heap, hotspot_load_root(heap, slot));
	if (!object.class)
		return;
	uint32_t *index =
		hash_table_at(&heap->locals.index, (uint64_t)thread->group << 32 | object.class->type);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->locals.count;
		*ARRAY_PUSH(&heap->locals) = (struct frame_slot){ thread->address, slot, object.class->type };
	}
	hotspot_emit(heap,
	             (struct managed_reference){
			     object.id, hotspot_name(NAME_LOCAL, NULL, *index), .kind = REFERENCE_VARIABLE,
			     .is_last_resort = heap->types.items[object.class->type].role != TYPE_OWN,
			     .key = object.class->element_bytes ? thread->id : 0 });
}

/* The stack is scanned conservatively. A stale reference does little harm, since dead objects do not grow.
 * Only a thread that is not running Java code has saved its stack pointer. */
static void emit_stack(struct hotspot_heap *heap, const struct hotspot_thread *thread)
{
	const struct hotspot_entries *at = &heap->layout->at;
	page_cache_forget(heap->cache, thread->address + at->thread_anchor);
	uint64_t base = hotspot_native(heap, thread->address + at->thread_stack_base, WORD),
		 pointer = hotspot_native(heap, thread->address + at->thread_anchor, WORD), word;
	uint64_t bytes = pointer ? MIN(base - pointer, MAX_STACK_BYTES) : RUNNING_STACK_BYTES;
	heap->role |= ROLE_CONSERVATIVE;
	for (uint64_t depth = WORD; depth <= bytes && --heap->work_left > 0; depth += WORD) {
		if (!page_cache_read(heap->cache, base - depth, &word, sizeof word))
			depth += (base - depth) % PAGE_BYTES;
		else if (hotspot_may_be_object(heap, word))
			emit_local(heap, thread, base - depth);
	}
}

void hotspot_emit_thread(struct hotspot_heap *heap, struct hotspot_object thread)
{
	const struct hotspot_thread *live = find_thread(heap, thread.id);
	for (unsigned field = THREAD_NAME; field <= THREAD_HOLDER; field++)
		hotspot_emit(
			heap,
			(struct managed_reference){
				hotspot_field_id(heap, thread, field),
				hotspot_name(NAME_FIELD, thread.class, thread.class->fields[field].offset),
				.role = live ? ROLE_OF_A_THREAD : 0,
				.kind = field == THREAD_HOLDER ? REFERENCE_HIDDEN : REFERENCE_FIELD });
	if (live)
		emit_stack(heap, live);
}

/* The first collection that meets a chunk compresses its references where they are. */
void hotspot_emit_stack_chunk(struct hotspot_heap *heap, struct hotspot_object chunk)
{
	uint32_t words = (uint32_t)hotspot_field_number(heap, chunk, STACK_CHUNK_WORDS),
		 top = (uint32_t)hotspot_field_number(heap, chunk, STACK_CHUNK_POINTER);
	heap->role |= ROLE_CONSERVATIVE;
	for (uint64_t i = words; i > top && words - i < MAX_CHUNK_WORDS; i--) {
		uint64_t offset = chunk.class->bytes + (i - 1) * WORD, value = 0;
		if (hotspot_read(heap, chunk.id, offset, &value, heap->layout->oop_bytes) &&
		    hotspot_may_be_object(heap, hotspot_decode(heap->layout, value)))
			hotspot_emit(heap, (struct managed_reference){
						   hotspot_load(heap, chunk.id, offset),
						   hotspot_name(NAME_SUSPENDED_LOCAL, NULL, 0),
						   .kind = REFERENCE_VARIABLE, .is_last_resort = true });
	}
}
