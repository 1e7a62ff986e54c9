#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/sample_rows.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <errno.h>

extern const struct command dump_command;

struct dump {
	struct source source;
	struct replay_filter filter;
	enum table_format format;
	struct columns columns;
	bool has_rows;
};

/* Takes the row. Columns that it lacks, such as an event that was not always counted, become null. */
static void print_row(struct dump *dump, const struct sample *sample, json_t *row)
{
	if (!dump->has_rows) {
		if (sample->interval_ms < SECOND_MS)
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
	if (dump->filter.host)
		print_row(dump, sample, host_row(sample));
	for (size_t i = 0; i < sample->processes.count; i++)
		print_row(dump, sample, process_row(sample, sample->processes.items[i]));
	for (size_t i = 0; i < sample->cgroups.count; i++)
		print_row(dump, sample, cgroup_row(sample, sample->cgroups.items[i]));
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

static void explain_no_rows(const struct store *store, const struct replay_filter *filter, bool has_samples)
{
	if (!has_samples)
		source_warn_of_empty_range(store);
	else if (filter->pid || filter->name)
		log_warning("nothing that was recorded in that range matches %s",
		            !filter->pid    ? "--name"
		            : !filter->name ? "--pid"
		                            : "--pid and --name");
}

static int print_all(struct dump *dump, const struct store *store)
{
	const struct replay_filter *filter = &dump->filter;
	dump->columns = filter->host        ? host_columns()
	                : filter->processes ? process_columns()
	                : filter->cgroups   ? cgroup_columns()
	                                    : event_columns();
	SCOPED struct pmc_key *keys = filter->host ? add_pmc_columns(&dump->columns, store) : NULL;
	struct replay *replay = replay_open(store, filter);
	bool has_samples = false;
	for (const struct sample *sample; !ferror(stdout) && (sample = replay_next(replay));
	     has_samples = true)
		print_sample(dump, sample);
	int code = replay_close(replay);
	if (!dump->has_rows && code == 0)
		explain_no_rows(store, filter, has_samples);
	if (!dump->has_rows && dump->format == FORMAT_CSV)
		table_print_header(stdout, dump->format, &dump->columns);
	free(dump->columns.items);
	return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int parse_format(const char *name, enum table_format *format, struct error *err)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"
	};
	for (*format = 0; *format < ARRAY_SIZE(names); ++*format)
		if (text_equal(name, names[*format]))
			return 0;
	return error_set(err, -EINVAL, "expected text, csv or json");
}

/* -ENOENT for an option that is not its own. */
static int take_option(struct dump *dump, int option, struct error *err)
{
	int64_t pid = 0;
	int code;
	switch (option) {
	case 'b':
		return moment_parse(optarg, clock_wall_ms(), &dump->filter.begin_ms, err);
	case 'e':
		return moment_parse(optarg, clock_wall_ms(), &dump->filter.end_ms, err);
	case 'p':
		code = number_parse(optarg, 1, INT32_MAX, &pid, err);
		dump->filter.pid = (pid_t)pid;
		return code;
	case 'n':
		dump->filter.name = optarg;
		return 0;
	case 'f':
	case 'j':
		return parse_format(option == 'j' ? "json" : optarg, &dump->format, err);
	default:
		return source_take_option(&dump->source, option) ? 0 : -ENOENT;
	}
}

/* Gives what is wrong, or NULL. */
static const char *take_subject(struct replay_filter *filter, const char *subject)
{
	filter->host = text_equal(subject, "host");
	filter->processes = text_equal(subject, "process");
	filter->cgroups = text_equal(subject, "cgroup");
	filter->events = text_equal(subject, "event");
	if (!filter->host && !filter->processes && !filter->cgroups && !filter->events)
		return "say what to dump, in one word: host, process, cgroup or event";
	if (filter->pid && (filter->host || filter->cgroups))
		return "--pid goes with process or event";
	if (filter->name && filter->host)
		return "--name goes with process, cgroup or event";
	return filter->begin_ms > filter->end_ms ? "the begin (-b) is after the end (-e)" : NULL;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "begin", required_argument, NULL, 'b' },
		{ "end", required_argument, NULL, 'e' },
		{ "pid", required_argument, NULL, 'p' },
		{ "name", required_argument, NULL, 'n' },
		{ "format", required_argument, NULL, 'f' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	struct dump dump = { .filter = { WHOLE_RECORDING } };
	for (int option; (option = option_next(argc, argv, "b:e:", options)) != -1;) {
		struct error err;
		int code = take_option(&dump, option, &err);
		if (code == -ENOENT)
			return command_other_option(&dump_command, option);
		if (code < 0)
			return command_misused(&dump_command, "'%s': %s", optarg, err.message);
	}
	const char *problem = take_subject(&dump.filter, optind + 1 == argc ? argv[optind] : NULL);
	if (problem)
		return command_misused(&dump_command, "%s", problem);
	SCOPED_STORE store = STORE_UNOPENED;
	int status = source_open(&dump.source, &store);
	return status == EXIT_SUCCESS ? print_all(&dump, &store) : status;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "Print the recording as text, CSV or JSON",
	.help = "Usage: memfloor dump host|process|cgroup|event [OPTION]...\n"
		"Print a row for each subject in each sample. Counters are raw totals. Text has the main "
		"fields;\n"
		"CSV and JSON have all.\n"
		"\n"
		"  -b, --begin TIME, -e, --end TIME\n"
		"                  13:30, 'yesterday 14:00', '10m ago', '2026-12-25 13:30', epoch seconds, "
		"...\n"
		"  --pid N         only this process\n"
		"  --name GLOB     only processes of this name, program or service, or cgroups of this path\n"
		"  --format F      text, csv or json (one object a line)\n"
		"  --json          short for --format json\n" SOURCE_HELP "\n"
		"Examples:\n"
		"  memfloor dump host -b '10m ago'\n"
		"  memfloor dump process --name 'postgres*' -b 03:00 -e 03:30 --format csv\n"
		"  memfloor dump event --json | jq 'select(.kind == \"oom_kill\")'\n",
	.run = run,
};
