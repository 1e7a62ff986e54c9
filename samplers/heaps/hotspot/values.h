/* The fields that the row of an object's class names. */
#pragma once

#include "samplers/heaps/hotspot/moves.h"

static inline bool hotspot_is(struct hotspot_object object, enum known_kind kind)
{
	return object.class && !object.class->element_bytes && object.class->known->kind == kind;
}

/* The id of what that field refers to, or 0. */
uint64_t hotspot_field_id(struct hotspot_heap *heap, struct hotspot_object object, unsigned field);
struct hotspot_object hotspot_field_object(struct hotspot_heap *heap, struct hotspot_object object,
                                           unsigned field);
/* A field that is a number, or refers to a counter or to an array of counters. */
int64_t hotspot_field_number(struct hotspot_heap *heap, struct hotspot_object object, unsigned field);
uint64_t hotspot_element_id(struct hotspot_heap *heap, struct hotspot_object array, uint64_t index);
/* What it takes of the heap by itself. */
uint64_t hotspot_own_bytes(struct hotspot_object object);
/* Copies the start of a String, with ? for what is not ASCII. Gives 0 for any other object. */
size_t hotspot_string(struct hotspot_heap *heap, struct hotspot_object string, char *out, size_t size);
