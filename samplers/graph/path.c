#include "samplers/graph/path.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/graph/type_names.h"

#include <sys/param.h>

enum {
	MAX_DEPTH = 6,
	MAX_PATHS = 1 << 15,
	MAX_TURNS = 12, /* changes of size along a path, beyond which it is one list of many sizes */
};

static const struct node *example(const struct paths *paths, const struct graph *graph, uint32_t path)
{
	return &graph->nodes.items[paths->items[path].node];
}

static uint32_t intern(struct paths *paths, const struct graph *graph, struct step step)
{
	const struct node *node = &graph->nodes.items[step.node];
	const struct step *before =
		step.before == NO_INDEX ? &(struct step){ 0 } : &paths->items[step.before];
	bool is_plain = !step.has_many_sizes;
	step.depth = before->depth + 1;
	unsigned flags = step.is_linked + 2U * step.has_many_sizes + 4U * step.follows_gap +
	                 8U * (is_plain && node->is_table);
	step.shape = hash_text(hash_word(before->key, flags), is_plain ? text_or(node->type, "") : "");
	/* A table is the same one after it has grown. */
	step.key = hash_word(step.shape, is_plain && !node->is_table ? size_class(step.bytes) : 0);
	uint64_t identity =
		hash_word(hash_word(step.shape, step.before), is_plain ? size_class(step.bytes) : 0);
	if (paths->count >= MAX_PATHS && step.before != NO_INDEX &&
	    hash_table_get(&paths->by_key, identity) == NO_INDEX)
		return step.before;
	uint32_t *index = hash_table_at(&paths->by_key, identity);
	if (*index == NO_INDEX) {
		*index = (uint32_t)paths->count;
		*ARRAY_PUSH(paths) = step;
	}
	return *index;
}

/* Where the list that this node continues began: the earliest step of its size and type, or NO_INDEX. It
 * stops at a table, whose owner has the size of an entry only by chance. */
static uint32_t loop_start(const struct paths *paths, const struct graph *graph, uint32_t path,
                           const struct node *node, bool is_shortcut)
{
	uint32_t start = NO_INDEX;
	for (; path != NO_INDEX;
	     path = example(paths, graph, path)->is_table ? NO_INDEX : paths->items[path].before) {
		const struct step *step = &paths->items[path];
		bool is_alike = step->is_linked || is_shortcut ? sizes_alike(step->bytes, node->bytes)
		                                               : step->bytes == node->bytes;
		if (is_alike && !step->has_many_sizes && example(paths, graph, path)->type == node->type)
			start = path;
	}
	return start;
}

static uint32_t last_table(const struct paths *paths, const struct graph *graph, uint32_t path)
{
	while (path != NO_INDEX &&
	       (paths->items[path].has_many_sizes || !example(paths, graph, path)->is_table))
		path = paths->items[path].before;
	return path;
}

static uint32_t extend(struct paths *paths, const struct graph *graph, const struct edge *edge,
                       bool turns_often)
{
	uint32_t path = paths->of_node[edge->from];
	const struct node *node = &graph->nodes.items[edge->to];
	struct step step = { path, edge->to, node->bytes };
	uint32_t start = loop_start(paths, graph, path, node, edge->is_shortcut);
	if (turns_often || paths->items[path].has_many_sizes || (edge->is_shortcut && start == NO_INDEX)) {
		step.before = last_table(paths, graph, path);
		step.is_linked = step.has_many_sizes = true;
	} else if (start != NO_INDEX) {
		step = paths->items[start];
		step.is_linked = true;
		step.node = step.bytes < node->bytes ? step.node : edge->to;
		step.bytes = MIN(step.bytes, node->bytes);
	} else if (paths->items[path].depth == MAX_DEPTH) {
		step.before = paths->items[path].before;
		step.follows_gap = true;
	}
	return intern(paths, graph, step);
}

void paths_trace(struct paths *paths, const struct graph *graph)
{
	SCOPED uint8_t *turns = xcalloc(graph->nodes.count + 1, 1);
	*paths = (struct paths){ .of_node = xcalloc(graph->nodes.count + 1, sizeof *paths->of_node) };
	for (size_t i = 0; i < graph->held.count; i++) {
		uint32_t index = graph->held.items[i];
		const struct node *node = &graph->nodes.items[index];
		if (node->via == NO_INDEX) {
			paths->of_node[index] =
				intern(paths, graph, (struct step){ NO_INDEX, index, node->bytes });
			continue;
		}
		const struct edge *edge = &graph->edges.items[node->via];
		turns[index] = MIN(turns[edge->from] +
		                           !sizes_alike(graph->nodes.items[edge->from].bytes, node->bytes),
		                   UINT8_MAX);
		paths->of_node[index] = extend(paths, graph, edge, turns[index] > MAX_TURNS);
	}
}

uint32_t paths_container(const struct paths *paths, const struct graph *graph, uint32_t path)
{
	uint32_t container = NO_INDEX, first = path;
	for (; path != NO_INDEX; first = path, path = paths->items[path].before)
		if (paths->items[path].is_linked || example(paths, graph, path)->is_table)
			container = path;
	return container == NO_INDEX ? first : container;
}

/* libstdc++'s tree node starts with a colour, its parent and two children, of which the parent's is one. */
static bool is_map_node(const struct target_process *process, uint64_t address)
{
	struct {
		uint32_t colour, padding;
		uint64_t parent, left, right;
	} node, parent;
	return memory_read(process, address, &node, sizeof node) == sizeof node && node.colour <= 1 &&
	       memory_read(process, node.parent, &parent, sizeof parent) == sizeof parent &&
	       parent.colour <= 1 &&
	       (parent.left == address || parent.right == address || parent.parent == address);
}

static char *step_label(const struct graph *graph, const struct step *step, bool is_last, double mean_bytes)
{
	const struct node *node = &graph->nodes.items[step->node];
	bool varies = is_last && mean_bytes > 0;
	struct unit_text size =
		diagnosis_block_size(varies ? mean_bytes : (double)(step->bytes - node->overhead));
	if (step->has_many_sizes)
		return xstrdup("linked blocks of many sizes");
	if (node->type) {
		SCOPED char *label = type_label(node->type);
		return xasprintf("%s%s", step->is_linked ? "linked " : "", label);
	}
	if (is_map_node(graph->heaps->target.process, node->address))
		return xstrdup("std::map node");
	const char *about = varies || node_is_inferred(graph, node) ? "about " : "";
	return xasprintf("%s of %s%s",
	                 step->is_linked              ? "linked blocks"
	                 : !is_last && node->is_table ? "a table"
	                                              : "a block",
	                 about, size.text);
}

static void add_labels(struct text_list *labels, const struct paths *paths, const struct graph *graph,
                       uint32_t path, bool is_last, double mean_bytes)
{
	const struct step *step = &paths->items[path];
	if (step->before != NO_INDEX)
		add_labels(labels, paths, graph, step->before, false, 0);
	if (step->follows_gap)
		*ARRAY_PUSH(labels) = xstrdup("...");
	*ARRAY_PUSH(labels) = step_label(graph, step, is_last, mean_bytes);
}

struct text_list paths_describe(const struct paths *paths, const struct graph *graph, uint32_t path,
                                double mean_bytes)
{
	struct text_list labels = { 0 };
	add_labels(&labels, paths, graph, path, mean_bytes >= 0, mean_bytes);
	return labels;
}

void paths_free(struct paths *paths)
{
	free(paths->items);
	free(paths->of_node);
	hash_table_free(&paths->by_key);
	*paths = (struct paths){ 0 };
}
