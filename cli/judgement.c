#include "cli/judgement.h"

#include "detectors/restarts.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/chart.h"

#include <math.h>

enum { TRANSITIONS_SHOWN = 6 };

static struct unit_text plain_format(double value)
{
	struct unit_text out;
	snprintf(out.text, sizeof out.text, fabs(value) < 1000 ? "%.3g" : "%.0f", value);
	return out;
}

static struct unit_text percent_format(double value)
{
	struct unit_text out;
	snprintf(out.text, sizeof out.text, "%s%%", plain_format(value).text);
	return out;
}

static const struct {
	const char *name;
	value_format *format;
} quantities[] = {
	[QUANTITY_BYTES] = { "bytes", size_format },
	[QUANTITY_PERCENT] = { "percent", percent_format },
	[QUANTITY_UNKNOWN] = { NULL, plain_format },
	[QUANTITY_ITEMS] = { "count", count_format },
};

/* The verdict on the whole series, unless that on its runs between restarts is as bad or worse. */
static struct trend_verdict decide(struct judgement *judgement, const struct trend *trend,
                                   const struct restarts restarts[FALLS_COUNT],
                                   const struct evidence *evidence)
{
	struct trend_verdict whole = verdict_decide(trend, evidence),
			     deep = restarts_verdict(&restarts[FALLS_DEEP]),
			     shallow = restarts_verdict(&restarts[FALLS_SHALLOW]),
			     of_lives = shallow.state > deep.state ? shallow : deep;
	bool by_lives = of_lives.state >= STATE_SUSPECT && of_lives.state >= whole.state;
	judgement->spans_restarts = by_lives;
	judgement->spanned_restarts |= by_lives && of_lives.reason == TREND_EVERY_LIFE;
	return by_lives ? of_lives : whole;
}

static char *explain(const struct judgement *judgement, struct trend_verdict if_restarted)
{
	value_format *format = quantities[judgement->series->quantity].format;
	struct buffer reason = { 0 };
	verdict_explain(&judgement->verdict, format, &reason);
	if (!judgement_is_rising(judgement) && if_restarted.state == STATE_LEAKING)
		buffer_printf(
			&reason,
			" It keeps climbing to %s and falling at once, last after %s. The file does not show "
			"whether those falls are collections or restarts; if restarts, it leaks %s an hour.",
			format(if_restarted.floor).text, duration_format(if_restarted.scale_ms).text,
			format(if_restarted.rate_per_hour).text);
	return buffer_take(&reason);
}

struct judgement judgement_make(const struct series *series, struct trend_options options,
                                struct evidence evidence)
{
	struct judgement judgement = { series, options };
	struct baseline baseline = { 0 };
	struct trend trend;
	struct restarts restarts[FALLS_COUNT];
	for (enum falls falls = 0; falls < FALLS_COUNT; falls++)
		restarts[falls] = (struct restarts){ series, &options, falls };
	enum state state = STATE_COUNT;
	trend_init(&trend, series->items[0].time_ms, 0);
	for (const struct point *point = series->items; point < series->items + series->count; point++) {
		bool renewed = trend_add(&trend, &options, &baseline, point->time_ms, point->value);
		for (enum falls falls = 0; falls < FALLS_COUNT; falls++)
			renewed |= restarts_add(&restarts[falls], (size_t)(point - series->items));
		if (!renewed && point > series->items)
			continue;
		enum state before = state;
		state = decide(&judgement, &trend, restarts, &evidence).state;
		if (state != before)
			*ARRAY_PUSH(&judgement.transitions) = (struct transition){ point->time_ms, state };
	}
	judgement.verdict = decide(&judgement, &trend, restarts, &evidence);
	judgement.reason = explain(&judgement, restarts_verdict(&restarts[FALLS_DOUBTFUL]));
	for (enum falls falls = 0; falls < FALLS_COUNT; falls++)
		restarts_free(&restarts[falls]);
	trend_free(&trend);
	return judgement;
}

