#include "samplers/graph/search.h"

#include "lib/base/alloc.h"
#include "samplers/graph/frontier.h"
#include "samplers/graph/stale.h"
#include "samplers/graph/trees.h"
#include "samplers/heaps/native.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_ROUNDS = 10,
	/* How many seeds may be left without a holder. */
	TOLERATED_SEEDS = 3,
	SEEDS_PER_TOLERATED = 2000,
	WANTED_PER_TOLERATED = 4,
	PLAIN_REFERRERS = 4, /* beyond these, a node takes only referrers of new kinds */
	MAX_DEPTH_IN_PASS = 2,
	SPARE_ROOTS = 16000,
	CACHE_PAGES = 1024,
	/* For each descent, by the size of the heap. */
	FEWEST_READS = 8000,
	MOST_READS = 60000,
	BYTES_PER_READ = 32 << 10,
};

void search_start(struct search *search, struct heap_target target, const struct spans *initial_heap,
                  struct spans wanted)
{
	*search = (struct search){ .wanted = wanted,
		                   .cache = { target.process, CACHE_PAGES },
		                   .filter = xcalloc(1, sizeof *search->filter) };
	heaps_open(&search->heaps, target);
	graph_open(&search->graph, &search->heaps);
	for (size_t i = 0; i < initial_heap->count; i++)
		*ARRAY_PUSH(&search->initial_heap) = initial_heap->items[i];
	spans_sort(&search->wanted);
}

static void seek(struct search *search, struct node *node)
{
	node->is_sought = true;
	filter_add(search->filter, node->address, node_usable_bytes(node));
}

/* Whether to record any field that might link a list. That doubles the cost of a pass, which matters only in
 * a large heap. */
static bool is_eager(const struct search *search)
{
	return search->round >= USUAL_ROUNDS || seeding_took_all(&search->seeding);
}

static void start_pass(struct search *search)
{
	struct graph *graph = &search->graph;
	memset(search->filter, 0, sizeof *search->filter);
	heaps_refresh(&search->heaps);
	links_learn(&search->links, graph, is_eager(search));
	for (struct node *node = graph->nodes.items; node != graph->nodes.items + graph->nodes.count;
	     node++) {
		node->is_seen = false;
		node->referrer_kinds = node->depth = 0;
		/* The pointers that were left out may all be taken this time. */
		node->has_unrecorded_referrers &= !node->is_sought;
		if (node->is_sought)
			seek(search, node);
	}
	search->knows_free_blocks |= search->heaps.knows_free_blocks;
	search->interest = (struct interest){ search->filter, true, NONE_DRAWN, UINT64_MAX };
	search->walk = (struct heaps_walk){ .cursor.interest =
		                                    search->links.field_count ? NULL : &search->interest };
	search->phase = SEARCH_HEAPS;
}

/* The node of the object at hand, or NO_NODE. */
static uint32_t known_node(const struct search *search)
{
	uint32_t index = graph_find(&search->graph, search->object->address);
	const struct node *node = index == NO_NODE ? NULL : &search->graph.nodes.items[index];
	return node && node->address == search->object->address && node->bytes == search->object->bytes
	               ? index
	               : NO_NODE;
}

/* A thousand objects may point back to their container. Only a few of each size and offset are recorded,
 * which leaves room for the one pointer that holds it. */
static bool takes_referrer(struct search *search, struct node *node, uint64_t offset)
{
	uint64_t kind =
		hash_mix((search->object->bytes << 32) + MIN(offset, 256) * MAX_ROUNDS + search->round);
	uint32_t bit = UINT32_C(1) << kind % 32;
	bool takes = node->referrers < PLAIN_REFERRERS || !(node->referrer_kinds & bit);
	node->referrer_kinds |= bit;
	node->referrers += takes && node->referrers < UINT8_MAX;
	return takes;
}

/* The rest of the pass looks for its referrers too, but not so deep that a list would fill the graph. */
static uint32_t add_referrer(struct search *search, uint32_t to)
{
	struct graph *graph = &search->graph;
	uint32_t index = graph_add(graph, search->walk.cursor.span, search->object);
	if (index == NO_NODE)
		return NO_NODE;
	struct node *node = &graph->nodes.items[index];
	node->is_seen = true;
	node->is_changing = seeding_took_all(&search->seeding);
	node->depth = graph->nodes.items[to].depth + 1;
	if (node->depth <= (node->bytes == graph->nodes.items[to].bytes ? 1 : MAX_DEPTH_IN_PASS))
		seek(search, node);
	return index;
}

