#include "samplers/graph/descent.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum { MAX_PLAIN_BYTES = 2048, MAX_TABLE_BYTES = 1 << 20, MAX_HOPS = 1 << 20, MAX_LIST_READS = 150000 };
enum { JOINED_MEMBERS = 64 };

struct descent {
	struct graph *graph;
	const struct links *links;
	struct page_cache *cache;
	struct node_queue queue, tables; /* a cache's table would use up the reads, so tables come last */
	size_t reads_left, list_reads_left, hops_left, joins_left;
	struct hash_table walked; /* the members of lists, by node and field */
	uint32_t from;
	bool is_from_member;
	bool only_along_links;
};

static bool is_large_table(const struct node *node)
{
	return node->is_table && node_usable_bytes(node) > MAX_PLAIN_BYTES;
}

static void spend(struct descent *descent, size_t reads)
{
	descent->reads_left -= MIN(descent->reads_left, reads);
}

/* As graph_find. But the last inferred object before unused memory was guessed to cover all of that, so a
 * pointer into its middle is to a newer object. */
static uint32_t known_node(const struct graph *graph, uint64_t pointer)
{
	uint32_t index = graph_find(graph, pointer);
	if (index == NO_NODE)
		return NO_NODE;
	const struct node *node = &graph->nodes.items[index];
	bool may_be_too_large = node_is_inferred(graph, node) && node->bytes >= SMALL_PAGE_BYTES / 2;
	return may_be_too_large && node->address != pointer ? NO_NODE : index;
}

/* Moves the pointer to the next member of a list. False if its object cannot have that field. */
static bool read_link(struct descent *descent, const struct link_field *field, uint64_t *pointer)
{
	const struct heaps *heaps = descent->graph->heaps;
	struct heap_object object;
	const struct span *span = heaps_find(heaps, *pointer - field->target_offset, descent->cache, &object);
	if (!span)
		return false;
	/* In a conservative heap, the size of a new object is unknown. */
	bool has_field = heaps_walker(heaps, span)->is_conservative ||
	                 (filter_bit(field->classes, size_class(object.bytes)) &&
	                  field->offset < object_usable_bytes(&object));
	if (!has_field ||
	    !page_cache_read(descent->cache, object.address + field->offset, pointer, sizeof *pointer))
		return false;
	*pointer &= ADDRESS_MASK;
	return true;
}

/* Follows a list to the first member that is a node already. NO_NODE if there is none. */
static uint32_t follow_list(struct descent *descent, const struct link_field *field, uint64_t pointer)
{
	struct graph *graph = descent->graph;
	size_t misses = descent->cache->misses, hops = 0;
	uint32_t end = NO_NODE;
	for (uint64_t first = pointer; end == NO_NODE && hops < descent->hops_left &&
	                               descent->cache->misses - misses < descent->list_reads_left / 2;
	     hops++) {
		if (!read_link(descent, field, &pointer) || pointer == first)
			break;
		end = known_node(graph, pointer);
	}
	descent->hops_left -= hops;
	descent->list_reads_left -=
		hops > 1 ? MIN(descent->list_reads_left, descent->cache->misses - misses) : 0;
	return end != NO_NODE && filter_bit(field->classes, size_class(graph->nodes.items[end].bytes))
	               ? end
	               : NO_NODE;
}

static void enqueue(struct descent *descent, uint32_t index)
{
	struct node *node = index == NO_NODE ? NULL : &descent->graph->nodes.items[index];
	if (!node || node->is_marked)
		return;
	node->is_marked = true;
	struct node_queue *queue = is_large_table(node) ? &descent->tables : &descent->queue;
	*ARRAY_PUSH(queue) = index;
}

/* A block that joined the list after a pass had read it is a node, but lacks the edge for its link. So the
 * walk adds such edges until it has met JOINED_MEMBERS in a row that have theirs. */
static void join_members(struct descent *descent, const struct link_field *field, uint32_t member)
{
	struct graph *graph = descent->graph;
	for (unsigned joined = 0; joined < JOINED_MEMBERS && member != NO_NODE;) {
		uint32_t *walked = hash_table_at(&descent->walked,
		                                 (uint64_t)member * MAX_LINK_FIELDS +
		                                         (uint64_t)(field - descent->links->fields) + 1);
		if (*walked != NO_INDEX)
			return;
		*walked = member;
		uint32_t next = follow_list(descent, field,
		                            graph->nodes.items[member].address + field->target_offset);
		bool is_joined = false;
		FOR_EDGES(edge, graph, member)
			is_joined |= edge->to == next;
		if (!is_joined && next != NO_NODE)
			graph_add_shortcut(graph, member, next, false);
		joined = is_joined ? joined + 1 : 0;
		member = descent->hops_left && descent->joins_left ? next : NO_NODE;
		descent->joins_left -= member != NO_NODE;
	}
}

