/* What one program of one service has shown to be normal. Its processes share it, and it outlives them. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* A rise has a precedent in a fall from a height that was held for an eighth as long as the rise has lasted,
 * and is usual until it is half as large again. */
#define SPAN_PER_HELD 8
#define FALL_MARGIN 1.5

#define BASELINE_OCTAVES 32

struct floors;

/* A rise of the floor. */
struct climb {
	double from, to;
	int64_t duration_ms; /* 0 where there is none */
};

/* Start from { 0 }. It holds no pointer and no time of any clock, so it is good across boots. */
struct baseline {
	struct climb warmup;           /* spans every rise that ended in a plateau */
	float falls[BASELINE_OCTAVES]; /* the most given back by a living process that had held it for 2^i ms
	                                */
	bool changed;                  /* set by every lesson; the owner clears it after saving */
};

/* Whether `climb` is on the way to the known plateau, and not for much longer than that took. */
bool baseline_is_warmup(const struct baseline *baseline, struct climb climb);
/* The largest known fall from a height that was held for about `held_ms`. */
double baseline_fall(const struct baseline *baseline, int64_t held_ms);

void baseline_learn_plateau(struct baseline *baseline, struct climb climb);
void baseline_forget_plateau(struct baseline *baseline);
/* Learns the falls in a living process's history. Each call fades the older lessons a little. */
void baseline_learn_falls(struct baseline *baseline, const struct floors *floors);

void baseline_encode(const struct baseline *baseline, struct buffer *out);
/* On damaged or foreign bytes it gives -EBADMSG and leaves the baseline alone. */
int baseline_decode(struct baseline *baseline, const void *bytes, size_t length, struct error *err);
