/* A made-up host that is recorded twice: whole, and under a cap that has it thinned. */
#pragma once

#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/store/ring.h"
#include "tests/unit/dice.h"

#define START_MS (20000 * DAY_MS)
#define INTERVAL_MS (10 * SECOND_MS)
#define CAP (6 * MIB)
enum { SAMPLES = 7000, RESTART_AT = 2000 };

struct copy {
	void *folder;
	struct store store;
	struct ring *ring;
	struct ring_limits limits;
};

struct host {
	struct copy whole, thin;
	struct framer framer;
	struct sample sample;
	struct dice dice;
	pid_t last_pid;
};

/* cmocka's setup and teardown, of a struct host with all SAMPLES recorded. */
int recorded_twice_open(void **state);
int recorded_twice_close(void **state);

void open_copy(struct copy *copy, int64_t max_bytes);
void close_copy(struct copy *copy);
/* As after a restart of the agent. */
void open_ring(struct copy *copy, int64_t uptime_ms);
void take_sample(struct host *host);
int64_t time_of(int64_t seq);
