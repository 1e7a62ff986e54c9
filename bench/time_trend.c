/* Prints what one sample costs, with 10,000 series of a kind fed every 10 s for six hours. */
#include "detectors/trend.h"
#include "lib/base/alloc.h"
#include "tests/unit/dice.h"

#include <stdio.h>
#include <time.h>

#define SERIES 10000
#define INTERVAL_MS (10 * SECOND_MS)
#define SAMPLES 2160

static const struct kind {
	const char *name;
	double warmup_mib, tooth_mib, leak_mib_per_hour;
} kinds[] = {
	{ "never grows", 0, 0, 0 },
	{ "warmed up, then flat", 20, 0, 0 },
	{ "sawtooth", 20, 50, 0 },
	{ "leaking", 20, 0, 60 },
};

static double nanoseconds_per_sample(const struct kind *kind)
{
	SCOPED struct trend *trends = xcalloc(SERIES, sizeof(*trends));
	const struct trend_options options = TREND_DEFAULTS;
	struct baseline baseline = { 0 };
	struct dice dice = { 0 };
	for (int i = 0; i < SERIES; i++)
		trend_init(&trends[i], 0, 0);
	clock_t began = clock();
	double phase = 0;
	for (int64_t sample = 0; sample < SAMPLES; sample++) {
		double hours = hours_of_ms(sample * INTERVAL_MS);
		phase = fmod(phase + dice_uniform(&dice, 0, 0.06), 1);
		double mib = 50 + kind->warmup_mib * fmin(1, 30 * hours) + kind->tooth_mib * phase +
		             kind->leak_mib_per_hour * hours;
		for (int i = 0; i < SERIES; i++)
			trend_add(&trends[i], &options, &baseline, sample * INTERVAL_MS, mib * MIB);
	}
	double seconds = (double)(clock() - began) / CLOCKS_PER_SEC;
	for (int i = 0; i < SERIES; i++)
		trend_free(&trends[i]);
	return seconds * 1e9 / SERIES / SAMPLES;
}

int main(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		printf("%-22s %6.0f ns\n", kinds[i].name, nanoseconds_per_sample(&kinds[i]));
	return 0;
}
