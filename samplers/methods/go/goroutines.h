/* Goroutines that never end are Go's commonest leak, and their stacks are not in the heap profile. */
#pragma once

#include "samplers/heaps/go/image.h"
#include "samplers/judge/rise.h"

/* Start from { 0 }. */
struct goroutines {
	uint64_t list_address; /* of runtime.allgs, which grows only when no goroutine is free for reuse */
	size_t entry_word;     /* of runtime.g, that holds the function that it runs */
	struct readings counts;
};

struct goroutine_growth {
	double per_second; /* 0 unless they pile up */
	double stack_bytes;
	uint64_t started_at; /* the return address of the commonest go statement, or 0 */
};

void goroutines_find(struct goroutines *goroutines, const struct go_image *image);
void goroutines_count(struct goroutines *goroutines, const struct go_image *image, double time_s);
struct goroutine_growth goroutines_judge(const struct goroutines *goroutines, const struct go_image *image);
