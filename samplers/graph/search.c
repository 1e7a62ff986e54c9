#include "samplers/graph/search.h"

#include "lib/base/alloc.h"
#include "samplers/graph/lost.h"
#include "samplers/graph/owners.h"
#include "samplers/graph/stale.h"
#include "samplers/graph/trees.h"
#include "samplers/heaps/native.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAX_ROUNDS = 10,
	USUAL_ROUNDS = 3, /* after these, a stack or a mapping is believed to be the only holder */
	MAX_REASSIGNMENTS = 16,
	TOLERATED_SEEDS = 3,
	SEEDS_PER_TOLERATED = 2000,
	WANTED_PER_TOLERATED = 4,
	PLAIN_REFERRERS = 4, /* beyond these, a node takes only referrers of new kinds */
	MAX_DEPTH_IN_PASS = 2,
	SPARE_ROOTS = 16000,
	CACHE_PAGES = 1024,
	FEWEST_READS = 8000,
	MOST_READS = 60000,
	BYTES_PER_READ = 32 << 10,
};

void search_start(struct search *search, struct heap_target target, const struct spans *old_ground,
                  struct spans wanted)
{
	*search = (struct search){ .wanted = wanted,
		                   .cache = { target.process, CACHE_PAGES },
		                   .filter = xcalloc(1, sizeof *search->filter) };
	heaps_open(&search->heaps, target);
	graph_open(&search->graph, &search->heaps);
	for (size_t i = 0; i < old_ground->count; i++)
		*ARRAY_PUSH(&search->old_ground) = old_ground->items[i];
	spans_sort(&search->wanted);
}

static void seek(struct search *search, struct node *node)
{
	node->is_sought = true;
	filter_add(search->filter, node->address, node->bytes - node->overhead);
}

/* Noting links doubles the cost of a pass, which matters only in a large heap. */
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
		node->fields = node->depth = 0;
		/* The pointers that were left out may all be taken this time. */
		node->is_crowded &= !node->is_sought;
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

/* A thousand objects of one kind may point to a node, and its holder is then the one of another. */
static bool takes_referrer(struct search *search, struct node *node, uint64_t offset)
{
	uint64_t kind =
		hash_mix((search->object->bytes << 32) + MIN(offset, 256) * MAX_ROUNDS + search->round);
	uint32_t bit = UINT32_C(1) << kind % 32;
	bool takes = node->referrers < PLAIN_REFERRERS || !(node->fields & bit);
	node->fields |= bit;
	node->referrers += takes && node->referrers < UINT8_MAX;
	return takes;
}

/* The rest of the pass looks for its holders too, unless that would swallow a whole list. */
static uint32_t add_referrer(struct search *search, uint32_t to)
{
	struct graph *graph = &search->graph;
	uint32_t index = graph_add(graph, search->walk.cursor.span, search->object);
	if (index == NO_NODE)
		return NO_NODE;
	struct node *node = &graph->nodes.items[index];
	node->is_seen = true;
	node->is_moving = seeding_took_all(&search->seeding);
	node->depth = graph->nodes.items[to].depth + 1;
	if (node->depth <= (node->bytes == graph->nodes.items[to].bytes ? 1 : MAX_DEPTH_IN_PASS))
		seek(search, node);
	return index;
}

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
		graph->nodes.items[to].is_crowded = true;
}

