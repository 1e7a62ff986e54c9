#include "agent/alerts/alert_table.h"
#include "agent/alerts/outbox.h"
#include "agent/alerts/silences.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/render/record_json.h"
#include "tests/unit/unit.h"

#include <math.h>

enum { LINGER_MS = 300 };

static struct alert_table table;
static struct buffer told;
static struct alert_rules rules;
static struct incident *record;
static int64_t now_ms;

static void note(void *context, enum alert_event event, const struct alert *alert)
{
	buffer_printf(&told, "%s%s %s %s #%d+%d", told.length ? ", " : "", alert->service,
	              alert_event_names[event], severity_names[alert->severity], (int)alert->incident_id,
	              alert->siblings);
}

static int set_up(void **state)
{
	rules = (struct alert_rules){ SEVERITY_WARNING, LINGER_MS, note };
	SCOPED_JSON *json = json_pack("{si ss ss ss ss ss si si si}", "id", 1, "kind", "process", "name",
	                              "shop", "state", "leaking", "severity", "info", "signal", "memory",
	                              "onset", 0, "opened", 0, "updated", 0);
	record = RECORD_OF_JSON(incident, json);
	return 0;
}

static int tear_down(void **state)
{
	alert_table_free(&table);
	buffer_free(&told);
	record_release(record);
	return 0;
}

static struct alert_source leak(const char *service, int64_t id, enum severity severity)
{
	return (struct alert_source){ service, id, STATE_LEAKING, severity, INFINITY, .record = record };
}

static const char *review(int64_t later_ms, const struct alert_source *sources, size_t count)
{
	buffer_clear(&told);
	alert_table_review(&table, sources, count, &rules, now_ms += later_ms);
	return told.length ? told.data : "";
}

#define SEE(...) \
	review(10, (struct alert_source[]){ __VA_ARGS__ }, \
	       ARRAY_SIZE(((struct alert_source[]){ __VA_ARGS__ })))

static void only_opening_escalation_and_closing_are_sent(void **state)
{
	assert_string_equal(SEE(leak("a", 1, SEVERITY_INFO)), "");
	assert_string_equal(SEE(leak("a", 1, SEVERITY_WARNING)), "a opened warning #1+0");
	assert_string_equal(SEE(leak("a", 1, SEVERITY_WARNING)), "");
	assert_string_equal(SEE(leak("a", 1, SEVERITY_CRITICAL)), "a escalated critical #1+0");
	for (int i = 0; i < 100; i++)
		assert_string_equal(SEE(leak("a", 1, SEVERITY_INFO)), "");
	assert_string_equal(SEE(leak("a", 1, SEVERITY_CRITICAL)), "");
	assert_string_equal(review(LINGER_MS - 1, NULL, 0), "");
	assert_string_equal(review(1, NULL, 0), "a closed critical #1+0");
	assert_string_equal(SEE(leak("a", 2, SEVERITY_WARNING)), "a opened warning #2+0");
}

static void workers_and_their_successors_share_an_alert(void **state)
{
	assert_string_equal(SEE(leak("a", 1, SEVERITY_WARNING), leak("a", 2, SEVERITY_CRITICAL),
	                        leak("b", 3, SEVERITY_WARNING)),
	                    "a opened critical #2+1, b opened warning #3+0");
	for (int64_t id = 4; id < 100; id++) {
		assert_string_equal(SEE(leak("b", 3, SEVERITY_WARNING)), "");
		assert_string_equal(SEE(leak("a", id, SEVERITY_CRITICAL), leak("b", 3, SEVERITY_WARNING)),
		                    "");
	}
}

