/* The verdict on one process, whether or not it has an incident. docs/api.md gives the meaning of each key.
 */
#pragma once

#include "lib/model/verdict.h"

// clang-format off
#define PROCESS_VERDICT_FIELDS(X) \
	X(INTEGER, pid) \
	X(INTEGER, start_ticks) \
	X(CHOICE,  state, state) \
	X(FLAG,    ignored) \
	X(TEXTS,   reasons) \
	X(NUMBER,  min_duration_seconds) \
	X(INTEGER, incident)
RECORD(process_verdict, PROCESS_VERDICT_FIELDS);
// clang-format on