/* A vector's end pointer may equal the address of the next block, which it does not hold. */
static bool ends_buffer(const struct heap_object *object, uint64_t offset, const struct node *to,
                        uint64_t address)
{
	return !to->overhead && address == to->address && object->words &&
	       native_buffer_before(object->words, object_usable_bytes(object) / sizeof address,
	                            offset / sizeof address) == to->bytes;
}

static void take_reference(void *context, uint64_t offset, uint64_t address)
{
	struct search *search = context;
	struct graph *graph = &search->graph;
	uint32_t to = address - search->object->address < object_usable_bytes(search->object)
	                      ? NO_NODE
	                      : graph_find(graph, address);
	if (to == NO_NODE || !graph->nodes.items[to].is_sought ||
	    ends_buffer(search->object, offset, &graph->nodes.items[to], address))
		return;
	if (search->object_node == NO_NODE)
		search->object_node = known_node(search);
	if (search->object_node != NO_NODE && graph_has_edge(graph, search->object_node, to, address))
		return;
	bool is_taken = (search->object_node != NO_NODE && graph->edges.count < MAX_EDGES - MAX_EDGES / 4) ||
	                takes_referrer(search, &graph->nodes.items[to], offset);
	if (is_taken && search->object_node == NO_NODE)
		search->object_node = add_referrer(search, to);
	if (!is_taken || search->object_node == NO_NODE ||
	    !graph_connect(graph, search->object_node, offset, to, address))
		graph->nodes.items[to].has_unrecorded_referrers = true;
}

static void check_node(struct node *node, const struct heap_object *object)
{
	uint32_t fingerprint = object_fingerprint(object);
	node->is_seen = true;
	node->is_changing |= node->fingerprint && fingerprint && node->fingerprint != fingerprint;
	node->fingerprint = fingerprint;
}

static void visit_object(void *context, const struct heap_object *object)
{
	struct search *search = context;
	search->object = object;
	search->object_node = filter_may_hold(search->filter, object->address) ? known_node(search) : NO_NODE;
	if (search->object_node != NO_NODE)
		check_node(&search->graph.nodes.items[search->object_node], object);
	heaps_references(&search->heaps, search->walk.cursor.span->heap, object, search->filter,
	                 take_reference, search);
	if (search->links.field_count && !heaps_walker(&search->heaps, search->walk.cursor.span)->model)
		links_note(&search->links, object, search->object_node != NO_NODE);
}

static void end_pass(struct search *search)
{
	struct graph *graph = &search->graph;
	for (struct node *node = graph->nodes.items; node != graph->nodes.items + graph->nodes.count;
	     node++) {
		if (node->is_sought && !node->is_seen)
			node->state = REACH_GONE, node->is_sought = false;
		else if (node->is_sought && !node->depth)
			node->searches++;
		else if (node->depth)
			seek(search, node);
	}
	graph_sort(graph);
	search->skipped_share =
		(double)search->walk.cursor.skipped_bytes / fmax((double)search->walk.passed_bytes, 1);
	search->roots.count = 0;
	/* The head of a list may lie in memory that is newer than the pass. */
	if (search->round || seeding_took_all(&search->seeding))
		heaps_refresh(&search->heaps);
	search->root_scan =
		roots_start(&search->heaps.target, &search->heaps.spans, search->filter, SPARE_ROOTS);
	search->phase = SEARCH_ROOTS;
}

static bool root_ends_buffer(struct search *search, const struct root *root)
{
	struct heap_object buffer;
	return root->buffer_bytes &&
	       heaps_find(&search->heaps, root->pointer - root->buffer_bytes, &search->cache, &buffer) &&
	       !buffer.overhead && buffer.bytes == root->buffer_bytes;
}

static void take_root(void *context, const struct root *root)
{
	struct search *search = context;
	const struct span *span = spans_find_grown(&search->heaps.spans, root->pointer);
	if (!span || root_ends_buffer(search, root) ||
	    (heaps_walker(&search->heaps, span)->is_conservative &&
	     !search->trusts_root(search->context, root)))
		return;
	uint32_t node = graph_find(&search->graph, root->pointer);
	if (node != NO_NODE)
		graph_add_root(&search->graph, root, node);
	if (root->kind < ROOT_MAPPING && search->roots.count < 2 * (size_t)SPARE_ROOTS)
		*ARRAY_PUSH(&search->roots) = *root;
}

/* Every seed gets the passes that can show it to be lost. */
static bool needs_another_pass(struct search *search)
{
	const struct seeding *seeding = &search->seeding;
	bool is_whole = seeding_took_all(seeding);
	stale_assign_owners(&search->graph, &search->cache, is_whole, !is_whole || search->was_descent_cut);
	struct pending_seeds pending = frontier_choose(&search->graph, search->round);
	if (!is_whole && pending.bytes <= search->tolerated_bytes &&
	    pending.wanted <= search->wanted.count / WANTED_PER_TOLERATED)
		return false;
	if (is_whole && search->round + 1 < USUAL_ROUNDS)
		return pending.count > 0;
	size_t seeds = seeding->strata[0].count + seeding->strata[1].count;
	return pending.count > MAX(TOLERATED_SEEDS, seeds / SEEDS_PER_TOLERATED);
}

