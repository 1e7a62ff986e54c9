/* The timers and tickers that the runtime holds until they fire or are stopped. */
#pragma once

#include "samplers/heaps/go/heap.h"

enum { GO_TIMER_FUNCTION, GO_TIMER_CALLBACK, GO_TIMER_REPEATS, GO_TIMER_FACTS }; /* in the code of its type */

void go_emit_timer_root(struct go_heap *heap);
void go_emit_timers(struct go_heap *heap);
struct go_type *go_inspect_timer(struct go_heap *heap, uint64_t timer, struct managed_object *out);
void go_emit_timer(struct go_heap *heap, uint64_t timer);
