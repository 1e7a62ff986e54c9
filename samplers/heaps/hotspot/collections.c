#include "samplers/heaps/hotspot/collections.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/param.h>

enum { CHUNK_BYTES = 2048, MANY_ENTRIES = 128, MAX_SAMPLED_NODES = 16, MAX_TRIES = 3 };

struct position {
	const struct entry_walk *walk;
	uint64_t visited;
};

/* Reads the elements from `index` on, and gives their number. A page that was never written holds nulls. */
static size_t read_chunk(struct hotspot_heap *heap, struct hotspot_object array, uint64_t index,
                         char chunk[CHUNK_BYTES])
{
	size_t width = array.class->element_bytes, count = MIN(array.length - index, CHUNK_BYTES / width);
	if (!hotspot_read(heap, array.id, array.class->bytes + index * width, chunk, count * width))
		memset(chunk, 0, CHUNK_BYTES);
	return count;
}

static bool is_null(const char *chunk, size_t index, size_t width)
{
	uint32_t halves[2] = { 0 };
	memcpy(&halves[0], chunk + index * width, sizeof *halves);
	if (width == WORD)
		memcpy(&halves[1], chunk + index * width + sizeof *halves, sizeof *halves);
	return !(halves[0] | halves[1]);
}

static uint64_t count_elements(struct hotspot_heap *heap, struct hotspot_object array)
{
	char chunk[CHUNK_BYTES];
	uint64_t count = 0;
	for (uint64_t index = 0, read; index < array.length && heap->work_left > 0; index += read) {
		read = read_chunk(heap, array, index, chunk);
		for (size_t i = 0; i < read; i++)
			count += !is_null(chunk, i, array.class->element_bytes);
	}
	return count;
}

/* The head of a skip list is an index, which leads to the first node. */
static struct hotspot_object first_node(struct hotspot_heap *heap, struct hotspot_object chain)
{
	struct hotspot_object node = hotspot_field_object(heap, chain, COLLECTION_CONTENT);
	if (hotspot_is(node, KNOWN_NODE) && !node.class->fields[NODE_VALUE].offset)
		node = hotspot_field_object(heap, node, NODE_NEXT);
	return node;
}

/* A queue's consumer unlinks the nodes at its head, so an older copy of the head leads nowhere. */
static uint64_t count_chain(struct hotspot_heap *heap, struct hotspot_object chain)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct hotspot_object node = first_node(heap, chain);
		int64_t count =
			hotspot_is(node, KNOWN_NODE)
				? hotspot_count_links(heap, node.id, node.class->fields[NODE_NEXT].offset)
				: 0;
		if (count >= 0)
			return (uint64_t)count;
		page_cache_clear(heap->cache);
	}
	return 0;
}

uint64_t hotspot_count_entries(struct hotspot_heap *heap, struct hotspot_object object)
{
	if (object.class->has_objects)
		return count_elements(heap, object);
	if (!object.class->fields[COLLECTION_SIZE].offset)
		return count_chain(heap, object);
	uint64_t count = (uint64_t)hotspot_field_number(heap, object, COLLECTION_SIZE) +
	                 (uint64_t)hotspot_field_number(heap, object, COLLECTION_MORE_SIZE);
	return count <= MIN(heap->layout->heap_bytes / (2 * (uint64_t)WORD), INT32_MAX) ? count : 0;
}

/* It may be an AtomicReferenceArray. */
static struct hotspot_object table_of(struct hotspot_heap *heap, struct hotspot_object hash)
{
	struct hotspot_object table = hotspot_field_object(heap, hash, COLLECTION_CONTENT);
	return hotspot_is(table, KNOWN_WRAPPER) ? hotspot_field_object(heap, table, COLLECTION_CONTENT)
	                                        : table;
}