static void a_mere_suspect_neither_opens_an_alert_nor_keeps_one_open(void **state)
{
	rules.threshold = SEVERITY_INFO;
	struct alert_source suspect = leak("a", 1, SEVERITY_INFO);
	suspect.state = STATE_SUSPECT;
	assert_string_equal(SEE(suspect), "");
	assert_string_equal(SEE(suspect, leak("a", 2, SEVERITY_INFO)), "a opened info #2+0");
	assert_string_equal(review(LINGER_MS, &suspect, 1), "a closed info #2+0");
	suspect.severity = SEVERITY_WARNING;
	assert_string_equal(SEE(suspect), "a opened warning #1+0");
}

static void a_kill_is_told_once_even_if_nothing_was_before(void **state)
{
	rules.threshold = SEVERITY_CRITICAL;
	struct alert_source ended = leak("a", 1, SEVERITY_INFO);
	ended.state = STATE_SUSPECT;
	ended.is_closed = true;
	assert_string_equal(SEE(ended), "");
	ended.was_oom_killed = true;
	assert_string_equal(SEE(leak("a", 2, SEVERITY_WARNING), ended), "a oom_killed critical #1+1");
	for (int i = 0; i < 100; i++)
		assert_string_equal(SEE(ended), "");
	assert_string_equal(review(LINGER_MS, NULL, 0), "a closed critical #1+0");

	assert_string_equal(SEE(leak("a", 1, SEVERITY_CRITICAL)), "a opened critical #1+0");
	assert_string_equal(SEE(ended), "a oom_killed critical #1+0");
}

static void a_silence_defers_all_but_the_closing(void **state)
{
	struct alert_source muted = leak("a", 1, SEVERITY_CRITICAL);
	muted.is_muted = true;
	assert_string_equal(SEE(muted), "");
	assert_string_equal(review(LINGER_MS, NULL, 0), "");
	assert_string_equal(SEE(leak("a", 1, SEVERITY_WARNING)), "a opened warning #1+0");
	assert_string_equal(review(LINGER_MS, &muted, 1), "");
	muted.is_closed = muted.was_oom_killed = true;
	assert_string_equal(SEE(muted), "");
	assert_string_equal(review(LINGER_MS, NULL, 0), "a closed warning #1+0");
}

static void the_end_of_a_contained_leak_says_so(void **state)
{
	SEE(leak("a", 1, SEVERITY_WARNING));
	struct alert_source contained = leak("a", 2, SEVERITY_INFO);
	contained.is_contained = true;
	assert_string_equal(SEE(contained), "");
	assert_string_equal(review(LINGER_MS, &contained, 1), "a closed warning #2+0");
	record->contained = true;
	SCOPED_RECORD struct message *message = message_new(record, ALERT_CLOSED, SEVERITY_WARNING, 0);
	assert_non_null(strstr(message->text, "its restarts now keep it from any limit"));
}

static void a_restored_table_does_not_page_again(void **state)
{
	rules.host = "before";
	SEE(leak("a", 1, SEVERITY_WARNING), leak("b", 2, SEVERITY_WARNING));
	rules.host = "renamed";
	SCOPED_JSON *saved = alert_table_save(&table);
	json_array_append_new(saved, json_pack("{ss}", "service", "torn"));
	alert_table_free(&table);
	alert_table_restore(&table, saved, now_ms = 5);
	assert_string_equal(SEE(leak("a", 1, SEVERITY_WARNING)), "");
	struct alert_source worse = leak("a", 1, SEVERITY_CRITICAL);
	assert_string_equal(review(LINGER_MS, &worse, 1), "a escalated critical #1+0, b closed warning #2+0");
	assert_string_equal(table.items[0].host, "before");
}

static int number_of(const struct message *message)
{
	return message ? (int)message->incident.id : 0;
}

/* Gives the number of the message that was dropped, or 0. */
static int post_news(struct outbox *outbox, const char *service, int number, const char *event,
                     const char *severity, int seconds_to_kill)
{
	SCOPED_JSON *json = json_pack("{ss si ss ss si si s{sb}}", "service", service, "id", number, "event",
	                              event, "severity", severity, "time", 0, "seconds_to_limit",
	                              seconds_to_kill, "limit", "kills", seconds_to_kill > 0);
	SCOPED_RECORD struct message *message = RECORD_OF_JSON(message, json);
	message->incident.state = STATE_LEAKING;
	SCOPED_RECORD struct message *dropped = outbox_post(outbox, message, 0);
	return number_of(dropped);
}