void judgement_free(struct judgement *judgement)
{
	free(judgement->reason);
	free(judgement->transitions.items);
}

bool judgement_is_rising(const struct judgement *judgement)
{
	return judgement->verdict.state == STATE_SUSPECT || judgement->verdict.state == STATE_LEAKING;
}

bool judgement_ever_leaked(const struct judgement *judgement)
{
	for (size_t i = 0; i < judgement->transitions.count; i++)
		if (judgement->transitions.items[i].state == STATE_LEAKING)
			return true;
	return false;
}

static json_t *transitions_json(const struct judgement *judgement)
{
	json_t *list = json_array();
	for (size_t i = 0; i < judgement->transitions.count; i++) {
		const struct transition *step = &judgement->transitions.items[i];
		json_array_append_new(list, json_pack("{so ss}", "time", json_seconds(step->time_ms), "state",
		                                      state_names[step->state]));
	}
	return list;
}

json_t *judgement_json(const struct judgement *judgement)
{
	const struct series *series = judgement->series;
	const struct trend_verdict *verdict = &judgement->verdict;
	bool in_bytes = series->quantity == QUANTITY_BYTES;
	json_t *object = json_object();
	json_object_set_new(object, "series", json_text(series->name));
	json_object_set_new(object, "pid", series->pid ? json_integer(series->pid) : json_null());
	json_object_set_new(object, "state", json_text(state_names[verdict->state]));
	json_object_set_new(object, "reason", json_text(judgement->reason));
	json_object_set_new(object, "rate_bytes_per_hour",
	                    json_measure(in_bytes ? verdict->rate_per_hour : NAN));
	json_object_set_new(object, "unit", json_text(quantities[series->quantity].name));
	json_object_set_new(object, "rate_per_hour", json_measure(verdict->rate_per_hour));
	json_object_set_new(object, "rate_low_per_hour", json_measure(verdict->rate_low_per_hour));
	json_object_set_new(object, "rate_high_per_hour", json_measure(verdict->rate_high_per_hour));
	json_object_set_new(object, "floor", json_measure(verdict->floor));
	json_object_set_new(object, "onset",
	                    judgement_is_rising(judgement) ? json_seconds(verdict->onset_ms) : json_null());
	json_object_set_new(object, "samples", json_integer((json_int_t)series->count));
	json_object_set_new(object, "transitions", transitions_json(judgement));
	return object;
}

static void print_transitions(const struct judgement *judgement, bool dated)
{
	size_t count = judgement->transitions.count,
	       first = count > TRANSITIONS_SHOWN ? count - TRANSITIONS_SHOWN : 1;
	if (first > 1)
		printf("  (%zu earlier changes of state; --json gives all)\n", first - 1);
	for (const struct transition *step = judgement->transitions.items + first;
	     step < judgement->transitions.items + count; step++)
		printf("  %-7s %s %s\n", state_names[step->state], dated ? "from" : "after",
		       dated ? time_format(step->time_ms).text
		             : duration_format(step->time_ms - judgement->series->items[0].time_ms).text);
}

void judgement_print(const struct judgement *judgement, bool dated, bool in_full)
{
	const struct series *series = judgement->series;
	const struct trend_verdict *verdict = &judgement->verdict;
	text_print(stdout, series->name);
	printf(": %s. %s\n", state_names[verdict->state], judgement->reason);
	if (!in_full)
		return;
	if (judgement_ever_leaked(judgement))
		print_transitions(judgement, dated);
	const struct point fit[] = { { verdict->onset_ms, verdict_line_at(verdict, verdict->onset_ms) },
		                     { verdict->time_ms, verdict->line_now } };
	bool has_line = judgement_is_rising(judgement) && verdict->reason != TREND_EVERY_LIFE;
	chart_print(&(struct chart){ .values = { series->items, series->count },
	                             .fit = { fit, has_line ? ARRAY_SIZE(fit) : 0 },
	                             .format = quantities[series->quantity].format,
	                             .dated = dated },
	            stdout);
}
