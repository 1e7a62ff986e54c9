#include "detectors/baseline.h"

#include "detectors/codec.h"
#include "detectors/past.h"

#include <math.h>

#define FORMAT CODEC_FORMAT('B', 2)

/* No two runs are alike. Load decides how fast a cache fills, so time gets more room than size. */
#define SIZE_MARGIN 0.25
#define TIME_MARGIN 3
/* With a lesson every two hours, a fall that does not recur is half forgotten in a month. */
#define FADE 0.998F

bool baseline_is_warmup(const struct baseline *baseline, struct climb climb)
{
	struct climb known = baseline->warmup;
	double gain = known.to - known.from;
	double margin = SIZE_MARGIN * gain + baseline_fall(baseline, climb.duration_ms / SPAN_PER_HELD);
	/* A rise that starts at the plateau is not on its way there. */
	return known.duration_ms > 0 && climb.duration_ms <= TIME_MARGIN * known.duration_ms &&
	       climb.from < known.to - gain / 2 && climb.to <= known.to + margin;
}

static int octave_of(int64_t ms)
{
	long octave = ms > 1 ? lround(log2((double)ms)) : 0;
	return octave < BASELINE_OCTAVES ? (int)octave : BASELINE_OCTAVES - 1;
}

double baseline_fall(const struct baseline *baseline, int64_t held_ms)
{
	return baseline->falls[octave_of(held_ms)];
}

void baseline_learn_plateau(struct baseline *baseline, struct climb climb)
{
	struct climb known = baseline->warmup;
	if (climb.duration_ms <= 0 || climb.to <= climb.from)
		return;
	if (known.duration_ms > 0)
		climb = (struct climb){ fmin(known.from, climb.from), fmax(known.to, climb.to),
			                known.duration_ms > climb.duration_ms ? known.duration_ms
			                                                      : climb.duration_ms };
	baseline->warmup = climb;
	baseline->changed = true;
}

void baseline_forget_plateau(struct baseline *baseline)
{
	baseline->changed |= baseline->warmup.duration_ms > 0;
	baseline->warmup = (struct climb){ 0 };
}

void baseline_learn_falls(struct baseline *baseline, const struct floors *floors)
{
	struct past past;
	past.count = floors_points(floors, past.points);
	/* The newest points wait: a process that frees its memory as it exits has not recovered. */
	const size_t unproven = WINDOWS_PER_MIN_DURATION / 4 - 2;
	past.count -= past.count < unproven ? past.count : unproven;
	float fall = INFINITY;
	for (int i = octave_of(floors->window_ms); i < BASELINE_OCTAVES; i++) {
		/* What was held for longer cannot have fallen by more. */
		fall = fall > 0 ? (float)past_largest_fall(&past, INT64_C(1) << i) : 0;
		baseline->changed |= fall > 1.01F * baseline->falls[i];
		baseline->falls[i] = fmaxf(fall, FADE * baseline->falls[i]);
	}
}

static void code(struct codec *codec, struct baseline *baseline)
{
	codec_double(codec, &baseline->warmup.from);
	codec_double(codec, &baseline->warmup.to);
	codec_duration(codec, &baseline->warmup.duration_ms);
	codec_floats(codec, baseline->falls, BASELINE_OCTAVES);
}

void baseline_encode(const struct baseline *baseline, struct buffer *out)
{
	struct baseline copy = *baseline;
	struct codec codec = codec_writer(out, FORMAT);
	code(&codec, &copy);
	codec_seal(&codec);
}

int baseline_decode(struct baseline *baseline, const void *bytes, size_t length, struct error *err)
{
	struct baseline read = { 0 };
	struct codec codec = codec_reader(bytes, length, FORMAT);
	code(&codec, &read);
	int result = codec_check(&codec, "baseline", err);
	if (result == 0)
		*baseline = read;
	return result;
}
