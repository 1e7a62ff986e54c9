#include "tests/unit/fleet.h"

#include "detectors/evidence.h"
#include "detectors/forecast.h"
#include "tests/unit/dice.h"

#define STEP_MS MINUTE_MS
#define STEP_HOURS (1 / 60.0)
#define WEEK_MS (7 * DAY_MS)

/* Sizes are multiples of `base_bytes`, and times are hours. */
struct service {
	double base_bytes, limit, leak_per_hour;
	double deploy_gap, settling, settling_time;
	double daily, daily_phase, weekend_share;
	double cache, cache_time;
	bool cache_fills_evenly;
	double batch, batch_start, batch_time;
	bool batch_builds_up;
	double tooth, tooth_time;
	double wander, wander_time;
};

/* What varies from one process, day or minute to the next. */
struct weather {
	double started, ends, cache_size, cache_pace;
	double load, next_load, batch_size;
	double tooth_phase, wander;
	double held; /* by the cache and the batch job, where a diagnosis would find it */
};

static double sometimes(struct dice *dice, double probability, double low, double high)
{
	double value = dice_uniform(dice, low, high);
	return dice_chance(dice, probability) ? value : 0;
}

static struct service draw_service(struct dice *dice)
{
	struct service s;
	s.base_bytes = dice_spread(dice, 20 * MIB, 4 * GIB);
	s.deploy_gap = 24 * dice_spread(dice, 2, 14);
	s.settling = dice_uniform(dice, 0.05, 0.3);
	s.settling_time = dice_spread(dice, 0.02, 1);
	s.daily = sometimes(dice, 0.7, 0.05, 0.5);
	s.daily_phase = dice_uniform(dice, 0, 24);
	s.weekend_share = 1 - sometimes(dice, 0.5, 0.3, 0.8);
	s.cache = sometimes(dice, 0.4, 0.2, 1);
	s.cache_time = dice_spread(dice, 0.1, 6);
	s.cache_fills_evenly = dice_chance(dice, 0.5);
	s.batch = sometimes(dice, 0.3, 0.2, 1);
	s.batch_start = dice_uniform(dice, 0, 20);
	s.batch_time = dice_spread(dice, 0.15, 3);
	s.batch_builds_up = dice_chance(dice, 0.5);
	s.tooth = sometimes(dice, 0.5, 0.1, 0.5);
	s.tooth_time = dice_spread(dice, 0.03, 0.5);
	s.wander = dice_spread(dice, 0.002, 0.03);
	s.wander_time = dice_spread(dice, 0.15, 6);
	s.limit = (1 + s.settling + s.daily + s.cache + s.batch + s.tooth) * dice_spread(dice, 1.5, 4);
	s.leak_per_hour = fmax(20e6 / s.base_bytes, dice_spread(dice, 0.03, 0.3)) / 24;
	return s;
}

static void deploy(const struct service *service, struct weather *weather, struct dice *dice, double hour)
{
	weather->started = hour;
	weather->ends = hour + service->deploy_gap * dice_uniform(dice, 0.5, 1.5);
	weather->cache_size = service->cache * dice_uniform(dice, 0.9, 1.1);
	weather->cache_pace = dice_spread(dice, 0.6, 1.6) / service->cache_time;
}

static void begin_day(const struct service *service, struct weather *weather, struct dice *dice, int64_t day)
{
	weather->load = weather->next_load;
	weather->next_load = dice_uniform(dice, 0.85, 1.15) * (day % 7 < 5 ? 1 : service->weekend_share);
	weather->batch_size = service->batch * dice_uniform(dice, 0.8, 1.2);
}

static double healthy_size(const struct service *service, struct weather *weather, struct dice *dice,
                           double hour)
{
	double age = hour - weather->started, clock = fmod(hour, 24);
	double load = weather->load + (weather->next_load - weather->load) * clock / 24;
	double filled = age * weather->cache_pace;
	double batch_done = (clock - service->batch_start) / service->batch_time;
	double pull = STEP_HOURS / service->wander_time;
	weather->wander += service->wander * sqrt(2 * pull) * dice_noise(dice) - pull * weather->wander;
	weather->tooth_phase += dice_uniform(dice, 0.7, 1.3) * STEP_HOURS / service->tooth_time;
	weather->tooth_phase -= floor(weather->tooth_phase);

	double size = 1 + weather->wander + service->tooth * weather->tooth_phase;
	size += service->settling * (1 - exp(-age / service->settling_time));
	size += service->daily * load * (0.6 + 0.4 * sin((clock + service->daily_phase) * M_PI / 12));
	weather->held =
		weather->cache_size * (service->cache_fills_evenly ? fmin(1, filled) : 1 - exp(-2 * filled));
	if (batch_done >= 0 && batch_done < 1)
		weather->held += weather->batch_size * (service->batch_builds_up ? batch_done : 1);
	return size + weather->held;
}

