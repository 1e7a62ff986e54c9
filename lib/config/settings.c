#include "lib/config/settings.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#define CONFIG(member) offsetof(struct config, member)
#define RULE(member) offsetof(struct rule, member)
#define ACTION(member) offsetof(struct action, member)

#define MATCH_ROW(at, key) \
	{ \
		"match." #key, &pattern_kind, (at) + offsetof(struct rule_match, key) \
	}
#define MATCH_ROWS(at) \
	MATCH_ROW(at, name), MATCH_ROW(at, executable), MATCH_ROW(at, unit), MATCH_ROW(at, cgroup), \
		MATCH_ROW(at, user), MATCH_ROW(at, service)

#define MOST_WORDS 100
#define LARGEST_PID 4194304
#define LARGEST_SIZE (GIB * 1024 * 1024)
#define MIN_DURATION_RANGE .low = SECOND_MS, .high = 30 * DAY_MS
#define MIN_GROWTH_RANGE .low = KIB, .high = LARGEST_SIZE

static const char *const toggles[] = { "auto", "on", "off", NULL };
static const char *const escalation_modes[] = { "off", "passive", "probes", NULL };
static const char *const http_publics[] = { "health", "metrics", "all", NULL };

static const struct setting_table action_table;

static const struct setting config_rows[] = {
	{ "interval", &duration_kind, CONFIG(interval_ms), "10s", 10, HOUR_MS },
	{ "pressure.threshold", &share_kind, CONFIG(pressure_threshold), "10%" },
	{ "pressure.interval", &duration_kind, CONFIG(pressure_interval_ms), "1s", 10, HOUR_MS },
	{ "store.path", &path_kind, CONFIG(store_path), LOCALSTATEDIR "/lib/memfloor" },
	{ "store.max_size", &size_kind, CONFIG(store_max_bytes), "1GiB", 256 * KIB, LARGEST_SIZE },
	{ "store.max_age", &duration_kind, CONFIG(store_max_age_ms), "30d", SECOND_MS, 36500 * DAY_MS },
	{ "http.listen", &address_kind, CONFIG(http_listen), "127.0.0.1:9471" },
	{ "http.public", &choice_kind, CONFIG(http.public), "metrics", .words = http_publics },
	{ "http.token_file", &path_kind, CONFIG(http.token_file) },
	{ "http.cert_file", &path_kind, CONFIG(http.cert_file) },
	{ "http.key_file", &path_kind, CONFIG(http.key_file) },
	{ "pmc.events", &strings_kind, CONFIG(pmc_events),
	  "cycles,instructions,LLC-load-misses,dTLB-load-misses", .high = 16 },
	{ "host.root", &path_kind, CONFIG(root), "/" },
	{ "host.proc_root", &path_kind, CONFIG(proc_root), "/proc" },
	{ "host.sys_root", &path_kind, CONFIG(sys_root), "/sys" },
	{ "process.record_arguments", &switch_kind, CONFIG(record_arguments), "off" },
	{ "process.only_under", &number_kind, CONFIG(only_under_pid), "0", 0, LARGEST_PID },
	{ "process.refresh", &duration_kind, CONFIG(process_refresh_ms), "60s", 0, DAY_MS },
	{ "process.bpf", &choice_kind, CONFIG(process_bpf), "auto", .words = toggles },
	{ "detector.min_duration", &duration_kind, CONFIG(min_duration_ms), "20m", MIN_DURATION_RANGE },
	{ "detector.min_growth", &size_kind, CONFIG(min_growth_bytes), NULL, MIN_GROWTH_RANGE },
	{ "escalation.auto", &choice_kind, CONFIG(escalation_auto), "passive", .words = escalation_modes },
	{ "escalation.force_gc", &switch_kind, CONFIG(escalation_force_gc), "off" },
	{ "escalation.duration", &duration_kind, CONFIG(escalation_duration_ms), "30s", 100, HOUR_MS },
	{ "escalation.budget", &share_kind, CONFIG(escalation_budget), "5%" },
	{ "services", &records_kind, CONFIG(services), .high = 1000, .table = &rule_table },
	{ "alerts.slack", &url_kind, CONFIG(alerts.slack) },
	{ "alerts.teams", &url_kind, CONFIG(alerts.teams) },
	{ "alerts.pagerduty", &integration_key_kind, CONFIG(alerts.pagerduty) },
	{ "alerts.pagerduty_url", &endpoint_kind, CONFIG(alerts.pagerduty_url),
	  "https://events.pagerduty.com" },
	{ "alerts.webhook", &url_kind, CONFIG(alerts.webhook) },
	{ "alerts.headers", &headers_kind, CONFIG(alerts.headers), .high = 16 },
	{ "alerts.ca_file", &path_kind, CONFIG(alerts.ca_file) },
	{ "alerts.command", &command_kind, CONFIG(alerts.command), .high = MOST_WORDS },
	{ "alerts.severity", &choice_kind, CONFIG(alerts.severity), "warning", .words = severity_names },
	{ "alerts.timeout", &duration_kind, CONFIG(alerts.timeout_ms), "10s", 100, 10 * MINUTE_MS },
	{ "alerts.retry_for", &duration_kind, CONFIG(alerts.retry_for_ms), "1h", 0, 7 * DAY_MS },
	{ "actions", &records_kind, CONFIG(actions), .high = 100, .table = &action_table },
};

