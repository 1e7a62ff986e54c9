/* The agent's detector on a whole series, for `analyze` and `watch`. */
#pragma once

#include "detectors/evidence.h"
#include "lib/render/json.h"
#include "lib/series/series.h"

struct transition {
	int64_t time_ms;
	enum state state;
};

struct judgement {
	const struct series *series;
	struct trend_options options;
	struct trend_verdict verdict; /* at the last point */
	char *reason;
	bool spans_restarts;   /* the verdict takes falls for restarts */
	bool spanned_restarts; /* one did at some time, after several lives */
	struct {
		struct transition *items;
		size_t count, capacity;
	} transitions;
};

/* The series must outlive the judgement. */
struct judgement judgement_make(const struct series *series, struct trend_options options,
                                struct evidence evidence);
void judgement_free(struct judgement *judgement);

bool judgement_is_rising(const struct judgement *judgement);
/* Whether it is leaking, or was at some time. */
bool judgement_ever_leaked(const struct judgement *judgement);

json_t *judgement_json(const struct judgement *judgement);
/* One line, and with `in_full` the changes of state and a chart. */
void judgement_print(const struct judgement *judgement, bool dated, bool in_full);
