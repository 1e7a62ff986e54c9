#include "detectors/verdict.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <math.h>

double verdict_line_at(const struct trend_verdict *verdict, int64_t time_ms)
{
	return verdict->line_now + verdict->rate_per_hour * hours_of_ms(time_ms - verdict->time_ms);
}

/* A rise that takes days reads better, and does not round to nothing, by the day. */
static void explain_rate(const struct trend_verdict *verdict, value_format *format, struct buffer *out)
{
	bool daily = verdict->time_ms - verdict->onset_ms >= DAY_MS && verdict->reason != TREND_EVERY_LIFE;
	double hours = daily ? 24 : 1;
	struct unit_text low = format(verdict->rate_low_per_hour * hours),
			 high = format(verdict->rate_high_per_hour * hours);
	buffer_printf(out, "%s %s", format(verdict->rate_per_hour * hours).text, daily ? "a day" : "an hour");
	if (!text_equal(low.text, high.text))
		buffer_printf(out, " (%s to %s)", low.text, high.text);
}

static const char *const doubt_sentences[] = {
	[DOUBT_LOAD] = "Warm-up or daily load could explain this, so the agent waits for a diagnosis or for "
		       "more history.",
	[DOUBT_LAG] = "With this many CPUs the kernel's count of its memory can be off by that much, so the "
		      "agent waits for a diagnosis.",
	[DOUBT_LAZY_FREE] = "It may be memory freed with MADV_FREE, which is too costly to count here.",
	[DOUBT_ALLOCATION] = "The JVM allocates so much between collections that it may be garbage.",
	[DOUBT_PRESUMED] = "No major collection has confirmed it yet, so it may be garbage.",
	[DOUBT_COLLECTED] = "A major collection has just freed most of it.",
	[DOUBT_GARBAGE] = "Its live objects hold steady, so the rise is garbage.",
};

static const char *const proof_sentences[] = {
	[PROOF_SIBLINGS] = "The other processes of this program stayed flat.",
	[PROOF_KNOWN_LEAK] = "The process that it replaced leaked in the same way.",
	[PROOF_HOLDER] = "What holds the memory has been found, and it keeps growing.",
	[PROOF_LOST] = "It loses blocks that nothing points to.",
};

static void add_sentence(struct buffer *out, const char *sentence)
{
	if (sentence)
		buffer_printf(out, " %s", sentence);
}

/* An incident keeps this sentence after it is closed, so it says nothing of the present. */
static void explain_rise(const struct trend_verdict *verdict, value_format *format, struct buffer *out)
{
	buffer_printf(out, "The floor rose by %s to %s in %s, at ",
	              format(fmax(0, verdict->floor - verdict->onset_floor)).text,
	              format(verdict->floor).text,
	              duration_format(verdict->time_ms - verdict->onset_ms).text);
	explain_rate(verdict, format, out);
	if (verdict->reason == TREND_EXPECTED)
		buffer_puts(out, ", within the size that it is expected to reach.");
	else if (verdict->reason == TREND_KNOWN_WARMUP)
		buffer_puts(out, ", toward a size at which this service has levelled off before.");
	else if (verdict->state == STATE_LEAKING)
		buffer_puts(out, ".");
	else if (verdict->reason == TREND_OTHER_BUILD)
		buffer_puts(out, ". An earlier build rose like this without leaking, but this one is new.");
	else
		buffer_puts(out, ", but not yet enough to call it a leak.");
	add_sentence(out, doubt_sentences[verdict->doubt]);
	add_sentence(out, proof_sentences[verdict->proof]);
	if (verdict->is_fragmentation)
		buffer_puts(out, " It is fragmentation: the memory is freed, but stays resident.");
}

static void explain_lives(const struct trend_verdict *verdict, value_format *format, struct buffer *out)
{
	if (verdict->lives == 1)
		buffer_puts(out, "A recent process grew until it ended, at ");
	else
		buffer_printf(out, "%d recent processes each grew until they ended, at ", verdict->lives);
	explain_rate(verdict, format, out);
	buffer_printf(out, ", the last to %s in %s", format(verdict->floor).text,
	              duration_format(verdict->scale_ms).text);
	if (verdict->kills > 0)
		buffer_printf(out, ", and the OOM killer ended %d of them", verdict->kills);
	buffer_puts(out, ".");
}

void verdict_explain(const struct trend_verdict *verdict, value_format *format, struct buffer *out)
{
	struct unit_text floor = format(verdict->floor);
	struct unit_text lasted = duration_format(verdict->time_ms - verdict->onset_ms);
	switch (verdict->reason) {
	case TREND_TOO_SHORT:
		buffer_printf(out, "There is too little history to judge after %s.", lasted.text);
		break;
	case TREND_STEADY:
		buffer_printf(out, "The floor is at %s and has shown no lasting rise in %s.", floor.text,
		              lasted.text);
		break;
	case TREND_LEVELLED:
		buffer_printf(out, "The floor levelled off at %s", floor.text);
		if (verdict->time_ms - verdict->onset_ms > verdict->scale_ms)
			buffer_printf(out, " and stayed there for %s", lasted.text);
		buffer_puts(out, ".");
		break;
	case TREND_RECOVERED:
		buffer_printf(out, "The floor fell back to %s.", floor.text);
		break;
	case TREND_KNOWN_RISE:
		buffer_printf(out,
		              "The floor is rising and is at %s, but it has fallen by about as much before.",
		              floor.text);
		break;
	case TREND_EVERY_LIFE:
		explain_lives(verdict, format, out);
		break;
	default:
		explain_rise(verdict, format, out);
	}
}