static const struct setting rule_rows[] = {
	MATCH_ROWS(RULE(match)),
	{ "ignore", &switch_kind, RULE(overrides.ignore) },
	{ "expected_size", &size_kind, RULE(overrides.expected_bytes), NULL, 0, LARGEST_SIZE },
	{ "min_duration", &duration_kind, RULE(overrides.min_duration_ms), NULL, MIN_DURATION_RANGE },
	{ "min_growth", &size_kind, RULE(overrides.min_growth_bytes), NULL, MIN_GROWTH_RANGE },
	{ "escalation", &choice_kind, RULE(overrides.escalation), .words = escalation_modes },
	{ "force_gc", &switch_kind, RULE(overrides.force_gc) },
};

static const struct setting action_rows[] = {
	MATCH_ROWS(ACTION(match)),
	{ "severity", &choice_kind, ACTION(severity), "critical", .words = severity_names },
	{ "cap", &cap_kind, ACTION(cap), NULL, MIB, LARGEST_SIZE },
	{ "signal", &signal_kind, ACTION(signal) },
	{ "command", &command_kind, ACTION(command), .high = MOST_WORDS },
	{ "dry_run", &switch_kind, ACTION(is_dry_run), "off" },
	{ "sample_first", &duration_kind, ACTION(sample_first_ms), "1m", 0, HOUR_MS },
	{ "cooldown", &duration_kind, ACTION(cooldown_ms), "30m", SECOND_MS, 30 * DAY_MS },
	{ "timeout", &duration_kind, ACTION(timeout_ms), "2m", 100, HOUR_MS },
};

static_assert(ARRAY_SIZE(config_rows) <= 8 * sizeof(key_set), "struct schema has too few rows");

static int check_match(const struct rule_match *match, struct error *err)
{
	if (match->name || match->executable || match->unit || match->cgroup || match->user || match->service)
		return 0;
	return error_set(
		err, -EINVAL,
		"expected a match with at least one of name, executable, unit, cgroup, user and service");
}

static int check_action(const void *record, struct error *err)
{
	const struct action *action = record;
	if ((action->cap.bytes > 0) + (action->signal > 0) + (action->command.count > 0) != 1)
		return error_set(err, -EINVAL, "expected exactly one of cap, signal and command");
	return check_match(&action->match, err);
}

static int check_rule(const void *record, struct error *err)
{
	const struct rule *rule = record;
	if (check_match(&rule->match, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(rule_rows); i++)
		if (rule->given >> i & 1 && rule_rows[i].offset >= RULE(overrides))
			return 0;
	return error_set(err, -EINVAL,
	                 "expected something for the rule to do, such as ignore or expected_size");
}

const struct setting_table rule_table = { rule_rows, ARRAY_SIZE(rule_rows), sizeof(struct rule), check_rule };
static const struct setting_table action_table = { action_rows, ARRAY_SIZE(action_rows),
	                                           sizeof(struct action), check_action };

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
	schema->table = (struct setting_table){ schema->rows, count, sizeof(struct config) };
}

bool settings_is_secret(const char *key, size_t length)
{
	for (size_t i = 0; i < ARRAY_SIZE(config_rows); i++)
		if (strlen(config_rows[i].key) == length && strncmp(config_rows[i].key, key, length) == 0)
			return config_rows[i].kind->conceal != NULL;
	return false;
}
