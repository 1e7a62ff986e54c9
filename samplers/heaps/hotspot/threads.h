/* The live threads, in groups whose names differ only by numbers, and what their stacks and ThreadLocals
 * hold.
 */
#pragma once

#include "samplers/heaps/hotspot/values.h"

void hotspot_threads_read(struct hotspot_heap *heap);
void hotspot_emit_thread_group(struct hotspot_heap *heap, uint32_t group);
/* 0 unless the thread is alive. */
uint64_t hotspot_stack_bytes(struct hotspot_heap *heap, struct hotspot_object thread);
void hotspot_emit_thread(struct hotspot_heap *heap, struct hotspot_object thread);
/* The frames of a virtual thread that is not mounted. */
void hotspot_emit_stack_chunk(struct hotspot_heap *heap, struct hotspot_object chunk);
void hotspot_emit_thread_values(struct hotspot_heap *heap, struct hotspot_object thread_local);
