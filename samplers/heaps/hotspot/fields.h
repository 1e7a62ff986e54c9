/* The names of a class's fields. Those of an instance include its superclasses'. */
#pragma once

#include "samplers/heaps/hotspot/symbols.h"

/* Of "a|b", whichever is met first. */
struct hotspot_field hotspot_field_named(struct hotspot_heap *heap, const struct hotspot_class *class,
                                         const char *names, bool is_static);
/* Empty if no field of the program is there. */
struct symbol hotspot_field_name(struct hotspot_heap *heap, const struct hotspot_class *class,
                                 uint32_t offset, bool is_static);
