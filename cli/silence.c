#include "lib/model/silence.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"
#include "lib/store/ledger.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

extern const struct command silence_command;

enum { PATIENCE_MS = 10000, POLL_MS = 50 };

static const json_t *find(const json_t *silences, const char *pattern)
{
	SCOPED_JSON *service = json_text(pattern);
	for (size_t i = 0; i < json_array_size(silences); i++)
		if (json_equal(json_object_get(json_array_get(silences, i), "service"), service))
			return json_array_get(silences, i);
	return NULL;
}

static void print_silence(const json_t *silence, bool as_json)
{
	int64_t until_ms = json_time_ms_at(silence, "until");
	if (as_json)
		json_print_line(stdout, silence);
	else
		text_paragraph(stdout, 0, "%s is silenced until %s (%s from now)%s.",
		               json_text_at(silence, "service", "?"), time_format(until_ms).text,
		               duration_format(MAX(until_ms - clock_wall_ms(), 0)).text,
		               json_is_true(json_object_get(silence, "actions")) ? ", actions too" : "");
}

static int list(const struct store *store, bool as_json)
{
	SCOPED_JSON *status = NULL;
	client_ask_status(store, &status, &(struct error){ 0 });
	SCOPED_JSON *silences = status ? json_incref(json_object_get(status, "silences"))
	                               : ledger_read_note(store, SILENCES_NOTE);
	bool is_empty = true;
	for (size_t i = 0; i < json_array_size(silences); i++)
		if (json_time_ms_at(json_array_get(silences, i), "until") > clock_wall_ms()) {
			print_silence(json_array_get(silences, i), as_json);
			is_empty = false;
		}
	if (is_empty && !as_json)
		puts("Nothing is silenced.");
	return EXIT_SUCCESS;
}

static int check_possible(const json_t *silences, const struct silence *wanted, struct error *err)
{
	if (find(silences, wanted->pattern))
		return 0;
	if (!wanted->duration_ms)
		return error_set(err, -ENOENT, "there is no silence of '%s'; 'memfloor silence' lists them",
		                 wanted->pattern);
	if (json_array_size(silences) >= MAX_SILENCES)
		return error_set(err, -E2BIG, "there are %d silences already; lift one, or use a glob",
		                 MAX_SILENCES);
	return 0;
}

static int give_order(const struct store *store, const struct silence *wanted, struct error *err)
{
	SCOPED char *service = client_escape(wanted->pattern);
	SCOPED char *target = xasprintf("/silence?ms=%" PRId64 "&actions=%d&service=%s", wanted->duration_ms,
	                                wanted->holds_actions, service);
	return client_order(store, target, err);
}

static bool differs(const json_t *a, const json_t *b)
{
	return a && b ? json_time_ms_at(a, "since") != json_time_ms_at(b, "since") : a != b;
}

/* Replaces the status with the first that shows the change. */
static int await_change(const struct store *store, const char *pattern, json_t **status, struct error *err)
{
	SCOPED_JSON *before = json_incref(json_object_get(*status, "silences"));
	for (int64_t deadline_ms = clock_awake_ms() + PATIENCE_MS; clock_awake_ms() < deadline_ms;) {
		int code = client_ask_again(store, status, err);
		if (code < 0 ||
		    differs(find(before, pattern), find(json_object_get(*status, "silences"), pattern)))
			return code;
	}
	return error_set(err, -ETIMEDOUT,
	                 "the agent took the order but does not show it; see 'memfloor status'");
}

static void await_saving(const struct store *store, const char *pattern, const json_t *silence)
{
	for (int64_t deadline_ms = clock_awake_ms() + PATIENCE_MS; clock_awake_ms() < deadline_ms;
	     usleep(POLL_MS * 1000)) {
		SCOPED_JSON *saved = ledger_read_note(store, SILENCES_NOTE);
		if (saved && !differs(find(saved, pattern), silence))
			return;
	}
	log_warning("the agent has not been able to save this yet, so a restart may undo it");
}

static int count_covered(const json_t *leaks, const char *pattern)
{
	int covered = 0;
	for (size_t i = 0; i < json_array_size(leaks); i++)
		covered += silence_covers(pattern, json_text_at(json_array_get(leaks, i), "service", ""));
	return covered;
}

/* False also if there is no sample to tell by. */
static bool misses_every_process(const struct store *store, const char *pattern)
{
	struct replay_filter filter = { .begin_ms = recording_survey(store, false).last_ms,
		                        .end_ms = INT64_MAX,
		                        .processes = true };
	struct replay *replay = replay_open(store, &filter);
	const struct sample *last = replay_next(replay);
	bool misses = last != NULL;
	for (size_t i = 0; misses && i < last->processes.count; i++) {
		const struct identity *identity = last->processes.items[i]->identity;
		misses = !identity || !silence_covers(pattern, identity->service);
	}
	replay_close(replay);
	return misses;
}

