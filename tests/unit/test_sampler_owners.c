/* A list keeps its holder although a stale word in a cache points into it. */
#include "lib/base/alloc.h"
#include "samplers/graph/stale.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <unistd.h>

/* The list's holder is further from its root than the cache's entry, so a plain search would get there last.
 */
enum block { CACHE, ENTRY, TEXT, OUTER, INNER, REGISTRY, BUCKETS, HEAD, SECOND, THIRD, LAST, BLOCKS };
enum { TABLE_BYTES = 4096, NEXT = 0, PREVIOUS = 1, UNUSED = 3 };

struct made_heap {
	uint64_t words[BLOCKS][TABLE_BYTES / sizeof(uint64_t)];
	uint64_t bytes[BLOCKS];
};

static uint64_t address_of(const struct made_heap *heap, enum block block)
{
	return (uintptr_t)heap->words[block];
}

static void point(struct made_heap *heap, enum block from, size_t word, enum block to)
{
	heap->words[from][word] = address_of(heap, to);
}

static bool find(void *state, const struct span *span, uint64_t address, struct page_cache *cache,
                 struct heap_object *out)
{
	const struct made_heap *heap = state;
	uint64_t block = (address - span->start) / TABLE_BYTES;
	if (block >= BLOCKS || address != address_of(heap, block))
		return false;
	*out = (struct heap_object){ address, heap->bytes[block] };
	return true;
}

static const char *no_type(const struct heap_target *target, const struct heap_object *object)
{
	return NULL;
}

static const struct heap_walker WALKER = { .find = find, .type_name = no_type };

static int make_heap(void **state)
{
	static struct made_heap heap;
	heap = (struct made_heap){ .bytes = { TABLE_BYTES, 64, 32, 200, 100, 160, TABLE_BYTES, 32, 32, 32,
		                              32 } };
	point(&heap, CACHE, 0, ENTRY);
	point(&heap, ENTRY, 0, TEXT);
	point(&heap, OUTER, 0, INNER);
	point(&heap, INNER, 0, REGISTRY);
	point(&heap, REGISTRY, 0, BUCKETS);
	point(&heap, BUCKETS, 0, HEAD);
	for (enum block member = HEAD; member < LAST; member++)
		point(&heap, member, NEXT, member + 1);
	*state = &heap;
	return 0;
}

static void add_blocks(struct graph *graph, const struct made_heap *heap)
{
	const struct span *span = graph->heaps->spans.items;
	for (enum block block = 0; block < BLOCKS; block++)
		graph_add(graph, span, &(struct heap_object){ address_of(heap, block), heap->bytes[block] });
	for (enum block block = 0; block < BLOCKS; block++)
		for (size_t word = 0; word <= UNUSED; word++) {
			uint64_t pointer = heap->words[block][word];
			if (pointer)
				graph_connect(graph, block, word * sizeof pointer, graph_find(graph, pointer),
				              pointer);
		}
	graph_add_root(graph, &(struct root){ address_of(heap, CACHE), 8, ROOT_GLOBAL }, CACHE);
	graph_add_root(graph, &(struct root){ address_of(heap, OUTER), 16, ROOT_GLOBAL }, OUTER);
}

/* The block that its root points to, or BLOCKS if it has no holder. */
static enum block holder_of_last(struct made_heap *heap)
{
	struct target_process self = { .thread = getpid(),
		                       .pagemap_fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC) };
	struct span span = { address_of(heap, 0), address_of(heap, LAST) + TABLE_BYTES };
	struct heaps heaps = { { &self }, { { &WALKER, heap } }, 1, { &span, 1 } };
	struct page_cache cache = { &self };
	struct graph graph;
	graph_open(&graph, &heaps);
	add_blocks(&graph, heap);
	stale_assign_owners(&graph, &cache, false, false);
	const struct node *last = &graph.nodes.items[LAST];
	enum block holder = last->state == REACH_HELD ? graph.roots.items[last->root].node : BLOCKS;
	graph_free(&graph);
	page_cache_free(&cache);
	close(self.pagemap_fd);
	return holder;
}

static void the_end_of_a_string_is_no_link(void **state)
{
	point(*state, TEXT, UNUSED, SECOND);
	assert_int_equal(holder_of_last(*state), OUTER);
}

static void nor_is_it_if_the_entry_has_about_that_size_too(void **state)
{
	struct made_heap *heap = *state;
	heap->bytes[TEXT] = 48;
	point(heap, TEXT, UNUSED, SECOND);
	assert_int_equal(holder_of_last(heap), OUTER);
}

static void nor_is_it_if_the_member_has_a_stale_word_there_too(void **state)
{
	point(*state, TEXT, UNUSED, THIRD);
	point(*state, THIRD, UNUSED, LAST);
	assert_int_equal(holder_of_last(*state), OUTER);
}

static void a_list_whose_head_was_not_reached_has_no_holder(void **state)
{
	struct made_heap *heap = *state;
	heap->words[BUCKETS][0] = 0;
	point(heap, TEXT, UNUSED, SECOND);
	assert_int_equal(holder_of_last(heap), BLOCKS);
}

/* A rehash during the search leaves such a cycle in the graph. */
static void a_list_without_a_head_goes_to_its_table_and_not_to_an_entry_of_another(void **state)
{
	point(*state, LAST, NEXT, HEAD);
	point(*state, ENTRY, UNUSED, THIRD);
	assert_int_equal(holder_of_last(*state), OUTER);
}

static void an_entry_keeps_a_doubly_linked_list_of_its_own(void **state)
{
	struct made_heap *heap = *state;
	heap->words[BUCKETS][0] = 0;
	point(heap, ENTRY, UNUSED, HEAD);
	for (enum block member = HEAD; member < LAST; member++)
		point(heap, member + 1, PREVIOUS, member);
	assert_int_equal(holder_of_last(heap), CACHE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(the_end_of_a_string_is_no_link, make_heap),
		cmocka_unit_test_setup(nor_is_it_if_the_entry_has_about_that_size_too, make_heap),
		cmocka_unit_test_setup(nor_is_it_if_the_member_has_a_stale_word_there_too, make_heap),
		cmocka_unit_test_setup(a_list_whose_head_was_not_reached_has_no_holder, make_heap),
		cmocka_unit_test_setup(a_list_without_a_head_goes_to_its_table_and_not_to_an_entry_of_another,
		                       make_heap),
		cmocka_unit_test_setup(an_entry_keeps_a_doubly_linked_list_of_its_own, make_heap),
	};
	return cmocka_run_group_tests_name("sampler_owners", tests, NULL, NULL);
}
