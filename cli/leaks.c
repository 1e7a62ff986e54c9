#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/log.h"
#include "lib/render/incident_text.h"
#include "lib/store/ledger.h"
#include "lib/store/recording.h"

extern const struct command leaks_command;

/* With more incidents than this, only the most urgent are told in full. */
enum { MOST_IN_FULL = 10 };

struct listing {
	json_t *incidents;
	bool takes_open, takes_closed;
};

/* The agent's word counts where it and the ledger, which was read a moment later, both have an incident. */
static void take(void *context, const char *subject, json_t *record)
{
	struct listing *listing = context;
	if (!(json_is_number(json_object_get(record, "closed")) ? listing->takes_closed
	                                                        : listing->takes_open))
		return;
	for (size_t i = 0; i < json_array_size(listing->incidents); i++)
		if (json_number_at(json_array_get(listing->incidents, i), "id") ==
		    json_number_at(record, "id"))
			return;
	json_array_append(listing->incidents, record);
}

static void print_text(const struct store *store, const json_t *incidents, const json_t *status)
{
	size_t count = json_array_size(incidents);
	if (count)
		incidents_print_table(incidents);
	else if (status)
		printf("No leaks among the %.0f processes that could be judged.\n",
		       json_number_at(json_object_get(status, "processes"), "judged"));
	else if (recording_survey(store, false).last_ms == UNKNOWN)
		puts("Nothing has been recorded in this store, so nothing is known.");
	else
		puts("No incident was open when the recording ended. Nothing since then has been seen.");
	for (size_t i = 0; i < count && i < MOST_IN_FULL; i++) {
		putchar('\n');
		incident_print_details(json_array_get(incidents, i));
	}
	if (!count)
		blind_spots_print(status);
}

static int list(const struct store *store, bool all, bool as_json)
{
	struct error err;
	SCOPED_JSON *status = NULL;
	source_ask_agent(store, &status, &err);
	source_warn_if_stale(store, status, &err);
	json_t *live = json_object_get(status, "leaks");
	SCOPED_JSON *incidents = json_is_array(live) ? json_incref(live) : json_array();
	struct listing listing = { incidents, !status, all };
	if ((all || !status) && ledger_read_incidents(store, take, &listing, &err) < 0) {
		if (!status)
			return command_failed(&err);
		log_warning("leaving out closed incidents: %s", err.message);
	}
	incidents_sort(incidents);
	if (!as_json)
		print_text(store, incidents, status);
	for (size_t i = 0; as_json && i < json_array_size(incidents); i++)
		json_print_line(stdout, json_array_get(incidents, i));
	return EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "all", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	struct source source = { 0 };
	bool all = false, as_json = false;
	for (int option; (option = option_next(argc, argv, "a", options)) != -1;) {
		if (option == 'a')
			all = true;
		else if (option == 'j')
			as_json = true;
		else if (!source_take_option(&source, option))
			return command_other_option(&leaks_command, option);
	}
	if (optind < argc)
		return command_misused(&leaks_command, "unexpected argument '%s'", argv[optind]);
	SCOPED_STORE store = STORE_UNOPENED;
	int status = source_open(&source, &store);
	return status == EXIT_SUCCESS ? list(&store, all, as_json) : status;
}

const struct command leaks_command = {
	.name = "leaks",
	.summary = "List what is leaking or suspect",
	.help = "Usage: memfloor leaks [OPTION]...\n"
		"List the open incidents, suspects included, most urgent first. A running agent is asked;\n"
		"without one, the store is read, and a warning says how old it is.\n"
		"\n"
		"  -a, --all       add the closed incidents\n"
		"  --json          one JSON object a line\n" SOURCE_HELP "\n"
		"Examples:\n"
		"  memfloor leaks\n"
		"  memfloor leaks --all --store /var/lib/memfloor\n"
		"  memfloor leaks --json | jq 'select(.severity == \"critical\") | .service'\n",
	.run = run,
};
