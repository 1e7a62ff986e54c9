#include "samplers/graph/links.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/param.h>

enum {
	MAX_LINKS = 1 << 20,
	MAX_CANDIDATES = 64,
	MAX_FIELD_OFFSET = 4096,
	MAX_SHORT_HOPS = 24,
	FEW_LINKS = 16,
	MAX_CHANCE = 5 /* at least one in this many of a field's edges must look like a link */
};

/* `source` points to `target`. A run stands for a whole stretch of members that are neighbours in memory. */
struct link {
	uint64_t target : 48;
	uint64_t field : 3;
	uint64_t is_run : 1;
	uint64_t is_climbed : 1;
	uint64_t source : 48;
	uint64_t source_words : 16;
};

static void add_class(uint64_t *classes, uint64_t bytes)
{
	classes[size_class(bytes) / 64] |= UINT64_C(1) << size_class(bytes) % 64;
}

static int busiest_first(const void *a, const void *b)
{
	const struct link_field *left = a, *right = b;
	return (left->links < right->links) - (left->links > right->links);
}

static bool is_within_search(const struct graph *graph, const struct edge *edge)
{
	const struct node *from = &graph->nodes.items[edge->from], *to = &graph->nodes.items[edge->to];
	return !edge->is_shortcut && from->is_sought && to->is_sought && !from->is_table &&
	       !node_is_managed(graph, from) && edge->offset < MAX_FIELD_OFFSET;
}

/* Whether it looks like a link: it joins objects of one size, or its target has the same field. */
static bool repeats(const struct graph *graph, const struct edge *edge)
{
	if (graph->nodes.items[edge->from].bytes == graph->nodes.items[edge->to].bytes)
		return true;
	FOR_EDGES(next, graph, edge->to)
		if (!next->is_shortcut && next->offset == edge->offset &&
		    next->target_offset == edge->target_offset && !graph->nodes.items[edge->to].is_table)
			return true;
	return false;
}

/* A field can link a list only if objects of its owner's size are pointed to in turn. */
void links_learn(struct links *links, const struct graph *graph, bool is_eager)
{
	const struct spans *heap = &graph->heaps->spans;
	const struct edge *edges = graph->edges.items, *end = edges + graph->edges.count;
	struct link_field fields[MAX_CANDIDATES];
	uint64_t pointed_to[SIZE_CLASSES / 64] = { 0 };
	size_t count = 0, edge_counts[MAX_CANDIDATES] = { 0 }, kept = 0;
	for (const struct edge *edge = edges; edge < end; edge++)
		if (is_within_search(graph, edge))
			add_class(pointed_to, graph->nodes.items[edge->to].bytes);
	for (const struct edge *edge = edges; edge < end; edge++) {
		uint64_t bytes = graph->nodes.items[edge->from].bytes;
		size_t i = 0;
		if (!is_within_search(graph, edge) || !filter_bit(pointed_to, size_class(bytes)))
			continue;
		while (i < count &&
		       (fields[i].offset != edge->offset || fields[i].target_offset != edge->target_offset))
			i++;
		if (i == MAX_CANDIDATES)
			continue;
		if (i == count)
			fields[count++] = (struct link_field){ edge->offset, edge->target_offset };
		fields[i].links += is_eager || repeats(graph, edge);
		edge_counts[i]++;
		add_class(fields[i].classes, bytes);
		/* A few of a list's blocks are of the next size. */
		add_class(fields[i].classes, bytes + 16);
	}
	/* Among many members, a few have their owner's size by chance. */
	for (size_t i = 0; i < count; i++)
		if (fields[i].links * MAX_CHANCE >= edge_counts[i] &&
		    (is_eager || fields[i].links >= FEW_LINKS))
			fields[kept++] = fields[i];
	count = kept;
	qsort(fields, count, sizeof *fields, busiest_first);
	links_free(links);
	/* A process that has exited or called exec has no heap left. */
	*links = (struct links){ .field_count = heap->count ? MIN(count, MAX_LINK_FIELDS) : 0 };
	for (size_t i = 0; i < links->field_count; i++) {
		links->fields[i] = fields[i];
		links->fields[i].links = 0;
		links->lowest = heap->items[0].start;
		links->range = heap->items[heap->count - 1].end - links->lowest;
	}
}

