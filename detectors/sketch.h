/* The outline of a whole life, however short or long, in a few minima. */
#pragma once

#include <stdint.h>

#define SKETCH_POINTS 8

struct codec;

/* When the life outgrows the windows, neighbours merge and the width doubles. */
struct sketch {
	int64_t start_ms, window_ms;
	float minima[SKETCH_POINTS]; /* NAN where there was no sample */
};

/* The rise that a sketch shows after start-up. */
struct outline {
	double from, to;
	double rate_per_hour; /* 0 unless it grew all along and had not slowed much by the end */
};

void sketch_init(struct sketch *sketch, int64_t start_ms);
void sketch_add(struct sketch *sketch, int64_t time_ms, float value);
struct outline sketch_outline(const struct sketch *sketch);
void sketch_code(struct codec *codec, struct sketch *sketch);
