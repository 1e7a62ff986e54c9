/* The classes of a JVM, each read when it is first met. */
#pragma once

#include "samplers/heaps/hotspot/symbols.h"

/* NULL unless a Klass is there. It lasts as long as the trace. */
const struct hotspot_class *hotspot_class(struct hotspot_heap *heap, uint64_t address);
/* As a user would write it, without what differs between generated classes. The caller frees it. */
char *hotspot_class_name(struct hotspot_heap *heap, const struct hotspot_class *class);
/* An estimate of the metaspace that it takes. */
uint64_t hotspot_class_bytes(struct hotspot_heap *heap, const struct hotspot_class *class);
