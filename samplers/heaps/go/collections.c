#include "samplers/heaps/go/collections.h"

#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/values.h"

#include <sys/param.h>

enum { MIN_CHANNEL_BYTES = 96, RECEIVE_INDEX_AFTER_TYPE = 16 };
enum { ELEMENT_MASK = 0x17, ELEMENT_VALUE = 24, LIST_LENGTH = 40, MAX_LIST_LENGTH = 1 << 23 };
enum {
	NODE_BYTES = 160,
	NODE_MASK = 0x7fffc,
	NODE_PARENT = 16,
	NODE_CHILDREN = 24,
	CHILDREN = 16,
	MAX_LEVELS = 16
};
enum { ENTRY_OVERFLOW = 8, ENTRY_KEY = 16, ENTRY_VALUE = 32, MAX_COLLISIONS = 16 };
enum { BYTES_PER_ENTRY = 105, ENOUGH_ENTRIES = 1 << 15 }; /* with its share of the nodes */

struct channel {
	uint64_t count, capacity, buffer;
	uint16_t element_bytes;
};

struct go_type *go_channel_element(struct go_heap *heap, const struct go_block *block)
{
	struct channel channel;
	if (block->bytes < MIN_CHANNEL_BYTES || !go_read(heap, block->address, &channel, sizeof channel) ||
	    channel.count > channel.capacity || channel.capacity > UINT32_MAX || !channel.buffer)
		return NULL;
	uint64_t key = go_word(heap, block->address + heap->image.version.channel_type);
	struct go_type *type = key >= heap->image.types && key < heap->image.plain_data.start
	                               ? go_type_at(&heap->types, key)
	                               : NULL;
	return type && type->bytes == channel.element_bytes ? type : NULL;
}

uint64_t go_channel_bytes(struct go_heap *heap, const struct go_block *block)
{
	struct go_block buffer;
	bool is_apart = go_block_at(heap, go_word(heap, block->address + offsetof(struct channel, buffer)),
	                            &buffer) &&
	                buffer.address != block->address;
	return block->bytes + (is_apart ? buffer.bytes : 0);
}

/* The goroutines that wait for it are roots of their own. */
void go_emit_channel(struct go_heap *heap, const struct go_block *block)
{
	struct go_type *element = go_channel_element(heap, block);
	struct channel channel;
	if (!element || !go_read(heap, block->address, &channel, sizeof channel) || !channel.capacity ||
	    channel.count * element->bytes > go_channel_bytes(heap, block))
		return;
	uint64_t first =
		go_word(heap, block->address + heap->image.version.channel_type + RECEIVE_INDEX_AFTER_TYPE);
	for (uint64_t i = 0; element->has_pointers && i < channel.count && heap->steps_left; i++) {
		go_start_entry(heap, i);
		go_emit_value(heap, element,
		              channel.buffer + (first + i) % channel.capacity * element->bytes);
	}
	if (element->has_pointers)
		go_end_entries(heap, channel.count);
	else
		go_count_entries(heap, channel.count);
}

bool go_is_list_element(struct go_heap *heap, const struct go_block *block, uint64_t mask)
{
	struct go_element element;
	return block->bytes == GO_LIST_BYTES && mask == ELEMENT_MASK &&
	       go_read(heap, block->address, &element, sizeof element) && element.list &&
	       go_is_list(heap, element.list);
}

uint64_t go_list_bytes(struct go_heap *heap, uint64_t address)
{
	return GO_LIST_BYTES * (1 + MIN(go_word(heap, address + LIST_LENGTH), UINT32_MAX));
}

/* An element that is moved meanwhile may end the walk early. Those that were met then stand for the rest. */
void go_emit_list(struct go_heap *heap, uint64_t address)
{
	uint64_t length = go_word(heap, address + LIST_LENGTH), at = go_word(heap, address);
	uint32_t stamp = page_cache_stamp(heap->cache, address);
	struct go_element element;
	for (uint64_t i = 0;
	     i < MIN(length, MAX_LIST_LENGTH) && at != address &&
	     go_read_since(heap, stamp, at, &element, sizeof element) && element.list == address;
	     i++, at = element.next) {
		go_start_entry(heap, i);
		go_emit_any(heap, at + ELEMENT_VALUE);
		go_end_entries(heap, i + 1);
	}
	go_count_entries(heap, length);
}

static bool is_entry(struct go_heap *heap, uint64_t node)
{
	return (uint8_t)go_word(heap, node);
}

bool go_is_trie(struct go_heap *heap, const struct go_block *block, uint64_t mask)
{
	uint64_t children[CHILDREN];
	if (block->bytes != NODE_BYTES || mask != NODE_MASK || go_word(heap, block->address) ||
	    go_word(heap, block->address + NODE_PARENT) ||
	    !go_read(heap, block->address + NODE_CHILDREN, children, sizeof children))
		return false;
	for (size_t i = 0; i < CHILDREN; i++)
		if (children[i] && go_word(heap, children[i] + NODE_PARENT) == block->address)
			return true;
	return false;
}

/* Gives the number of entries so far. */
static uint64_t walk_node(struct go_heap *heap, uint64_t node, uint64_t count, bool emits, unsigned level)
{
	uint64_t children[CHILDREN];
	if (!is_entry(heap, node)) {
		if (level == MAX_LEVELS || !go_read(heap, node + NODE_CHILDREN, children, sizeof children))
			return count;
		for (size_t i = 0; i < CHILDREN; i++)
			if (children[i] &&
			    (is_entry(heap, children[i]) || go_word(heap, children[i] + NODE_PARENT) == node))
				count = walk_node(heap, children[i], count, emits, level + 1);
		return count;
	}
	for (int i = 0; node && i < MAX_COLLISIONS;
	     i++, count++, node = go_word(heap, node + ENTRY_OVERFLOW)) {
		if (!emits)
			continue;
		go_start_entry(heap, count);
		go_emit_any(heap, node + ENTRY_KEY);
		go_emit_any(heap, node + ENTRY_VALUE);
	}
	return count;
}

/* A sync.Map keeps no count, and its nodes are scattered. Keys are hashed, so its first branches are a fair
 * sample. Returns the estimated number of entries. */
static uint64_t walk_trie(struct go_heap *heap, uint64_t root, bool emits)
{
	uint64_t count = 0, branches = 0;
	for (; branches < CHILDREN && (count < ENOUGH_ENTRIES || (emits && heap->wants_all)); branches++) {
		uint64_t child = go_word(heap, root + NODE_CHILDREN + branches * GO_WORD);
		count = child ? walk_node(heap, child, count, emits, 1) : count;
	}
	if (emits)
		go_end_entries(heap, count);
	return count * CHILDREN / branches;
}

uint64_t go_trie_bytes(struct go_heap *heap, uint64_t address)
{
	return NODE_BYTES + walk_trie(heap, address, false) * BYTES_PER_ENTRY;
}

void go_emit_trie(struct go_heap *heap, uint64_t address)
{
	go_count_entries(heap, walk_trie(heap, address, true));
}
