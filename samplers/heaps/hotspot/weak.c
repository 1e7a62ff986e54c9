#include "samplers/heaps/hotspot/weak.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/collections.h"
#include "samplers/heaps/hotspot/names.h"

#include <sys/param.h>

enum { MAX_SEARCHED = 32, MAX_ELEMENTS = 4, MAX_ENTRIES = 1024 };

struct search {
	uint64_t ids[MAX_SEARCHED], to;
	size_t count;
	bool is_found;
};

static void enqueue(struct search *search, uint64_t id)
{
	search->is_found |= id == search->to;
	if (id && search->count < MAX_SEARCHED)
		search->ids[search->count++] = id;
}

bool hotspot_leads_to(struct hotspot_heap *heap, uint64_t from, uint64_t to)
{
	struct search search = { .to = to };
	if (!to)
		return false;
	enqueue(&search, from);
	for (size_t i = 0; i < search.count && !search.is_found; i++) {
		struct hotspot_object object = hotspot_object(heap, search.ids[i]);
		const struct hotspot_class *class = object.class;
		if (!class || hotspot_is(object, KNOWN_TEXT))
			continue;
		if (class->loader != NO_INDEX)
			search.is_found |= heap->loaders.items[class->loader].object.id == to;
		for (uint32_t k = 0; k < MIN(object.length, MAX_ELEMENTS); k++)
			enqueue(&search, hotspot_element_id(heap, object, k));
		for (const struct reference_run *run = class->runs; run < class->runs + class->run_count;
		     run++)
			for (uint32_t k = 0; k < MIN(run->count, MAX_SEARCHED); k++)
				enqueue(&search, hotspot_load(heap, object.id,
				                              run->offset + k * heap->layout->oop_bytes));
	}
	return search.is_found;
}

/* A ThreadLocal in a static field of its value's own loader keeps that loader, and so itself. */
static bool pins_its_loader(struct hotspot_heap *heap, uint64_t key, uint64_t value)
{
	const struct hotspot_class *class = hotspot_object(heap, value).class;
	return class && class->loader != NO_INDEX &&
	       heap->loaders.items[class->loader].scope == LOADER_ONE_OF_MANY &&
	       hotspot_is(hotspot_object(heap, key), KNOWN_THREAD_LOCAL);
}

struct weak_entries {
	struct managed_reference *items; /* those that keep their own keys */
	size_t count, capacity, visited;
	bool are_held_by_keys;
};

static void take_entry(struct hotspot_heap *heap, void *context, uint64_t id, uint32_t entry)
{
	struct weak_entries *entries = context;
	struct hotspot_object node = hotspot_object(heap, id);
	if (!hotspot_is(node, KNOWN_WEAK_NODE))
		return;
	uint64_t key = hotspot_load(heap, id, heap->referent),
		 value = hotspot_field_id(heap, node, WEAK_NODE_VALUE);
	entries->visited++;
	if (hotspot_leads_to(heap, value, key) || (key && pins_its_loader(heap, key, value)))
		*ARRAY_PUSH(entries) =
			(struct managed_reference){ value, .entry = entry, .kind = REFERENCE_ENTRY };
	else if (key && !entries->are_held_by_keys)
		hotspot_emit(heap, (struct managed_reference){ value, hotspot_name(NAME_VALUE, NULL, 0),
		                                               .kind = REFERENCE_VARIABLE, .key = key });
}

void hotspot_emit_weak_entries(struct hotspot_heap *heap, struct hotspot_object map, uint16_t role)
{
	struct weak_entries entries = { .are_held_by_keys = role & ROLE_OF_A_THREAD };
	uint64_t count = hotspot_count_entries(heap, map);
	hotspot_visit_entries(heap, map, &(struct entry_walk){ count, MAX_ENTRIES, take_entry, &entries });
	bool is_sample = count > MAX_ENTRIES || hotspot_found_too_few(entries.visited, count);
	if (is_sample && entries.count)
		hotspot_emit(heap, (struct managed_reference){
					   .entry = (uint32_t)(count * entries.count / entries.visited),
					   .kind = REFERENCE_TOTAL });
	for (size_t i = 0; i < entries.count; i++) {
		entries.items[i].entry = is_sample ? entries.items[i].entry : (uint32_t)i;
		hotspot_emit(heap, entries.items[i]);
	}
	free(entries.items);
}
