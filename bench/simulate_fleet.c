/* Prints how the detector fares on simulated services: simulate_fleet [PROCESS_WEEKS [FIRST_SEED]] */
#include "lib/base/units.h"
#include "tests/unit/fleet.h"

#include <stdio.h>

int main(int argc, char **argv)
{
	int64_t weeks = 1000, seed = 1;
	struct error err;
	if ((argc > 1 && number_parse(argv[1], FLEET_WEEKS_PER_SERVICE, 1000000, &weeks, &err) < 0) ||
	    (argc > 2 && number_parse(argv[2], 0, INT32_MAX, &seed, &err) < 0)) {
		fprintf(stderr, "usage: simulate_fleet [PROCESS_WEEKS [FIRST_SEED]]: %s\n", err.message);
		return 2;
	}
	int services = (int)weeks / FLEET_WEEKS_PER_SERVICE, simulated = services * FLEET_WEEKS_PER_SERVICE;
	for (int finds_holders = 0; finds_holders <= 1; finds_holders++) {
		struct fleet_result healthy = fleet_run(seed, services, false, finds_holders);
		struct fleet_result leaking = fleet_run(seed, services, true, finds_holders);
		puts(finds_holders ? "If diagnoses find each cache, batch job and leak that gains:"
		                   : "If diagnoses find nothing:");
		printf("  %d healthy process-weeks: %d warnings, %d flags, leaking %.2f%% of the time\n",
		       simulated, healthy.warnings, healthy.flags, 100 * healthy.leaking_weeks / simulated);
		printf("  the same %d services with a slow leak: %d found, after %.1f days on average\n",
		       services, leaking.found, leaking.days_to_find / leaking.found);
	}
	return 0;
}
