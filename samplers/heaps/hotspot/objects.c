#include "samplers/heaps/hotspot/objects.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/cleaners.h"
#include "samplers/heaps/hotspot/collections.h"
#include "samplers/heaps/hotspot/handles.h"
#include "samplers/heaps/hotspot/loaders.h"
#include "samplers/heaps/hotspot/names.h"
#include "samplers/heaps/hotspot/threads.h"
#include "samplers/heaps/hotspot/weak.h"

#include <sys/param.h>

enum { GLOBAL_HANDLES = ID_ROOTS, MAX_WRAPPERS = 3 };
enum { LOADER_BYTES = 4 << 10 }; /* its ClassLoaderData, its tables and the slack of its metaspace */

static uint64_t id_of_group(uint32_t group)
{
	return (uint64_t)(group + 1) << ID_SHIFT | ID_ROOTS;
}

void hotspot_emit_roots(struct hotspot_heap *heap)
{
	hotspot_emit_permanent_classes(heap);
	for (uint32_t i = 0; i < heap->groups.count; i++)
		hotspot_emit(heap,
		             (struct managed_reference){ id_of_group(i), hotspot_name(NAME_THREADS, NULL, i),
		                                         .kind = REFERENCE_ANCHOR, .is_last_resort = true });
	hotspot_emit(heap,
	             (struct managed_reference){ GLOBAL_HANDLES, hotspot_name(NAME_GLOBAL_HANDLES, NULL, 0),
	                                         .kind = REFERENCE_ANCHOR, .is_last_resort = true });
}

static bool has_nodes(struct hotspot_object object)
{
	return hotspot_is(object, KNOWN_HASH) || hotspot_is(object, KNOWN_TREE) ||
	       hotspot_is(object, KNOWN_CHAIN);
}

/* A builder counts by what it has been given, since its capacity grows by leaps. */
static uint64_t text_bytes(struct hotspot_heap *heap, struct hotspot_object text)
{
	uint64_t bytes = hotspot_own_bytes(hotspot_field_object(heap, text, TEXT_ARRAY));
	if (!text.class->fields[TEXT_COUNT].offset)
		return bytes;
	uint64_t used = (uint64_t)(uint32_t)hotspot_field_number(heap, text, TEXT_COUNT)
	                << (hotspot_field_number(heap, text, TEXT_CODER) != 0);
	return MIN(bytes, used);
}

static uint64_t wrapped_bytes(struct hotspot_heap *heap, struct hotspot_object object)
{
	for (int i = 0; i < MAX_WRAPPERS && hotspot_is(object, KNOWN_WRAPPER); i++)
		object = hotspot_field_object(heap, object, COLLECTION_CONTENT);
	return hotspot_own_bytes(object) +
	       (has_nodes(object) && object.class->fields[COLLECTION_SIZE].offset
	                ? hotspot_structure_bytes(heap, object, hotspot_count_entries(heap, object))
	                : 0);
}

static void inspect_known(struct hotspot_heap *heap, struct hotspot_object object, struct managed_object *out)
{
	switch (object.class->known->kind) {
	case KNOWN_TEXT:
		out->bytes += text_bytes(heap, object);
		out->shape = 0;
		break;
	case KNOWN_HASH:
	case KNOWN_TREE:
	case KNOWN_CHAIN:
		heap->entries = hotspot_count_entries(heap, object);
		out->bytes += hotspot_structure_bytes(heap, object, heap->entries);
		out->is_collection = true;
		break;
	case KNOWN_WRAPPER:
		out->hidden_bytes = out->is_probed ? wrapped_bytes(heap, object) : 0;
		out->is_collection = true;
		break;
	case KNOWN_MIRROR:
		out->bytes = hotspot_mirror_bytes(heap, object);
		out->is_collection = true;
		break;
	case KNOWN_LOADER:
		out->bytes += LOADER_BYTES;
		out->is_collection = true;
		break;
	case KNOWN_THREAD:
		out->bytes += hotspot_stack_bytes(heap, object);
		out->is_collection = true;
		break;
	case KNOWN_STACK_CHUNK:
		out->bytes +=
			(uint64_t)(uint16_t)hotspot_field_number(heap, object, STACK_CHUNK_WORDS) * WORD;
		break;
	case KNOWN_WEAK_HASH:
	case KNOWN_THREAD_LOCAL:
	case KNOWN_CLEANER:
		out->is_collection = true;
		break;
	default:
		out->bytes += hotspot_native_bytes(heap, object);
	}
}

