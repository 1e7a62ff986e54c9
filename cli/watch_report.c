#include "cli/watch_report.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

/* The first tenth and the last 25th of a process's life are not judged: starting up is no leak, and freeing
 * everything at exit is no recovery. */
enum { START_UP_PARTS = 10, TEARDOWN_PARTS = 25 };
enum { FEWEST_COLLECTIONS = 6, MOST_STEADY_SERIES_SHOWN = 10 };

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->count; i++)
		judgement_free(&report->items[i]);
	free(report->items);
}

static void keep_between(struct series *series, int64_t from_ms, int64_t to_ms)
{
	size_t first = 0;
	while (series->count > 1 && series->items[series->count - 1].time_ms > to_ms)
		series->count--;
	while (first + 1 < series->count && series->items[first + 1].time_ms <= from_ms)
		first++;
	series->count -= first;
	memmove(series->items, series->items + first, series->count * sizeof *series->items);
}

/* Gives whether the series is long enough to judge. */
static bool trim(const struct watched_run *run, struct series *series, int64_t min_duration_ms, bool stopped)
{
	if (series->count == 0 || (!run->min_duration_ms && run->observed_ms < SHORTEST_RUN_MS))
		return false;
	int64_t first_ms = series->items[0].time_ms, life_ms = series_span_ms(series);
	keep_between(series, first_ms, first_ms + life_ms - (stopped ? 0 : life_ms / TEARDOWN_PARTS));
	int64_t spare_ms = series_span_ms(series) - min_duration_ms;
	if (spare_ms < 0)
		return false;
	keep_between(series, first_ms + MIN(life_ms / START_UP_PARTS, spare_ms), INT64_MAX);
	return true;
}

static size_t collections(const struct series *heap)
{
	size_t changes = 0;
	for (size_t i = 1; i < heap->count; i++)
		changes += heap->items[i].value != heap->items[i - 1].value;
	return changes;
}

static double rise(const struct series *series)
{
	return series->items[series->count - 1].value - series->items[0].value;
}

/* A heap's floor moves only with a collection. After a few, a leak looks like a few harmless steps. */
static bool rose_in_few_collections(const struct series *heap, double min_growth)
{
	return collections(heap) < FEWEST_COLLECTIONS && rise(heap) >= min_growth;
}

/* A Go program that hardly collects makes little garbage, so its memory is judged with its heap. */
static void choose_for_go(struct tree_member *member)
{
	struct series *memory = &member->series[SIGNAL_MEMORY], *heap = &member->series[SIGNAL_HEAP];
	if (!member->with_heap.count || collections(heap) >= 2 * (size_t)FEWEST_COLLECTIONS)
		return;
	memory->count = heap->count = 0;
	for (size_t i = 0; i < member->with_heap.count; i++)
		*ARRAY_PUSH(memory) = member->with_heap.items[i];
	member->heap_was_seen = false;
}

static void add_if(struct report *report, struct judgement judgement, bool is_wanted)
{
	if (is_wanted)
		*ARRAY_PUSH(report) = judgement;
	else
		judgement_free(&judgement);
}

/* Gives whether it came to a verdict. */
static bool judge_heap(struct report *report, struct tree_member *member, struct trend_options options,
                       bool stopped)
{
	struct series *heap = &member->series[SIGNAL_HEAP];
	const struct series *allocated = &member->allocation;
	if (!trim(report->run, heap, options.min_duration_ms, stopped))
		return false;
	bool is_presumed = heap_rise_is_presumed(member->heap_presumed_bytes, rise(heap));
	if (is_presumed && member->trace.is_garbage)
		return true;
	struct floors allocation;
	floors_init(&allocation, heap->items[0].time_ms, trend_window_ms(&options));
	for (size_t i = 0; i < allocated->count; i++)
		floors_add(&allocation, allocated->items[i].time_ms, (float)allocated->items[i].value);
	struct evidence evidence = { .is_java_heap = true,
		                     .heap_is_presumed = is_presumed && !member->trace.has_holder,
		                     .allocation = allocated->count ? &allocation : NULL };
	struct judgement judgement = judgement_make(heap, options, evidence);
	bool is_sure =
		judgement.verdict.state != STATE_OK || !rose_in_few_collections(heap, options.min_growth);
	add_if(report, judgement, is_sure);
	return is_sure;
}