/* The commonest field is the likeliest to be no link at all. */
static void drop_commonest(struct links *links)
{
	struct link_field *worst = links->fields;
	size_t kept = 0;
	for (size_t i = 0; i < links->field_count; i++) {
		worst = links->fields[i].links > worst->links ? &links->fields[i] : worst;
		links->fields[i].last_link = 0;
	}
	for (size_t i = 0; i < links->count; i++)
		if (&links->fields[links->items[i].field] != worst)
			links->items[kept++] = links->items[i];
	links->count = kept;
	memset(worst->classes, 0, sizeof worst->classes);
	worst->links = 0;
}

/* Merges the link into the one before, so that a list that was allocated in order takes little memory. */
static bool extend_run(const struct link_field *field, struct link *last, struct link link, bool is_pinned)
{
	if (!field->last_is_pinned && link.target - last->source < last->source_words * sizeof(uint64_t)) {
		last->source = link.source;
		last->source_words = link.source_words;
	} else if (!is_pinned && last->target - link.source < link.source_words * sizeof(uint64_t)) {
		last->target = link.target;
	} else {
		return false;
	}
	last->is_run = true;
	return true;
}

void links_note(struct links *links, const struct heap_object *object, bool is_pinned)
{
	unsigned class = size_class(object->bytes);
	uint64_t words = object_usable_bytes(object) / sizeof words;
	for (size_t i = 0; i < links->field_count && object->words; i++) {
		struct link_field *field = &links->fields[i];
		if (!filter_bit(field->classes, class) || field->offset / sizeof words >= words)
			continue;
		uint64_t target = object->words[field->offset / sizeof words] & ADDRESS_MASK;
		struct link link = {
			.target = target, .field = i, .source = object->address, .source_words = words
		};
		if (target - links->lowest >= links->range || target - object->address < object->bytes)
			continue;
		struct link *last = field->last_link ? &links->items[field->last_link - 1] : NULL;
		if (!last || !extend_run(field, last, link, is_pinned)) {
			*ARRAY_PUSH(links) = link;
			field->last_link = links->count;
			field->links++;
		}
		field->last_is_pinned = is_pinned;
		if (links->count == MAX_LINKS)
			drop_commonest(links);
	}
}

/* Quicksort in place, since glibc's qsort allocates a copy. A hashed pivot avoids the worst case. */
static void sort_by_target(struct link *links, size_t count)
{
	while (count > 1) {
		uint64_t pivot = links[hash_mix(count ^ links[0].source) % (count - 1)].target;
		size_t low = 0, high = count - 1;
		for (;; low++, high--) {
			while (links[low].target < pivot)
				low++;
			while (links[high].target > pivot)
				high--;
			if (low >= high)
				break;
			struct link swapped = links[low];
			links[low] = links[high];
			links[high] = swapped;
		}
		size_t left = MIN(high + 1, count - 1);
		/* Recursing into the smaller part bounds the depth. */
		if (left < count / 2) {
			sort_by_target(links, left);
			links += left;
			count -= left;
		} else {
			sort_by_target(links + left, count - left);
			count = left;
		}
	}
}

static struct link *first_link_into(const struct links *links, uint64_t address)
{
	return links->items + LOWER_BOUND(i, links->count, links->items[i].target < address);
}

/* A link into this one's source, or NULL. The same field is preferred, so that a doubly linked list is
 * climbed in one direction. */