/* The node that a pointer leads to, which is added if need be. Or NO_NODE. */
static uint32_t reach(struct descent *descent, uint64_t pointer)
{
	struct graph *graph = descent->graph;
	uint32_t node = known_node(graph, pointer);
	if (!descent->reads_left ||
	    (node != NO_NODE && (descent->only_along_links || descent->is_from_member)) ||
	    !spans_find_grown(&graph->heaps->spans, pointer))
		return node;
	spend(descent, node == NO_NODE);
	for (size_t i = 0; node != NO_NODE && i < descent->links->field_count; i++)
		if (!graph->nodes.items[node].is_marked &&
		    pointer == graph->nodes.items[node].address + descent->links->fields[i].target_offset)
			join_members(descent, &descent->links->fields[i], node);
	if (node != NO_NODE)
		return node;
	for (size_t i = 0; i < descent->links->field_count; i++) {
		const struct link_field *field = &descent->links->fields[i];
		uint32_t end = follow_list(descent, field, pointer);
		if (end == NO_NODE)
			continue;
		node = graph_find_or_add(graph, pointer - field->target_offset, descent->cache);
		graph_add_shortcut(graph, node, end, false);
		if (!descent->only_along_links)
			join_members(descent, field, end);
		return node;
	}
	if (descent->only_along_links || graph->nodes.count > MAX_NODES * 3 / 4)
		return NO_NODE;
	return graph_find_or_add(graph, pointer, descent->cache);
}

static void take_reference(void *context, uint64_t offset, uint64_t pointer)
{
	struct descent *descent = context;
	uint32_t to = reach(descent, pointer);
	if (to == NO_NODE || descent->graph->edges.count > MAX_EDGES * 3 / 4)
		return;
	graph_connect(descent->graph, descent->from, offset, to, pointer);
	if (!descent->only_along_links)
		enqueue(descent, to);
}

/* A pass has already seen a large table's entries, so only new heads of its chains are looked for. */
static void expand(struct descent *descent, uint32_t index)
{
	const struct graph *graph = descent->graph;
	struct heaps *heaps = graph->heaps;
	const struct node *node = &graph->nodes.items[index];
	struct heap_object object = node_object(node);
	uint64_t usable_bytes = node_usable_bytes(node);
	if (node->is_thread_cache || (node->is_sought && node->searches && node->state != REACH_HELD))
		return;
	descent->from = index;
	descent->is_from_member = node->has_predecessor;
	descent->only_along_links = is_large_table(node);
	if (descent->only_along_links && (!descent->links->field_count || usable_bytes > MAX_TABLE_BYTES))
		return;
	spend(descent, 1 + usable_bytes / SMALL_PAGE_BYTES);
	heaps_references(heaps, node->heap, &object, NULL, take_reference, descent);
}

/* Gives whether it emptied the queue. */
static bool drain(struct descent *descent, struct node_queue *queue, size_t spared_reads)
{
	while (queue->next < queue->count && descent->reads_left > spared_reads)
		expand(descent, queue->items[queue->next++]);
	return queue->next == queue->count;
}

static void unmark(struct graph *graph, struct node_queue *queue)
{
	for (size_t i = 0; i < queue->count; i++)
		graph->nodes.items[queue->items[i]].is_marked = false;
	free(queue->items);
}

bool descent_run(struct graph *graph, const struct roots *roots, const struct links *links,
                 struct page_cache *cache, size_t most_reads)
{
	struct descent descent = { graph,
		                   links,
		                   cache,
		                   .reads_left = most_reads,
		                   .list_reads_left = MAX_LIST_READS,
		                   .hops_left = MAX_HOPS,
		                   .joins_left = most_reads };
	/* The targets of all roots are added first, so that a walk from the head of a list stops at a cursor
	 * further down. */
	for (size_t i = 0; i < roots->count && descent.reads_left > most_reads / 2; i++) {
		if (known_node(graph, roots->items[i].pointer) != NO_NODE)
			continue;
		spend(&descent, 1);
		enqueue(&descent, graph_find_or_add(graph, roots->items[i].pointer, cache));
	}
	for (size_t i = 0; i < roots->count; i++) {
		const struct root *root = &roots->items[i];
		uint32_t node = root->kind < ROOT_HOLDING_KINDS ? reach(&descent, root->pointer) : NO_NODE;
		if (node == NO_NODE)
			continue;
		graph_add_root(graph, root, node);
		enqueue(&descent, node);
	}
	bool is_complete = drain(&descent, &descent.queue, most_reads / 4);
	drain(&descent, &descent.tables, 0);
	drain(&descent, &descent.queue, 0);
	hash_table_free(&descent.walked);
	unmark(graph, &descent.queue);
	unmark(graph, &descent.tables);
	return is_complete;
}
