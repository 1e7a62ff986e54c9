#include "detectors/sketch.h"

#include "detectors/codec.h"
#include "lib/base/clock.h"

#include <math.h>

/* Start-up, and two stretches to compare. */
#define MIN_POINTS 4

void sketch_init(struct sketch *sketch, int64_t start_ms)
{
	*sketch = (struct sketch){ .start_ms = start_ms, .window_ms = 1 };
	for (int i = 0; i < SKETCH_POINTS; i++)
		sketch->minima[i] = NAN;
}

void sketch_add(struct sketch *sketch, int64_t time_ms, float value)
{
	int64_t age_ms = time_ms > sketch->start_ms ? time_ms - sketch->start_ms : 0;
	for (; age_ms >= SKETCH_POINTS * sketch->window_ms; sketch->window_ms *= 2)
		for (int to = 0, from = 0; to < SKETCH_POINTS; to++, from += 2)
			sketch->minima[to] = from < SKETCH_POINTS
			                             ? fminf(sketch->minima[from], sketch->minima[from + 1])
			                             : NAN;
	float *minimum = &sketch->minima[age_ms / sketch->window_ms];
	if (!(*minimum <= value))
		*minimum = value;
}

struct outline sketch_outline(const struct sketch *sketch)
{
	double hours[SKETCH_POINTS], value[SKETCH_POINTS];
	int count = 0;
	for (int i = 0; i < SKETCH_POINTS; i++) {
		if (isnan(sketch->minima[i]))
			continue;
		hours[count] = hours_of_ms(i * sketch->window_ms);
		value[count++] = sketch->minima[i];
	}
	/* Freeing everything on the way out is no recovery. */
	if (count > MIN_POINTS && value[count - 1] < value[count - 2])
		count--;
	if (count < MIN_POINTS)
		return (struct outline){ 0 };
	struct outline outline = { .from = value[1], .to = value[count - 1] };
	double rate = (outline.to - outline.from) / (hours[count - 1] - hours[1]);
	for (int i = 2; i < count; i++) {
		double share = i == count - 1 ? 0.6 : 0.3;
		if (value[i] - value[i - 1] <= share * fabs(rate) * (hours[i] - hours[i - 1]))
			return outline;
	}
	outline.rate_per_hour = rate;
	return outline;
}

void sketch_code(struct codec *codec, struct sketch *sketch)
{
	codec_time(codec, &sketch->start_ms);
	codec_duration(codec, &sketch->window_ms);
	codec_require(codec, sketch->window_ms > 0);
	codec_floats(codec, sketch->minima, SKETCH_POINTS);
}