/* Descriptors that have hit their limit only seem to level off, so the series is cut there. */
static void end_at_limit(struct series *series, int64_t limit_ms, struct trend_options *options)
{
	keep_between(series, series->items[0].time_ms, limit_ms);
	options->min_duration_ms = run_fitting_duration_ms(series_span_ms(series), options->min_duration_ms);
}

static void judge_member(struct report *report, struct tree_member *member, struct trend_options options,
                         bool stopped)
{
	choose_for_go(member);
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		struct series *series = &member->series[signal];
		struct trend_options own = signal_options(signal, options);
		if (signal == SIGNAL_DESCRIPTORS && member->out_of_fds_ms)
			end_at_limit(series, member->out_of_fds_ms, &own);
		if (signal == SIGNAL_HEAP || !trim(report->run, series, own.min_duration_ms, stopped))
			continue;
		struct evidence evidence = { .may_be_lazy_free =
			                             signal == SIGNAL_MEMORY && member->lazy_doubt.stands };
		struct judgement judgement = judgement_make(series, own, evidence);
		/* Memory stands for the process. Its other series would only lengthen the list, unless they
		 * rise. */
		add_if(report, judgement, signal == SIGNAL_MEMORY || judgement_is_rising(&judgement));
		if (signal != SIGNAL_MEMORY)
			continue;
		report->judged++;
		if (!judge_heap(report, member, options, stopped) &&
		    (member->is_jvm || member->heap_was_seen))
			report->jvm_without_heap = series->name;
	}
}

static void judge_members(struct report *report, const struct config *config, struct tree_members *members,
                          bool stopped)
{
	for (size_t i = 0; i < members->count; i++) {
		const struct policy *policy = &members->items[i].policy;
		bool has_own_scale = policy->min_duration_ms != config->min_duration_ms;
		struct trend_options options = { has_own_scale ? policy->min_duration_ms
			                                       : run_min_duration_ms(report->run),
			                         (double)policy->min_growth_bytes,
			                         (double)policy->expected_bytes };
		if (!policy->ignore)
			judge_member(report, &members->items[i], options, stopped);
	}
}

/* Worse first; then a process before the total; then a count, which may be what takes the memory; then the
 * faster or the larger. */
static int compare_judgements(const void *a, const void *b)
{
	const struct judgement *first = a, *second = b;
	if (first->verdict.state != second->verdict.state)
		return (int)second->verdict.state - (int)first->verdict.state;
	if (!first->series->pid != !second->series->pid)
		return first->series->pid ? -1 : 1;
	if (first->series->quantity != second->series->quantity)
		return first->series->quantity == QUANTITY_ITEMS ? -1 : 1;
	double lead = judgement_is_rising(first)
	                      ? first->verdict.rate_per_hour - second->verdict.rate_per_hour
	                      : first->verdict.floor - second->verdict.floor;
	return (lead < 0) - (lead > 0);
}

static bool any_may_be_lazy_free(const struct tree_members *members)
{
	for (size_t i = 0; i < members->count; i++)
		if (members->items[i].lazy_doubt.stands)
			return true;
	return false;
}

void report_judge(struct report *report, struct tree *tree)
{
	const struct watched_run *run = report->run;
	report->processes = tree->seen;
	judge_members(report, tree->config, &tree->ended, false);
	judge_members(report, tree->config, &tree->living, run->stopped);
	struct trend_options options = { run_min_duration_ms(run), (double)tree->config->min_growth_bytes };
	struct evidence evidence = { .may_be_lazy_free = any_may_be_lazy_free(&tree->living) ||
		                                         any_may_be_lazy_free(&tree->ended) };
	/* Of processes that come and go one at a time, the total is only the latest. */
	if (tree->most_at_once > 1 && trim(run, &tree->total, options.min_duration_ms, run->stopped))
		*ARRAY_PUSH(report) = judgement_make(&tree->total, options, evidence);
	if (report->count)
		qsort(report->items, report->count, sizeof *report->items, compare_judgements);
}

