/* What is told of a service that is restarted, from the tracker to the channels' outboxes. */
#include "agent/alerts/alerter.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "tests/unit/made_host.h"
#include "tests/unit/unit.h"

static struct alerter alerter;

static int set_up(void **state)
{
	made_host_open(state);
	struct alert_settings *settings = &((struct made_host *)*state)->config.alerts;
	/* Nothing is posted without alerter_work(). */
	settings->webhook = xstrdup("http://127.0.0.1:9");
	settings->pagerduty = xstrdup("key");
	alerter_init(&alerter, NULL, 0);
	return 0;
}

static int tear_down(void **state)
{
	alerter_free(&alerter);
	return made_host_close(state);
}

static void review(struct made_host *made)
{
	alerter_review(&alerter, &made->tracker, &(struct silence_list){ 0 }, made->sample.clock_ms);
}

static void live(struct made_host *made, int64_t per_hour, int64_t duration_ms)
{
	made->after_update = review;
	struct process *shop = made_process(made, "shop", NULL, 100 * MIB);
	made_run(made, duration_ms, RAMPS({ ANON(shop), per_hour }));
	made_exit(made, shop);
}

/* Leaves out `escalated`. */
static void expect_told(enum channel_kind kind, const char *expected)
{
	const struct outbox *outbox = &alerter.channels[kind].outbox;
	SCOPED_BUFFER told = { 0 };
	buffer_puts(&told, "");
	for (size_t i = 0; i < outbox->count; i++)
		if (outbox->items[i].message->event != ALERT_ESCALATED)
			buffer_printf(&told, "%s%s", told.length ? " " : "",
			              alert_event_names[outbox->items[i].message->event]);
	assert_string_equal(told.data, expected);
}

static const struct message *first(enum alert_event event)
{
	const struct outbox_entry *entry = alerter.channels[CHANNEL_WEBHOOK].outbox.items;
	while (entry->message->event != event)
		entry++;
	return entry->message;
}

static void a_crash_loop_is_one_alert_that_closes_before_the_fix_is_told(void **state)
{
	struct made_host *made = *state;
	for (int life = 0; life < 4; life++)
		live(made, 12 * GIB, 70 * MINUTE_MS);
	expect_told(CHANNEL_WEBHOOK, "opened recurred");
	live(made, 0, 4 * HOUR_MS);
	expect_told(CHANNEL_WEBHOOK, "opened recurred closed fixed");
	expect_told(CHANNEL_PAGERDUTY, "opened recurred closed");
	assert_non_null(strstr(first(ALERT_OPENED)->text, "reaches the host's memory and swap in"));
	assert_non_null(strstr(first(ALERT_RECURRED)->text, "as incident 2. See: memfloor show 2"));
	assert_string_equal(first(ALERT_RECURRED)->alert, first(ALERT_CLOSED)->alert);
}

static void a_slow_recurrence_has_its_own_severity_and_pages_nobody(void **state)
{
	struct made_host *made = *state;
	live(made, 12 * GIB, 70 * MINUTE_MS);
	made_run(made, HOUR_MS, STILL);
	live(made, 60 * MIB, 2 * HOUR_MS);
	expect_told(CHANNEL_WEBHOOK, "opened closed recurred");
	expect_told(CHANNEL_PAGERDUTY, "opened closed");
	assert_int_equal(first(ALERT_RECURRED)->incident.severity, SEVERITY_INFO);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_crash_loop_is_one_alert_that_closes_before_the_fix_is_told,
		                                set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_slow_recurrence_has_its_own_severity_and_pages_nobody,
		                                set_up, tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