static int post(struct outbox *outbox, const char *service, int number)
{
	return post_news(outbox, service, number, "opened", "warning", 0);
}

/* Gives whether it will be tried again. */
static bool refuse(struct outbox *outbox, int64_t retry_for_ms, int64_t at_ms)
{
	SCOPED_RECORD struct message *given_up = outbox_settle(outbox, false, retry_for_ms, at_ms);
	return !given_up;
}

static int take(struct outbox *outbox, int64_t at_ms)
{
	return number_of(outbox_take(outbox, at_ms));
}

static void retries_slow_down_and_end(void **state)
{
	static const int seconds[] = { 0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811, 1111, 1200 };
	struct outbox outbox = { 0 };
	post(&outbox, "a", 1);
	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		int64_t at_ms = seconds[i] * SECOND_MS;
		assert_int_equal(take(&outbox, at_ms - 1), 0);
		assert_int_equal(take(&outbox, at_ms), 1);
		assert_int_equal(refuse(&outbox, 20 * MINUTE_MS, at_ms), i + 1 < ARRAY_SIZE(seconds));
	}
	assert_true(outbox.dropped == 1 && outbox.failures == ARRAY_SIZE(seconds) &&
	            outbox_due_ms(&outbox) == INT64_MAX);
	outbox_clear(&outbox);
}

static void a_refused_message_holds_up_only_its_service(void **state)
{
	struct outbox outbox = { 0 };
	post(&outbox, "a", 1);
	post(&outbox, "a", 2);
	post(&outbox, "b", 3);
	assert_int_equal(take(&outbox, 0), 1);
	outbox_settle(&outbox, false, HOUR_MS, 0);
	assert_int_equal(take(&outbox, 0), 3);
	outbox_settle(&outbox, true, HOUR_MS, 0);
	assert_int_equal(take(&outbox, 0), 0);
	outbox_retry_now(&outbox);
	assert_int_equal(take(&outbox, 0), 1);
	outbox_settle(&outbox, true, HOUR_MS, 0);
	assert_int_equal(take(&outbox, 0), 2);
	outbox_clear(&outbox);
}

static int deliver(struct outbox *outbox, int64_t at_ms)
{
	int number = take(outbox, at_ms);
	assert_null(outbox_settle(outbox, true, 0, at_ms));
	return number;
}

static void a_pause_holds_up_every_service(void **state)
{
	struct outbox outbox = { .paused_until_ms = MINUTE_MS };
	post_news(&outbox, "a", 1, "oom_killed", "critical", 0);
	assert_int_equal(outbox_due_ms(&outbox), MINUTE_MS);
	assert_int_equal(take(&outbox, MINUTE_MS - 1), 0);
	assert_int_equal(deliver(&outbox, MINUTE_MS), 1);
	outbox_clear(&outbox);
}

static void the_most_urgent_go_first_and_each_service_in_order(void **state)
{
	struct outbox outbox = { 0 };
	post_news(&outbox, "over", 7, "closed", "critical", 1);
	post_news(&outbox, "slow", 6, "opened", "info", 0);
	post_news(&outbox, "unbounded", 5, "opened", "critical", 0);
	post_news(&outbox, "later", 4, "opened", "critical", 900);
	post_news(&outbox, "soon", 2, "opened", "info", 0);
	post_news(&outbox, "soon", 3, "escalated", "critical", 30);
	post_news(&outbox, "dead", 1, "oom_killed", "critical", 0);
	for (int number = 1; number <= 7; number++)
		assert_int_equal(deliver(&outbox, 0), number);
	outbox_clear(&outbox);
}

