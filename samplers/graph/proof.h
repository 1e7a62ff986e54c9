/* The statistical test that a holder must pass to be named: its gain between snapshots is well above the
 * sampling error, and its rate explains the growth of the process. */
#pragma once

#include "samplers/graph/history.h"

struct proof {
	const struct census *before, *between, *after; /* `between` may be NULL */
	double expected_bytes_per_second;
	bool census_agrees; /* the censuses saw the heap grow twice in a row */
};

/* By the latest snapshots. False if there are not yet two. */
bool proof_open(struct proof *proof, const struct censuses *snapshots, double expected_bytes_per_second,
                bool census_agrees);
double proof_span_s(const struct proof *proof);
struct tally proof_gain(const struct proof *proof, uint64_t key);
/* Whether a row gained in each of two intervals. */
bool proof_is_steady(const struct proof *proof, uint64_t key);
/* Whether a holder, or a whole family, is shown to grow. */
bool proof_shows(const struct proof *proof, uint64_t key, uint64_t family_key);
/* How long after a snapshot the next can show a leak of this rate. */
double proof_wait_s(const struct census *snapshot, double bytes_per_second);
