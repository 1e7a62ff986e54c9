#include "samplers/reach/graph.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "samplers/heap/walk.h"

#define MAX_GAP_BYTES (16 * (uint64_t)MIB)
enum { SIZE_FIELD_BYTES = 8, NODES_PER_CELL = 2 };

/* Nodes that lie close together. Its addresses are cut into equal cells, and each cell knows its first node.
 */
struct cluster {
	uint64_t start, end;
	size_t first_cell;
	unsigned cell_bits;
};

/* A block may use the first word of the next chunk's header. */
static uint64_t node_end(const struct node *node)
{
	return node->address + node_bytes(node) - SIZE_FIELD_BYTES;
}

static size_t add_cluster(struct graph *graph, size_t first, size_t after, size_t cell)
{
	const struct node *nodes = graph->nodes.items;
	struct cluster cluster = { nodes[first].address, node_end(&nodes[after - 1]), cell };
	while ((cluster.end - cluster.start) >> cluster.cell_bits > (after - first) / NODES_PER_CELL)
		cluster.cell_bits++;
	*ARRAY_PUSH(&graph->clusters) = cluster;
	uint64_t last_cell = (cluster.end - cluster.start) >> cluster.cell_bits;
	for (uint64_t i = 0; i <= last_cell + 1; i++) {
		while (first + 1 < after &&
		       nodes[first + 1].address <= cluster.start + (i << cluster.cell_bits))
			first++;
		graph->cells[cell++] = (uint32_t)first;
	}
	return cell;
}

static bool ends_cluster(const struct nodes *nodes, size_t i)
{
	return i + 1 == nodes->count ||
	       (uint64_t)nodes->items[i + 1].address - nodes->items[i].address > MAX_GAP_BYTES;
}

static void index_nodes(struct graph *graph)
{
	size_t clusters = 0, first = 0, cell = 0;
	for (size_t i = 0; i < graph->nodes.count; i++)
		clusters += ends_cluster(&graph->nodes, i);
	graph->cells = xcalloc(graph->nodes.count / NODES_PER_CELL + 2 * clusters + 1, sizeof *graph->cells);
	for (size_t i = 0; i < graph->nodes.count; i++) {
		if (!ends_cluster(&graph->nodes, i))
			continue;
		cell = add_cluster(graph, first, i + 1, cell);
		first = i + 1;
	}
}

uint32_t graph_find(const struct graph *graph, uint64_t address)
{
	const struct cluster *cluster = graph->clusters.items;
	if (!cluster)
		return NO_NODE;
	for (size_t count = graph->clusters.count; count > 1; count -= count / 2)
		cluster += cluster[count / 2].start <= address ? count / 2 : 0;
	if (address < cluster->start || address >= cluster->end)
		return NO_NODE;
	const uint32_t *cell =
		graph->cells + cluster->first_cell + ((address - cluster->start) >> cluster->cell_bits);
	const struct node *node = graph->nodes.items + cell[0];
	for (size_t count = cell[1] - cell[0] + 1; count > 1; count -= count / 2)
		node += node[count / 2].address <= address ? count / 2 : 0;
	return address < node_end(node) ? (uint32_t)(node - graph->nodes.items) : NO_NODE;
}

static uint64_t resolve_pointer(const struct graph *graph, uint64_t word)
{
	uint32_t target = graph_find(graph, word);
	return target | (target != NO_NODE && graph->nodes.items[target].address != word ? EDGE_INTERIOR : 0);
}

/* A fast bin links chunks by their headers. */
static uint32_t find_by_header(const struct graph *graph, uint64_t header)
{
	uint64_t edge = resolve_pointer(graph, header + CHUNK_HEADER_BYTES);
	return edge & EDGE_INTERIOR ? NO_NODE : edge_target(edge);
}

static uint64_t resolve_edge(struct graph *graph, const struct node *from, uint64_t word)
{
	if (word & EDGE_FREE_LINK) {
		uint32_t next = find_by_header(graph, word & ~EDGE_FREE_LINK);
		return next != NO_NODE &&
		                       (graph->nodes.items[next].granules == from->granules || from->is_cache)
		               ? next | EDGE_FREE_LINK
		               : NO_NODE;
	}
	/* A short std::string points into itself. */
	if (word >= from->address && word < node_end(from))
		return NO_NODE;
	uint64_t edge = resolve_pointer(graph, word);
	if (edge_target(edge) == NO_NODE || !nodes_alike(from, &graph->nodes.items[edge_target(edge)]))
		return edge;
	graph->nodes.items[edge_target(edge)].inner = true;
	graph->nodes.items[edge_target(edge)].chained |= !(edge & EDGE_INTERIOR);
	return edge | EDGE_ALIKE;
}

void graph_resolve(struct graph *graph)
{
	index_nodes(graph);
	for (size_t i = 0; i < graph->nodes.count; i++) {
		struct node *node = &graph->nodes.items[i];
		uint32_t kept = 0;
		FOR_EDGES(word, graph, node) {
			uint64_t edge = resolve_edge(graph, node, *word);
			if (edge_target(edge) != NO_NODE)
				graph->edges.items[node->first_edge + kept++] = edge;
		}
		node->edge_count = kept;
	}
	size_t kept = 0;
	for (size_t i = 0; i < graph->roots.count; i++) {
		struct root root = graph->roots.items[i];
		root.edge = root.kind == ROOT_FAST_BIN ? find_by_header(graph, root.edge)
		                                       : resolve_pointer(graph, root.edge);
		if (edge_target(root.edge) != NO_NODE)
			graph->roots.items[kept++] = root;
	}
	graph->roots.count = kept;
}

void graph_free(struct graph *graph)
{
	free(graph->nodes.items);
	free(graph->edges.items);
	free(graph->roots.items);
	free(graph->clusters.items);
	free(graph->cells);
	free(graph->parent);
	free(graph->holder);
	*graph = (struct graph){ 0 };
}
