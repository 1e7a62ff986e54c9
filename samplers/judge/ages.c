#include "samplers/judge/ages.h"

#include <math.h>

static const double JUDGED_SHARE = 0.8;

double age_span_s(double duration_s)
{
	return JUDGED_SHARE * duration_s / AGES;
}

int age_of(double time_s, double duration_s)
{
	return (int)fmin(fmax(time_s / age_span_s(duration_s), 0), TOO_YOUNG);
}

static double sum(const double values[AGES])
{
	double total = 0;
	for (int i = 0; i < AGES; i++)
		total += values[i];
	return total;
}

double survivors_count(const struct survivors *survivors)
{
	return sum(survivors->count);
}

int survivors_spread(const struct survivors *survivors)
{
	int spread = 0;
	for (int i = 0; i < AGES; i++)
		spread += survivors->count[i] > 0;
	return spread;
}

double survivors_steady_rate(const struct survivors *survivors, const double watched_s[AGES])
{
	double count = survivors_count(survivors);
	if (count == 0 || sum(watched_s) <= 0)
		return 0;
	double rate = sum(survivors->amount) / sum(watched_s), typical = sum(survivors->amount) / count;
	for (int i = 0; i < AGES; i++) {
		/* An age may be poor by chance, by about the root of its count. */
		double generous = survivors->amount[i] + typical * (1 + sqrt(survivors->count[i]));
		if (watched_s[i] > 0)
			rate = fmin(rate, generous / watched_s[i]);
	}
	return rate;
}
