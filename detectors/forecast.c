#include "detectors/forecast.h"

#include <math.h>

/* These are the times that people need to act, so they do not scale with min_duration. */
#define HOUR_S 3600.0
#define IMMINENT_S (HOUR_S / 6)
#define CRITICAL_S (HOUR_S / 2)
#define WARNING_S HOUR_S
#define PROVEN_WARNING_S (24 * HOUR_S)
#define EARLIEST_WARNING_S (72 * HOUR_S)

/* Percent of the time in which some task, or every task, waited for memory. */
#define STRAINED_SOME 10
#define STALLED_FULL 10

static double seconds_to_cover(double distance, double rate_per_hour)
{
	return rate_per_hour > 0 ? distance / rate_per_hour * HOUR_S : INFINITY;
}

/* A rise is trusted to go on for as long again as it has lasted, so an old one warns days ahead, while the
 * morning's traffic does not. One whose cause is known is trusted for a day. */
static double warning_horizon_s(const struct trend_verdict *verdict, bool limit_kills)
{
	double lasted_s = (double)(verdict->time_ms - verdict->onset_ms) / 1000;
	return fmin(fmax(lasted_s, fmax(WARNING_S, limit_kills ? verdict->trust * PROVEN_WARNING_S : 0)),
	            EARLIEST_WARNING_S);
}

static enum severity leak_severity(const struct trend_verdict *verdict, const struct forecast_input *input,
                                   double seconds)
{
	/* Pressure makes a leak more urgent only if the leak is large or near enough to be its cause. */
	bool matters =
		seconds <= EARLIEST_WARNING_S || verdict->floor - verdict->onset_floor >= input->headroom;
	if ((seconds <= CRITICAL_S && input->limit_kills) ||
	    (matters && input->pressure_full >= STALLED_FULL))
		return SEVERITY_CRITICAL;
	if (seconds <= warning_horizon_s(verdict, input->limit_kills) ||
	    (matters && input->pressure_some >= STRAINED_SOME))
		return SEVERITY_WARNING;
	return SEVERITY_INFO;
}

struct forecast forecast_make(const struct trend_verdict *verdict, const struct forecast_input *input)
{
	struct forecast forecast = { INFINITY, INFINITY, INFINITY, SEVERITY_INFO };
	if (verdict->state < STATE_SUSPECT || isnan(input->headroom))
		return forecast;
	double room = fmax(0, input->headroom - fmax(0, verdict->peak - verdict->latest));
	forecast.seconds_to_limit = seconds_to_cover(room, verdict->rate_per_hour);
	forecast.soonest_seconds = seconds_to_cover(room, verdict->rate_high_per_hour);
	forecast.latest_seconds = seconds_to_cover(room, verdict->rate_low_per_hour);
	enum severity as_a_leak = leak_severity(verdict, input, forecast.seconds_to_limit);
	/* A heap that is full of garbage is collected, and kills nobody. */
	bool is_collectable = verdict->doubt == DOUBT_PRESUMED || verdict->doubt == DOUBT_COLLECTED;
	forecast.is_near = as_a_leak > SEVERITY_INFO;
	if (verdict->state == STATE_LEAKING)
		forecast.severity = as_a_leak;
	else if (input->limit_kills && forecast.seconds_to_limit <= IMMINENT_S && !is_collectable)
		forecast.severity = SEVERITY_WARNING;
	/* A service that is being killed needs no forecast. */
	if (verdict->state == STATE_LEAKING && verdict->kills > 0)
		forecast.severity = SEVERITY_CRITICAL;
	return forecast;
}
