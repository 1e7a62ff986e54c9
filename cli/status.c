#include "cli/client.h"
#include "cli/command.h"
#include "cli/incidents.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/incident_text.h"
#include "lib/store/recording.h"

#include <math.h>

extern const struct command status_command;

static int64_t ms_at(const json_t *object, const char *key)
{
	return llround(json_number_at(object, key) * SECOND_MS);
}

static void print_agent(const json_t *status)
{
	const char *url = json_text_at(status, "url", "no HTTP"),
		   *refused = json_text_at(status, "reload_error", NULL);
	text_paragraph(stdout, 0, "Agent:      %s, version %s, PID %.0f, since %s, %s",
	               json_is_true(json_object_get(status, "stalled")) ? "STALLED" : "running",
	               json_text_at(status, "version", "?"), json_number_at(status, "pid"),
	               time_format(ms_at(status, "started")).text, url);
	printf("Sampling:   %.0f processes and %.0f cgroups every %s, last %s ago\n",
	       json_number_at(json_object_get(status, "processes"), "seen"),
	       json_number_at(status, "cgroups"), duration_format(ms_at(status, "interval_seconds")).text,
	       duration_format(ms_at(status, "age_seconds")).text);
	if (json_is_true(json_object_get(status, "under_pressure")))
		puts("Pressure:   tasks are waiting for memory, so it samples faster");
	if (refused)
		text_paragraph(stdout, 0, "Reload:     refused: %s", refused);
}

static void print_store(const json_t *status)
{
	const json_t *store = json_object_get(status, "store"),
		     *recording = json_object_get(status, "recording");
	const char *failure = json_text_at(store, "error", NULL);
	double max_bytes = json_number_at(store, "max_bytes"), lost = json_number_at(store, "lost_samples");
	text_paragraph(stdout, 0, "Store:      %s, %s%s%s", json_text_at(store, "path", "?"),
	               size_format(json_number_at(store, "bytes")).text, isnan(max_bytes) ? "" : " of ",
	               isnan(max_bytes) ? "" : size_format(max_bytes).text);
	if (failure || lost > 0)
		text_paragraph(stdout, 0, "Lost:       %.0f samples%s%s", lost,
		               failure ? ", and NOT RECORDING: " : "", failure ? failure : "");
	if (json_number_at(recording, "samples") > 0)
		printf("Recording:  %.0f samples from %s to %s\n", json_number_at(recording, "samples"),
		       time_format(ms_at(recording, "first")).text,
		       time_format(ms_at(recording, "last")).text);
	else
		puts("Recording:  empty");
}

static void print_responses(const json_t *status)
{
	const char *name;
	json_t *channel;
	json_object_foreach(json_object_get(json_object_get(status, "alerts"), "channels"), name, channel) {
		const char *failure = json_text_at(channel, "error", NULL);
		if (json_is_object(channel))
			text_paragraph(stdout, 0,
			               "Alerts:     %s %s: %.0f delivered, %.0f waiting, %.0f given up%s%s",
			               name, json_text_at(channel, "target", "?"),
			               json_number_at(channel, "delivered"),
			               json_number_at(channel, "waiting"), json_number_at(channel, "dropped"),
			               failure ? "; FAILING: " : "", failure ? failure : "");
	}
	const json_t *actions = json_object_get(status, "actions"),
		     *results = json_object_get(actions, "results");
	if (json_number_at(actions, "rules") > 0)
		printf("Actions:    %.0f done, %.0f in a dry run, %.0f refused, %.0f failed\n",
		       json_number_at(results, "done"), json_number_at(results, "dry_run"),
		       json_number_at(results, "refused"), json_number_at(results, "failed"));
	if (json_array_size(json_object_get(status, "silences")))
		printf("Silences:   %zu; 'memfloor silence' lists them\n",
		       json_array_size(json_object_get(status, "silences")));
}