/* A misspelt name would otherwise go unnoticed until the pager rings. */
static void tell_coverage(const struct store *store, const json_t *leaks, const char *pattern, bool as_json)
{
	int covered = count_covered(leaks, pattern);
	if (!as_json)
		printf("It covers %d of the %zu open incidents.\n", covered, json_array_size(leaks));
	if (!covered && misses_every_process(store, pattern))
		log_warning("no running service matches '%s'; 'memfloor top --view services' lists them",
		            pattern);
}

static int change(const struct store *store, const struct silence *wanted, bool as_json)
{
	struct error err;
	SCOPED_JSON *status = NULL;
	if (client_ask_status(store, &status, &err) < 0 ||
	    check_possible(json_object_get(status, "silences"), wanted, &err) < 0 ||
	    give_order(store, wanted, &err) < 0 || await_change(store, wanted->pattern, &status, &err) < 0)
		return command_failed(&err);
	const json_t *silence = find(json_object_get(status, "silences"), wanted->pattern);
	await_saving(store, wanted->pattern, silence);
	if (silence) {
		print_silence(silence, as_json);
		tell_coverage(store, json_object_get(status, "leaks"), wanted->pattern, as_json);
	} else if (!as_json) {
		text_paragraph(stdout, 0, "The silence of %s is lifted.", wanted->pattern);
	}
	return EXIT_SUCCESS;
}

/* Gives what is wrong, or NULL. */
static const char *take_duration(struct silence *wanted, const char *duration, bool lifts)
{
	if (!wanted->pattern)
		return duration || lifts || wanted->holds_actions
		               ? "name a service, as 'memfloor leaks' shows it"
		               : NULL;
	if (!*wanted->pattern || strlen(wanted->pattern) > MAX_SILENCE_PATTERN_BYTES)
		return "a service's name has 1 to 1000 bytes";
	if (lifts == (duration != NULL))
		return "give either --for DURATION or --lift";
	if (duration && (duration_parse(duration, &wanted->duration_ms, &(struct error){ 0 }) < 0 ||
	                 wanted->duration_ms < SECOND_MS || wanted->duration_ms > LONGEST_SILENCE_MS))
		return "--for: expected a duration from 1s to 365d, such as 2h";
	return NULL;
}

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		SOURCE_OPTIONS,
		{ "for", required_argument, NULL, 'f' },
		{ "lift", no_argument, NULL, 'l' },
		{ "actions", no_argument, NULL, 'a' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	struct source source = { 0 };
	struct silence wanted = { 0 };
	const char *duration = NULL;
	bool lifts = false, as_json = false;
	for (int option; (option = option_next(argc, argv, "", options)) != -1;) {
		if (option == 'f')
			duration = optarg;
		else if (option == 'l')
			lifts = true;
		else if (option == 'a')
			wanted.holds_actions = true;
		else if (option == 'j')
			as_json = true;
		else if (!source_take_option(&source, option))
			return command_other_option(&silence_command, option);
	}
	if (optind + 1 < argc)
		return command_misused(&silence_command, "unexpected argument '%s'", argv[optind + 1]);
	wanted.pattern = argv[optind];
	const char *mistake = take_duration(&wanted, duration, lifts);
	if (mistake)
		return command_misused(&silence_command, "%s", mistake);
	SCOPED_STORE store = STORE_UNOPENED;
	int status = source_open(&source, &store);
	if (status != EXIT_SUCCESS)
		return status;
	return wanted.pattern ? change(&store, &wanted, as_json) : list(&store, as_json);
}

const struct command silence_command = {
	.name = "silence",
	.summary = "Mute a service's alerts for a while",
	.help = "Usage: memfloor silence [OPTION]... [SERVICE --for DURATION | SERVICE --lift]\n"
		"Mute the alerts of SERVICE, a name from 'memfloor leaks' or a glob; '.service' or '@USER' "
		"may\n"
		"be left off. It is still watched and listed. Without SERVICE, list the silences. Only root "
		"and\n"
		"the store's owner may change them.\n"
		"\n"
		"  --for DURATION  how long, up to 365d; it outlasts a restart of the agent\n"
		"  --actions       hold back its actions too\n"
		"  --lift          end the silence now\n"
		"  --json          one JSON object a silence\n" SOURCE_HELP "\n"
		"Examples:\n"
		"  memfloor silence shop --for 2h\n"
		"  memfloor silence '*' --for 30m --actions\n"
		"  memfloor silence shop --lift\n",
	.run = run,
};
