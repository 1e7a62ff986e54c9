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
enum { ERRAND_CHECK_MS = 100 };

struct errand;

/* A failure to start shows at the first check. */
struct errand *errand_start(const struct errand_request *request);
/* ERRAND_RUNNING; or else ERRAND_DONE or a negative errno, each with a sentence, after which only
 * errand_free is left to call. */
int errand_check(struct errand *errand, struct error *outcome);
/* Kills a program that still runs, with its group. What a finished one has left behind stays. Accepts NULL.
 */
void errand_free(struct errand *errand);
