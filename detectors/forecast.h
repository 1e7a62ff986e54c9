/* How long until a rise meets a limit, and how urgent that is. */
#pragma once

#include "detectors/verdict.h"

#include <stdbool.h>

struct forecast_input {
	/* The nearest limit minus what counts against it now, in the unit of the series; INFINITY if there is
	 * none. The forecast itself takes off what the series' recent peaks add to its latest value. */
	double headroom;
	bool limit_kills;
	/* Memory PSI of the subject's cgroup or host (avg60), in percent; 0 if unknown. */
	double pressure_some, pressure_full;
};

struct forecast {
	/* INFINITY where the limit is never reached. */
	double seconds_to_limit, soonest_seconds, latest_seconds;
	enum severity severity;
	bool is_near; /* it is a warning or worse, or would be as a leak */
};

struct forecast forecast_make(const struct trend_verdict *verdict, const struct forecast_input *input);