static struct link *link_before(const struct links *links, const struct link *link)
{
	struct link *first = first_link_into(links, link->source), *other = NULL;
	for (struct link *next = first; next < MIN(links->items + links->count, first + FEW_LINKS) &&
	                                next->target - link->source < link->source_words * sizeof(uint64_t);
	     next++) {
		if (next->field == link->field)
			return next;
		bool leads_back = link->target - next->source < next->source_words * sizeof(uint64_t);
		other = leads_back ? other : next;
	}
	return other;
}

struct climb {
	struct links *links;
	struct graph *graph;
	struct page_cache *cache;
	struct node_queue way; /* the links of one climb */
};

/* Each step becomes a node, so that all its holders are sought and a lost structure can be told. */
static void connect_steps(struct climb *climb, uint32_t node)
{
	for (size_t i = 0; i < climb->way.count; i++) {
		const struct link *link = &climb->links->items[climb->way.items[i]];
		uint32_t from = graph_find_or_add(climb->graph, link->source, climb->cache);
		if (from == NO_NODE)
			return;
		if (link->is_run)
			graph_add_shortcut(climb->graph, from, node, true);
		else
			graph_connect(climb->graph, from, climb->links->fields[link->field].offset, node,
			              link->target);
		node = from;
	}
}

/* A link of another field than the last is read again. It may be a stale pointer to a block that was freed
 * and then reused in this list. */
static bool still_holds(const struct climb *climb, const struct link *link)
{
	const struct link *items = climb->links->items;
	uint64_t word = 0;
	if (!climb->way.count || items[climb->way.items[climb->way.count - 1]].field == link->field)
		return true;
	return !link->is_run &&
	       page_cache_read(climb->cache, link->source + climb->links->fields[link->field].offset, &word,
	                       sizeof word) &&
	       (word & ADDRESS_MASK) == link->target;
}

static void climb_from(struct climb *climb, uint32_t node, struct link *link)
{
	struct link *items = climb->links->items;
	for (climb->way.count = 0; link && still_holds(climb, link); link = link_before(climb->links, link)) {
		*ARRAY_PUSH(&climb->way) = (uint32_t)(link - items);
		bool was_climbed = link->is_climbed;
		link->is_climbed = true;
		if (was_climbed || graph_find(climb->graph, link->source) != NO_NODE)
			break;
	}
	if (climb->way.count <= MAX_SHORT_HOPS && climb->graph->nodes.count < MAX_NODES / 2) {
		connect_steps(climb, node);
		return;
	}
	/* The top may have been freed since, as the head of a queue is. */
	uint32_t top = NO_NODE;
	while (climb->way.count &&
	       (top = graph_find_or_add(climb->graph, items[climb->way.items[climb->way.count - 1]].source,
	                                climb->cache)) == NO_NODE)
		climb->way.count /= 2;
	graph_add_shortcut(climb->graph, top, node, true);
	/* A later climb that joins this one goes straight to the top. */
	for (size_t i = 0; i + 1 < climb->way.count; i++) {
		struct link *step = &items[climb->way.items[i]],
			    *last = &items[climb->way.items[climb->way.count - 1]];
		step->source = last->source, step->source_words = last->source_words, step->is_run = true;
	}
}

void links_climb(struct links *links, struct graph *graph, struct page_cache *cache)
{
	struct climb climb = { links, graph, cache };
	sort_by_target(links->items, links->count);
	for (uint32_t i = 0, count = links->count ? (uint32_t)graph->nodes.count : 0; i < count; i++) {
		struct node node = graph->nodes.items[i];
		struct link *first = node.is_sought ? first_link_into(links, node.address) : NULL;
		for (struct link *link = first;
		     link && link < MIN(links->items + links->count, first + FEW_LINKS) &&
		     link->target - node.address < node_usable_bytes(&node);
		     link++)
			climb_from(&climb, i, link);
	}
	free(climb.way.items);
	links_free(links);
}

void links_free(struct links *links)
{
	free(links->items);
	links->items = NULL;
	links->count = links->capacity = 0;
}
