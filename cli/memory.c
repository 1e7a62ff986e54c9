/* memfloor memory: where the host's RAM is, or was. */
#include "cli/source.h"
#include "collectors/collection.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/history/memory_tree.h"
#include "lib/render/memory_text.h"
#include "lib/render/record_json.h"
#include "lib/store/recording.h"

#include <errno.h>

enum { NAMING_PAUSE_MS = 20, NAMING_TIMEOUT_MS = 4000, NEAR_MS = 10000, NEAR_ENOUGH_MS = 60000 };

static int64_t begin_ms = INT64_MIN, end_ms = INT64_MAX;
static bool as_json, lists_all;

static int print(struct memory_tree *made, const char *failure)
{
	SCOPED_RECORD struct memory_tree *tree = made;
	if (!tree) {
		log_error("%s", failure);
		return EXIT_FAILURE;
	}
	if (!as_json)
		memory_tree_print(stdout, tree, lists_all);
	for (size_t i = 0; as_json && i < tree->parts.count; i++) {
		SCOPED_JSON *row = json_of_record(tree->parts.items[i]);
		json_object_set_new(row, "time", json_seconds(tree->time_ms));
		json_object_set_new(row, "since", json_seconds(tree->since_ms));
		json_print_line(stdout, row);
	}
	return EXIT_SUCCESS;
}

/* Processes that began since the first sweep keep nobody waiting. */
static bool awaits_names(const struct sample *sample, int64_t last_id)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		if (process->subject.id <= last_id && process->awaits_identity && !process->identity)
			return true;
	}
	return false;
}

static int show_present(void)
{
	SCOPED_CONFIG config = { 0 };
	int status = source_load_config(&config);
	if (status != EXIT_SUCCESS)
		return status;
	for (size_t i = 0; collector_names[i]; i++)
		config.collectors[i] =
			text_lists("host cgroup process identity", ' ', '\0', collector_names[i])
				? TOGGLE_AUTO
				: TOGGLE_OFF;
	config.process_bpf = TOGGLE_OFF;
	struct error err;
	struct collection collection;
	if (collection_open(&collection, &config, &err) < 0) {
		collection_close(&collection);
		return command_failed(&err);
	}
	struct sample *sample = &collection.sample;
	collection_read(&collection, clock_wall_ms(), clock_boot_ms());
	int64_t last_id = sample->last_id, deadline_ms = sample->clock_ms + NAMING_TIMEOUT_MS;
	for (int64_t pause_ms = NAMING_PAUSE_MS;
	     awaits_names(sample, last_id) && sample->clock_ms < deadline_ms; pause_ms += pause_ms / 2) {
		sample_settle(sample);
		struct timespec pause = timespec_of_ms(pause_ms);
		nanosleep(&pause, NULL);
		collection_read(&collection, clock_wall_ms(), clock_boot_ms());
	}
	if (sample->hidden_by && !as_json)
		log_warning("some processes are out of sight: %s", sample->hidden_by);
	SCOPED char *failure = xasprintf("%s/meminfo cannot be read", config.proc_root);
	status = print(memory_tree_of(sample, NULL), failure);
	collection_close(&collection);
	return status;
}

static void warn_if_stale(const struct store *store)
{
	record_release(source_ask_status(store));
}

static int show_recorded(const struct store *store)
{
	static const char failure[] = "the host's memory was not recorded then";
	bool is_range = end_ms != INT64_MAX, is_latest = !is_range && begin_ms == INT64_MIN;
	/* A moment may lie a little before the first sample or after the last. */
	int64_t slack_ms = is_range || is_latest ? 0 : NEAR_ENOUGH_MS;
	struct recording around =
		is_range ? recording_survey_range(store, begin_ms, end_ms) : recording_survey(store, false);
	bool is_thinned = !is_latest && source_warn_if_thinned(store, begin_ms, is_range ? end_ms : begin_ms);
	if ((!around.samples && !is_thinned) ||
	    (slack_ms && (begin_ms < around.first_ms - slack_ms || begin_ms > around.last_ms + slack_ms))) {
		source_warn_of_empty_range(store);
		return EXIT_FAILURE;
	}
	if (is_range)
		return print(memory_tree_over(store, begin_ms, end_ms), failure);
	if (is_latest && !store->is_snapshot)
		warn_if_stale(store);
	struct memory_tree *tree = memory_tree_near(store, is_latest ? around.last_ms : begin_ms);
	if (tree && slack_ms && !is_thinned && llabs(tree->time_ms - begin_ms) > NEAR_MS)
		log_warning("nothing was recorded at that time; the nearest sample is of %s",
		            time_format(tree->time_ms).text);
	return print(tree, failure);
}

static int run(char **operands)
{
	if (begin_ms == INT64_MIN && end_ms == INT64_MAX && !source_store_path)
		return show_present();
	SCOPED_STORE store = STORE_UNOPENED;
	int status = source_open(&store);
	return status == EXIT_SUCCESS ? show_recorded(&store) : status;
}

static int check(char **operands, struct error *err)
{
	return source_check_range(begin_ms, end_ms, err);
}

static const struct usage_option options[] = {
	{ "begin", "TIME", "at this time, or from it with -e: " TIME_FORMS, .letter = 'b',
	  .time_ms = &begin_ms },
	{ "end", "TIME", "at this time, with what has changed since -b or the start of the recording",
	  .letter = 'e', .time_ms = &end_ms, .ends_range = true },
	{ "all", NULL, "list the small parts too", .flag = &lists_all },
	{ "json", NULL, "one JSON object a part, for all parts", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor memory",
	.synopsis = "[-b TIME] [-e TIME] [OPTION]...",
	.description =
		"Show where the host's RAM is, as a tree that adds up to all of it. Shared pages count "
		"once. The present needs no agent and no root; with --store it is that store's last "
		"sample.",
	.options = options,
	.examples =
		WORDS("memfloor memory", "memfloor memory -b 03:12", "memfloor memory -b '6h ago' -e now"),
	.check = check,
};

const struct command memory_command = { "Show where the host's RAM is, now or then", &usage, .run = run };
