#include "samplers/graph/proof.h"

#include "lib/base/units.h"

#include <math.h>

/* Student's t with 15 degrees of freedom passes this once in 12,000 tests. */
static const double SIGMAS = 5, DOUBTFUL_SIGMAS = 2;
static const double MIN_GAIN_BYTES = 16 * KIB, MIN_SHARE = 0.15;
/* A holder that gains much faster than the process grows was filled in between, and may be full by now. */
static const double MAX_SHARE = 3, MAX_STEADY_SHARE = 10;
static const double MIN_PACE = 0.2;   /* in each interval, of the rate over both */
static const double DOMINANCE = 0.65; /* of all gains, where there is only one interval */
static const double SEEDS_TO_SHOW = 64, LEAST_TO_SHOW_BYTES = 256 * KIB;

bool proof_open(struct proof *proof, const struct censuses *snapshots, double expected_bytes_per_second,
                bool census_agrees)
{
	const struct census *last = censuses_last(snapshots);
	if (snapshots->count < 2 || !(expected_bytes_per_second > 0))
		return false;
	*proof = (struct proof){ snapshots->count > 2 ? last - 2 : last - 1,
		                 snapshots->count > 2 ? last - 1 : NULL, last, expected_bytes_per_second,
		                 census_agrees };
	return proof_span_s(proof) > 0;
}

double proof_span_s(const struct proof *proof)
{
	return proof->after->time_s - proof->before->time_s;
}

struct tally proof_gain(const struct proof *proof, uint64_t key)
{
	return census_gain(proof->before, proof->after, key);
}

/* What the other families gained beyond their errors; or with a sign of -1, what they lost. */
static double others(const struct proof *proof, uint64_t family_key, double sign)
{
	const struct census *census = sign > 0 ? proof->after : proof->before;
	double sum = 0;
	for (size_t i = 0; i < census->count; i++) {
		uint64_t key = census->items[i].key;
		if (census_key_level(key) != LEVEL_FAMILY || key == family_key)
			continue;
		struct tally gain = proof_gain(proof, key);
		sum += fmax(sign * gain.bytes - DOUBTFUL_SIGMAS * tally_error(&gain), 0);
	}
	return sum;
}

static bool keeps_pace(const struct census *before, const struct census *after, uint64_t key, double rate)
{
	struct tally gain = census_gain(before, after, key);
	return gain.bytes + tally_error(&gain) >= MIN_PACE * rate * (after->time_s - before->time_s) &&
	       gain.bytes > 0;
}

bool proof_is_steady(const struct proof *proof, uint64_t key)
{
	double rate = proof_gain(proof, key).bytes / proof_span_s(proof);
	return proof->between && keeps_pace(proof->before, proof->between, key, rate) &&
	       keeps_pace(proof->between, proof->after, key, rate);
}

bool proof_shows(const struct proof *proof, uint64_t key, uint64_t family_key)
{
	struct tally gain = proof_gain(proof, key), family = proof_gain(proof, family_key);
	double expected_bytes = proof->expected_bytes_per_second * proof_span_s(proof);
	if (gain.bytes < fmax(MIN_GAIN_BYTES, MIN_SHARE * expected_bytes))
		return false;
	/* What other holders lost may just have moved to this one, or have been assigned differently. */
	double own_bytes = fmin(gain.bytes, 2 * (family.bytes + DOUBTFUL_SIGMAS * tally_error(&family))) -
	                   others(proof, family_key, -1);
	if (own_bytes < fmax(SIGMAS * tally_error(&gain), fmax(MIN_GAIN_BYTES, gain.bytes / 2)))
		return false;
	if (proof->between)
		return gain.bytes <= MAX_STEADY_SHARE * expected_bytes && proof_is_steady(proof, key);
	return proof->census_agrees && gain.bytes <= MAX_SHARE * expected_bytes &&
	       gain.bytes >= DOMINANCE / 2 * expected_bytes &&
	       gain.bytes >= DOMINANCE * (gain.bytes + others(proof, family_key, 1));
}

double proof_wait_s(const struct census *snapshot, double bytes_per_second)
{
	return fmax(SEEDS_TO_SHOW * snapshot->resolution_bytes, LEAST_TO_SHOW_BYTES) / bytes_per_second;
}
