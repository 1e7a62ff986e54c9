#include "cli/process_story.h"

#include "cli/judgement.h"
#include "cli/source.h"
#include "detectors/rise.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/config/rules.h"
#include "lib/render/record_json.h"

#include <math.h>

/* The detector goes by minima, and a Java heap that fills is no leak. The caller frees the items. */
static struct series lowest_values(const struct story *story)
{
	struct series series = { .quantity = QUANTITY_BYTES };
	const struct track *track = history_track(&story->history, "native_bytes");
	for (size_t i = 0; track && i < story->history.count; i++)
		if (!isnan(track->values[i].low))
			*ARRAY_PUSH(&series) =
				(struct point){ story->history.points[i].time_ms, track->values[i].low };
	return series;
}

/* NaN if the recording has none. */
static double last_bytes(const struct story *story)
{
	const struct track *track = history_track(&story->history, story->track);
	return track ? track->last : NAN;
}

static struct process_verdict *judge_recording(const struct story *story, const struct config *config)
{
	const struct process *process = story->history.process;
	struct rule_subject subject = rule_subject_of_process(process->name, process->uid, process->identity);
	struct policy policy = rules_resolve(config, &subject);
	struct process_verdict *verdict = RECORD_NEW(process_verdict);
	verdict->pid = process->pid;
	verdict->start_ticks = process->start_ticks;
	verdict->ignored = policy.ignore;
	verdict->min_duration_seconds = (double)policy.min_duration_ms / SECOND_MS;
	struct series series = lowest_values(story);
	if (series.count && !policy.ignore) {
		struct trend_options options = { policy.min_duration_ms, (double)policy.min_growth_bytes,
			                         (double)policy.expected_bytes };
		struct judgement judgement = judgement_make(&series, options, (struct evidence){ 0 });
		verdict->state = judgement.verdict.state;
		*ARRAY_PUSH(&verdict->reasons) = xstrdup(judgement.reason);
		judgement_free(&judgement);
	}
	free(series.items);
	return verdict;
}

int process_story_read(struct process_story *out, const struct store *store, struct found_process process,
                       const struct process_verdict *verdict)
{
	struct error err;
	struct history_query query = { HISTORY_PROCESS, process.pid, process.start_ticks, .end_ms = INT64_MAX,
		                       .points = HISTORY_MAX_POINTS };
	if (story_read(&out->story, store, NULL, query, &err) < 0)
		return command_failed(&err);
	if (!out->story.history.process) {
		log_error("the samples of pid %d cannot be read", process.pid);
		return EXIT_FAILURE;
	}
	out->is_running = process.private_bytes != UNKNOWN;
	out->bytes = out->is_running ? (double)process.private_bytes : last_bytes(&out->story);
	out->by_agent = verdict;
	out->verdict = record_retain(verdict);
	if (verdict)
		return EXIT_SUCCESS;
	/* A store that is named may be another host's, so this one's configuration does not apply to it. */
	SCOPED_CONFIG config = { 0 };
	int status = source_store_path ? command_build_config(&config) : source_load_config(&config);
	if (status == EXIT_SUCCESS)
		out->verdict = judge_recording(&out->story, &config);
	return status;
}

void process_story_free(struct process_story *story)
{
	story_free(&story->story);
	record_release_at(&story->verdict);
}

static const char *state_words(const struct process_verdict *verdict)
{
	static const char *const words[] = {
		[STATE_WARMING] = "too early to tell (warming)",
		[STATE_OK] = "no leak (ok)",
		[STATE_SUSPECT] = "rising (suspect)",
		[STATE_LEAKING] = "leaking",
	};
	return verdict->ignored ? "not judged (ignored)"
	                        : text_or(choice_name(words, verdict->state), "unknown");
}

static void print_headline(const struct process_story *story)
{
	const struct history *history = &story->story.history;
	const struct process *process = history->process;
	const struct identity *identity = process->identity ? process->identity : &(struct identity){ 0 };
	text_paragraph(stdout, 0, "%s (pid %d) in %s%s%s", process->name, process->pid,
	               text_or(identity->service, "?"), identity->pod ? ", pod " : "",
	               text_or(identity->pod, ""));
	text_paragraph(stdout, TEXT_INDENT, "It has no open incident. The verdict: %s.",
	               state_words(story->verdict));
	text_paragraph(stdout, TEXT_INDENT, "It was started at %s by %s, as %s.",
	               time_format(process->started_ms).text, text_or(identity->user, "?"),
	               text_or(identity->arguments, text_or(identity->executable, process->name)));
	text_paragraph(stdout, TEXT_INDENT, "%s %s, with %s of anonymous and swapped memory.",
	               story->is_running ? "It was running at" : "It has gone, and was last seen at",
	               time_format(history->end_ms).text,
	               isnan(story->bytes) ? "an unknown amount" : size_format(story->bytes).text);
}

static void tell_evidence(struct section *section, const struct process_story *story)
{
	const struct process_verdict *verdict = story->verdict;
	struct unit_text least = seconds_format(verdict->min_duration_seconds);
	if (verdict->ignored) {
		section_add(section, LINE_TEXT, "A rule under 'services' in the configuration ignores it.");
		return;
	}
	for (size_t i = 0; i < verdict->reasons.count; i++)
		section_add(section, LINE_TEXT, "%s", verdict->reasons.items[i]);
	if (verdict->state == STATE_WARMING)
		section_add(section, LINE_TEXT,
		            "A verdict takes %s of history (detector.min_duration) and at least %d samples.",
		            least.text, RISE_MIN_POINTS);
	if (!story->by_agent)
		section_add(section, LINE_TEXT,
		            "This is judged from the recording of its memory, with a detector.min_duration "
		            "of %s, "
		            "and without what the agent had learned of its service.",
		            least.text);
}

static void tell_next_step(struct section *section, const struct process_story *story)
{
	const struct history *history = &story->story.history;
	if (story->is_running)
		section_add_command(section,
		                    story->by_agent ? "To see what its memory holds"
		                                    : "To see what its memory holds, if it still runs",
		                    "sudo memfloor heap %d", history->process->pid);
	else
		section_add_command(section, "To see the host when it ended", "memfloor replay -b '%s'",
		                    time_format(history->end_ms).text);
}

void process_story_print(const struct process_story *story, struct story_frame frame)
{
	print_headline(story);
	putchar('\n');
	story_print_chart(stdout, &story->story, frame);
	putchar('\n');
	SCOPED_LIST struct section_list account = { 0 };
	tell_evidence(account_add(&account, SECTION_EVIDENCE, "Evidence"), story);
	tell_next_step(account_add(&account, SECTION_NEXT, "Next"), story);
	account_print(stdout, &account);
	SCOPED_LIST struct section_list events = story_account(&story->story);
	account_print(stdout, &events);
}

void process_story_print_json(const struct process_story *story)
{
	const struct history *history = &story->story.history;
	const struct identity *identity = history->process->identity;
	SCOPED_JSON *object = json_of_record(story->verdict);
	json_object_set_new(object, "name", json_text(history->process->name));
	json_object_set_new(object, "program", json_text(identity ? identity->program : NULL));
	json_object_set_new(object, "service", json_text(identity ? identity->service : NULL));
	json_object_set_new(object, "started", json_seconds(history->process->started_ms));
	json_object_set_new(object, "last_seen", json_seconds(history->end_ms));
	json_object_set_new(object, "running", json_boolean(story->is_running));
	json_object_set_new(object, "private_bytes", json_whole(story->bytes));
	json_object_set_new(object, "by_agent", json_boolean(story->by_agent));
	json_print_line(stdout, object);
}
