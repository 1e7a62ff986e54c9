/* Loses the same blocks in every run, among others that it keeps or frees, and then goes on working without
 * losing more. Usage: losers SCENARIO THREADS [exit]; with "exit" it ends there, for Valgrind to count. */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { ROUNDS = 600, SLOTS = 256, LIFETIME_S = 900 };

struct item {
	long id[2]; /* free overwrites these, and leaves the pointers */
	struct item *left, *right;
};

static _Thread_local unsigned seed = 1;
static _Thread_local void *slots[SLOTS];
static pthread_barrier_t all_done;
static void (*lose)(void);
static bool exits;

static void *used(void *block)
{
	__asm__ volatile("" : : "r"(block) : "memory");
	return block;
}

static struct item *new_item(size_t extra, struct item *left, struct item *right)
{
	struct item *item = malloc(sizeof *item + extra);
	*item = (struct item){ { 1, 2 }, left, right };
	return used(item);
}

static struct item *new_tree(int depth)
{
	return depth ? new_item(16, new_tree(depth - 1), new_tree(depth - 1)) : NULL;
}

static void work(void)
{
	for (int i = 0; i < 20; i++) {
		void **slot = &slots[rand_r(&seed) % SLOTS];
		size_t bytes = 8 + (size_t)rand_r(&seed) % 600;
		free(*slot);
		*slot = used(memset(malloc(bytes), 'w', bytes));
	}
}

static void lose_nothing(void)
{
	free(new_item(0, NULL, NULL));
}

static void lose_unwritten(void)
{
	used(malloc(1 + (size_t)rand_r(&seed) % 300));
}

static void lose_tree(void)
{
	new_tree(1 + rand_r(&seed) % 4);
}

static void lose_cycle(void)
{
	struct item *first = new_item(0, NULL, NULL);
	first->left = new_item(40, new_item(80, first, NULL), first);
	used(first);
}

/* The freed owners still point to what they owned. */
static void lose_members(void)
{
	static _Thread_local struct item *owners[ROUNDS];
	static _Thread_local int count;
	owners[count] = new_item(count % 2 ? 8 : 700, new_item(100, NULL, NULL), NULL);
	count++;
	for (int i = 0; count == ROUNDS && i < ROUNDS; i++) {
		free(owners[i]);
		owners[i] = NULL;
	}
}

/* The pointers stay below the stack pointer. */
static __attribute__((noinline)) void fill_frame(void)
{
	struct item *items[4 * ROUNDS];
	for (int i = 0; i < ROUNDS; i++)
		items[i] = new_item(50, NULL, NULL);
	used(items);
}

static void lose_frame(void)
{
	static _Thread_local int count;
	if (++count == ROUNDS)
		fill_frame();
}

static void lose_large(void)
{
	if (rand_r(&seed) % 6 == 0)
		new_item(140000, new_item(0, NULL, NULL), NULL);
}

static void *run(void *is_main)
{
	for (int i = 0; i < ROUNDS; i++) {
		work();
		lose();
	}
	pthread_barrier_wait(&all_done);
	if (is_main && exits)
		exit(0);
	if (is_main && (puts("ready") < 0 || fflush(stdout) < 0))
		abort();
	while (usleep(20000) == 0)
		if (!exits)
			work();
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*lose)(void);
	} scenarios[] = {
		{ "nothing", lose_nothing }, { "unwritten", lose_unwritten }, { "trees", lose_tree },
		{ "cycles", lose_cycle },    { "members", lose_members },     { "frame", lose_frame },
		{ "large", lose_large },
	};
	for (size_t i = 0; argc >= 3 && i < sizeof scenarios / sizeof *scenarios; i++)
		if (strcmp(scenarios[i].name, argv[1]) == 0)
			lose = scenarios[i].lose;
	if (!lose)
		return 2;
	unsigned threads = (unsigned)strtol(argv[2], NULL, 10);
	exits = argc > 3;
	alarm(LIFETIME_S);
	pthread_barrier_init(&all_done, NULL, threads);
	pthread_t thread;
	for (unsigned i = 1; i < threads; i++)
		pthread_create(&thread, NULL, run, NULL);
	run(&thread);
}
