#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/config/rules.h"
#include "tests/unit/unit.h"

static struct policy resolved(const char *rules, struct rule_subject subject)
{
	SCOPED_CONFIG config;
	struct error err;
	config_init(&config, NULL);
	if (config_set(&config, "detector.min_growth", "3MiB", &err) < 0 ||
	    config_set(&config, "services", rules, &err) < 0)
		fail_msg("%s", err.message);
	return rules_resolve(&config, &subject);
}

#define MATCHES(match, ...) \
	resolved("[{match: {" match "}, ignore: yes}]", (struct rule_subject){ __VA_ARGS__ }).ignore

static void a_process_without_an_identity_matches_by_its_name_alone(void **state)
{
	struct rule_subject subject = rule_subject_of_process("kswapd0", 0, NULL);
	assert_true(resolved("[{match: {name: kswapd0}, ignore: yes}]", subject).ignore);
	assert_false(resolved("[{match: {service: '*'}, ignore: yes}]", subject).ignore);
}

static void without_a_match_the_global_values_apply(void **state)
{
	struct policy policy =
		resolved("[{match: {name: a}, min_growth: 1GiB}]", (struct rule_subject){ "b" });
	assert_false(policy.ignore);
	assert_int_equal(policy.expected_bytes, 0);
	assert_int_equal(policy.min_duration_ms, 20 * MINUTE_MS);
	assert_int_equal(policy.min_growth_bytes, 3 * MIB);
	assert_int_equal(policy.escalation, ESCALATION_PASSIVE);
}

static void later_rules_win_key_by_key(void **state)
{
	struct policy policy =
		resolved("[{match: {name: '*'}, ignore: on, min_duration: 1h, expected_size: 1GiB},"
	                 " {match.name: java, ignore: off, expected_size: 2GiB, escalation: off}]",
	                 (struct rule_subject){ "java" });
	assert_false(policy.ignore);
	assert_int_equal(policy.expected_bytes, 2 * GIB);
	assert_int_equal(policy.min_duration_ms, HOUR_MS);
	assert_int_equal(policy.min_growth_bytes, 3 * MIB);
	assert_int_equal(policy.escalation, ESCALATION_OFF);
}

static void every_given_key_must_match_and_unknown_never_does(void **state)
{
	assert_true(MATCHES("name: 'cc1*', user: ci", .name = "cc1plus", .user = "ci"));
	assert_false(MATCHES("name: 'cc1*', user: ci", .name = "cc1plus", .user = "cid"));
	assert_false(MATCHES("user: '*'", .name = "cc1plus"));
	assert_false(MATCHES("executable: '*'", .name = "cc1plus"));
}

static void names_match_as_people_write_them(void **state)
{
	assert_true(MATCHES("name: systemd-journald", .name = "systemd-journal"));
	assert_false(MATCHES("name: systemd-journald", .name = "systemd"));
	assert_true(MATCHES("executable: nginx", .executable = "/usr/sbin/nginx"));
	assert_true(MATCHES("executable: /usr/*/nginx", .executable = "/usr/sbin/nginx"));
	assert_false(MATCHES("executable: /opt/nginx", .executable = "/usr/sbin/nginx"));
	assert_true(MATCHES("unit: redis", .unit = "redis.service"));
	assert_true(MATCHES("unit: 'serial\\x2dgetty*'", .unit = "serial\\x2dgetty.slice"));
	assert_true(MATCHES("cgroup: '/kubepods*'", .cgroup = "/kubepods.slice/pod1/app"));
}

static void a_number_matches_the_uid_of_a_user_with_a_name(void **state)
{
	assert_true(MATCHES("user: 1000", .user = "ci", .uid = 1000));
	assert_true(MATCHES("user: 0", .user = "root", .uid = 0));
	assert_false(MATCHES("user: 100", .user = "ci", .uid = 1000));
	assert_false(MATCHES("user: '[!r]*'", .user = "root", .uid = 0));
	assert_false(MATCHES("user: 0", .cgroup = "/system.slice"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(without_a_match_the_global_values_apply),
		cmocka_unit_test(a_process_without_an_identity_matches_by_its_name_alone),
		cmocka_unit_test(later_rules_win_key_by_key),
		cmocka_unit_test(every_given_key_must_match_and_unknown_never_does),
		cmocka_unit_test(names_match_as_people_write_them),
		cmocka_unit_test(a_number_matches_the_uid_of_a_user_with_a_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
