#include "agent/host/own_heap.h"
#include "agent/host/protection.h"
#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 2048, BLOCK_BYTES = 4000, PINNED_EVERY = 512 };

struct job {
	bool in_thread;
	bool keeps_some; /* so that what it frees is not all at the top of the heap */
	char *blocks[BLOCKS];
	size_t resident;
	bool is_locked_again;
};

static void *page_of(char *block)
{
	return block - (uintptr_t)block % (uintptr_t)getpagesize();
}

static bool is_resident(char *block)
{
	unsigned char state;
	return mincore(page_of(block), 1, &state) == 0 && state & 1;
}

/* msync() refuses to invalidate a locked page. */
static bool is_locked(char *block)
{
	return msync(page_of(block), 1, MS_INVALIDATE) < 0;
}

static void *work(void *argument)
{
	struct job *job = argument;
	SCOPED char *lasting = xcalloc(1, BLOCK_BYTES);
	struct own_heap heap = job->in_thread ? own_heap_unlock() : (struct own_heap){ 0 };
	for (int i = 0; i < BLOCKS; i++)
		job->blocks[i] = memset(xcalloc(1, BLOCK_BYTES), 1, BLOCK_BYTES);
	for (int i = 1; i <= BLOCKS; i++)
		if (!job->keeps_some || i % PINNED_EVERY)
			free(job->blocks[i - 1]);
	own_heap_trim(job->in_thread ? heap : own_heap_unlock());
	for (int i = 0; i < BLOCKS; i++)
		job->resident += is_resident(job->blocks[i]);
	job->is_locked_again = is_locked(lasting);
	for (int i = PINNED_EVERY; job->keeps_some && i <= BLOCKS; i += PINNED_EVERY)
		free(job->blocks[i - 1]);
	return NULL;
}

/* The state is a block in the main heap. */
static int set_up(void **state)
{
	*state = xcalloc(1, BLOCK_BYTES);
	protection_lock_memory();
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

static void need_locked(char *of_main)
{
	if (!is_locked(of_main))
		skip_because("locking memory needs CAP_IPC_LOCK, and a build without ASan");
}

static void *unlock_and_check(void *of_main)
{
	return own_heap_unlock().bytes == 0 && is_locked(of_main) ? of_main : NULL;
}

/* In a child, as the limit on arenas stays. It runs first, as threads reuse the arenas of ended ones. */
static void a_thread_that_shares_the_main_heap_leaves_it_locked(void **state)
{
	need_locked(*state);
	pid_t child = fork();
	if (child == 0) {
		mallopt(M_ARENA_MAX, 1);
		protection_lock_memory();
		pthread_t thread;
		void *locked = NULL;
		if (pthread_create(&thread, NULL, unlock_and_check, *state) == 0)
			pthread_join(thread, &locked);
		_exit(!locked);
	}
	int status;
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

static void expect_it_gives_back(char *of_main, bool in_thread, bool keeps_some)
{
	need_locked(of_main);
	struct job job = { .in_thread = in_thread, .keeps_some = keeps_some };
	pthread_t thread;
	if (in_thread) {
		assert_int_equal(pthread_create(&thread, NULL, work, &job), 0);
		pthread_join(thread, NULL);
	} else
		work(&job);
	assert_in_range(job.resident, 0, BLOCKS / 10);
	assert_true(job.is_locked_again);
	assert_true(is_locked(of_main));
}

static void a_thread_gives_back_the_top_of_its_heap(void **state)
{
	expect_it_gives_back(*state, true, false);
}

static void a_thread_gives_back_the_gaps_in_its_heap(void **state)
{
	expect_it_gives_back(*state, true, true);
}

static void the_main_thread_gives_back_the_gaps_in_its_heap(void **state)
{
	expect_it_gives_back(*state, false, true);
}

static void the_main_thread_gives_back_the_top_of_its_heap(void **state)
{
	expect_it_gives_back(*state, false, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_that_shares_the_main_heap_leaves_it_locked),
		cmocka_unit_test(a_thread_gives_back_the_top_of_its_heap),
		cmocka_unit_test(a_thread_gives_back_the_gaps_in_its_heap),
		cmocka_unit_test(the_main_thread_gives_back_the_gaps_in_its_heap),
		cmocka_unit_test(the_main_thread_gives_back_the_top_of_its_heap),
	};
	return cmocka_run_group_tests(tests, set_up, tear_down);
}
