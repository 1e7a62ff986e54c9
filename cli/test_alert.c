#include "cli/client.h"
#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <errno.h>

extern const struct command test_alert_command;

enum { SPARE_MS = 10000 };

static json_t *channels_of(const json_t *status)
{
	return json_object_get(json_object_get(status, "alerts"), "channels");
}

static json_t *test_of(const json_t *channels, const char *name)
{
	return json_object_get(json_object_get(channels, name), "test");
}

/* The channels that are on, and whose last test is still the one of `before`. */
static int count_untested(json_t *channels, const json_t *before)
{
	int count = 0;
	const char *name;
	json_t *channel;
	json_object_foreach(channels, name, channel)
		count +=
			json_is_object(channel) && json_equal(test_of(channels, name), test_of(before, name));
	return count;
}

static int report(json_t *channels, bool as_json)
{
	int status = EXIT_SUCCESS;
	const char *name;
	json_t *channel;
	json_object_foreach(channels, name, channel) {
		if (!json_is_object(channel))
			continue;
		const json_t *test = test_of(channels, name);
		bool delivered = json_is_true(json_object_get(test, "delivered"));
		const char *target = json_text_at(channel, "target", "?"),
			   *outcome = json_text_at(test, "outcome", "?");
		SCOPED_JSON *row = json_pack("{ss ss sb ss}", "channel", name, "target", target, "delivered",
		                             delivered, "outcome", outcome);
		if (as_json)
			json_print_line(stdout, row);
		else
			text_paragraph(stdout, 0, "%s (%s): %s: %s", name, target,
			               delivered ? "delivered" : "FAILED", outcome);
		if (!delivered)
			status = EXIT_FAILURE;
	}
	return status;
}

/* Leaves a status that has the results. */
static int test_channels(const struct store *store, json_t **status, struct error *err)
{
	int code = client_ask_status(store, status, err);
	if (code < 0)
		return code;
	SCOPED_JSON *before = json_incref(channels_of(*status));
	if (!count_untested(before, before))
		return error_set(err, -ENOENT, "the agent has neither alerts.webhook nor alerts.command");
	double timeout_ms = json_number_at(json_object_get(*status, "alerts"), "timeout_seconds") * SECOND_MS;
	int64_t began_ms = clock_awake_ms();
	code = client_order(store, "/test-alert", err);
	while (code == 0 && count_untested(channels_of(*status), before))
		code = (double)(clock_awake_ms() - began_ms) < timeout_ms + SPARE_MS
		               ? client_ask_again(store, status, err)
		               : error_set(err, -ETIMEDOUT,
		                           "the agent has not finished the test; see its log");
	return code;
}

static int run(int argc, char **argv)
{
	struct source source = { 0 };
	bool as_json = false;
	int status = source_parse_plain(&test_alert_command, argc, argv, 0, &source, &as_json);
	if (status != COMMAND_PARSED)
		return status;
	SCOPED_STORE store = STORE_UNOPENED;
	status = source_open(&source, &store);
	if (status != EXIT_SUCCESS)
		return status;
	struct error err;
	SCOPED_JSON *results = NULL;
	return test_channels(&store, &results, &err) < 0 ? command_failed(&err)
	                                                 : report(channels_of(results), as_json);
}

const struct command test_alert_command = {
	.name = "test-alert",
	.summary = "Send a test alert, and say whether it arrived",
	.help = "Usage: memfloor test-alert [OPTION]...\n"
		"Have the running agent send one alert with the event 'test' to its webhook and its "
		"command.\n"
		"The exit status is 1 if either fails. For root and the store's owner.\n"
		"\n"
		"  --json          one JSON object for each of the two\n" SOURCE_HELP "\n"
		"Examples:\n"
		"  memfloor test-alert\n",
	.run = run,
};
