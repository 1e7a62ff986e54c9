#include "samplers/heaps/hotspot/cleaners.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/hotspot/collections.h"
#include "samplers/heaps/hotspot/weak.h"

#include <sys/param.h>

enum { MAX_CLEANERS = 16384, MAX_SEARCHES = 256, MAX_TRIES = 3, STREAM_STATE = 56, MAX_BUFFERS = 4 };

/* zlib's state points back to its stream, and then to buffers of which only the touched pages count. */
struct zlib_state {
	uint32_t bytes;
	uint32_t usual_bytes; /* in all, for a state that cannot be read */
	uint32_t buffer_bytes;
	uint8_t buffers[MAX_BUFFERS]; /* the offsets of the pointers to them */
	const char *remedy;
};

static const struct zlib_state DEFLATER = {
	.bytes = 6 << 10,
	.usual_bytes = 128 << 10,
	.buffer_bytes = 64 << 10,
	.buffers = { 16, 96, 112, 120 },
	.remedy = "Call end() on each when it is no longer needed. Closing a stream does not end a Deflater "
		  "that was passed to it.",
};

static const struct zlib_state INFLATER = {
	.bytes = 7 << 10,
	.usual_bytes = 16 << 10,
	.buffer_bytes = 32 << 10,
	.buffers = { 72 },
	.remedy = "Call end() on each when it is no longer needed, or close the stream that made it.",
};

static const char BUFFER_REMEDY[] =
	"Reuse the buffers, or set -XX:MaxDirectMemorySize, at which the JVM collects them.";

static uint64_t zlib_bytes(struct hotspot_heap *heap, uint64_t stream, const struct zlib_state *zlib)
{
	if (!stream)
		return 0;
	uint64_t state = hotspot_native(heap, stream + STREAM_STATE, WORD), bytes = zlib->bytes;
	if (hotspot_native(heap, state, WORD) != stream)
		return zlib->usual_bytes;
	for (size_t i = 0; i < MAX_BUFFERS && zlib->buffers[i]; i++) {
		uint64_t buffer = hotspot_native(heap, state + zlib->buffers[i], WORD);
		/* It shares its last page with the next block. */
		bytes += buffer ? memory_backed_bytes(heap->target->process, page_start(buffer),
		                                      zlib->buffer_bytes)
		                : 0;
	}
	return bytes;
}

/* A cleaner that has run links to itself. A mapped file's pages are not the process's. */
static uint64_t buffer_bytes(struct hotspot_heap *heap, struct hotspot_object buffer)
{
	struct hotspot_object cleaner = hotspot_field_object(heap, buffer, BUFFER_CLEANER);
	if (!cleaner.class || hotspot_field_id(heap, cleaner, CLEANABLE_NEXT) == cleaner.id ||
	    hotspot_field_id(heap, buffer, BUFFER_FILE))
		return 0;
	return (uint32_t)hotspot_field_number(heap, buffer, BUFFER_CAPACITY);
}

uint64_t hotspot_native_bytes(struct hotspot_heap *heap, struct hotspot_object object)
{
	if (hotspot_is(object, KNOWN_DEFLATER) || hotspot_is(object, KNOWN_INFLATER))
		return zlib_bytes(heap, (uint64_t)hotspot_field_number(heap, object, ZLIB_STREAM),
		                  hotspot_is(object, KNOWN_DEFLATER) ? &DEFLATER : &INFLATER);
	return hotspot_is(object, KNOWN_DIRECT_BUFFER) ? buffer_bytes(heap, object) : 0;
}

struct cleaners {
	uint64_t *items;
	size_t count, capacity;
	uint64_t all;
};

/* It is a ring or ends with null. Gives false if the program cut it meanwhile. */
static bool gather_links(struct hotspot_heap *heap, struct hotspot_object first, struct cleaners *cleaners)
{
	struct hotspot_object link = first;
	do {
		struct hotspot_object next = hotspot_field_object(heap, link, CLEANABLE_NEXT);
		*ARRAY_PUSH(cleaners) = link.id;
		if (next.id == link.id)
			return link.id == first.id && hotspot_is(link, KNOWN_CLEANABLE);
		link = next;
	} while (link.class && link.id != first.id && cleaners->count < MAX_CLEANERS);
	int64_t all =
		cleaners->count < MAX_CLEANERS
			? 0
			: hotspot_count_links(heap, first.id, first.class->fields[CLEANABLE_NEXT].offset);
	cleaners->all = (uint64_t)MAX(all, 0);
	return all >= 0;
}

