#include "detectors/fit.h"

#include "lib/base/clock.h"

#include <math.h>

/* Quickselect. Afterwards no value before `rank` is larger. */
static double select_rank(double *values, int count, int rank)
{
	for (int low = 0, high = count - 1; low < high;) {
		double pivot = values[rank];
		int i = low, j = high;
		while (i <= j) {
			while (values[i] < pivot)
				i++;
			while (values[j] > pivot)
				j--;
			if (i <= j) {
				double swapped = values[i];
				values[i++] = values[j];
				values[j--] = swapped;
			}
		}
		low = j < rank ? i : low;
		high = rank < i ? j : high;
	}
	return values[rank];
}

double median(double *values, int count)
{
	double upper = select_rank(values, count, count / 2);
	return count % 2 ? upper : (upper + select_rank(values, count / 2, count / 2 - 1)) / 2;
}

static double slope(const int64_t *time_ms, const double *value, int from, int to)
{
	return (value[to] - value[from]) / hours_of_ms(time_ms[to] - time_ms[from]);
}

/* Neighbouring minima are far from independent, so the textbook interval would be much too narrow. This one
 * comes from how the rate differs between stretches a fifth as long as the whole (overlapping batch means).
 */
static double rate_margin(const int64_t *time_ms, const double *value, int count, double rate)
{
	/* Student's t at 97.5% by degrees of freedom; such batches give at most six. */
	static const double student_t[] = { 12.71, 4.30, 3.18, 2.78, 2.57, 2.45 };
	int freedom = count - 2 < 6 ? count - 2 : 6;
	int lag = (count + 4) / 5;
	double squares = 0;
	for (int i = lag; i < count; i++) {
		double deviation = slope(time_ms, value, i - lag, i) - rate;
		squares += deviation * deviation;
	}
	return student_t[freedom > 1 ? freedom - 1 : 0] *
	       sqrt(squares / (count - lag) * lag / (count - 1 - lag));
}

struct fit fit_line(const int64_t *time_ms, const double *value, int count)
{
	double work[FLOOR_POINTS * (FLOOR_POINTS - 1) / 2] = { 0 };
	int pairs = 0;
	for (int to = 1; to < count; to++)
		for (int from = 0; from < to; from++)
			work[pairs++] = slope(time_ms, value, from, to);
	double rate = median(work, pairs);
	for (int i = 0; i < count; i++)
		work[i] = value[i] + rate * hours_of_ms(time_ms[count - 1] - time_ms[i]);
	return (struct fit){ rate, rate_margin(time_ms, value, count, rate), median(work, count) };
}
