#include "cli/client.h"
#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/json.h"

#include <errno.h>

static bool as_json;

enum { SPARE_MS = 10000 };

static int64_t count_tests(const struct alerts_status *alerts, size_t index)
{
	const struct channel_status *channel =
		index < alerts->channels.count ? alerts->channels.items[index]->status : NULL;
	return channel && channel->test ? channel->test->number : 0;
}

/* The channels that are on, and whose last test is still the one of `before`. */
static int count_untested(const struct alerts_status *alerts, const struct alerts_status *before)
{
	int count = 0;
	for (size_t i = 0; i < alerts->channels.count; i++)
		count +=
			alerts->channels.items[i]->status && count_tests(alerts, i) == count_tests(before, i);
	return count;
}

static int report(const struct named_channel_list *channels)
{
	int status = EXIT_SUCCESS;
	for (size_t i = 0; i < channels->count; i++) {
		const struct channel_status *channel = channels->items[i]->status;
		if (!channel)
			continue;
		const struct channel_test *test = channel->test ? channel->test : &(struct channel_test){ 0 };
		const char *name = channels->items[i]->name, *target = text_or(channel->target, "?"),
			   *outcome = text_or(test->outcome, "?");
		SCOPED_JSON *row = json_pack("{ss ss sb ss}", "channel", name, "target", target, "delivered",
		                             test->delivered, "outcome", outcome);
		if (as_json)
			json_print_line(stdout, row);
		else
			text_paragraph(stdout, 0, "%s (%s): %s: %s", name, target,
			               test->delivered ? "delivered" : "FAILED", outcome);
		if (!test->delivered)
			status = EXIT_FAILURE;
	}
	return status;
}

/* Leaves a status that has the results. */
static int test_channels(const struct store *store, struct agent_status **status, struct error *err)
{
	int code = client_ask_status(store, status, err);
	if (code < 0)
		return code;
	SCOPED_RECORD struct alerts_status *before = record_retain((*status)->alerts);
	if (!count_untested(before, before))
		return error_set(err, -ENOENT,
		                 "the agent has nowhere to send alerts; set alerts.slack, alerts.teams, "
		                 "alerts.pagerduty, alerts.webhook or alerts.command");
	double timeout_ms = before->timeout_seconds * SECOND_MS;
	int64_t began_ms = clock_awake_ms();
	code = client_post(store, "/test-alert", "", err);
	while (code == 0 && count_untested((*status)->alerts, before))
		code = (double)(clock_awake_ms() - began_ms) < timeout_ms + SPARE_MS
		               ? client_ask_again(store, status, err)
		               : error_set(err, -ETIMEDOUT,
		                           "the agent has not finished the test; see its log");
	return code;
}

static int run(const struct store *store, char **operands)
{
	struct error err;
	SCOPED_RECORD struct agent_status *results = NULL;
	return test_channels(store, &results, &err) < 0 ? command_failed(&err)
	                                                : report(&results->alerts->channels);
}

static const struct usage_option options[] = {
	{ "json", NULL, "one JSON object for each channel", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor test-alert",
	.synopsis = "[OPTION]...",
	.description = "Have the running agent send one alert with the event 'test' to each of its channels. "
		       "The exit status is 1 if any fails. For root and the store's owner.",
	.options = options,
	.examples = WORDS("memfloor test-alert"),
};

const struct command test_alert_command = { "Send a test alert, and say whether it arrived", &usage,
	                                    .run_on_store = run };
