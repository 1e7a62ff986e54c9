/* Simulated services with daily and weekly cycles, deploys, caches, batch jobs, collectors and wander. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FLEET_WEEKS_PER_SERVICE 4

struct fleet_result {
	int flags;           /* times that a verdict became leaking */
	int warnings;        /* times that a severity rose from info */
	int found;           /* services whose leak was reported at about its true rate */
	double days_to_find; /* summed over those */
	double leaking_weeks;
};

/* Runs one service for each seed. A leaking service is its healthy twin plus a slow leak, and runs only until
 * that is found. Unless it `finds_holders`, no diagnosis finds anything. */
struct fleet_result fleet_run(uint64_t first_seed, int services, bool leaking, bool finds_holders);
