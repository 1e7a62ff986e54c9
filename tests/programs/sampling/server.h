/* The part that the programs for the sampler share: threads that serve made-up requests, each with some ten
 * innocent allocations, and now and then call a scenario's function. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NAMED __attribute__((noinline)) /* a frame that tests expect in the stack */

struct scenario {
	const char *name;
	void (*act)(void); /* calls never overlap */
	double per_second;
};

/* Usage: PROGRAM SCENARIO THREADS REQUESTS_PER_SECOND [seccomp|headless]. A rate of 0 runs flat out. The
 * list ends with a NULL name. */
int server_main(int argc, char **argv, const struct scenario *scenarios);

unsigned server_random(void);
double server_uptime(void);
/* Keeps the compiler from removing an allocation. */
void server_use(void *block);

#ifdef __cplusplus
}
#endif
