#include "samplers/methods/faults/events.h"
#include "samplers/target/memory.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

enum { THREADS = 100, CPUS = 128, PAGES = 20 };

/* Each time that it is told to, it faults on all of `pages`. */
struct toucher {
	pthread_t thread;
	sem_t go;
	bool stops;
};

static struct toucher touchers[THREADS + 1];
static sem_t done;
static char *pages;

static void *touch(void *context)
{
	struct toucher *self = context;
	while (sem_wait(&self->go) == 0 && !self->stops) {
		for (size_t i = 0; i < PAGES; i++)
			pages[i * PAGE_BYTES] = 1;
		sem_post(&done);
	}
	return NULL;
}

static void start(struct toucher *toucher)
{
	sem_init(&toucher->go, 0, 0);
	assert_int_equal(pthread_create(&toucher->thread, NULL, touch, toucher), 0);
}

static void stop(struct toucher *toucher)
{
	toucher->stops = true;
	sem_post(&toucher->go);
	pthread_join(toucher->thread, NULL);
}

static void count(void *context, uint64_t address, const struct thread_copy *copy)
{
	*(int *)context += address - (uintptr_t)pages < PAGES * PAGE_BYTES && copy->stack_bytes > 0;
}

/* The first rounds let its ring grow. */
static int samples_of(struct toucher *toucher, struct fault_events *events)
{
	int samples = 0;
	for (int round = 0; round < 4; round++) {
		samples = 0;
		madvise(pages, PAGES * PAGE_BYTES, MADV_DONTNEED);
		sem_post(&toucher->go);
		sem_wait(&done);
		fault_events_drain(events, getpid(), count, &samples);
	}
	return samples;
}

static void many_threads_on_many_cpus_are_all_sampled(void **state)
{
	pages = mmap(NULL, PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(pages, PAGES * PAGE_BYTES, MADV_NOHUGEPAGE);
	sem_init(&done, 0, 0);
	for (int i = 0; i < THREADS; i++)
		start(&touchers[i]);
	struct target_process target;
	struct fault_events events;
	struct error err;
	assert_int_equal(target_open(&target, getpid(), 0, &err), 0);
	int code = fault_events_open(&events, &target, 1, CPUS, &err);
	if (code == -EACCES || code == -EPERM || code == -ENOSYS || code == -ENOENT ||
	    (code == -ENOMEM && geteuid()))
		skip_because(err.message);
	assert_int_equal(code, 0);
	assert_int_equal(events.rings.count + events.fds.count, THREADS + 1);
	assert_int_equal(samples_of(&touchers[0], &events), PAGES);
	assert_int_equal(samples_of(&touchers[THREADS - 1], &events), PAGES);

	start(&touchers[THREADS]);
	fault_events_follow(&events, &target);
	assert_int_equal(samples_of(&touchers[THREADS], &events), PAGES);

	for (int i = 0; i <= THREADS; i++)
		stop(&touchers[i]);
	/* A thread is listed for a moment after it has been joined. */
	for (int tries = 0; events.rings.count > 1 && tries < 3000; tries++) {
		usleep(10000);
		fault_events_follow(&events, &target);
	}
	assert_int_equal(events.rings.count, 1);
	fault_events_close(&events);
	target_close(&target);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(many_threads_on_many_cpus_are_all_sampled) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