/* A flag for a cache or a morning's rise does not count as finding the leak. */
static bool names_leak(const struct service *service, const struct trend_verdict *verdict)
{
	double ratio = verdict->rate_per_hour / (service->leak_per_hour * service->base_bytes);
	return verdict->state == STATE_LEAKING && ratio > 0.5 && ratio < 2;
}

/* Two looks, ten minutes apart, find whatever holder gains meanwhile. */
struct looks {
	int64_t first_ms; /* 0 before the first */
	double first_held_bytes;
};

static void look(struct looks *looks, struct diagnosed *diagnosed, int64_t now_ms, double held_bytes)
{
	if (diagnosed->found || (looks->first_ms && now_ms - looks->first_ms < 10 * MINUTE_MS))
		return;
	if (looks->first_ms && held_bytes - looks->first_held_bytes >= 2 * MIB)
		*diagnosed = (struct diagnosed){ FOUND_HOLDER,
			                         (held_bytes - looks->first_held_bytes) /
			                                 hours_of_ms(now_ms - looks->first_ms),
			                         now_ms };
	*looks = (struct looks){ now_ms, held_bytes };
}

static void run_service(uint64_t seed, bool leaking, bool finds_holders, struct fleet_result *result)
{
	struct dice dice = { seed << 32 };
	const struct service service = draw_service(&dice);
	struct trend_options options = TREND_DEFAULTS;
	struct weather weather = { .next_load = 1 };
	struct baseline baseline = { 0 };
	struct trend trend = { 0 };
	struct evidence evidence = { .min_duration_ms = options.min_duration_ms, .can_be_diagnosed = true };
	struct looks looks = { 0 };
	bool flagged = false, warned = false;
	for (int64_t now_ms = 0; now_ms < FLEET_WEEKS_PER_SERVICE * WEEK_MS; now_ms += STEP_MS) {
		double hour = (double)now_ms / HOUR_MS;
		if (now_ms % DAY_MS == 0)
			begin_day(&service, &weather, &dice, now_ms / DAY_MS + (int64_t)(seed % 7));
		if (hour >= weather.ends) {
			deploy(&service, &weather, &dice, hour);
			options.build++;
			trend_free(&trend);
			trend_init(&trend, now_ms, 0);
		}
		double size = healthy_size(&service, &weather, &dice, hour);
		double leaked = leaking ? service.leak_per_hour * (hour - weather.started) : 0;
		size += leaked;
		trend_add(&trend, &options, &baseline, now_ms, size * service.base_bytes);
		if (!flagged && trend_state(&trend) < STATE_SUSPECT) {
			warned = evidence.is_near_limit = false;
			evidence.diagnosed.found = FOUND_NOTHING;
			looks.first_ms = 0;
			continue;
		}
		if (finds_holders)
			look(&looks, &evidence.diagnosed, now_ms,
			     (weather.held + leaked) * service.base_bytes);
		evidence.was_confirmed = flagged;
		struct trend_verdict verdict = verdict_decide(&trend, &evidence);
		struct forecast_input input = { (service.limit - size) * service.base_bytes,
			                        .limit_kills = true };
		struct forecast forecast = forecast_make(&verdict, &input);
		bool urgent = forecast.severity >= SEVERITY_WARNING;
		evidence.is_near_limit = forecast.is_near;
		result->flags += verdict.state == STATE_LEAKING && !flagged;
		result->warnings += urgent && !warned;
		flagged = verdict.state == STATE_LEAKING;
		warned |= urgent;
		result->leaking_weeks += flagged ? (double)STEP_MS / WEEK_MS : 0;
		if (leaking && names_leak(&service, &verdict)) {
			result->found++;
			result->days_to_find += hour / 24;
			break;
		}
	}
	trend_free(&trend);
}

struct fleet_result fleet_run(uint64_t first_seed, int services, bool leaking, bool finds_holders)
{
	struct fleet_result result = { 0 };
	for (int i = 0; i < services; i++)
		run_service(first_seed + i, leaking, finds_holders, &result);
	return result;
}