bool hotspot_inspect(struct hotspot_heap *heap, struct managed_object *out)
{
	heap->role = out->role;
	heap->inspected++;
	if (out->address % WORD == ID_ROOTS) {
		bool is_group = out->address != GLOBAL_HANDLES;
		out->type =
			hotspot_type(heap, (struct managed_type){ xstrdup(is_group ? "threads" : "handles"),
		                                                  .role = TYPE_LIBRARY,
		                                                  .entry_name = is_group ? "" : NULL });
		return out->is_collection = true;
	}
	struct hotspot_object object = heap->object = hotspot_object(heap, out->address);
	const struct hotspot_class *class = object.class;
	out->is_lost = hotspot_is_lost(heap, object.id);
	if (!class || (class->element_bytes && class->known != &PLAIN_CLASS))
		return false;
	out->type = class->type;
	out->bytes = hotspot_own_bytes(object);
	out->shape = class->run_count ? class->type + 1 : 0;
	out->is_collection = class->has_objects;
	out->is_searchable = class->has_objects || has_nodes(object);
	out->may_be_singleton = heap->types.items[class->type].role == TYPE_OWN && class->run_count;
	inspect_known(heap, object, out);
	out->shape = out->is_collection ? 0 : out->shape;
	return true;
}

static void emit_field(struct hotspot_heap *heap, struct hotspot_object object, uint32_t offset)
{
	hotspot_emit(heap, (struct managed_reference){ hotspot_load(heap, object.id, offset),
	                                               hotspot_name(NAME_FIELD, object.class, offset),
	                                               .kind = REFERENCE_FIELD });
}

/* The JVM leaves a Reference's referent out of its class's references. */
static void emit_fields(struct hotspot_heap *heap, struct hotspot_object object)
{
	const struct hotspot_class *class = object.class;
	for (const struct reference_run *run = class->runs; run < class->runs + class->run_count; run++)
		for (uint32_t i = 0, offset = run->offset; i < run->count && heap->work_left > 0;
		     i++, offset += heap->layout->oop_bytes) {
			bool is_known = false;
			for (size_t k = 0; k < KNOWN_FIELDS; k++)
				is_known |= class->fields[k].offset == offset;
			if (!is_known)
				emit_field(heap, object, offset);
		}
}

/* Gives whether its other fields are to be followed. Those of a node would lead to all its neighbours. */
static bool emit_known(struct hotspot_heap *heap, struct hotspot_object object,
                       const struct managed_object *asked)
{
	const struct hotspot_field *fields = object.class->fields;
	switch (object.class->known->kind) {
	case KNOWN_WRAPPER:
		hotspot_emit(heap, (struct managed_reference){
					   hotspot_field_id(heap, object, COLLECTION_CONTENT) });
		return true;
	case KNOWN_HASH:
	case KNOWN_TREE:
	case KNOWN_CHAIN:
		hotspot_emit_entries(heap, object, heap->entries, asked);
		return true;
	case KNOWN_NODE:
		emit_field(heap, object, fields[NODE_KEY].offset);
		emit_field(heap, object, fields[NODE_VALUE].offset);
		return false;
	case KNOWN_WEAK_HASH:
		hotspot_emit_weak_entries(heap, object, asked->role);
		return false;
	case KNOWN_WEAK_NODE:
	case KNOWN_CLEANER_NODE:
		return false;
	case KNOWN_REFERENCE:
		emit_field(heap, object, heap->queue_link);
		return true;
	case KNOWN_FINALIZER:
		/* Once it is queued, only the finalizer's thread can let go of its object. */
		if (hotspot_load(heap, object.id, heap->queue_link))
			emit_field(heap, object, heap->referent);
		return true;
	case KNOWN_CLEANER:
		hotspot_emit_cleaners(heap, object, fields[CLEANER_LIST].offset);
		return false;
	case KNOWN_THREAD_LOCAL:
		hotspot_emit_thread_values(heap, object);
		return true;
	case KNOWN_MIRROR:
		hotspot_emit_statics(heap, object);
		return true;
	case KNOWN_LOADER:
		hotspot_emit_classes_of(heap, object);
		return true;
	default:
		return true;
	}
}

void hotspot_emit_references(struct hotspot_heap *heap, const struct managed_object *asked)
{
	struct hotspot_object object = heap->object;
	if (asked->address == GLOBAL_HANDLES) {
		hotspot_emit_global_handles(heap);
	} else if (asked->address % WORD == ID_ROOTS) {
		hotspot_emit_thread_group(heap, (uint32_t)(asked->address >> ID_SHIFT) - 1);
	} else if (object.class->has_objects) {
		hotspot_emit_entries(heap, object, hotspot_count_entries(heap, object), asked);
	} else if (emit_known(heap, object, asked)) {
		emit_fields(heap, object);
		hotspot_emit_class_of(heap, object);
		if (hotspot_is(object, KNOWN_THREAD))
			hotspot_emit_thread(heap, object);
		if (hotspot_is(object, KNOWN_STACK_CHUNK))
			hotspot_emit_stack_chunk(heap, object);
	}
}
