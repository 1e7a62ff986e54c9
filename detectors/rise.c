#include "detectors/rise.h"

#include "detectors/fit.h"

#include <math.h>
#include <stdbool.h>

#define MIN_POINTS 10

static enum state grade(const double *value, int count, const struct trend_options *options)
{
	double gain = value[count - 1] - value[0];
	if (gain < options->min_growth || fit_concordance(value, count) < 0.85)
		return STATE_OK;
	for (int quarter = 0; quarter < 4; quarter++)
		if (value[(quarter + 1) * (count - 1) / 4] - value[quarter * (count - 1) / 4] < gain / 8)
			return STATE_OK;
	return STATE_LEAKING;
}

struct rise rise_find(const struct floors *floors, int level, const struct floor_view *view,
                      const struct trend_options *options)
{
	for (int first = 0, last = view->count - 1; view->count - first >= MIN_POINTS; first++) {
		enum state state = grade(view->value + first, view->count - first, options);
		if (state == STATE_OK)
			continue;
		int64_t span_ms = view->time_ms[last] - view->time_ms[first];
		bool long_enough = span_ms + view->window_ms >= WINDOWS_PER_MIN_DURATION * floors->window_ms;
		return (struct rise){
			.state = long_enough ? state : STATE_SUSPECT,
			.onset_ms = view->time_ms[first],
			.scale_ms = view->window_ms,
			.from = view->value[first],
			.to = view->value[last],
			.rate_per_hour = (view->value[last] - view->value[first]) / (double)span_ms * HOUR_MS,
		};
	}
	return (struct rise){ .state = STATE_OK };
}
