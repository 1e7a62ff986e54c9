#include "samplers/graph/trees.h"

#include "lib/base/alloc.h"

#include <sys/param.h>

enum {
	HEAD_WORDS = 8, /* within which a tree's node has its links */
	MAX_HEIGHT = 80,
	MAX_REMEMBERED = 1 << 17,
	/* A size is given up after this many failures, and some more for each success. */
	PATIENCE = 64,
	PATIENCE_PER_SUCCESS = 16,
	LIST_PENALTY = 16,
};

struct tree_climb {
	struct graph *graph;
	struct page_cache *cache;
	struct hash_table tops; /* by an address and the word that was followed from it */
	int failures[SIZE_CLASSES];
	unsigned likely_word;
};

struct ascent {
	uint64_t addresses[MAX_HEIGHT];
	unsigned height, word;
	uint32_t top; /* if it met an earlier ascent, the top that this reached; else NO_NODE */
};

static bool read_head(struct tree_climb *climb, uint64_t address, uint64_t usable_bytes, uint64_t *words)
{
	return page_cache_read(climb->cache, address, words,
	                       MIN(usable_bytes / sizeof *words, HEAD_WORDS) * sizeof *words);
}

/* Takes one word for the parent pointer, and follows it for as long as each parent points back. */
static struct ascent ascend(struct tree_climb *climb, const struct node *node, uint64_t parent, unsigned word)
{
	struct ascent ascent = { .word = word, .top = NO_NODE };
	struct heap_object object;
	for (uint64_t child = node->address; ascent.height < MAX_HEIGHT && ascent.top == NO_NODE;) {
		uint64_t words[HEAD_WORDS] = { 0 };
		bool points_back = false;
		if (parent == child || !heaps_find(climb->graph->heaps, parent, climb->cache, &object) ||
		    !sizes_alike(object.bytes, node->bytes) ||
		    !read_head(climb, parent, object_usable_bytes(&object), words))
			break;
		for (unsigned i = 0; i < HEAD_WORDS; i++)
			points_back |= i != word && words[i] == child;
		if (!points_back)
			break;
		ascent.addresses[ascent.height++] = child = parent;
		ascent.top = hash_table_get(&climb->tops, parent + word);
		parent = words[word];
	}
	return ascent;
}

/* The word that leads furthest is the parent pointer: child pointers end sooner. */
static struct ascent best_ascent(struct tree_climb *climb, const struct node *node)
{
	uint64_t words[HEAD_WORDS] = { 0 };
	struct ascent best = { .top = NO_NODE };
	read_head(climb, node->address, node_usable_bytes(node), words);
	for (unsigned i = 0; i < HEAD_WORDS && best.top == NO_NODE && best.height < MAX_HEIGHT; i++) {
		unsigned word = (climb->likely_word + i) % HEAD_WORDS;
		struct ascent ascent = ascend(climb, node, words[word], word);
		if (ascent.height > best.height || ascent.top != NO_NODE)
			best = ascent;
	}
	return best;
}

static void climb_from(struct tree_climb *climb, uint32_t index)
{
	struct node node = climb->graph->nodes.items[index];
	int *failures = &climb->failures[size_class(node.bytes)];
	if (*failures > PATIENCE)
		return;
	struct ascent ascent = best_ascent(climb, &node);
	if (!ascent.height || ascent.height == MAX_HEIGHT) {
		*failures += ascent.height ? LIST_PENALTY : 1;
		return;
	}
	uint32_t top =
		ascent.top != NO_NODE
			? ascent.top
			: graph_find_or_add(climb->graph, ascent.addresses[ascent.height - 1], climb->cache);
	graph_add_shortcut(climb->graph, top, index, false);
	*failures -= PATIENCE_PER_SUCCESS;
	climb->likely_word = ascent.word;
	/* The upper nodes are the ones that later climbs will meet. */
	for (unsigned i = climb->tops.count < MAX_REMEMBERED / 2 ? 0 : ascent.height / 2;
	     i < ascent.height && top != NO_NODE && climb->tops.count + 1 < MAX_REMEMBERED; i++)
		*hash_table_at(&climb->tops, ascent.addresses[i] + ascent.word) = top;
}

void trees_climb(struct graph *graph, struct page_cache *cache)
{
	struct tree_climb climb = { graph, cache };
	SCOPED bool *is_connected = xcalloc(graph->nodes.count + 1, sizeof *is_connected);
	for (size_t i = 0; i < graph->edges.count; i++) {
		const struct edge *edge = &graph->edges.items[i];
		/* The child of a node points to it too, but an object of another size is its holder. */
		is_connected[edge->to] |=
			edge->is_shortcut || !sizes_alike(graph->nodes.items[edge->from].bytes,
		                                          graph->nodes.items[edge->to].bytes);
	}
	for (uint32_t i = 0, count = (uint32_t)graph->nodes.count; i < count; i++) {
		const struct node *node = &graph->nodes.items[i];
		if (node->is_sought && node->searches <= 1 && !is_connected[i] && !node->is_table &&
		    !node_is_managed(graph, node))
			climb_from(&climb, i);
	}
	hash_table_free(&climb.tops);
}