uint64_t hotspot_structure_bytes(struct hotspot_heap *heap, struct hotspot_object object, uint64_t count)
{
	const struct known_class *known = object.class->known;
	uint64_t node =
		roundup(heap->layout->header_bytes + known->node_fields * heap->layout->oop_bytes, WORD);
	return count * node + (known->kind == KNOWN_HASH ? hotspot_own_bytes(table_of(heap, object)) : 0);
}

static unsigned next_field_of(struct hotspot_object node)
{
	return hotspot_is(node, KNOWN_WEAK_NODE) ? WEAK_NODE_NEXT : NODE_NEXT;
}

static bool may_go_on(const struct hotspot_heap *heap, const struct entry_walk *walk)
{
	return walk->is_search ? hotspot_may_search(heap) : heap->work_left > 0;
}

/* Visits an element, or the nodes of a bucket. `entry` numbers a sampled slot, and is -1 when all are
 * visited. */
static void visit_slot(struct hotspot_heap *heap, struct position *at, uint64_t id, bool is_bucket,
                       int64_t entry)
{
	for (uint32_t i = 0; id && (entry < 0 || i < MAX_SAMPLED_NODES) && at->visited < 4 * at->walk->wanted;
	     i++) {
		struct hotspot_object node =
			is_bucket ? hotspot_object(heap, id) : (struct hotspot_object){ 0 };
		at->walk->visit(heap, at->walk->context, id,
		                entry < 0 ? (uint32_t)at->visited : (uint32_t)entry + i);
		at->visited++;
		id = hotspot_field_id(heap, node, next_field_of(node));
	}
}

static void visit_table(struct hotspot_heap *heap, struct hotspot_object table, bool has_buckets,
                        struct position *at)
{
	char chunk[CHUNK_BYTES];
	uint64_t stride = 1;
	if (!table.class || !table.class->has_objects)
		return;
	while (at->walk->count / stride > at->walk->wanted)
		stride *= 2;
	for (uint64_t run = 0; stride > 1 && run * stride < table.length && heap->work_left > 0; run++) {
		/* Chosen by halving, so that a denser sample holds all of a sparser one. */
		uint64_t index = run;
		for (uint64_t size = stride; size > 1; size /= 2)
			index = 2 * index + (hash_mix(index * size + size / 2) & 1);
		visit_slot(heap, at, hotspot_element_id(heap, table, index), has_buckets,
		           (int64_t)(has_buckets ? 2 * run : run));
	}
	for (uint64_t index = 0, read; stride == 1 && index < table.length && may_go_on(heap, at->walk);
	     index += read) {
		read = read_chunk(heap, table, index, chunk);
		for (size_t i = 0; i < read; i++)
			if (!is_null(chunk, i, table.class->element_bytes))
				visit_slot(heap, at, hotspot_element_id(heap, table, index + i), has_buckets,
				           -1);
	}
}

/* The upper levels of a balanced tree are spread evenly over its keys. */
static void visit_tree(struct hotspot_heap *heap, struct hotspot_object tree, const struct entry_walk *walk)
{
	SCOPED uint64_t *queue = xcalloc(walk->wanted + 2, sizeof *queue);
	queue[0] = hotspot_field_id(heap, tree, COLLECTION_CONTENT);
	size_t count = queue[0] ? 1 : 0;
	for (size_t i = 0; i < count && may_go_on(heap, walk); i++) {
		struct hotspot_object node = hotspot_object(heap, queue[i]);
		walk->visit(heap, walk->context, node.id, (uint32_t)i);
		for (unsigned field = NODE_NEXT; field <= NODE_RIGHT && count < walk->wanted; field++) {
			uint64_t child = hotspot_field_id(heap, node, field);
			if (child)
				queue[count++] = child;
		}
	}
}

/* The nodes at its head are the sample. If too few are found, the program may have cut the chain meanwhile,
 * so it is read again. */
