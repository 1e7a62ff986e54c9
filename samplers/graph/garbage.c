#include "samplers/graph/garbage.h"

#include "lib/base/alloc.h"
#include "samplers/graph/counted.h"

#include <sys/param.h>

enum {
	MAX_MEMBERS = 20000,
	MAX_LINKS = 4 * MAX_MEMBERS,
	MAX_WORK = 4000000, /* in words that were followed */
	MAX_BLOCK_BYTES = 256 << 10,
	MAX_REMEMBERED = 400000,
	SHARED_TRIALS = 3, /* an object alive in this many trials, such as a class, is not followed again */
	LINK_BYTES = 16,
	CACHE_PAGES = 512,
};

struct member {
	struct heap_object block;
	struct counted_object object; /* its type is NULL for a table */
	uint32_t pointers, first_link;
	bool is_alive, leads_back;
	bool has_tables;
};

struct trial {
	struct graph *graph;
	struct page_cache cache;
	struct {
		struct member *items;
		size_t count, capacity;
	} members;
	struct hash_table by_address, times_alive;
	struct node_queue links; /* the members that each member points to, from its `first_link` on */
	struct node_queue queue;
	size_t work;
};

/* The member that a pointer leads to, which is added if need be. NO_INDEX if it is left out of the trial. */
static uint32_t member_at(struct trial *trial, uint64_t pointer, const struct member *from)
{
	struct member member = { 0 };
	uint32_t index = hash_table_get(&trial->by_address, pointer);
	if (index != NO_INDEX)
		return index;
	uint32_t times_alive = hash_table_get(&trial->times_alive, pointer);
	if (trial->members.count == MAX_MEMBERS ||
	    (times_alive != NO_INDEX && times_alive >= SHARED_TRIALS) ||
	    !counted_find(trial->graph->heaps, pointer, &trial->cache, &member.block, &member.object))
		return NO_INDEX;
	if (!member.object.type && !from->has_tables)
		return NO_INDEX;
	member.has_tables = member.object.type || !from->object.type || from->object.has_chained_tables;
	uint32_t node = graph_find(trial->graph, pointer);
	if (node != NO_NODE && trial->graph->nodes.items[node].state == REACH_HELD)
		return NO_INDEX;
	/* Two pointers into one table must not count its content twice. */
	index = member.object.type ? NO_INDEX : hash_table_get(&trial->by_address, member.block.address);
	if (index == NO_INDEX) {
		index = (uint32_t)trial->members.count;
		*ARRAY_PUSH(&trial->members) = member;
	}
	if (!member.object.type)
		*hash_table_at(&trial->by_address, member.block.address) = index;
	return *hash_table_at(&trial->by_address, pointer) = index;
}

static void follow_words(struct trial *trial, const struct member *from, uint64_t address, uint64_t end,
                         uint64_t weak_words)
{
	for (uint64_t word; address < end && trial->links.count < MAX_LINKS &&
	                    page_cache_read(&trial->cache, address, &word, sizeof word);
	     address += sizeof word, weak_words >>= 1, trial->work++) {
		uint32_t to = weak_words & 1 || !spans_find_grown(&trial->graph->heaps->spans, word)
		                      ? NO_INDEX
		                      : member_at(trial, word, from);
		if (to == NO_INDEX)
			continue;
		trial->members.items[to].pointers++;
		*ARRAY_PUSH(&trial->links) = to;
	}
}

static void follow(struct trial *trial, uint32_t index)
{
	struct member member = trial->members.items[index];
	trial->members.items[index].first_link = (uint32_t)trial->links.count;
	if (member.object.type && !(member.object.is_collected && member.object.counts_all))
		return;
	/* A header that lies before the block ends with the collector's links. */
	if (member.object.type && member.object.start < member.block.address)
		follow_words(trial, &member, member.object.start, member.block.address - LINK_BYTES, 0);
	follow_words(trial, &member, member.block.address,
	             member.block.address + MIN(object_usable_bytes(&member.block), MAX_BLOCK_BYTES),
	             member.object.weak_words);
}