/* A pass gains only a step or two, so lists and trees are crossed with direct reads: up from the seeds, and
 * down from the roots. */
static void add_shortcuts(struct search *search)
{
	struct graph *graph = &search->graph;
	bool is_whole = seeding_took_all(&search->seeding);
	size_t known = graph->nodes.count;
	if (!is_whole)
		trees_climb(graph, &search->cache);
	links_climb(&search->links, graph, &search->cache);
	for (size_t i = known; i < graph->nodes.count; i++)
		graph->nodes.items[i].is_sought = true;
	links_learn(&search->links, graph, is_eager(search));
	page_cache_clear(&search->cache);
	/* After the first pass, most seeds need only one more, which is cheaper than a descent. */
	if (search->round || search->links.field_count || is_eager(search)) {
		uint64_t reads = MAX(heaps_bytes(&search->heaps, true) / BYTES_PER_READ, FEWEST_READS);
		search->was_descent_cut = !descent_run(graph, &search->roots, &search->links, &search->cache,
		                                       MIN(reads, MOST_READS));
	}
	/* If every object was a seed, a new node was allocated during the search. */
	for (size_t i = known; i < graph->nodes.count; i++)
		graph->nodes.items[i].is_changing = is_whole;
}

static void end_round(struct search *search)
{
	bool is_whole = seeding_took_all(&search->seeding), goes_on = needs_another_pass(search);
	if (goes_on || is_whole) {
		add_shortcuts(search);
		goes_on = needs_another_pass(search);
	}
	links_free(&search->links);
	/* In a small heap, what is still open by then is a structure that grows as fast as it is climbed. */
	unsigned most_rounds = is_whole ? USUAL_ROUNDS + 1 : MAX_ROUNDS;
	search->phase = ++search->round < most_rounds && goes_on ? SEARCH_PAUSED : SEARCH_DONE;
}

static void draw_seeds(struct search *search)
{
	if (!heaps_walk(&search->heaps, &search->walk, seeding_visit, &search->seeding))
		return;
	seeding_finish(&search->seeding);
	for (size_t i = 0; i < search->graph.nodes.count; i++)
		search->graph.nodes.items[i].is_sought = true;
	search->phase = search->graph.nodes.count ? SEARCH_PAUSED : SEARCH_DONE;
}

void search_step(struct search *search)
{
	switch (search->phase) {
	case SEARCH_PREPARING:
		if (!heaps_prepare(&search->heaps))
			break;
		/* Preparing can change the spans. */
		if (heaps_bytes(&search->heaps, true) > heaps_bytes(&search->heaps, false))
			heaps_refresh(&search->heaps);
		seeding_start(&search->seeding, &search->graph, &search->walk, &search->initial_heap,
		              &search->wanted, search->filter);
		search->phase = SEARCH_SEEDING;
		break;
	case SEARCH_SEEDING:
		draw_seeds(search);
		break;
	case SEARCH_PAUSED:
		start_pass(search);
		break;
	case SEARCH_HEAPS:
		if (heaps_walk(&search->heaps, &search->walk, visit_object, search))
			end_pass(search);
		break;
	case SEARCH_ROOTS:
		if (!roots_scan(search->root_scan, take_root, search))
			break;
		roots_free(search->root_scan);
		search->root_scan = NULL;
		search->phase = SEARCH_CLIMBING;
		break;
	case SEARCH_CLIMBING:
		end_round(search);
		break;
	case SEARCH_DONE:
		break;
	}
}

double search_progress(const struct search *search)
{
	double within =
		(double)search->walk.passed_bytes / fmax((double)heaps_bytes(&search->heaps, true), 1);
	/* Drawing the seeds counts as a pass too. */
	double finished = search->phase < SEARCH_HEAPS ? 0 : search->round + 1;
	double passes = finished + (search->phase == SEARCH_PAUSED ? 0 : within);
	return search->phase == SEARCH_DONE ? 1 : passes / MAX(USUAL_ROUNDS + 1, search->round + 2.5);
}

void search_free(struct search *search)
{
	roots_free(search->root_scan);
	graph_free(&search->graph);
	heaps_close(&search->heaps);
	links_free(&search->links);
	page_cache_free(&search->cache);
	free(search->initial_heap.items);
	free(search->wanted.items);
	free(search->roots.items);
	free(search->filter);
	*search = (struct search){ 0 };
}
