#include "samplers/heaps/v8/handles.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/v8/anchors.h"
#include "samplers/heaps/v8/properties.h"
#include "samplers/heaps/v8/stacks.h"
#include "samplers/heaps/v8/types.h"

#include <sys/param.h>

enum { BLOCK_HANDLES = 256, MAX_BLOCKS = 1 << 16, STRONG = 1, STATE_MASK = 3 };
enum { SINGLE_HANDLES = 4096 }; /* the rest are sampled */

struct handle_block {
	struct {
		uint64_t value;
		uint16_t class_id;
		uint8_t index, flags;
		uint64_t parameter, callback;
	} handles[BLOCK_HANDLES];
	uint64_t next, owner;
};

struct eternals {
	uint32_t count;
	uint64_t blocks, blocks_end, blocks_limit;
};

static uint64_t newest_block(struct v8_heap *heap, uint64_t handles)
{
	return v8_word(heap, v8_word(heap, handles + WORD) + WORD);
}

static bool is_block_of(struct v8_heap *heap, uint64_t block, uint64_t handles)
{
	return v8_word(heap, block + offsetof(struct handle_block, owner)) == handles;
}

/* GlobalHandles points to its list of blocks, which points back. So does an empty std::list, which has no
 * block. */
bool v8_are_handles(struct v8_heap *heap, uint64_t address)
{
	return v8_word(heap, v8_word(heap, address + WORD)) == address &&
	       is_block_of(heap, newest_block(heap, address), address);
}

/* The oldest block first, so that the order stays the same. */
void v8_handles_visit(struct v8_heap *heap, uint64_t handles, v8_handle_visitor *visit, void *context)
{
	struct {
		uint64_t *items;
		size_t count, capacity;
	} blocks = { 0 };
	struct handle_block block;
	for (uint64_t address = newest_block(heap, handles);
	     blocks.count < MAX_BLOCKS && is_block_of(heap, address, handles);
	     address = v8_word(heap, address + offsetof(struct handle_block, next)))
		*ARRAY_PUSH(&blocks) = address;
	while (blocks.count && v8_read(heap, blocks.items[--blocks.count], &block, sizeof block))
		for (size_t i = 0; i < BLOCK_HANDLES; i++)
			if ((block.handles[i].flags & STATE_MASK) == STRONG && block.handles[i].index == i)
				visit(heap, block.handles[i].value, context);
	free(blocks.items);
}

static bool read_eternals(struct v8_heap *heap, uint64_t address, struct eternals *eternals)
{
	return address % WORD == 0 && v8_read(heap, address, eternals, sizeof *eternals) && eternals->count &&
	       eternals->blocks_end - eternals->blocks ==
	               howmany((uint64_t)eternals->count, BLOCK_HANDLES) * WORD &&
	       eternals->blocks_limit >= eternals->blocks_end &&
	       v8_kind_of(heap, v8_word(heap, v8_word(heap, eternals->blocks))) != V8_INVALID;
}

bool v8_are_eternals(struct v8_heap *heap, uint64_t address)
{
	return read_eternals(heap, address, &(struct eternals){ 0 });
}

static void emit_eternals(struct v8_heap *heap, uint64_t address)
{
	struct eternals eternals;
	if (!address || !read_eternals(heap, address, &eternals))
		return;
	for (uint64_t i = 0; i < MIN(eternals.count, SINGLE_HANDLES); i++) {
		uint64_t block = v8_word(heap, eternals.blocks + i / BLOCK_HANDLES * WORD),
			 value = v8_word(heap, block + i % BLOCK_HANDLES * WORD);
		if (v8_kind_of(heap, value) >= V8_PROXY)
			v8_emit(heap, (struct managed_reference){ value, .is_last_resort = true });
	}
}

/* A server stays, while the connections that lead to it come and go. */
static void emit_context_or_server(struct v8_heap *heap, uint64_t value, void *count)
{
	struct v8_object object =
		++*(uint32_t *)count <= SINGLE_HANDLES ? v8_object_at(heap, value) : (struct v8_object){ 0 };
	uint64_t owner =
		object.shape.kind == V8_WRAPPER ? v8_symbol_property(heap, &object, "owner_symbol") : 0;
	if (object.shape.kind == V8_NATIVE_CONTEXT)
		v8_emit_hidden(heap, value);
	else if (v8_node_class(heap, owner) == NODE_SERVER)
		v8_emit_anchor(heap, (struct v8_anchor){ .value = owner, .kind = ANCHOR_SERVER });
}

/* The other handles are one step further away, which puts them after every other last resort. */
void v8_emit_roots(struct v8_heap *heap)
{
	for (heap->isolate = 0; heap->isolate < heap->isolates.count; heap->isolate++) {
		struct v8_isolate isolate = heap->isolates.items[heap->isolate];
		if (!isolate.handles)
			continue;
		v8_handles_visit(heap, isolate.handles, emit_context_or_server, &(uint32_t){ 0 });
		v8_emit(heap, (struct managed_reference){ isolate.handles, .role = ROLE_HANDLES,
		                                          .is_last_resort = true });
		emit_eternals(heap, isolate.eternals);
		v8_emit_stack(heap);
	}
}

static void emit_handle(struct v8_heap *heap, uint64_t value, void *count)
{
	uint32_t number = (*(uint32_t *)count)++;
	if (number < SINGLE_HANDLES)
		v8_emit(heap,
		        (struct managed_reference){ value, .kind = REFERENCE_FIELD, .is_last_resort = true });
	else
		v8_emit_entry(heap, value, number - SINGLE_HANDLES);
}

void v8_emit_handles(struct v8_heap *heap, uint64_t handles)
{
	v8_handles_visit(heap, handles, emit_handle, &(uint32_t){ 0 });
	for (heap->isolate = 0; heap->isolate < heap->isolates.count; heap->isolate++)
		if (heap->isolates.items[heap->isolate].handles == handles)
			v8_emit_stack(heap);
}
