/* Seeded random numbers that are the same with every libc. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

struct dice {
	uint64_t state;
};

/* SplitMix64. */
static inline double dice_uniform(struct dice *dice, double low, double high)
{
	uint64_t bits = dice->state += UINT64_C(0x9e3779b97f4a7c15);
	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return low + (high - low) * (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

/* Every order of magnitude is as likely. */
static inline double dice_spread(struct dice *dice, double low, double high)
{
	return exp(dice_uniform(dice, log(low), log(high)));
}

static inline bool dice_chance(struct dice *dice, double probability)
{
	return dice_uniform(dice, 0, 1) < probability;
}

/* Mean 0, deviation 1, roughly a bell. */
static inline double dice_noise(struct dice *dice)
{
	double sum = 0;
	for (int i = 0; i < 3; i++)
		sum += dice_uniform(dice, -1, 1);
	return sum;
}
