/* Judges one series, sample by sample, in constant memory. docs/verdicts.md explains the method. Its parts:
 *
 *   floors    keeps the minimum of each window of time, at five widths (levels)
 *   rise      searches one level for a span that ends now and has a leak's shape (shape, curve), and
 *             compares it with the older history (past)
 *   episode   follows a rise that was found, until it levels off or falls back
 *   baseline  remembers the rises of a program that proved harmless
 *   sketch    summarises a whole process, so that `lives` can compare successive ones
 *   evidence  combines the trend with what else is known into the final verdict
 */
#pragma once

#include "detectors/baseline.h"
#include "detectors/floors.h"
#include "detectors/lives.h"
#include "detectors/options.h"
#include "detectors/verdict.h"

#include <stdbool.h>

/* Embed it; the members are private. It owns no memory until the series first grows. */
struct trend {
	struct trend_history *history;
	int64_t born_ms, first_ms, last_ms;
	int64_t low_ms; /* since when the series has stayed near `low` */
	float low, latest;
	uint8_t samples; /* counted until it is warm */
	bool warm;
};

/* `age_ms` is how long the subject had existed at `now_ms`: 0 if it is new or nobody knows. */
void trend_init(struct trend *trend, int64_t now_ms, int64_t age_ms);
void trend_free(struct trend *trend);

/* Takes a sample from a monotonic clock, at any interval. One that is not finite or goes back in time is
 * dropped. `baseline` is read and updated, and may be NULL. Returns whether the verdict was renewed. */
bool trend_add(struct trend *trend, const struct trend_options *options, struct baseline *baseline,
               int64_t time_ms, double value);

enum state trend_state(const struct trend *trend);
/* By the statistics alone; see verdict_decide(). */
struct trend_verdict trend_verdict(const struct trend *trend);

int64_t trend_born_ms(const struct trend *trend);
/* Whether there is history, and so anything worth saving. */
bool trend_has_history(const struct trend *trend);
/* The floor for a chart, oldest first, coarser with age. Returns the number of points. */
size_t trend_points(const struct trend *trend, struct floor_point points[FLOOR_MAX_POINTS]);
/* How far the floor now lies above its lowest since then. */
double trend_gain_since(const struct trend *trend, int64_t from_ms);
/* The width of the finest windows. */
int64_t trend_window_ms(const struct trend_options *options);

/* Sums up a life that is over, for lives_add(). If it ended at a limit, `baseline` (or NULL) unlearns the
 * plateau that the limit may have made. */
struct life trend_end(const struct trend *trend, struct baseline *baseline, struct life_end end);

/* Times are saved as they are, so the bytes are good while the clock is: until the next boot. */
void trend_encode(const struct trend *trend, struct buffer *out);
/* Fills a trend that owns nothing. On damaged or foreign bytes it returns -EBADMSG and leaves it alone. */
int trend_decode(struct trend *trend, const void *bytes, size_t length, struct error *err);
