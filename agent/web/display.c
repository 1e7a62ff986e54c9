#include "agent/web/display.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "lib/render/incident_text.h"
#include "lib/render/record_json.h"

#include <math.h>
#include <sys/param.h>

// clang-format off
#define INCIDENT_WORDS_FIELDS(X) \
	X(TEXT, state) \
	X(TEXT, signal) \
	X(TEXT, outcome) \
	X(TEXT, rate) \
	X(TEXT, rate_range) \
	X(TEXT, floor) \
	X(TEXT, onset_floor) \
	X(TEXT, duration) \
	X(TEXT, time_left) \
	X(TEXT, time_left_range)
// clang-format on
RECORD(incident_words, INCIDENT_WORDS_FIELDS);
RECORD_TYPE(incident_words, INCIDENT_WORDS_FIELDS)

static const char *const signal_words[SIGNAL_COUNT] = {
	[SIGNAL_THREADS] = "threads",        [SIGNAL_METASPACE] = "Java metaspace",
	[SIGNAL_HEAP] = "live heap",         [SIGNAL_MEMORY] = "memory",
	[SIGNAL_SHARED] = "shared memory",   [SIGNAL_DESCRIPTORS] = "descriptors",
	[SIGNAL_KERNEL] = "kernel memory",   [SIGNAL_SLAB] = "kernel slab",
	[SIGNAL_VMALLOC] = "vmalloc memory", [SIGNAL_UNACCOUNTED] = "unaccounted memory",
};

static const char *const outcome_words[] = {
	[OUTCOME_LEVELLED] = "levelled off",
	[OUTCOME_RECOVERED] = "gave it back",
	[OUTCOME_EXPECTED] = "stayed within what is expected",
	[OUTCOME_WITHDRAWN] = "stopped rising",
	[OUTCOME_IGNORED] = "is ignored by a rule",
	[OUTCOME_EXPLAINED] = "was explained by another incident",
	[OUTCOME_EXITED] = "exited",
	[OUTCOME_OOM_KILLED] = "was OOM-killed",
	[OUTCOME_HEAP_EXHAUSTED] = "died at its heap's limit",
	[OUTCOME_REPLACED] = "ran another program",
	[OUTCOME_REMOVED] = "was removed",
	[OUTCOME_LOST] = "went out of the agent's sight",
};

static double known_or(double value, double otherwise)
{
	return isnan(value) ? otherwise : value;
}

static char *amount(const struct incident *incident, double value)
{
	return isnan(value) ? NULL : xstrdup(incident_amount(incident, value).text);
}

/* NULL if both ends read the same. */
static char *range(struct unit_text low, struct unit_text high)
{
	return text_equal(low.text, high.text) ? NULL : xasprintf("%s to %s", low.text, high.text);
}

static json_t *describe_words(const struct incident *incident, double slowest, double fastest)
{
	int64_t end_ms = incident_is_open(incident) ? incident->updated_ms : incident->closed_ms;
	SCOPED_RECORD struct incident_words *words = RECORD_NEW(incident_words);
	words->state = xstrdup(incident_state_word(incident));
	words->signal = text_copy(signal_words[incident->signal]);
	words->outcome = text_copy(choice_name(outcome_words, incident->outcome));
	if (!isnan(incident->rate_per_hour))
		words->rate = xasprintf("+%s/h", incident_amount(incident, incident->rate_per_hour).text);
	words->rate_range = range(incident_amount(incident, slowest), incident_amount(incident, fastest));
	words->floor = amount(incident, incident->floor);
	words->onset_floor = amount(incident, incident->onset_floor);
	words->duration = xstrdup(duration_format(MAX(end_ms - incident->onset_ms, 0)).text);
	if (!isnan(incident->seconds_to_limit))
		words->time_left = xstrdup(incident_time_left(incident->seconds_to_limit).text);
	words->time_left_range = range(incident_time_left(incident->seconds_to_limit_low),
	                               incident_time_left(incident->seconds_to_limit_high));
	return json_of_record(words);
}

static json_t *describe_lines(const struct incident *incident, double slowest, double fastest)
{
	double first = incident_fitted_at(incident, incident->onset_ms);
	json_t *fitted = NULL, *forecast = NULL;
	if (!isnan(first) && incident->lives == UNKNOWN && incident->updated_ms > incident->onset_ms)
		fitted = json_pack("[[oo] [oo]]", json_seconds(incident->onset_ms), json_whole(first),
		                   json_seconds(incident->updated_ms), json_whole(incident->fitted));
	if (incident_is_rising(incident))
		forecast = json_pack(
			"{so so so so}", "level", json_whole(known_or(incident->fitted, incident->floor)),
			"low", json_measure(fmax(slowest, 0)), "likely",
			json_measure(incident->rate_per_hour), "high", json_measure(fmax(fastest, 0)));
	return json_pack("{so? so? so}", "fitted", fitted, "forecast", forecast, "ceiling",
	                 json_whole(incident_ceiling(incident)));
}

void display_add(json_t *object, const struct incident *incident)
{
	double slowest = known_or(incident->rate_low_per_hour, incident->rate_per_hour);
	double fastest = known_or(incident->rate_high_per_hour, incident->rate_per_hour);
	json_object_set_new(object, "words", describe_words(incident, slowest, fastest));
	json_object_set_new(object, "lines", describe_lines(incident, slowest, fastest));
}

json_t *display_status(const struct agent_status *status)
{
	json_t *object = json_of_members(agent_status_type(), status);
	for (size_t i = 0; i < status->leaks.count; i++)
		display_add(json_array_get(json_object_get(object, "leaks"), i), status->leaks.items[i]);
	return object;
}

static json_t *describe_frames(const struct finding *finding)
{
	json_t *all = json_array();
	for (size_t i = 0; i < finding->stack.count; i++) {
		const struct stack_frame *frame = finding->stack.items[i];
		SCOPED char *name = frame_name(frame);
		SCOPED char *place = frame_place(frame);
		json_array_append_new(all, json_pack("{so so so sb}", "name", json_text(name), "place",
		                                     json_text(path_base(text_or(place, "?"))), "path",
		                                     json_text(place), "own",
		                                     frame == finding_own_frame(finding)));
	}
	return all;
}

json_t *display_stacks(const struct diagnosis *diagnosis)
{
	json_t *stacks = json_array();
	for (size_t i = 0; diagnosis && i < diagnosis->findings.count; i++) {
		const struct finding *finding = diagnosis->findings.items[i];
		const char *summary = text_or(finding->summary, "?");
		SCOPED char *blocks =
			finding->block_bytes > 0
				? xasprintf("blocks of %s", diagnosis_block_size(finding->block_bytes).text)
				: NULL;
		json_array_append_new(
			stacks, json_pack("{so so so so}", "summary", json_text(summary), "name",
		                          json_text(text_or(finding->type, text_or(blocks, summary))),
		                          "rate_bytes_per_hour", json_whole(finding->rate_bytes_per_hour),
		                          "frames", describe_frames(finding)));
	}
	return stacks;
}
