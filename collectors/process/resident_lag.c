#include "collectors/process/resident_lag.h"

#include "collectors/iterator/iterator.h"
#include "lib/base/keyed.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* More than one of each, since the agent's other threads take pages too. */
enum { MOST_BATCHES = 4, EXACT_STEPS = 3 };

static int64_t batch_pages(int cpus)
{
	return MAX(32, 2 * cpus);
}

/* Before Linux 6.2 the size moves in steps too, but of another height, and only a thread holds any back. */
int64_t resident_lag_pages(int cpus, page_toucher *touch, void *context)
{
	int64_t batch = batch_pages(cpus), last = touch(context), exact_steps = 0;
	bool has_moved = false;
	for (int64_t i = 0; i < MOST_BATCHES * batch; i++) {
		int64_t pages = touch(context);
		if (pages == UNKNOWN || last == UNKNOWN)
			return 0;
		exact_steps = pages == last + 1 ? exact_steps + 1 : 0;
		if (exact_steps == EXACT_STEPS)
			return 0;
		if (pages == last + batch)
			return batch * cpus;
		has_moved |= pages != last;
		last = pages;
	}
	/* A thread that keeps changing its CPU fills no batch. */
	return has_moved ? 0 : batch * cpus;
}

static int64_t touch_next_page(void *context)
{
	static const struct key keys[] = { { "RssAnon", 0 }, { NULL, 0 } };
	volatile char **next = context;
	**next = 1;
	*next += getpagesize();
	int64_t bytes = UNKNOWN;
	keyed_read(AT_FDCWD, "/proc/self/status", keys, &bytes);
	return bytes == UNKNOWN ? UNKNOWN : bytes / getpagesize();
}

int64_t resident_lag_measure(void)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	size_t bytes = (size_t)((MOST_BATCHES * batch_pages(cpus) + 1) * getpagesize());
	char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (pages == MAP_FAILED)
		return 0;
	madvise(pages, bytes, MADV_NOHUGEPAGE);
	volatile char *next = pages;
	int64_t lag_pages = resident_lag_pages(cpus, touch_next_page, (void *)&next);
	munmap(pages, bytes);
	return lag_pages * getpagesize();
}

bool resident_size_lags(const struct sample *sample, const struct process *process)
{
	return sample->resident_lag_bytes > 0 &&
	       (sample->why_not_bpf || process->value[PROCESS_threads] > ITERATOR_MAX_THREADS);
}
