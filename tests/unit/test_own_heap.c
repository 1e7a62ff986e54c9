#include "agent/host/own_heap.h"
#include "agent/host/protection.h"
#include "lib/base/alloc.h"
#include "tests/unit/unit.h"

#include <pthread.h>
#include <sys/mman.h>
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

static void expect_it_gives_back(bool in_thread, bool keeps_some)
{
	static char *of_main; /* a skip would jump past its cleanup */
	of_main = of_main ? of_main : xcalloc(1, BLOCK_BYTES);
	protection_lock_memory();
	if (!is_locked(of_main))
		skip_because("locking memory needs CAP_IPC_LOCK, and a build without ASan");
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
	expect_it_gives_back(true, false);
}

static void a_thread_gives_back_the_gaps_in_its_heap(void **state)
{
	expect_it_gives_back(true, true);
}

static void the_main_thread_gives_back_the_gaps_in_its_heap(void **state)
{
	expect_it_gives_back(false, true);
}

static void the_main_thread_gives_back_the_top_of_its_heap(void **state)
{
	expect_it_gives_back(false, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_gives_back_the_top_of_its_heap),
		cmocka_unit_test(a_thread_gives_back_the_gaps_in_its_heap),
		cmocka_unit_test(the_main_thread_gives_back_the_gaps_in_its_heap),
		cmocka_unit_test(the_main_thread_gives_back_the_top_of_its_heap),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
