#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/methods/kernel/culprits.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

#include <stdio.h>

enum { SPAN_S = 30, OBJECT_BYTES = 100, SAMPLES = 240, SEEDS = 50, GROWTH = 1000 };
#define FOREVER 1e9

/* Allocates `rate` objects a second until `until_s`, each of which lives for `life_s`. */
struct source {
	const char *process;
	int64_t pid; /* negative for a new one each time */
	uint64_t frames[2];
	double rate, life_s, until_s;
};

/* Such as "12 leaker 7": the frames, the process and the PID of each culprit. */
static void tell(const struct source *sources, uint64_t seed, char *text, size_t size)
{
	struct {
		struct survivor *items;
		size_t count, capacity;
	} survivors = { 0 };
	struct dice dice = { seed };
	for (const struct source *source = sources; source->rate; source++)
		for (int i = 0; i < 10 * SAMPLES; i++) {
			double born_s = dice_uniform(&dice, 0, SPAN_S);
			if (dice_uniform(&dice, 0, 10) < 1 && born_s + source->life_s > SPAN_S &&
			    (!source->until_s || born_s < source->until_s))
				*ARRAY_PUSH(&survivors) =
					(struct survivor){ born_s / SPAN_S,
					                   OBJECT_BYTES,
					                   source->rate * SPAN_S / SAMPLES,
					                   source->frames,
					                   2,
					                   source->process,
					                   NULL,
					                   source->pid < 0 ? 1 + (int)born_s : source->pid };
		}
	struct culprits culprits =
		culprits_find(survivors.items, survivors.count, SPAN_S, GROWTH * OBJECT_BYTES);
	size_t length = 0;
	*text = '\0';
	for (size_t i = 0; i < culprits.count; i++) {
		const struct culprit *one = &culprits.items[i];
		int frames = one->frame_count == 2 ? (int)(10 * one->frames[0] + one->frames[1])
		             : one->frame_count    ? (int)one->frames[0]
		                                   : 0;
		length += (size_t)snprintf(text + length, size - length, "%s%d %s %d", i ? ", " : "", frames,
		                           text_or(one->process, "-"), (int)one->pid);
	}
	free(culprits.items);
	free(survivors.items);
}

/* Nearly always the first. Any other answer is among those that follow it, which say less. */
static void expect(const struct source *sources, const char *wanted, const char *vaguer)
{
	int hits = 0;
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		char text[256];
		tell(sources, seed, text, sizeof text);
		hits += text_equal(text, wanted);
		if (*text && !text_equal(text, wanted) && !text_lists(vaguer, '|', '\0', text))
			fail_msg("seed %d names \"%s\", not \"%s\"", (int)seed, text, wanted);
	}
	assert_in_range(hits, SEEDS * 8 / 10, SEEDS);
}

#define SOURCES(...) ((const struct source[]){ __VA_ARGS__, { 0 } })
#define LEAKER \
	{ \
		"leaker", 7, { 1, 2 }, GROWTH, FOREVER \
	}

static void a_leak_is_named_beside_churn_and_a_burst(void **state)
{
	expect(SOURCES(LEAKER, { "twin", 8, { 1, 2 }, 20 * GROWTH, 15 },
	               { "other", 9, { 3, 4 }, 99 * GROWTH, 1 }),
	       "12 leaker 7", "");
	expect(SOURCES(LEAKER, { "starter", 8, { 3, 4 }, GROWTH / 2.0, FOREVER, 3 }), "12 leaker 7", "");
}

static void objects_that_outlive_the_trace_are_not_taken_for_the_leak(void **state)
{
	expect(SOURCES(LEAKER, { "queue", 8, { 3, 4 }, GROWTH / 5.0, FOREVER }), "12 leaker 7", "");
	expect(SOURCES(LEAKER, { "queue", 8, { 3, 4 }, GROWTH, FOREVER }), "", "");
	expect(SOURCES(LEAKER, { "queue", 8, { 3, 4 }, 10 * GROWTH, FOREVER }), "", "");
	expect(SOURCES(LEAKER, { "queue", 8, { 1, 2 }, 10 * GROWTH, FOREVER }), "12 - 0", "");
	expect(SOURCES(LEAKER, { "queue", 8, { 1, 3 }, 10 * GROWTH, FOREVER }), "1 - 0", "");
}

static void growth_that_the_trace_did_not_see_has_no_culprit(void **state)
{
	expect(SOURCES({ "small", 8, { 3, 4 }, GROWTH / 10.0, FOREVER },
	               { "churn", 9, { 1, 2 }, GROWTH, 10 }),
	       "", "");
}

static void two_leaks_are_both_named(void **state)
{
	expect(SOURCES({ "a", 7, { 1, 2 }, GROWTH / 2.0, FOREVER },
	               { "b", 8, { 3, 4 }, GROWTH / 2.0, FOREVER }),
	       "12 a 7, 34 b 8", "12 a 7|34 b 8");
}

static void brief_processes_have_no_pid_and_an_interrupt_no_process(void **state)
{
	expect(SOURCES({ "job", -1, { 1, 2 }, GROWTH, FOREVER }), "12 job 0", "");
	expect(SOURCES({ NULL, 0, { 1, 2 }, GROWTH, FOREVER }), "12 - 0", "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leak_is_named_beside_churn_and_a_burst),
		cmocka_unit_test(objects_that_outlive_the_trace_are_not_taken_for_the_leak),
		cmocka_unit_test(growth_that_the_trace_did_not_see_has_no_culprit),
		cmocka_unit_test(two_leaks_are_both_named),
		cmocka_unit_test(brief_processes_have_no_pid_and_an_interrupt_no_process),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
