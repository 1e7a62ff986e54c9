#include "samplers/methods/kernel/culprits.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

enum { THIRDS = 3, MIN_SAMPLES_IN_THIRD = 3 };
/* Of the growth. The share must be higher where far more objects survive than the cache gains. */
static const double MIN_SHARE = 0.25, MIN_SHARE_AMID_TURNOVER = 0.5, TURNOVER_FROM = 1.25;
static const double DEVIATIONS = 2, MAIN_PART = 0.8;

/* Rates are in bytes a second, by the third of the trace in which the objects were allocated. */
struct tally {
	double rate[THIRDS], oldest_variance, objects, bytes;
	size_t samples[THIRDS];
};

struct analysis {
	double span_s, growth;
	struct tally all;
	struct culprits found;
};

static struct tally tally_of(const struct analysis *analysis, const struct survivor *survivors, size_t count)
{
	struct tally tally = { 0 };
	for (const struct survivor *one = survivors; one < survivors + count; one++) {
		int third = (int)fmin(fmax(one->age_share * THIRDS, 0), THIRDS - 1);
		double rate = one->objects * one->object_bytes * THIRDS / analysis->span_s;
		tally.rate[third] += rate;
		tally.samples[third]++;
		tally.oldest_variance += third ? 0 : rate * rate * (1 - 1 / fmax(one->objects, 1));
		tally.objects += one->objects;
		tally.bytes += one->objects * one->object_bytes;
	}
	return tally;
}

/* What is freed in time has no old survivors, and what was allocated once has no later ones. */
static double lasting_rate(const struct tally *tally)
{
	for (int third = 0; third < THIRDS; third++)
		if (tally->samples[third] < MIN_SAMPLES_IN_THIRD)
			return 0;
	return fmin((tally->rate[0] + tally->rate[1]) / 2, 1.25 * fmin(tally->rate[0], tally->rate[1]));
}

static bool is_proven(const struct analysis *analysis, const struct survivor *survivors, size_t count)
{
	struct tally own = tally_of(analysis, survivors, count);
	const struct tally *all = &analysis->all;
	double others = all->rate[0] - own.rate[0] +
	                DEVIATIONS * sqrt(fmax(all->oldest_variance - own.oldest_variance, 0));
	bool turns_over = all->rate[0] > TURNOVER_FROM * analysis->growth;
	return fmin(lasting_rate(&own), analysis->growth - others) >=
	       (turns_over ? MIN_SHARE_AMID_TURNOVER : MIN_SHARE) * analysis->growth;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct survivor *a = left, *b = right;
	for (size_t i = 0; i < a->frame_count && i < b->frame_count; i++)
		if (a->frames[i] != b->frames[i])
			return a->frames[i] < b->frames[i] ? -1 : 1;
	return (a->frame_count > b->frame_count) - (a->frame_count < b->frame_count);
}

static int compare_texts(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) : !!a - !!b;
}

static int compare_programs(const struct survivor *a, const struct survivor *b)
{
	int order = compare_texts(a->process, b->process);
	return order ? order : compare_texts(a->cgroup, b->cgroup);
}

static int compare_owners(const void *left, const void *right)
{
	const struct survivor *a = left, *b = right;
	int order = compare_programs(a, b);
	return order ? order : (a->pid > b->pid) - (a->pid < b->pid);
}

static struct culprit *add_culprit(struct analysis *analysis, const struct survivor *survivors, size_t count,
                                   size_t depth)
{
	struct tally tally = tally_of(analysis, survivors, count);
	struct culprit *culprit = ARRAY_PUSH(&analysis->found);
	*culprit = (struct culprit){ survivors->frames, depth,
		                     .bytes_per_second = fmin(lasting_rate(&tally), analysis->growth),
		                     .object_bytes = tally.bytes / tally.objects, .samples = count };
	for (size_t i = 0; i < count; i++)
		culprit->has_processes |= survivors[i].process != NULL;
	return culprit;
}

/* Among the survivors of one program. Its workers, or its short runs, leave no one PID. */
static int64_t main_pid(const struct analysis *analysis, const struct survivor *survivors, size_t count)
{
	struct tally all = tally_of(analysis, survivors, count);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && survivors[end].pid == survivors[first].pid)
			end++;
		struct tally own = tally_of(analysis, survivors + first, end - first);
		if (lasting_rate(&own) >= MAIN_PART * lasting_rate(&all) &&
		    is_proven(analysis, survivors + first, end - first))
			return survivors[first].pid;
	}
	return 0;
}

static void name_owners(struct analysis *analysis, struct survivor *survivors, size_t count, size_t depth)
{
	size_t found_before = analysis->found.count;
	qsort(survivors, count, sizeof *survivors, compare_owners);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_programs(&survivors[first], &survivors[end]) == 0)
			end++;
		if (!survivors[first].process || !is_proven(analysis, survivors + first, end - first))
			continue;
		struct culprit *culprit = add_culprit(analysis, survivors + first, end - first, depth);
		culprit->process = survivors[first].process;
		culprit->cgroup = survivors[first].cgroup;
		culprit->pid = main_pid(analysis, survivors + first, end - first);
	}
	if (analysis->found.count == found_before && depth)
		add_culprit(analysis, survivors, count, depth);
}

/* These have `depth` frames in common. Follows their callers for as long as one is proven. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
static void descend(struct analysis *analysis, struct survivor *survivors, size_t count, size_t depth)
{
	bool has_descended = false;
	for (size_t first = 0, end = 0; first < count; first = end) {
		end++;
		if (survivors[first].frame_count <= depth)
			continue;
		while (end < count && survivors[end].frames[depth] == survivors[first].frames[depth])
			end++;
		if (is_proven(analysis, survivors + first, end - first)) {
			descend(analysis, survivors + first, end - first, depth + 1);
			has_descended = true;
		}
	}
	if (!has_descended)
		name_owners(analysis, survivors, count, depth);
}

struct culprits culprits_find(struct survivor *survivors, size_t count, double span_s, double growth)
{
	struct analysis analysis = { span_s, growth };
	if (!count || span_s <= 0 || growth <= 0)
		return analysis.found;
	analysis.all = tally_of(&analysis, survivors, count);
	qsort(survivors, count, sizeof *survivors, compare_stacks);
	descend(&analysis, survivors, count, 0);
	return analysis.found;
}
