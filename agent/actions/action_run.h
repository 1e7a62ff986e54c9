/* Carries out one action on one incident, or says why it will not. */
#pragma once

#include "agent/tracking/tracker.h"
#include "lib/config/response.h"

enum action_result { ACTION_DONE, ACTION_DRY_RUN, ACTION_REFUSED, ACTION_FAILED, ACTION_RESULT_COUNT };
extern const char *const action_result_names[ACTION_RESULT_COUNT];

struct action_run {
	struct tracked_incident *incident; /* kept in memory until action_run_free() */
	char *title;                       /* such as "send SIGTERM to PID 7" */
	struct subprocess *child;          /* while it runs; `result` then assumes that it will succeed */
	enum action_result result;
	struct error outcome; /* may be empty */
};

/* The incident must have a watch. */
void action_run_start(struct action_run *run, const struct action *action, struct tracked_incident *incident,
                      const struct tracker *tracker);
/* Returns whether the action has finished. */
bool action_run_check(struct action_run *run);
void action_run_free(struct action_run *run);

/* -ESRCH if the process is gone, also if another has its PID by now. Signal 0 only checks. */
int signal_process(int proc_fd, pid_t pid, int64_t start_ticks, int number, struct error *err);
