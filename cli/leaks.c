#include "cli/command.h"
#include "cli/incidents.h"
#include "cli/source.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"
#include "lib/render/record_json.h"
#include "lib/store/recording.h"

#include <inttypes.h>
#include <math.h>

static bool all, as_json;

/* With more incidents than this, only the most urgent are told in full. */
enum { MOST_IN_FULL = 10 };

static void print_details(const struct incident *incident)
{
	bool has_risen = !isnan(incident->rate_per_hour);
	SCOPED_LIST struct section_list account = { 0 };
	struct section *section =
		account_add(&account, SECTION_EVIDENCE, "Incident %" PRId64 ": %s%s%s", incident->id,
	                    incident->subject.name, has_risen ? ", rising since " : "",
	                    has_risen ? time_format(incident->onset_ms).text : "");
	incident_tell_evidence(section, incident);
	if (incident->post_mortem)
		section_add(section, LINE_TEXT, "%s", text_or(incident->post_mortem->summary, ""));
	incident_tell_diagnosis(section, incident);
	if (incident->follow_up)
		incident_tell_follow_up(section, incident);
	account_print(stdout, &account);
}

static void print_text(const struct store *store, const struct incident_list *incidents,
                       const struct agent_status *status)
{
	size_t count = incidents->count;
	if (count)
		incidents_print_table(incidents);
	else if (status)
		printf("No leaks among the %.0f processes that could be judged.\n",
		       status->processes->judged);
	else if (recording_survey(store, false).last_ms == UNKNOWN)
		puts("Nothing has been recorded in this store, so nothing is known.");
	else
		puts("No incident was open when the recording ended. Nothing since then has been seen.");
	for (size_t i = 0; i < count && i < MOST_IN_FULL; i++) {
		putchar('\n');
		print_details(incidents->items[i]);
	}
	if (count > MOST_IN_FULL)
		printf("\n%zu less urgent incidents are only in the table. 'memfloor show ID' explains "
		       "one.\n",
		       count - MOST_IN_FULL);
	if (!count)
		blind_spots_print(status);
}

static int run(const struct store *store, char **operands)
{
	struct error err;
	SCOPED_RECORD struct agent_status *status = source_ask_status(store);
	SCOPED_LIST struct incident_list saved = { 0 };
	/* Open incidents come from the agent if one runs, as the ledger may be behind. */
	enum incident_choice from_ledger = (status ? 0 : INCIDENTS_OPEN) | (all ? INCIDENTS_CLOSED : 0);
	if (incidents_read(store, from_ledger, &saved, &err) < 0) {
		if (!status)
			return command_failed(&err);
		log_warning("leaving out closed incidents: %s", err.message);
	}
	SCOPED_LIST struct incident_list incidents = incidents_update(&saved, status);
	incidents_sort(&incidents);
	if (!as_json)
		print_text(store, &incidents, status);
	for (size_t i = 0; as_json && i < incidents.count; i++)
		record_print_json(stdout, incidents.items[i]);
	return EXIT_SUCCESS;
}

static const struct usage_option options[] = {
	{ "all", NULL, "add the closed incidents", .letter = 'a', .flag = &all },
	{ "json", NULL, "one JSON object a line", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor leaks",
	.synopsis = "[OPTION]...",
	.description = "List the open incidents, suspects included, most urgent first. A running agent is "
		       "asked; without one, the store is read, and a warning says how old it is.",
	.options = options,
	.examples = WORDS("memfloor leaks", "memfloor leaks --all --store /var/lib/memfloor",
	                  "memfloor leaks --json | jq 'select(.severity == \"critical\") | .service'"),
};

const struct command leaks_command = { "List what is leaking or suspect", &usage, .run_on_store = run };
