/* The global references that native code has made with JNI. */
#pragma once

#include "samplers/heaps/hotspot/heap.h"

void hotspot_emit_global_handles(struct hotspot_heap *heap);
