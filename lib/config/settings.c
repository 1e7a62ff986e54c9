#include "lib/config/settings.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/config/rules.h"

#include <assert.h>
#include <errno.h>

#define CONFIG(member) offsetof(struct config, member)
#define RULE(member) offsetof(struct rule, member)

#define LARGEST_PID 4194304
#define LARGEST_SIZE (GIB * 1024 * 1024)
#define MIN_DURATION_RANGE .low = SECOND_MS, .high = 30 * DAY_MS
#define MIN_GROWTH_RANGE .low = KIB, .high = LARGEST_SIZE

static const char *const toggles[] = { "auto", "on", "off", NULL };
static const char *const escalation_modes[] = { "off", "passive", "probes", NULL };

static const struct setting config_rows[] = {
	{ "interval", &duration_kind, CONFIG(interval_ms), "10s", 10, HOUR_MS },
	{ "store.path", &path_kind, CONFIG(store_path), LOCALSTATEDIR "/lib/memfloor" },
	{ "store.max_size", &size_kind, CONFIG(store_max_bytes), "1GiB", 256 * KIB, LARGEST_SIZE },
	{ "store.max_age", &duration_kind, CONFIG(store_max_age_ms), "30d", SECOND_MS, 36500 * DAY_MS },
	{ "http.listen", &address_kind, CONFIG(http_listen), "127.0.0.1:9471" },
	{ "pmc.events", &strings_kind, CONFIG(pmc_events),
	  "cycles,instructions,LLC-load-misses,dTLB-load-misses", .high = 16 },
	{ "host.proc_root", &path_kind, CONFIG(proc_root), "/proc" },
	{ "host.sys_root", &path_kind, CONFIG(sys_root), "/sys" },
	{ "process.record_arguments", &switch_kind, CONFIG(record_arguments), "off" },
	{ "process.only_under", &number_kind, CONFIG(only_under_pid), "0", 0, LARGEST_PID },
	{ "process.refresh", &duration_kind, CONFIG(process_refresh_ms), "60s", 0, DAY_MS },
	{ "detector.min_duration", &duration_kind, CONFIG(min_duration_ms), "20m", MIN_DURATION_RANGE },
	{ "detector.min_growth", &size_kind, CONFIG(min_growth_bytes), NULL, MIN_GROWTH_RANGE },
	{ "escalation.auto", &choice_kind, CONFIG(escalation_auto), "passive", .words = escalation_modes },
	{ "escalation.duration", &duration_kind, CONFIG(escalation_duration_ms), "30s", 100, HOUR_MS },
	{ "escalation.budget", &share_kind, CONFIG(escalation_budget), "5%" },
	{ "services", &records_kind, CONFIG(services), .high = 1000, .table = &rule_table },
};

static const struct setting rule_rows[] = {
	{ "match.name", &pattern_kind, RULE(name) },
	{ "match.executable", &pattern_kind, RULE(executable) },
	{ "match.unit", &pattern_kind, RULE(unit) },
	{ "match.cgroup", &pattern_kind, RULE(cgroup) },
	{ "match.user", &pattern_kind, RULE(user) },
	{ "ignore", &switch_kind, RULE(overrides.ignore) },
	{ "expected_size", &size_kind, RULE(overrides.expected_bytes), NULL, 0, LARGEST_SIZE },
	{ "min_duration", &duration_kind, RULE(overrides.min_duration_ms), NULL, MIN_DURATION_RANGE },
	{ "min_growth", &size_kind, RULE(overrides.min_growth_bytes), NULL, MIN_GROWTH_RANGE },
	{ "escalation", &choice_kind, RULE(overrides.escalation), .words = escalation_modes },
};

static_assert(ARRAY_SIZE(config_rows) <= 8 * sizeof(key_set), "struct schema has too few rows");

static int check_rule(const void *record, struct error *err)
{
	const struct rule *rule = record;
	if (!rule->name && !rule->executable && !rule->unit && !rule->cgroup && !rule->user)
		return error_set(
			err, -EINVAL,
			"expected a match with at least one of name, executable, unit, cgroup and user");
	for (size_t i = 0; i < ARRAY_SIZE(rule_rows); i++)
		if (rule->given >> i & 1 && rule_rows[i].offset >= RULE(overrides))
			return 0;
	return error_set(err, -EINVAL,
	                 "expected something for the rule to do, such as ignore or expected_size");
}

const struct table rule_table = { rule_rows, ARRAY_SIZE(rule_rows), sizeof(struct rule), check_rule };

void schema_init(struct schema *schema, const char *const *collector_names)
{
	size_t count = 0;
	for (; count < ARRAY_SIZE(config_rows); count++)
		schema->rows[count] = config_rows[count];
	for (size_t i = 0; collector_names && collector_names[i]; i++) {
		assert(i < CONFIG_MAX_COLLECTORS);
		char *key = schema->collector_keys[i];
		snprintf(key, sizeof schema->collector_keys[i], "collectors.%s", collector_names[i]);
		size_t offset = CONFIG(collectors) + i * sizeof(enum toggle);
		schema->rows[count++] =
			(struct setting){ key, &choice_kind, offset, "auto", .words = toggles };
	}
	schema->table = (struct table){ schema->rows, count, sizeof(struct config) };
}
