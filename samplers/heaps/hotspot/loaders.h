/* Class loaders, their classes, and the static fields of those. */
#pragma once

#include "samplers/heaps/hotspot/values.h"

/* Must be called before any class is read. */
int hotspot_loaders_read(struct hotspot_heap *heap, struct error *why);
void hotspot_emit_permanent_classes(struct hotspot_heap *heap);
/* Each adds what the JVM keeps alive for that object. */
void hotspot_emit_class_of(struct hotspot_heap *heap, struct hotspot_object object);
void hotspot_emit_classes_of(struct hotspot_heap *heap, struct hotspot_object loader);
void hotspot_emit_statics(struct hotspot_heap *heap, struct hotspot_object mirror);
/* With its static fields and its metaspace. */
uint64_t hotspot_mirror_bytes(struct hotspot_heap *heap, struct hotspot_object mirror);
