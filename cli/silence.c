#include "lib/model/silence.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"
#include "lib/store/ledger.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static struct silence_order order;
static const char *duration;
static bool lifts, as_json;

enum { TIMEOUT_MS = 10000, POLL_MS = 50 };

static void print_silence(const struct silence *silence)
{
	if (as_json)
		record_print_json(stdout, silence);
	else
		text_paragraph(stdout, 0, "%s is silenced until %s (%s from now)%s.", silence->service,
		               time_format(silence->until_ms).text,
		               duration_format(MAX(silence->until_ms - clock_wall_ms(), 0)).text,
		               silence->actions ? ", actions too" : "");
}

static int list(const struct store *store)
{
	SCOPED_RECORD struct agent_status *status = NULL;
	client_ask_status(store, &status, &(struct error){ 0 });
	SCOPED_LIST struct silence_list saved =
		status ? (struct silence_list){ 0 } : ledger_read_silences(store);
	const struct silence_list *silences = status ? &status->silences : &saved;
	bool is_empty = true;
	for (size_t i = 0; i < silences->count; i++)
		if (silences->items[i]->until_ms > clock_wall_ms()) {
			print_silence(silences->items[i]);
			is_empty = false;
		}
	if (is_empty && !as_json)
		puts("Nothing is silenced.");
	return EXIT_SUCCESS;
}

static int check_possible(const struct silence_list *silences, const struct silence_order *wanted,
                          struct error *err)
{
	if (silence_named(silences, wanted->pattern))
		return 0;
	if (!wanted->duration_ms)
		return error_set(err, -ENOENT, "there is no silence of '%s'; 'memfloor silence' lists them",
		                 wanted->pattern);
	if (silences->count >= MAX_SILENCES)
		return error_set(err, -E2BIG, "there are %d silences already; lift one, or use a glob",
		                 MAX_SILENCES);
	return 0;
}

static int send_order(const struct store *store, const struct silence_order *wanted, struct error *err)
{
	SCOPED char *service = client_escape(wanted->pattern);
	SCOPED char *target = xasprintf("/silence?ms=%" PRId64 "&actions=%d&service=%s", wanted->duration_ms,
	                                wanted->holds_actions, service);
	return client_post(store, target, "", err);
}

static bool differs(const struct silence *a, const struct silence *b)
{
	return a && b ? a->since_ms != b->since_ms : a != b;
}

/* Replaces the status with the first that shows the change. */
static int await_change(const struct store *store, const char *pattern, struct agent_status **status,
                        struct error *err)
{
	SCOPED_RECORD struct silence *before = record_retain(silence_named(&(*status)->silences, pattern));
	for (int64_t deadline_ms = clock_awake_ms() + TIMEOUT_MS; clock_awake_ms() < deadline_ms;) {
		int code = client_ask_again(store, status, err);
		if (code < 0 || differs(before, silence_named(&(*status)->silences, pattern)))
			return code;
	}
	return error_set(err, -ETIMEDOUT,
	                 "the agent took the order but does not show it; see 'memfloor status'");
}

static void await_saving(const struct store *store, const char *pattern, const struct silence *silence)
{
	for (int64_t deadline_ms = clock_awake_ms() + TIMEOUT_MS; clock_awake_ms() < deadline_ms;
	     usleep(POLL_MS * 1000)) {
		SCOPED_LIST struct silence_list saved = ledger_read_silences(store);
		if (saved.is_known && !differs(silence_named(&saved, pattern), silence))
			return;
	}
	log_warning("the agent has not been able to save this yet, so a restart may undo it");
}

static int count_covered(const struct incident_list *leaks, const char *pattern)
{
	int covered = 0;
	for (size_t i = 0; i < leaks->count; i++)
		covered += silence_covers(pattern, incident_service(leaks->items[i]));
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
static void tell_coverage(const struct store *store, const struct incident_list *leaks, const char *pattern)
{
	int covered = count_covered(leaks, pattern);
	if (!as_json)
		printf("It covers %d of the %zu open incidents.\n", covered, leaks->count);
	if (!covered && misses_every_process(store, pattern))
		log_warning("no running service matches '%s'; 'memfloor top --view services' lists them",
		            pattern);
}

static int change(const struct store *store, const struct silence_order *wanted)
{
	struct error err;
	SCOPED_RECORD struct agent_status *status = NULL;
	if (client_ask_status(store, &status, &err) < 0 ||
	    check_possible(&status->silences, wanted, &err) < 0 || send_order(store, wanted, &err) < 0 ||
	    await_change(store, wanted->pattern, &status, &err) < 0)
		return command_failed(&err);
	const struct silence *silence = silence_named(&status->silences, wanted->pattern);
	await_saving(store, wanted->pattern, silence);
	if (silence) {
		print_silence(silence);
		tell_coverage(store, &status->leaks, wanted->pattern);
	} else if (!as_json) {
		text_paragraph(stdout, 0, "The silence of %s is lifted.", wanted->pattern);
	}
	return EXIT_SUCCESS;
}

static int run(const struct store *store, char **operands)
{
	return order.pattern ? change(store, &order) : list(store);
}

static int check(char **operands, struct error *err)
{
	order.pattern = operands[0];
	if (!order.pattern)
		return duration || lifts || order.holds_actions
		               ? error_set(err, -EINVAL, "name a service, as 'memfloor leaks' shows it")
		               : 0;
	if (!*order.pattern || strlen(order.pattern) > MAX_SILENCE_PATTERN_BYTES)
		return error_set(err, -EINVAL, "a service's name has 1 to 1000 bytes");
	if (lifts == (duration != NULL))
		return error_set(err, -EINVAL, "give either --for DURATION or --lift");
	if (duration && (duration_parse(duration, &order.duration_ms, err) < 0 ||
	                 order.duration_ms < SECOND_MS || order.duration_ms > LONGEST_SILENCE_MS))
		return error_set(err, -EINVAL, "--for: expected a duration from 1s to 365d, such as 2h");
	return 0;
}

static const struct usage_option options[] = {
	{ "for", "DURATION", "how long, up to 365d; it outlasts a restart of the agent", .text = &duration },
	{ "actions", NULL, "hold back its actions too", .flag = &order.holds_actions },
	{ "lift", NULL, "end the silence now", .flag = &lifts },
	{ "json", NULL, "one JSON object a silence", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor silence",
	.synopsis = "[OPTION]... [SERVICE --for DURATION | SERVICE --lift]",
	.description = "Mute the alerts of SERVICE, a name from 'memfloor leaks' or a glob; '.service' or "
		       "'@USER' may be left off. It is still watched and listed. Without SERVICE, list the "
		       "silences. Only root and the store's owner may change them.",
	.options = options,
	.examples = WORDS("memfloor silence shop --for 2h", "memfloor silence '*' --for 30m --actions",
	                  "memfloor silence shop --lift"),
	.most_operands = 1,
	.check = check,
};

const struct command silence_command = { "Mute a service's alerts for a while", &usage, .run_on_store = run };
