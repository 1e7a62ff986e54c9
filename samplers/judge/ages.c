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

double survivors_mean_rate(const struct survivors *survivors, const double watched_s[AGES])
{
	return sum(watched_s) > 0 ? sum(survivors->amount) / sum(watched_s) : 0;
}

/* An age may be poor by chance, by about the root of its count. */
static double generous_amount(const struct survivors *survivors, int age)
{
	double typical = sum(survivors->amount) / fmax(survivors_count(survivors), 1);
	return survivors->amount[age] + typical * (1 + sqrt(survivors->count[age]));
}

double survivors_steady_rate(const struct survivors *survivors, const double watched_s[AGES])
{
	double rate = survivors_mean_rate(survivors, watched_s);
	for (int i = 0; i < AGES; i++)
		if (watched_s[i] > 0)
			rate = fmin(rate, generous_amount(survivors, i) / watched_s[i]);
	return rate;
}

double survivors_lasting_share(const struct survivors *survivors, const double watched_s[AGES])
{
	if (watched_s[0] <= 0 || survivors->amount[1] <= 0)
		return 1;
	return fmin(generous_amount(survivors, 0) / watched_s[0] * watched_s[1] / survivors->amount[1], 1);
}
