#include "samplers/heaps/hotspot/heap.h"

#include "lib/base/alloc.h"

enum { FILE_READ_WORK = 200 };

bool hotspot_read_native(struct hotspot_heap *heap, uint64_t address, void *out, size_t length)
{
	if (--heap->work_left <= 0 || address < PAGE_BYTES)
		return false;
	if (page_cache_read(heap->cache, address, out, length))
		return true;
	heap->work_left -= FILE_READ_WORK;
	return memory_read_constant(heap->target->process, heap->target->layout, address, out, length) ==
	       length;
}

uint64_t hotspot_native(struct hotspot_heap *heap, uint64_t address, size_t bytes)
{
	uint64_t value = 0;
	return hotspot_read_native(heap, address, &value, bytes) ? value : 0;
}

uint32_t hotspot_type(struct hotspot_heap *heap, struct managed_type type)
{
	uint32_t *index = hash_table_at(&heap->types.index, hash_text(type.role, type.name));
	if (*index != NO_INDEX) {
		free(type.name);
		return *index;
	}
	*ARRAY_PUSH(&heap->types) = type;
	return *index = (uint32_t)heap->types.count - 1;
}

void hotspot_emit(struct hotspot_heap *heap, struct managed_reference reference)
{
	if (reference.address && hash_table_get(&heap->threads.index, reference.address) != NO_INDEX)
		reference.address = 0;
	reference.role |= heap->role & ROLE_CONSERVATIVE;
	if (reference.address || reference.kind == REFERENCE_ENTRY || reference.kind == REFERENCE_TOTAL)
		heap->visit(heap->context, &reference);
}

void hotspot_heap_free(struct hotspot_heap *heap)
{
	for (size_t i = 0; i < heap->classes.count; i++)
		free(heap->classes.items[i]);
	for (size_t i = 0; i < heap->types.count; i++)
		free(heap->types.items[i].name);
	INDEXED_FREE(heap->spaces);
	INDEXED_FREE(heap->moving);
	INDEXED_FREE(heap->classes);
	INDEXED_FREE(heap->types);
	INDEXED_FREE(heap->loaders);
	INDEXED_FREE(heap->threads);
	INDEXED_FREE(heap->groups);
	INDEXED_FREE(heap->thread_values);
	INDEXED_FREE(heap->locals);
	INDEXED_FREE(heap->owners);
}
