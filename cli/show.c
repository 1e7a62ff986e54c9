#include "cli/client.h"
#include "cli/command.h"
#include "cli/incidents.h"
#include "cli/process_story.h"
#include "cli/source.h"
#include "cli/story.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/render/incident_text.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

static bool as_json;
static int64_t given_pid;

enum { USUAL_COLUMNS = 80, MOST_COLUMNS = 132, PLOT_ROWS = 10, MOST_OTHERS_NAMED = 10 };

/* Without a name, all match. */
static bool matches(const struct incident *incident, struct process_wanted wanted)
{
	const struct incident_subject *subject = &incident->subject;
	return !wanted.name || names_match(wanted.name, subject->name, subject->program, subject->service) ||
	       (wanted.pid && incident_has_pid(incident, wanted.pid));
}

/* The most urgent first. A number is an incident's id before it is a pid. */
static struct incident_list choose(const struct incident_list *incidents, struct process_wanted wanted)
{
	const struct incident *by_id = wanted.pid ? incidents_find(incidents, wanted.pid) : NULL;
	struct incident_list chosen = { 0 };
	for (size_t i = 0; i < incidents->count; i++) {
		const struct incident *incident = incidents->items[i];
		if (by_id ? incident == by_id : matches(incident, wanted))
			*ARRAY_PUSH(&chosen) = record_retain(incident);
	}
	incidents_sort(&chosen);
	return chosen;
}

static bool is_about(const struct incident *incident, const struct found_process *process)
{
	return incident_is_about(incident, process->pid, process->start_ticks);
}

static struct story_frame choose_frame(void)
{
	struct winsize window;
	bool has_width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col;
	return (struct story_frame){ has_width ? MIN(window.ws_col, MOST_COLUMNS) : USUAL_COLUMNS,
		                     PLOT_ROWS };
}

static void print_headline(const struct incident *incident)
{
	SCOPED char *title = story_title(incident);
	double per_hour = incident->rate_per_hour;
	bool is_bytes = incident->unit == SIGNAL_IN_BYTES;
	SCOPED char *rate =
		isnan(per_hour)
			? xstrdup("")
			: xasprintf(" by %s%s%s an hour", incident_amount(incident, per_hour).text,
	                            is_bytes ? "" : " ", is_bytes ? "" : signal_names[incident->signal]);
	SCOPED char *culprit = incident_culprit(incident);
	text_paragraph(stdout, 0, "%s", title);
	if (incident_is_paused(incident))
		text_paragraph(stdout, 2, "It rose%s from %s, and has paused.", rate,
		               time_format(incident->onset_ms).text);
	else if (incident_is_open(incident))
		text_paragraph(stdout, 2, "It is %s (%s), rising%s since %s.", incident_state_word(incident),
		               severity_names[incident->severity], rate,
		               time_format(incident->onset_ms).text);
	else if (isnan(per_hour))
		text_paragraph(stdout, 2, "The OOM killer ended it at %s.",
		               time_format(incident->closed_ms).text);
	else
		text_paragraph(stdout, 2, "It is closed (%s). It %s%s from %s to %s.",
		               outcome_names[incident->outcome],
		               incident->confirmed_ms == NEVER ? "rose" : "leaked", rate,
		               time_format(incident->onset_ms).text, time_format(incident->closed_ms).text);
	if (incident->follow_up && incident->follow_up->result != FOLLOW_UP_WAITING)
		text_paragraph(stdout, 2,
		               incident->follow_up->result == FOLLOW_UP_FIXED ? "It has been fixed."
		                                                              : "It has recurred since.");
	if (culprit)
		text_paragraph(stdout, 2, "The code: %s.", culprit);
}

/* Adds the number at that index of `count`, or else how many are left out. */
static void list_number(struct buffer *list, int64_t number, size_t index, size_t count)
{
	if (index < MOST_OTHERS_NAMED)
		buffer_printf(list, " %" PRId64, number);
	else if (index == MOST_OTHERS_NAMED)
		buffer_printf(list, " and %zu more", count - index);
}

static void print_incident_ids(const char *title, const struct incident_list *incidents, size_t first)
{
	SCOPED_BUFFER ids = { 0 };
	for (size_t i = first; i < incidents->count; i++)
		list_number(&ids, incidents->items[i]->id, i - first, incidents->count - first);
	if (ids.length)
		text_paragraph(stdout, 0, "%s:%s", title, ids.data);
}

