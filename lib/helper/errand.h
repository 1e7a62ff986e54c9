/* Runs a program with a text as its input, under a time limit. No call blocks: the caller checks on it now
 * and then. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct errand_request {
	char *const *argv;
	char *const *variables; /* NAME=VALUE, added to the environment; NULL-terminated, or NULL */
	const char *input;
	int64_t timeout_ms;
	/* argv[0] names a helper of memfloor's, which says in one line how it went. The output of any other
	 * program is dropped, because it may hold secrets. */
	bool is_helper;
};

enum { ERRAND_RUNNING, ERRAND_DONE };
enum { ERRAND_CHECK_MS = 100, ERRAND_EXIT_DECLINED = 3 };

struct errand;

/* A failure to start shows when it is collected. */
struct errand *errand_start(const struct errand_request *request);
/* ERRAND_RUNNING, also for a NULL errand. Otherwise frees the errand, leaves NULL, and gives a sentence with
 * ERRAND_DONE or a negative errno: -ETIMEDOUT if it had to be killed, -ECANCELED if a helper declined. */
int errand_collect(struct errand **errand, struct error *outcome);
/* Kills a program that still runs, with its group. What a finished one has left behind stays. Accepts NULL.
 */
void errand_free(struct errand *errand);
