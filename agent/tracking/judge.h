/* Gathers what is known of a subject beside its series, and has the detector decide. */
#pragma once

#include "agent/tracking/describe.h"
#include "lib/model/process_verdict.h"

/* By its worst series. */
struct assessment judge_watch(const struct tracker *tracker, struct watch *watch);
/* What the detector makes of one process at present. NULL if it is not watched. */
struct process_verdict *judge_process(const struct tracker *tracker, pid_t pid);