/* Since JDK 24 a Cleaner has them in arrays. */
static void gather_arrays(struct hotspot_heap *heap, struct hotspot_object node, struct cleaners *cleaners)
{
	for (; hotspot_is(node, KNOWN_CLEANER_NODE);
	     node = hotspot_field_object(heap, node, CLEANER_NODE_NEXT)) {
		struct hotspot_object array = hotspot_field_object(heap, node, CLEANER_NODE_ARRAY);
		cleaners->all +=
			array.class && array.class->has_objects ? hotspot_count_entries(heap, array) : 0;
		for (uint32_t i = 0;
		     i < array.length && cleaners->count < MAX_CLEANERS && heap->work_left > 0; i++) {
			uint64_t id = hotspot_element_id(heap, array, i);
			if (id)
				*ARRAY_PUSH(cleaners) = id;
			else
				break;
		}
	}
}

static void add_owner(struct hotspot_heap *heap, struct hotspot_object owner, double weight)
{
	uint64_t bytes = hotspot_native_bytes(heap, owner);
	if (!bytes)
		return;
	uint32_t *index = hash_table_at(&heap->owners.index, owner.class->type);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->owners.count;
		*ARRAY_PUSH(&heap->owners) =
			(struct native_owners){ owner.class->type,
			                        hotspot_is(owner, KNOWN_DEFLATER)   ? DEFLATER.remedy
			                        : hotspot_is(owner, KNOWN_INFLATER) ? INFLATER.remedy
			                                                            : BUFFER_REMEDY };
	}
	heap->owners.items[*index].count += weight;
	heap->owners.items[*index].bytes += weight * (double)bytes;
}

/* The action is the last reference of a cleanable. */
static uint64_t action_of(struct hotspot_heap *heap, struct hotspot_object cleanable)
{
	const struct hotspot_class *class = cleanable.class;
	const struct reference_run *run =
		class && class->run_count ? &class->runs[class->run_count - 1] : NULL;
	return run ? hotspot_load(heap, cleanable.id,
	                          run->offset + (run->count - 1) * heap->layout->oop_bytes)
	           : 0;
}

static void emit_pinned(struct hotspot_heap *heap, const struct cleaners *cleaners)
{
	uint64_t pinned[MAX_SEARCHES];
	size_t searches = MIN(cleaners->count, MAX_SEARCHES), count = 0;
	for (size_t i = 0; i < searches; i++) {
		struct hotspot_object cleanable =
			hotspot_object(heap, cleaners->items[i * cleaners->count / searches]);
		pinned[count] = hotspot_is(cleanable, KNOWN_CLEANABLE) ? action_of(heap, cleanable) : 0;
		count += hotspot_leads_to(heap, pinned[count],
		                          hotspot_load(heap, cleanable.id, heap->referent));
	}
	if (count && cleaners->all > searches)
		hotspot_emit(heap, (struct managed_reference){
					   .entry = (uint32_t)(cleaners->all * count / searches),
					   .kind = REFERENCE_TOTAL });
	for (size_t i = 0; i < count; i++)
		hotspot_emit(heap, (struct managed_reference){ pinned[i], .entry = (uint32_t)i,
		                                               .kind = REFERENCE_ENTRY });
}

void hotspot_emit_cleaners(struct hotspot_heap *heap, struct hotspot_object holder, uint32_t offset)
{
	struct cleaners cleaners = { 0 };
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct hotspot_object first = hotspot_object(heap, hotspot_load(heap, holder.id, offset));
		cleaners.count = cleaners.all = 0;
		gather_arrays(heap, first, &cleaners);
		if (!(hotspot_is(first, KNOWN_CLEANABLE) || hotspot_is(first, KNOWN_BUFFER_CLEANER)) ||
		    gather_links(heap, first, &cleaners))
			break;
		page_cache_clear(heap->cache);
	}
	cleaners.all = MAX(cleaners.all, cleaners.count);
	for (size_t i = 0; i < cleaners.count; i++)
		add_owner(heap, hotspot_object(heap, hotspot_load(heap, cleaners.items[i], heap->referent)),
		          (double)cleaners.all / (double)cleaners.count);
	emit_pinned(heap, &cleaners);
	free(cleaners.items);
}