static void visit_chain(struct hotspot_heap *heap, struct hotspot_object chain, const struct entry_walk *walk)
{
	SCOPED uint64_t *nodes = xcalloc(walk->wanted + 2, sizeof *nodes);
	size_t count = 0;
	for (int tries = 0;
	     tries < MAX_TRIES && 2 * count + 2 < MIN(walk->count, walk->wanted) + (tries ? 0 : 2); tries++) {
		if (tries)
			page_cache_clear(heap->cache);
		count = 0;
		for (struct hotspot_object node = first_node(heap, chain);
		     hotspot_is(node, KNOWN_NODE) && count <= walk->wanted && may_go_on(heap, walk) &&
		     !(count && node.id == nodes[count - 1]);
		     node = hotspot_field_object(heap, node, NODE_NEXT))
			nodes[count++] = node.id;
	}
	for (size_t i = 0; i < count && may_go_on(heap, walk); i++)
		walk->visit(heap, walk->context, nodes[i], (uint32_t)i);
}

void hotspot_visit_entries(struct hotspot_heap *heap, struct hotspot_object object,
                           const struct entry_walk *walk)
{
	struct position at = { walk };
	if (!walk->count)
		return;
	/* A table that has been replaced is emptied. */
	if (walk->count >= MANY_ENTRIES && !object.class->has_objects)
		hotspot_forget(heap, object.id, object.class->fields[COLLECTION_CONTENT].offset);
	if (object.class->has_objects)
		visit_table(heap, object, false, &at);
	else if (hotspot_is(object, KNOWN_TREE))
		visit_tree(heap, object, walk);
	else if (hotspot_is(object, KNOWN_CHAIN))
		visit_chain(heap, object, walk);
	else
		visit_table(heap, table_of(heap, object), true, &at);
}

struct emitted {
	bool is_whole; /* so its entries are numbered without gaps */
	uint32_t count;
};

/* A queue's first node, the head of a treeified bucket and the mark of a moved one are empty. */
static void emit_entry(struct hotspot_heap *heap, struct emitted *emitted, uint64_t key, uint64_t value,
                       uint32_t entry)
{
	struct managed_reference reference = { .entry = emitted->is_whole ? emitted->count : entry,
		                               .kind = REFERENCE_ENTRY };
	if ((reference.address = value))
		hotspot_emit(heap, reference);
	if ((reference.address = key))
		hotspot_emit(heap, reference);
	emitted->count += key || value;
}

static void emit_element(struct hotspot_heap *heap, void *context, uint64_t id, uint32_t entry)
{
	emit_entry(heap, context, 0, id, entry);
}

static void emit_node(struct hotspot_heap *heap, void *context, uint64_t id, uint32_t entry)
{
	struct hotspot_object node = hotspot_object(heap, id);
	if (hotspot_is(node, KNOWN_NODE))
		emit_entry(heap, context, hotspot_field_id(heap, node, NODE_KEY),
		           hotspot_field_id(heap, node, NODE_VALUE), entry);
}

bool hotspot_found_too_few(uint64_t found, uint64_t count)
{
	return count >= MANY_ENTRIES && found < count - count / 8;
}

void hotspot_emit_entries(struct hotspot_heap *heap, struct hotspot_object object, uint64_t count,
                          const struct managed_object *asked)
{
	/* Half of a sample only takes what the other half would share. */
	uint64_t sample = 2 * (uint64_t)MAX(asked->wanted_entries, 1);
	struct emitted emitted = { count <= MAX(asked->all_entries_up_to, sample) };
	struct entry_walk walk = { count, emitted.is_whole ? count : sample,
		                   object.class->has_objects ? emit_element : emit_node, &emitted,
		                   asked->is_searched };
	hotspot_visit_entries(heap, object, &walk);
	if (!emitted.count && count >= MANY_ENTRIES)
		hotspot_visit_entries(heap, object, &walk);
	if (!emitted.is_whole ||
	    (hotspot_is(object, KNOWN_HASH) && hotspot_found_too_few(emitted.count, count)))
		hotspot_emit(heap,
		             (struct managed_reference){ .entry = (uint32_t)count, .kind = REFERENCE_TOTAL });
}
