#include "detectors/baseline.h"

#include "detectors/codec.h"

#define FORMAT CODEC_FORMAT('B', 1)

/* No two runs are alike. Load decides how fast a cache fills, so time gets more room than size. */
#define SIZE_MARGIN 0.25
#define TIME_MARGIN 3

static double gain(struct climb climb)
{
	return climb.to - climb.from;
}

static bool is_no_longer(struct climb climb, struct climb known)
{
	return known.duration_ms > 0 && climb.duration_ms <= TIME_MARGIN * known.duration_ms;
}

bool baseline_is_warmup(const struct baseline *baseline, struct climb climb)
{
	struct climb known = baseline->warmup;
	double margin = SIZE_MARGIN * gain(known);
	return is_no_longer(climb, known) && climb.from < known.to - margin && climb.to <= known.to + margin;
}

bool baseline_has_recovered(const struct baseline *baseline, struct climb climb)
{
	struct climb known = baseline->recovered;
	return is_no_longer(climb, known) && gain(climb) <= (1 + SIZE_MARGIN) * gain(known);
}

/* The larger climb stays: the smaller one would be excused by it anyway, or costs one more flag. */
static void learn(struct baseline *baseline, struct climb *known, struct climb climb)
{
	if (climb.duration_ms <= 0 || gain(climb) <= 0 || gain(climb) < gain(*known) / 2)
		return;
	*known = climb;
	baseline->changed = true;
}

void baseline_learn_plateau(struct baseline *baseline, struct climb climb)
{
	learn(baseline, &baseline->warmup, climb);
}

void baseline_learn_recovery(struct baseline *baseline, struct climb climb)
{
	learn(baseline, &baseline->recovered, climb);
}

void baseline_forget_plateau(struct baseline *baseline)
{
	baseline->changed |= baseline->warmup.duration_ms > 0;
	baseline->warmup = (struct climb){ 0 };
}

static void code_climb(struct codec *codec, struct climb *climb)
{
	codec_double(codec, &climb->from);
	codec_double(codec, &climb->to);
	codec_duration(codec, &climb->duration_ms);
}

static void code(struct codec *codec, struct baseline *baseline)
{
	code_climb(codec, &baseline->warmup);
	code_climb(codec, &baseline->recovered);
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