enum state report_state(const struct report *report)
{
	return report->count ? report->items[0].verdict.state : STATE_WARMING;
}

static void explain_verdict(const struct report *report, struct buffer *out)
{
	const struct watched_run *run = report->run;
	int64_t needed_ms = run->min_duration_ms ? run->min_duration_ms : SHORTEST_RUN_MS;
	struct unit_text lasted = duration_format(run->observed_ms);
	enum state state = report_state(report);
	const char *worst = report->count ? report->items[0].series->name : "";
	if (state == STATE_LEAKING)
		buffer_printf(out, "Leak found in %s: %s.", lasted.text, worst);
	else if (state == STATE_SUSPECT)
		buffer_printf(out, "No leak found in %s, but %s was still rising; a longer run would tell.",
		              lasted.text, worst);
	else if (state == STATE_OK)
		buffer_printf(out, "No leak found in %s.", lasted.text);
	else if (run->observed_ms < needed_ms)
		buffer_printf(out, "The run was too short to judge: it lasted %s, and a verdict takes %s.",
		              lasted.text, duration_format(needed_ms).text);
	else
		buffer_printf(out,
		              "Nothing could be judged in %s: every process was ignored or too short-lived.",
		              lasted.text);
}

/* The verdict, what it does not cover, and how the command ended. The caller frees it. */
static char *explain(const struct report *report)
{
	const struct watched_run *run = report->run;
	struct buffer text = { 0 };
	explain_verdict(report, &text);
	if (report->count && report->judged < report->processes)
		buffer_printf(
			&text,
			" %zu of %zu processes were judged; the rest were ignored or lived for less than %s.",
			report->judged, report->processes, duration_format(run_min_duration_ms(run)).text);
	if (report->jvm_without_heap)
		buffer_printf(&text,
		              " The heap of %s was not judged: it was collected too seldom, or its "
		              "counters cannot be read.",
		              report->jvm_without_heap);
	if (run->left_behind)
		buffer_puts(&text, " Some of the command's processes are still running.");
	if (run_failed(run) && WIFSIGNALED(run->wait_status))
		buffer_printf(&text, " The command died of signal %d (%s).", WTERMSIG(run->wait_status),
		              strsignal(WTERMSIG(run->wait_status)));
	else if (run_failed(run))
		buffer_printf(&text, " The command failed with status %d.", WEXITSTATUS(run->wait_status));
	return buffer_take(&text);
}

void report_print_json(const struct report *report)
{
	const struct watched_run *run = report->run;
	SCOPED char *reason = explain(report);
	SCOPED_JSON *object = json_object();
	json_t *series = json_array();
	for (size_t i = 0; i < report->count; i++)
		json_array_append_new(series, judgement_json(&report->items[i]));
	bool exited = WIFEXITED(run->wait_status);
	json_object_set_new(object, "state", json_text(state_names[report_state(report)]));
	json_object_set_new(object, "reason", json_text(reason));
	json_object_set_new(object, "seconds", json_seconds(run->observed_ms));
	json_object_set_new(object, "min_duration_seconds", json_seconds(run_min_duration_ms(run)));
	json_object_set_new(object, "stopped", json_boolean(run->stopped));
	json_object_set_new(object, "exit_status",
	                    exited ? json_integer(WEXITSTATUS(run->wait_status)) : json_null());
	json_object_set_new(object, "signal",
	                    exited ? json_null() : json_integer(WTERMSIG(run->wait_status)));
	json_object_set_new(object, "series", series);
	json_print_line(stdout, object);
}

void report_print_text(const struct report *report)
{
	size_t steady = 0;
	for (const struct judgement *each = report->items; each < report->items + report->count; each++) {
		/* The total repeats what a process has shown. */
		bool charted = judgement_is_rising(each) && (each->series->pid || each == report->items);
		if (judgement_is_rising(each) || ++steady <= MOST_STEADY_SERIES_SHOWN)
			judgement_print(each, false, charted);
	}
	if (steady > MOST_STEADY_SERIES_SHOWN)
		printf("%zu more are ok.\n", steady - MOST_STEADY_SERIES_SHOWN);
	SCOPED char *reason = explain(report);
	text_print(stdout, reason);
	putchar('\n');
}