static int show_incident(const struct store *store, const struct incident_list *chosen)
{
	const struct incident *incident = chosen->items[0];
	if (as_json) {
		record_print_json(stdout, incident);
		return EXIT_SUCCESS;
	}
	struct story_frame frame = choose_frame();
	struct story story = { 0 };
	struct error err;
	int code = story_read(&story, store, incident, incident_query(incident, story_points(frame.columns)),
	                      &err);
	if (code < 0)
		log_warning("%s", err.message);
	print_headline(incident);
	putchar('\n');
	story_print_chart(stdout, &story, frame);
	putchar('\n');
	SCOPED_LIST struct section_list account = story_account(&story);
	account_print(stdout, &account);
	print_incident_ids("Other incidents that match", chosen, 1);
	story_free(&story);
	return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Shows its incident instead, if that is still open or the process has exited. */
static int show_process(const struct store *store, const struct agent_status *status,
                        const struct incident_list *incidents, struct found_process process)
{
	bool is_running = process.private_bytes != UNKNOWN;
	SCOPED_RECORD struct process_verdict *verdict =
		status && is_running ? client_ask_verdict(store, process.pid) : NULL;
	if (verdict && verdict->start_ticks != process.start_ticks)
		record_release_at(&verdict);
	SCOPED_LIST struct incident_list own = { 0 };
	for (size_t i = 0; i < incidents->count; i++)
		if (is_about(incidents->items[i], &process) ||
		    (verdict && verdict->incident == incidents->items[i]->id))
			*ARRAY_PUSH(&own) = record_retain(incidents->items[i]);
	incidents_sort(&own);
	if (own.count && (!is_running || incident_is_open(own.items[0])))
		return show_incident(store, &own);
	struct process_story story = { 0 };
	int exit_status = process_story_read(&story, store, process, verdict);
	if (exit_status == EXIT_SUCCESS && as_json) {
		process_story_print_json(&story);
	} else if (exit_status == EXIT_SUCCESS) {
		process_story_print(&story, choose_frame());
		print_incident_ids("Its earlier incidents", &own, 0);
	}
	process_story_free(&story);
	return exit_status;
}

static int find_and_show_process(const struct store *store, const struct agent_status *status,
                                 const struct incident_list *incidents, struct process_wanted wanted)
{
	struct found_processes running = lookup_running(store, wanted);
	SCOPED struct found_process *found = running.items;
	struct found_process gone;
	if (!running.count && !lookup_latest(store, wanted, &gone)) {
		if (wanted.name)
			log_error("no incident has the id, pid or name '%s', and no recorded process has "
			          "that pid or name; "
			          "'memfloor leaks --all' and 'memfloor top' list them",
			          wanted.name);
		else
			log_error("no recorded process has the pid %d; 'memfloor top' lists them",
			          wanted.pid);
		return EXIT_FAILURE;
	}
	int exit_status = show_process(store, status, incidents, running.count ? found[0] : gone);
	SCOPED_BUFFER pids = { 0 };
	for (size_t i = 1; i < running.count; i++)
		list_number(&pids, found[i].pid, i - 1, running.count - 1);
	if (pids.length && !as_json)
		text_paragraph(stdout, 0, "Smaller processes that match, for --pid:%s", pids.data);
	return exit_status;
}

/* The reader may have meant a process whose pid is also an id, or the successor of one that leaked. */
static void mention_process(const struct store *store, const struct incident *shown,
                            struct process_wanted wanted)
{
	bool by_id = shown->id == wanted.pid;
	if (as_json || !wanted.name || (!by_id && incident_is_open(shown)))
		return;
	struct found_processes running =
		lookup_running(store, by_id ? (struct process_wanted){ wanted.pid } : wanted);
	SCOPED struct found_process *found = running.items;
	if (running.count && !(incident_is_open(shown) && is_about(shown, found)))
		printf("A running process matches too: memfloor show --pid %d\n", found->pid);
}

static int run(const struct store *store, char **operands)
{
	struct error err;
	SCOPED_RECORD struct agent_status *status = source_ask_status(store);
	SCOPED_LIST struct incident_list saved = { 0 };
	if (incidents_read(store, INCIDENTS_ALL, &saved, &err) < 0 && !status)
		return command_failed(&err);
	SCOPED_LIST struct incident_list incidents = incidents_update(&saved, status);
	if (given_pid)
		return find_and_show_process(store, status, &incidents,
		                             (struct process_wanted){ (pid_t)given_pid });
	int64_t number;
	bool is_number = operands[0] && number_parse(operands[0], 1, INT32_MAX, &number, &err) == 0;
	struct process_wanted wanted = { is_number ? (pid_t)number : 0, operands[0] };
	SCOPED_LIST struct incident_list chosen = choose(&incidents, wanted);
	if (!chosen.count && wanted.name)
		return find_and_show_process(store, status, &incidents, wanted);
	if (!chosen.count) {
		if (!as_json)
			puts("There has been no incident. 'memfloor leaks' says what could not be seen.");
		return EXIT_SUCCESS;
	}
	int exit_status = show_incident(store, &chosen);
	mention_process(store, chosen.items[0], wanted);
	return exit_status;
}

static int check(char **operands, struct error *err)
{
	return given_pid && operands[0] ? error_set(err, -EINVAL, "give either --pid or ID|PID|NAME") : 0;
}

static const struct usage_option options[] = {
	{ "pid", "PID", "this process, even if an incident has that id", .letter = 'p', .id = &given_pid,
	  .completion = COMPLETE_PIDS },
	{ "json", NULL, "the incident as 'memfloor leaks --json' has it, or else the process and its verdict",
	  .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor show",
	.synopsis = "[OPTION]... [ID|PID|NAME]",
	.description =
		"Print one incident, open or closed. A number is an incident's id, or else a pid. NAME is a "
		"glob for a process, program, service or cgroup. Of several, the most urgent is shown. If no "
		"incident matches, print the largest process that does: its chart, its verdict and why.",
	.options = options,
	.examples = WORDS("memfloor show", "memfloor show 3", "memfloor show 'postgres*'",
	                  "memfloor show --pid 4242"),
	.most_operands = 1,
	.check = check,
};

const struct command show_command = { "Show one incident or process: chart, evidence, next step", &usage,
	                              .run_on_store = run };
