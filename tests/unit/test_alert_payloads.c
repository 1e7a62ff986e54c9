#include "agent/alerts/payload.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"
#include "tests/unit/unit.h"

#include <string.h>

static const struct alert_settings settings = { .pagerduty = "key" };
/* Each grows when it is escaped, by a service's rules or by JSON's. */
static const char *const AWKWARD[] = {
	"&", "<@U1>", "{", "\xc3\xa9", "\xf0\x9f\x90\x98", "\xff", "\n", "\""
};

/* Every name and sentence is thousands of `piece`, and then `end`. */
static struct message *long_message(const char *piece, const char *end)
{
	SCOPED_BUFFER text = { 0 };
	for (int i = 0; i < 5000; i++)
		buffer_puts(&text, piece);
	buffer_puts(&text, end);
	SCOPED_JSON *growing = json_array();
	for (int i = 0; i < 50; i++)
		json_array_append_new(growing, json_pack("{so si si}", "name", json_text(text.data), "bytes",
		                                         1, "growth_bytes", 1));
	SCOPED_JSON *json =
		json_pack("{si ss ss ss ss ss si si si s{sO si}}", "id", 1, "kind", "process", "name", "shop",
	                  "state", "leaking", "severity", "info", "signal", "memory", "onset", 0, "opened", 0,
	                  "updated", 0, "inspection", "growing", growing, "seconds", 1);
	SCOPED_RECORD struct incident *incident = RECORD_OF_JSON(incident, json);
	text_replace(&incident->subject.service, text.data);
	text_replace(&incident->reason, text.data);
	text_replace(&incident->diagnosis_error, text.data);
	struct message *message = message_new(incident, ALERT_OPENED, SEVERITY_CRITICAL, 86400000);
	message->alert = xstrdup(text.data);
	return message;
}

static void expect_escaped_for_slack(const char *text, size_t most_bytes)
{
	assert_in_range(strlen(text), 1, most_bytes);
	assert_null(strpbrk(text, "<>"));
	for (const char *at = text; (at = strchr(at, '&')); at++)
		assert_true(text_after(at, "&amp;") || text_after(at, "&lt;") || text_after(at, "&gt;"));
}

static void slack_gets_whole_escapes_within_its_limits(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(AWKWARD); i++) {
		SCOPED_RECORD struct message *message = long_message(AWKWARD[i], "");
		SCOPED_JSON *payload = payload_for_slack(message, &settings);
		const json_t *blocks = json_object_get(payload, "blocks");
		assert_int_equal(json_array_size(blocks), 5);
		expect_escaped_for_slack(json_text_at(payload, "text", ""), 3000);
		for (size_t k = 0; k < json_array_size(blocks); k++)
			expect_escaped_for_slack(
				json_text_at(json_object_get(json_array_get(blocks, k), "text"), "text", ""),
				k ? 3000 : 150);
	}
}

static void teams_gets_no_function_and_under_28_kb(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(AWKWARD); i++) {
		SCOPED_RECORD struct message *message = long_message(AWKWARD[i], "");
		SCOPED_JSON *payload = payload_for_teams(message, &settings);
		SCOPED char *body = json_format(payload);
		assert_in_range(strlen(body), 3000, 28000);
		assert_null(strstr(body, "{{"));
		/* A character that was cut in two would show so. */
		assert_true(!strstr(body, "\\uFFFD") || text_equal(AWKWARD[i], "\xff"));
	}
}

static void long_keys_stay_apart_and_outlast_a_restart(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(AWKWARD); i++) {
		SCOPED_RECORD struct message *one = long_message(AWKWARD[i], "1");
		SCOPED_RECORD struct message *other = long_message(AWKWARD[i], "2");
		SCOPED_JSON *saved = json_of_record(one);
		SCOPED_RECORD struct message *restored = RECORD_OF_JSON(message, saved);
		restored->event = ALERT_CLOSED;
		SCOPED_JSON *trigger = payload_for_pagerduty(one, &settings);
		SCOPED_JSON *second = payload_for_pagerduty(other, &settings);
		SCOPED_JSON *resolve = payload_for_pagerduty(restored, &settings);
		const char *key = json_text_at(trigger, "dedup_key", "");
		const json_t *event = json_object_get(trigger, "payload");
		assert_in_range(strlen(key), 1, 255);
		assert_in_range(strlen(json_text_at(event, "summary", "")), 1, 1024);
		assert_string_equal(json_text_at(event, "timestamp", ""), "1970-01-02T00:00:00Z");
		assert_string_not_equal(key, json_text_at(second, "dedup_key", ""));
		assert_string_equal(key, json_text_at(resolve, "dedup_key", ""));
		assert_string_equal(json_text_at(resolve, "event_action", ""), "resolve");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slack_gets_whole_escapes_within_its_limits),
		cmocka_unit_test(teams_gets_no_function_and_under_28_kb),
		cmocka_unit_test(long_keys_stay_apart_and_outlast_a_restart),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