static void print_collectors(json_t *collectors)
{
	const char *name;
	json_t *collector;
	puts("Collectors:");
	json_object_foreach(collectors, name, collector) {
		const char *reason = json_text_at(collector, "reason", NULL);
		text_paragraph(stdout, 2, "%-12s%s%s%s", name, json_text_at(collector, "state", "?"),
		               reason ? ": " : "", reason ? reason : "");
	}
}

static void print_text(json_t *status, const struct error *no_agent)
{
	if (!no_agent)
		print_agent(status);
	else if (json_is_number(json_object_get(status, "age_seconds")))
		text_paragraph(stdout, 0, "Agent:      %s; the last sample is %s old", no_agent->message,
		               duration_format(ms_at(status, "age_seconds")).text);
	else
		text_paragraph(stdout, 0, "Agent:      %s", no_agent->message);
	print_store(status);
	print_responses(status);
	if (!no_agent)
		print_collectors(json_object_get(status, "collectors"));
	blind_spots_print(status);
	json_t *leaks = json_object_get(status, "leaks");
	printf("Incidents:  %zu open%s\n", json_array_size(leaks),
	       no_agent ? " when the recording ended" : "");
	incidents_sort(leaks);
	if (json_array_size(leaks))
		incidents_print_table(leaks);
}

/* The keys of /status, with null for what only a running agent knows. */
static int status_of_store(const struct store *store, const struct recording *recording, json_t **status,
                           struct error *err)
{
	static const char *const unknown[] = { "version",   "pid",        "started",      "interval_seconds",
		                               "samples",   "url",        "reload_error", "processes",
		                               "cgroups",   "collectors", "blind_spots",  "stalled",
		                               "alerts",    "actions",    "silences",     "under_pressure",
		                               "protection" };
	json_t *leaks;
	int code = incidents_read(store, INCIDENTS_OPEN, &leaks, err);
	*status = json_pack("{so so s{so sI sn sn sn} so}", "time", json_seconds(recording->last_ms),
	                    "age_seconds", json_seconds(difference(clock_wall_ms(), recording->last_ms)),
	                    "store", "path", json_text(store->path), "bytes",
	                    (json_int_t)store_total_bytes(store), "max_bytes", "lost_samples", "error",
	                    "leaks", leaks);
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++)
		json_object_set_new(*status, unknown[i], json_null());
	return code;
}

static int report(const struct store *store, bool as_json)
{
	struct error no_agent, err;
	SCOPED_JSON *status = NULL;
	bool is_running = client_ask_status(store, &status, &no_agent) == 0;
	struct recording recording = recording_survey(store, false);
	if (!is_running && status_of_store(store, &recording, &status, &err) < 0)
		return command_failed(&err);
	json_object_set_new(status, "running", json_boolean(is_running));
	json_object_set_new(status, "recording",
	                    json_pack("{so so sI sI}", "first", json_seconds(recording.first_ms), "last",
	                              json_seconds(recording.last_ms), "samples",
	                              (json_int_t)recording.samples, "segments",
	                              (json_int_t)recording.segments));
	if (as_json)
		json_print_line(stdout, status);
	else
		print_text(status, is_running ? NULL : &no_agent);
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct source source = { 0 };
	bool as_json = false;
	int status = source_parse_plain(&status_command, argc, argv, 0, &source, &as_json);
	if (status != COMMAND_PARSED)
		return status;
	SCOPED_STORE store = STORE_UNOPENED;
	status = source_open(&source, &store);
	return status == EXIT_SUCCESS ? report(&store, as_json) : status;
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the agent, its store and its collectors",
	.help = "Usage: memfloor status [OPTION]...\n"
		"Show whether the agent runs, what it has recorded, what it cannot see, and what is open.\n"
		"\n"
		"  --json          one JSON object: /status, with `running` and `recording`\n" SOURCE_HELP
		"\n"
		"Examples:\n"
		"  memfloor status\n"
		"  memfloor status --json | jq .running\n",
	.run = run,
};