static void check_node(struct node *node, const struct heap_object *object)
{
	uint32_t fingerprint = object_fingerprint(object);
	node->is_seen = true;
	node->is_moving |= node->fingerprint && fingerprint && node->fingerprint != fingerprint;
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

static bool is_settled(const struct search *search, const struct node *node)
{
	if (node->state != REACH_HELD)
		return node->state == REACH_GONE;
	/* The first holder that is found may hold it by a stale word. */
	if (node_is_inferred(&search->graph, node))
		return search->round >= USUAL_ROUNDS;
	return search->graph.roots.items[node->root].root.kind == ROOT_GLOBAL ||
	       search->round + 1 >= USUAL_ROUNDS || node->searches >= SEARCHES_TO_BE_LOST;
}

/* The nodes to seek are the seeds that are not settled, and all such nodes that lead to them. */
static void choose_sought(struct search *search, struct node_queue *sought)
{
	struct graph *graph = &search->graph;
	struct node *nodes = graph->nodes.items;
	/* For each node, a list of the edges into it. */
	SCOPED uint32_t *first = xcalloc(graph->nodes.count + 1, sizeof *first);
	SCOPED uint32_t *next = xcalloc(graph->edges.count + 1, sizeof *next);
	for (uint32_t i = 0; i < graph->edges.count; i++) {
		next[i] = first[graph->edges.items[i].to];
		first[graph->edges.items[i].to] = i + 1;
	}
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if ((nodes[i].is_sought = nodes[i].is_seed && !is_settled(search, &nodes[i])))
			*ARRAY_PUSH(sought) = i;
	while (sought->next < sought->count)
		for (uint32_t edge = first[sought->items[sought->next++]]; edge; edge = next[edge - 1]) {
			uint32_t from = graph->edges.items[edge - 1].from;
			if (nodes[from].is_sought || is_settled(search, &nodes[from]))
				continue;
			nodes[from].is_sought = true;
			*ARRAY_PUSH(sought) = from;
		}
}

/* The seeds of which a further pass could tell more. */
struct pending {
	size_t seeds, wanted;
	double bytes;
};

static struct pending count_pending(struct graph *graph, const struct node_queue *sought)
{
	struct node *nodes = graph->nodes.items;
	struct node_queue pending = { 0 };
	struct pending count = { 0 };
	for (size_t i = 0; i < sought->count; i++) {
		struct node *node = &nodes[sought->items[i]];
		bool can_be_lost = !node_is_inferred(graph, node);
		if ((node->is_marked = node->searches < (can_be_lost ? SEARCHES_TO_BE_LOST : 1)))
			*ARRAY_PUSH(&pending) = sought->items[i];
	}
	while (pending.next < pending.count) {
		uint32_t from = pending.items[pending.next++];
		count.seeds += nodes[from].is_seed;
		count.wanted += nodes[from].is_seed && nodes[from].weight == 0;
		count.bytes += nodes[from].weight * nodes[from].backed_bytes;
		FOR_EDGES(edge, graph, from) {
			if (!nodes[edge->to].is_sought || nodes[edge->to].is_marked)
				continue;
			nodes[edge->to].is_marked = true;
			*ARRAY_PUSH(&pending) = edge->to;
		}
	}
	for (size_t i = 0; i < pending.count; i++)
		nodes[pending.items[i]].is_marked = false;
	free(pending.items);
	return count;
}

static void assign_owners(struct search *search)
{
	struct graph *graph = &search->graph;
	graph_sort(graph);
	page_cache_clear(&search->cache);
	if (stale_mark_entries(graph, &search->cache))
		graph_sort(graph);
	stale_mark_roots(graph, &search->cache);
	owners_assign(graph, seeding_took_all(&search->seeding));
	if ((!seeding_took_all(&search->seeding) || search->was_descent_cut) && stale_demote_stacks(graph))
		owners_assign(graph, seeding_took_all(&search->seeding));
	for (int tries = 0;
	     stale_mark_side_entries(graph, &search->cache) || stale_mark_gateways(graph, &search->cache);
	     tries++) {
		if (tries == MAX_REASSIGNMENTS) {
			owners_release_stale(graph);
			break;
		}
		graph_sort(graph);
		if (!seeding_took_all(&search->seeding) || search->was_descent_cut)
			stale_demote_stacks(graph);
		owners_assign(graph, seeding_took_all(&search->seeding));
	}
}

/* Gives whether the search must go on. Every seed gets the passes that can show it to be lost. */
static bool review(struct search *search)
{
	struct node_queue sought = { 0 };
	assign_owners(search);
	choose_sought(search, &sought);
	struct pending pending = count_pending(&search->graph, &sought);
	free(sought.items);
	size_t seeds = search->seeding.strata[0].count + search->seeding.strata[1].count;
	bool is_thorough = seeding_took_all(&search->seeding) && search->round + 1 < USUAL_ROUNDS;
	if (!seeding_took_all(&search->seeding) && pending.bytes <= search->tolerated_bytes &&
	    pending.wanted <= search->wanted.count / WANTED_PER_TOLERATED)
		return false;
	return pending.seeds > (is_thorough ? 0 : MAX(TOLERATED_SEEDS, seeds / SEEDS_PER_TOLERATED));
}

static void climb(struct search *search)
{
	struct graph *graph = &search->graph;
	bool goes_on = review(search);
	if (goes_on || seeding_took_all(&search->seeding)) {
		size_t known = graph->nodes.count;
		if (!seeding_took_all(&search->seeding))
			trees_climb(graph, &search->cache);
		links_climb(&search->links, graph, &search->cache);
		for (size_t i = known; i < graph->nodes.count; i++)
			graph->nodes.items[i].is_sought = true;
		links_learn(&search->links, graph, is_eager(search));
		page_cache_clear(&search->cache);
		/* Most seeds that the first pass leaves need only one more. */
		if (search->round || search->links.field_count || is_eager(search))
			search->was_descent_cut = !descent_run(
				graph, &search->roots, &search->links, &search->cache,
				MIN(MAX(heaps_bytes(&search->heaps, true) / BYTES_PER_READ, FEWEST_READS),
			            MOST_READS));
		for (size_t i = known; i < graph->nodes.count; i++)
			graph->nodes.items[i].is_moving = seeding_took_all(&search->seeding);
		goes_on = review(search);
	}
	links_free(&search->links);
	/* In a small heap, what stays open is a structure that grows as fast as it is climbed. */
	unsigned most_rounds = seeding_took_all(&search->seeding) ? USUAL_ROUNDS + 1 : MAX_ROUNDS;
	search->phase = ++search->round < most_rounds && goes_on ? SEARCH_PAUSED : SEARCH_DONE;
}

static void sow(struct search *search)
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
		seeding_start(&search->seeding, &search->graph, &search->walk, &search->old_ground,
		              &search->wanted, search->filter);
		search->phase = SEARCH_SEEDING;
		break;
	case SEARCH_SEEDING:
		sow(search);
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
		climb(search);
		break;
	case SEARCH_DONE:
		break;
	}
}

double search_progress(const struct search *search)
{
	double within =
		(double)search->walk.passed_bytes / fmax((double)heaps_bytes(&search->heaps, true), 1);
	double passes = search->phase < SEARCH_HEAPS
	                        ? within
	                        : search->round + 1 + (search->phase == SEARCH_PAUSED ? 0 : within);
	return search->phase == SEARCH_DONE ? 1 : passes / MAX(USUAL_ROUNDS + 1, search->round + 2.5);
}

void search_free(struct search *search)
{
	roots_free(search->root_scan);
	graph_free(&search->graph);
	heaps_close(&search->heaps);
	links_free(&search->links);
	page_cache_free(&search->cache);
	free(search->old_ground.items);
	free(search->wanted.items);
	free(search->roots.items);
	free(search->filter);
	*search = (struct search){ 0 };
}