static uint32_t end_of_links(const struct trial *trial, uint32_t index)
{
	return index + 1 < trial->members.count ? trial->members.items[index + 1].first_link
	                                        : (uint32_t)trial->links.count;
}

static void keep_alive(struct trial *trial, uint32_t index)
{
	if (trial->members.items[index].is_alive)
		return;
	trial->members.items[index].is_alive = true;
	*ARRAY_PUSH(&trial->queue) = index;
}

static void find_alive(struct trial *trial)
{
	for (uint32_t i = 0; i < trial->members.count; i++)
		if (trial->members.items[i].object.references > trial->members.items[i].pointers)
			keep_alive(trial, i);
	while (trial->queue.next < trial->queue.count) {
		uint32_t from = trial->queue.items[trial->queue.next++];
		for (uint32_t link = trial->members.items[from].first_link; link < end_of_links(trial, from);
		     link++)
			keep_alive(trial, trial->links.items[link]);
	}
}

/* The first member is on a cycle, and so is all that leads back to it. One of the program's own classes is
 * preferred to a built-in type. */
static const char *cycle_type(struct trial *trial)
{
	struct member *members = trial->members.items;
	const char *type = members->object.type;
	members->leads_back = true;
	for (uint32_t i = (uint32_t)trial->members.count; i--;) {
		for (uint32_t link = members[i].first_link; link < end_of_links(trial, i); link++)
			members[i].leads_back |= members[trial->links.items[link]].leads_back;
		type = members[i].leads_back && members[i].object.is_of_class ? members[i].object.type : type;
	}
	return type;
}

static void conclude(struct trial *trial)
{
	const char *type = trial->members.items->is_alive ? NULL : cycle_type(trial);
	for (const struct member *member = trial->members.items;
	     member != trial->members.items + trial->members.count; member++) {
		uint32_t index = graph_find(trial->graph, member->block.address);
		struct node *node = index == NO_NODE ? NULL : &trial->graph->nodes.items[index];
		if (node)
			node->is_marked = true;
		if (node && type && !member->is_alive && node->state == REACH_UNREACHED)
			node->state = REACH_LOST, node->cycle_type = type;
		if (member->is_alive && member->object.references > member->pointers + 1 &&
		    trial->times_alive.count < MAX_REMEMBERED) {
			uint32_t *times = hash_table_at(&trial->times_alive, member->object.address);
			*times = *times == NO_INDEX ? 1 : *times + 1;
		}
	}
}

static void try_node(struct trial *trial, const struct node *node)
{
	struct heap_object block = node_object(node);
	struct counted_object object;
	trial->members.count = trial->links.count = trial->queue.count = trial->queue.next = 0;
	hash_table_free(&trial->by_address);
	if (!heaps_identify(trial->graph->heaps, &block, &object) || !object.is_collected ||
	    member_at(trial, object.address, &(struct member){ 0 }) == NO_INDEX)
		return;
	for (uint32_t i = 0; i < trial->members.count; i++)
		follow(trial, i);
	find_alive(trial);
	conclude(trial);
}

/* The members of a trial are marked, since a trial from one of them would find nothing new. */
void garbage_mark(struct graph *graph)
{
	struct trial trial = { graph, { graph->heaps->target.process, CACHE_PAGES } };
	if (!heaps_counted(graph->heaps))
		return;
	for (size_t i = graph->nodes.count; i-- && trial.work < MAX_WORK;)
		if (graph->nodes.items[i].state == REACH_UNREACHED && !graph->nodes.items[i].is_marked)
			try_node(&trial, &graph->nodes.items[i]);
	for (size_t i = 0; i < graph->nodes.count; i++)
		graph->nodes.items[i].is_marked = false;
	page_cache_free(&trial.cache);
	free(trial.members.items);
	free(trial.links.items);
	free(trial.queue.items);
	hash_table_free(&trial.by_address);
	hash_table_free(&trial.times_alive);
}
