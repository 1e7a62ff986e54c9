#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/sample_rows.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <errno.h>

static struct replay_filter filter = { WHOLE_RECORDING };
static int64_t pid;
static const char *format_name;
static enum device_kind device_kind = DEVICE_KIND_COUNT; /* if devices are dumped */

struct dump {
	enum table_format format;
	struct columns columns;
	bool has_rows;
};

/* Takes the row. Columns that it lacks, such as an event that was not always counted, become null. */
static void print_row(struct dump *dump, const struct sample *sample, json_t *row)
{
	if (!dump->has_rows) {
		if (sample->interval_ms && sample->interval_ms < SECOND_MS)
			dump->columns.items[0] = (struct column){ "time", "TIME", CELL_PRECISE_TIME,
				                                  dump->columns.items[0].width + 4 };
		table_print_header(stdout, dump->format, &dump->columns);
		dump->has_rows = true;
	}
	for (size_t i = 0; json_object_size(row) < dump->columns.count && i < dump->columns.count; i++)
		if (!json_object_get(row, dump->columns.items[i].key))
			json_object_set_new(row, dump->columns.items[i].key, json_null());
	table_print_row(stdout, dump->format, &dump->columns, row);
	json_decref(row);
}

static void print_sample(struct dump *dump, const struct sample *sample)
{
	if (filter.host)
		print_row(dump, sample, host_row(sample));
	for (size_t i = 0; i < sample->processes.count; i++)
		print_row(dump, sample, process_row(sample, sample->processes.items[i]));
	for (size_t i = 0; i < sample->cgroups.count; i++)
		print_row(dump, sample, cgroup_row(sample, sample->cgroups.items[i]));
	for (size_t i = 0; device_kind < DEVICE_KIND_COUNT && i < sample->devices[device_kind].count; i++)
		print_row(dump, sample, device_row(sample, sample->devices[device_kind].items[i]));
	for (size_t i = 0; i < sample->events.count; i++)
		print_row(dump, sample, event_row(sample, &sample->events.items[i]));
}

/* Gives the keys, which the columns point into. */
static struct pmc_key *add_pmc_columns(struct columns *columns, const struct store *store)
{
	struct recording recording = recording_survey(store, true);
	struct pmc_key *keys = xcalloc(recording.pmcs.count, sizeof *keys);
	for (size_t i = 0; i < recording.pmcs.count; i++) {
		keys[i] = pmc_key(recording.pmcs.items[i].event);
		*ARRAY_PUSH(columns) = (struct column){ keys[i].text, keys[i].text, CELL_NUMBER, 14 };
	}
	free(recording.pmcs.items);
	return keys;
}

static void explain_no_rows(const struct store *store, bool has_samples, bool is_thinned)
{
	if (!has_samples && is_thinned)
		log_warning("no sample was kept in that range; widen it");
	else if (!has_samples)
		source_warn_of_empty_range(store);
	else if (is_thinned && filter.processes && filter.name && !filter.pid)
		log_warning("no sample that was kept matches --name; 'dump event' lists those that ran in "
		            "between, and --pid prints one");
	else if (filter.pid && filter.name)
		log_warning("nothing that was recorded in that range matches --pid and --name");
	else if (filter.pid || filter.name)
		log_warning("nothing that was recorded in that range matches %s",
		            filter.pid ? "--pid" : "--name");
	else if (device_kind < DEVICE_KIND_COUNT)
		log_warning("no %s was recorded in that range", device_classes[device_kind].fields.subject);
}

static int run(const struct store *store, char **operands)
{
	struct dump dump = {
		.format = text_equal(format_name, "json")  ? FORMAT_JSON
		          : text_equal(format_name, "csv") ? FORMAT_CSV
		                                           : FORMAT_TEXT,
	};
	dump.columns = filter.host        ? host_columns()
	               : filter.processes ? process_columns()
	               : filter.cgroups   ? cgroup_columns()
	               : filter.events    ? event_columns()
	                                  : device_columns(device_kind);
	SCOPED struct pmc_key *keys = filter.host ? add_pmc_columns(&dump.columns, store) : NULL;
	bool is_thinned = !filter.events && source_warn_if_thinned(store, filter.begin_ms, filter.end_ms);
	struct replay *replay = replay_open(store, &filter);
	bool has_samples = false;
	for (const struct sample *sample; !ferror(stdout) && (sample = replay_next(replay));) {
		has_samples = true;
		print_sample(&dump, sample);
	}
	int code = replay_close(replay);
	if (!dump.has_rows && code == 0)
		explain_no_rows(store, has_samples, is_thinned);
	if (!dump.has_rows && dump.format == FORMAT_CSV)
		table_print_header(stdout, dump.format, &dump.columns);
	free(dump.columns.items);
	return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int take_json(const char *text, struct error *err)
{
	format_name = "json";
	return 0;
}

static int check(char **operands, struct error *err)
{
	const char *subject = operands[0] && !operands[1] ? operands[0] : NULL;
	filter.pid = (pid_t)pid;
	filter.host = text_equal(subject, "host");
	filter.processes = text_equal(subject, "process");
	filter.cgroups = text_equal(subject, "cgroup");
	filter.events = text_equal(subject, "event");
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		if ((filter.devices[kind] = text_equal(subject, device_classes[kind].fields.subject)))
			device_kind = kind;
	if (!filter.host && !filter.processes && !filter.cgroups && !filter.events &&
	    device_kind == DEVICE_KIND_COUNT)
		return error_set(err, -EINVAL,
		                 "say what to dump, in one word: host, process, cgroup, disk, interface, "
		                 "netns, filesystem or event");
	if (filter.pid && !filter.processes && !filter.events)
		return error_set(err, -EINVAL, "--pid goes with process or event");
	if (filter.name && filter.host)
		return error_set(err, -EINVAL, "--name goes with anything but host");
	return source_check_range(filter.begin_ms, filter.end_ms, err);
}

static const struct usage_option options[] = {
	RANGE_OPTIONS(&filter.begin_ms, &filter.end_ms),
	{ "pid", "N", "only this process", .id = &pid, .completion = COMPLETE_PIDS },
	{ "name", "GLOB",
	  "only processes of this name, program or service, cgroups of this path, or devices of this name or "
	  "label",
	  .text = &filter.name },
	{ "format", "F", "how to print the rows", .text = &format_name,
	  .words = WORDS("text", "csv", "json") },
	{ "json", NULL, "short for --format json: one object a line", .parse = take_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor dump",
	.synopsis = "host|process|cgroup|disk|interface|netns|filesystem|event [OPTION]...",
	.description = "Print a row for each subject in each sample. Counters are raw totals. Text has the "
		       "main fields; CSV and JSON have all.",
	.options = options,
	.examples = WORDS("memfloor dump host -b '10m ago'",
	                  "memfloor dump process --name 'postgres*' -b 03:00 -e 03:30 --format csv",
	                  "memfloor dump disk --name 'nvme*' -b 03:00 -e 03:30",
	                  "memfloor dump event --json | jq 'select(.kind == \"oom_kill\")'"),
	.most_operands = ANY_OPERANDS,
	.operand_words =
		WORDS("host", "process", "cgroup", "disk", "interface", "netns", "filesystem", "event"),
	.check = check,
};

const struct command dump_command = { "Print the recording as text, CSV or JSON", &usage,
	                              .run_on_store = run };
