/* Channels, container/list and the trie of a sync.Map. Each can be told without its type. */
#pragma once

#include "samplers/heaps/go/heap.h"

/* The type of its elements, or NULL if it is no channel. */
struct go_type *go_channel_element(struct go_heap *heap, const struct go_block *block);
uint64_t go_channel_bytes(struct go_heap *heap, const struct go_block *block);
void go_emit_channel(struct go_heap *heap, const struct go_block *block);

/* `mask` has the block's pointers. */
bool go_is_list_element(struct go_heap *heap, const struct go_block *block, uint64_t mask);
uint64_t go_list_bytes(struct go_heap *heap, uint64_t address);
void go_emit_list(struct go_heap *heap, uint64_t address);

bool go_is_trie(struct go_heap *heap, const struct go_block *block, uint64_t mask);
uint64_t go_trie_bytes(struct go_heap *heap, uint64_t address);
void go_emit_trie(struct go_heap *heap, uint64_t address);
