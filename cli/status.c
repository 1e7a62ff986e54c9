#include "cli/client.h"
#include "cli/command.h"
#include "cli/incidents.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/record_json.h"
#include "lib/store/recording.h"

#include <inttypes.h>
#include <math.h>

static bool as_json;

static void print_agent(const struct agent_status *status)
{
	text_paragraph(stdout, 0, "Agent:      %s, version %s, PID %" PRId64 ", since %s, %s",
	               status->stalled ? "STALLED" : "running", status->version, status->pid,
	               time_format(status->started_ms).text, text_or(status->url, "no HTTP"));
	printf("Sampling:   %.0f processes and %.0f cgroups every %s, last %s ago\n", status->processes->seen,
	       status->cgroups, seconds_format(status->interval_seconds).text,
	       seconds_format(status->age_seconds).text);
	if (status->under_pressure)
		puts("Pressure:   tasks are waiting for memory, so it samples faster");
	if (status->reload_error)
		text_paragraph(stdout, 0, "Reload:     refused: %s", status->reload_error);
}

static void print_store(const struct store_status *store, const struct recording *recording)
{
	text_paragraph(stdout, 0, "Store:      %s, %s%s%s", text_or(store->path, "?"),
	               size_format(store->bytes).text, isnan(store->max_bytes) ? "" : " of ",
	               isnan(store->max_bytes) ? "" : size_format(store->max_bytes).text);
	if (store->error || store->lost_samples > 0)
		text_paragraph(stdout, 0, "Lost:       %.0f samples%s%s", store->lost_samples,
		               store->error ? ", and NOT RECORDING: " : "", text_or(store->error, ""));
	if (recording->samples > 0)
		printf("Recording:  %" PRId64 " samples from %s to %s\n", (int64_t)recording->samples,
		       time_format(recording->first_ms).text, time_format(recording->last_ms).text);
	else
		puts("Recording:  empty");
	if (recording->step_ms > 0)
		printf("Thinned:    up to %s, to samples at most %s apart\n",
		       time_format(recording->thinned_until_ms).text,
		       duration_format(recording->step_ms).text);
}

static void print_responses(const struct agent_status *status)
{
	for (size_t i = 0; i < status->alerts->channels.count; i++) {
		const struct channel_status *channel = status->alerts->channels.items[i]->status;
		if (channel)
			text_paragraph(stdout, 0,
			               "Alerts:     %s %s: %.0f delivered, %.0f waiting, %.0f given up%s%s",
			               status->alerts->channels.items[i]->name, text_or(channel->target, "?"),
			               channel->delivered, channel->waiting, channel->dropped,
			               channel->error ? "; FAILING: " : "", text_or(channel->error, ""));
	}
	const struct action_counts *results = status->actions->results;
	if (status->actions->rules > 0)
		printf("Actions:    %.0f done, %.0f in a dry run, %.0f refused, %.0f failed\n", results->done,
		       results->dry_run, results->refused, results->failed);
	if (status->silences.count)
		printf("Silences:   %zu; 'memfloor silence' lists them\n", status->silences.count);
}

static void print_collectors(const struct collector_status_list *collectors)
{
	puts("Collectors:");
	for (size_t i = 0; i < collectors->count; i++) {
		const struct collector_status *collector = collectors->items[i];
		text_paragraph(stdout, 2, "%-12s%s%s%s", collector->name, text_or(collector->state, "?"),
		               collector->reason ? ": " : "", text_or(collector->reason, ""));
	}
}

static void print_text(struct agent_status *status, const struct recording *recording,
                       const struct error *no_agent)
{
	if (!no_agent)
		print_agent(status);
	else if (!isnan(status->age_seconds))
		text_paragraph(stdout, 0, "Agent:      %s; the last sample is %s old", no_agent->message,
		               seconds_format(status->age_seconds).text);
	else
		text_paragraph(stdout, 0, "Agent:      %s", no_agent->message);
	print_store(status->store, recording);
	if (!no_agent) {
		print_responses(status);
		print_collectors(&status->collectors);
	}
	blind_spots_print(status);
	printf("Incidents:  %zu open%s\n", status->leaks.count, no_agent ? " when the recording ended" : "");
	if (status->leaks.count)
		incidents_print_table(&status->leaks);
}

static void print_json(const struct agent_status *status, const struct recording *recording, bool is_running)
{
	/* These would read as false or empty, where they are unknown. */
	static const char *const only_of_an_agent[] = { "under_pressure", "collectors", "blind_spots",
		                                        "silences", "stalled" };
	SCOPED_JSON *json = json_of_record(status);
	for (size_t i = 0; !is_running && i < ARRAY_SIZE(only_of_an_agent); i++)
		json_object_set_new(json, only_of_an_agent[i], json_null());
	json_object_set_new(json, "running", json_boolean(is_running));
	json_object_set_new(json, "recording",
	                    json_pack("{so so sI sI so so}", "first", json_seconds(recording->first_ms),
	                              "last", json_seconds(recording->last_ms), "samples",
	                              (json_int_t)recording->samples, "segments",
	                              (json_int_t)recording->segments, "thinned_until",
	                              json_seconds(recording->thinned_until_ms), "resolution_seconds",
	                              json_seconds(recording->step_ms)));
	json_print_line(stdout, json);
}

static int read_status(const struct store *store, const struct recording *recording,
                       struct agent_status *status, struct error *err)
{
	int64_t age_ms = difference(clock_wall_ms(), recording->last_ms);
	status->time_ms = recording->last_ms == UNKNOWN ? NEVER : recording->last_ms;
	status->age_seconds = age_ms == UNKNOWN ? NAN : (double)age_ms / SECOND_MS;
	status->store = RECORD_NEW(store_status);
	status->store->path = xstrdup(store->path);
	status->store->bytes = (double)store_total_bytes(store);
	return incidents_read(store, INCIDENTS_OPEN, &status->leaks, err);
}

static int run(const struct store *store, char **operands)
{
	struct error no_agent, err;
	SCOPED_RECORD struct agent_status *status = NULL;
	bool is_running = client_ask_status(store, &status, &no_agent) == 0;
	struct recording recording = recording_survey(store, false);
	if (!is_running && read_status(store, &recording, status = RECORD_NEW(agent_status), &err) < 0)
		return command_failed(&err);
	incidents_sort(&status->leaks);
	if (as_json)
		print_json(status, &recording, is_running);
	else
		print_text(status, &recording, is_running ? NULL : &no_agent);
	return EXIT_SUCCESS;
}

static const struct usage_option options[] = {
	{ "json", NULL, "one JSON object: /status, with `running` and `recording`", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor status",
	.synopsis = "[OPTION]...",
	.description =
		"Show whether the agent runs, what it has recorded, what it cannot see, and what is open.",
	.options = options,
	.examples = WORDS("memfloor status", "memfloor status --json | jq .running"),
};

const struct command status_command = { "Show the agent, its store and its collectors", &usage,
	                                .run_on_store = run };
