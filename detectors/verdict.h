/* What a detector concludes, as figures and as a sentence. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/units.h"
#include "lib/model/verdict.h"

enum trend_reason {
	TREND_TOO_SHORT, /* warming */
	TREND_STEADY,    /* ok, as are the next five */
	TREND_LEVELLED,
	TREND_RECOVERED,
	TREND_EXPECTED,
	TREND_KNOWN_WARMUP,
	TREND_KNOWN_RISE,
	TREND_RISING, /* suspect or leaking, as are the rest */
	TREND_OTHER_BUILD,
	TREND_EVERY_LIFE,
	TREND_REASON_COUNT
};

enum doubt {
	DOUBT_NONE,
	DOUBT_UNINSPECTED, /* it is about to be looked at */
	DOUBT_LOAD,        /* so modest and young that warming up or load may be the cause */
	DOUBT_LAG,         /* the kernel's count can be off by as much */
	DOUBT_LAZY_FREE,   /* it may be memory given up with MADV_FREE */
	DOUBT_ALLOCATION,  /* a heap rose no more than its garbage may have */
	DOUBT_PRESUMED,    /* no major collection has confirmed it */
	DOUBT_COLLECTED,   /* one has taken back most of it, and the trend has yet to follow */
	DOUBT_GARBAGE,     /* its live objects are flat */
};

enum proof { PROOF_NONE, PROOF_SIBLINGS, PROOF_KNOWN_LEAK, PROOF_HOLDER, PROOF_LOST };

/* Values are in the unit of the series and times on its clock. Where nothing rises, the rates are 0 and the
 * line is flat. */
struct trend_verdict {
	enum state state;
	enum trend_reason reason;
	int64_t time_ms;  /* of the last sample */
	int64_t onset_ms; /* when the rise began, or else since when nothing has risen */
	int64_t scale_ms; /* the width of the windows whose minima show the rise */
	double rate_per_hour;
	double rate_low_per_hour, rate_high_per_hour; /* 95% confidence; the low end is never below 0 */
	double floor, onset_floor;
	double latest, peak; /* the last sample, and the highest recent one */
	double line_now;     /* the fitted line at time_ms; its slope is the rate */
	bool is_steady;      /* it is neither slowing nor the tail of a warm-up */
	int lives, kills;    /* for TREND_EVERY_LIFE: lives that grew to their end, and those OOM-killed */
	bool is_contained;   /* and restarts ended them all before any limit */

	/* What verdict_decide() adds to a rise. */
	bool is_explained; /* by more specific subjects */
	enum doubt doubt;  /* why it stays a suspect, whatever its shape */
	enum proof proof;  /* why it is a leak, beside its shape */
	double trust;      /* from 0 to 1: how far that proof says that it will go on */
	bool is_fragmentation;
};

double verdict_line_at(const struct trend_verdict *verdict, int64_t time_ms);

/* Words a value with its unit: size_format, or the caller's own for threads or percent. */
typedef struct unit_text value_format(double value);
/* Appends the reason in whole sentences. */
void verdict_explain(const struct trend_verdict *verdict, value_format *format, struct buffer *out);
