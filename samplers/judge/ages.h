/* A leak adds survivors all the time. A cache has lost its early ones, and a warm-up has no late ones. So
 * the window is cut into ages, and a stack is held to its poorest. The newest samples prove nothing. */
#pragma once

enum { AGES = 3, TOO_YOUNG = AGES };

struct survivors {
	double amount[AGES], count[AGES];
};

double age_span_s(double duration_s);
int age_of(double time_s, double duration_s);

/* The amount per second, given the seconds that were watched in each age. */
double survivors_steady_rate(const struct survivors *survivors, const double watched_s[AGES]);
double survivors_count(const struct survivors *survivors);
/* In how many ages there are any. */
int survivors_spread(const struct survivors *survivors);
double survivors_mean_rate(const struct survivors *survivors, const double watched_s[AGES]);
/* The rate in the oldest age against that in the next, or 1 if it is no lower. */
double survivors_lasting_share(const struct survivors *survivors, const double watched_s[AGES]);
