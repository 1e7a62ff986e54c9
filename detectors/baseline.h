/* What one program of one service has shown to be normal. Its processes share it, and it outlives them. */
#pragma once

#include "lib/base/buffer.h"

#include <stdbool.h>
#include <stdint.h>

/* A rise of the floor. */
struct climb {
	double from, to;
	int64_t duration_ms; /* 0 where there is none */
};

/* Start from { 0 }. It holds no pointer and no time of any clock, so it is good across boots. */
struct baseline {
	struct climb warmup;    /* ended in a plateau */
	struct climb recovered; /* was given back by a process that lived on */
	bool changed;           /* set by every lesson; the owner clears it after saving */
};

/* Whether `climb` is on the way to the known plateau, and not for much longer than that took. */
bool baseline_is_warmup(const struct baseline *baseline, struct climb climb);
/* Whether `climb` is about as large and as long as one that was given back, or less. */
bool baseline_has_recovered(const struct baseline *baseline, struct climb climb);

void baseline_learn_plateau(struct baseline *baseline, struct climb climb);
void baseline_learn_recovery(struct baseline *baseline, struct climb climb);
void baseline_forget_plateau(struct baseline *baseline);

void baseline_encode(const struct baseline *baseline, struct buffer *out);
/* On damaged or foreign bytes it gives -EBADMSG and leaves the baseline alone. */
int baseline_decode(struct baseline *baseline, const void *bytes, size_t length, struct error *err);
