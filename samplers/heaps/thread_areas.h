/* A thread's area is glibc's record of it and its static thread-local storage. On x86-64 the storage lies
 * below the thread pointer and the record above, and on arm64 it is the other way round. */
#pragma once

#include "samplers/heaps/spans.h"

/* The most that a thread's storage takes. */
uint64_t thread_local_bytes(const struct modules *modules);
/* For an address whose word points to itself. Adds the area if that word is the mark of a thread's record. */
bool thread_areas_add(struct spans *areas, const struct target_process *process, uint64_t address,
                      uint64_t local_bytes);
struct span thread_area_locals(const struct span *area, uint64_t local_bytes);
/* How far a variable lies from the thread pointer. 0 for a place in the record. */
uint64_t thread_area_distance(const struct span *area, uint64_t local_bytes, uint64_t address);