static void a_long_wait_costs_no_retries_and_a_recovery_ends_the_back_off(void **state)
{
	struct outbox outbox = { 0 };
	post(&outbox, "a", 1);
	assert_int_equal(take(&outbox, DAY_MS), 1);
	assert_true(refuse(&outbox, HOUR_MS, DAY_MS));
	post_news(&outbox, "b", 2, "opened", "critical", 0);
	assert_int_equal(take(&outbox, DAY_MS + SECOND_MS), 2);
	assert_true(refuse(&outbox, HOUR_MS, DAY_MS + SECOND_MS));
	assert_int_equal(deliver(&outbox, DAY_MS + SECOND_MS), 1);
	assert_int_equal(deliver(&outbox, DAY_MS + SECOND_MS), 2);
	outbox_clear(&outbox);
}

static void a_full_outbox_drops_the_least_urgent_that_is_not_on_its_way(void **state)
{
	struct outbox outbox = { 0 };
	post_news(&outbox, "sent", 1, "opened", "info", 0);
	assert_int_equal(take(&outbox, 0), 1);
	post_news(&outbox, "slow", 2, "opened", "info", 0);
	for (int i = 3; i <= OUTBOX_CAPACITY; i++) {
		SCOPED char *service = xasprintf("%d", i);
		assert_int_equal(post(&outbox, service, i), 0);
	}
	assert_int_equal(post_news(&outbox, "urgent", -1, "opened", "critical", 0), 2);
	assert_int_equal(post(&outbox, "late", -2), -2);
	outbox_settle(&outbox, true, 0, 0);
	assert_int_equal(take(&outbox, 0), -1);
	assert_true(outbox.dropped == 2 && outbox.delivered == 1);
	outbox_clear(&outbox);
}

static void silences_cover_their_services_until_they_end(void **state)
{
	SCOPED_LIST struct silence_list silences = { 0 };
	silences_set(&silences, &(struct silence_order){ "shop", HOUR_MS }, 0);
	silences_set(&silences, &(struct silence_order){ "php*", MINUTE_MS, true }, 0);
	assert_non_null(silences_find(&silences, "shop.service", false));
	assert_non_null(silences_find(&silences, "shop@www", false));
	assert_null(silences_find(&silences, "shopping@www", false));
	assert_null(silences_find(&silences, "shop.service", true));
	assert_non_null(silences_find(&silences, "php-fpm.service", true));
	assert_false(silences_expire(&silences, MINUTE_MS - 1));
	assert_true(silences_expire(&silences, MINUTE_MS));
	assert_null(silences_find(&silences, "php-fpm.service", false));
	for (int i = 1; i <= MAX_SILENCES; i++) {
		SCOPED char *name = xasprintf("%d", i);
		assert_int_equal(silences_set(&silences, &(struct silence_order){ name, HOUR_MS }, 0),
		                 i < MAX_SILENCES);
	}
	assert_true(silences_set(&silences, &(struct silence_order){ "shop", 0 }, 0));
	assert_null(silences_find(&silences, "shop.service", false));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_opening_escalation_and_closing_are_sent),
		TEST(workers_and_their_successors_share_an_alert),
		TEST(a_mere_suspect_neither_opens_an_alert_nor_keeps_one_open),
		TEST(a_kill_is_told_once_even_if_nothing_was_before),
		TEST(a_silence_defers_all_but_the_closing),
		TEST(the_end_of_a_contained_leak_says_so),
		TEST(a_restored_table_does_not_page_again),
		TEST(retries_slow_down_and_end),
		TEST(a_refused_message_holds_up_only_its_service),
		TEST(a_pause_holds_up_every_service),
		TEST(the_most_urgent_go_first_and_each_service_in_order),
		TEST(a_long_wait_costs_no_retries_and_a_recovery_ends_the_back_off),
		TEST(a_full_outbox_drops_the_least_urgent_that_is_not_on_its_way),
		TEST(silences_cover_their_services_until_they_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
