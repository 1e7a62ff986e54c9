#include "agent/thinner.h"

#include "agent/host/own_heap.h"
#include "lib/base/alloc.h"
#include "lib/base/thread.h"
#include "lib/history/thinning.h"

#include <sys/resource.h>

enum { LOWEST_PRIORITY = 19 };

struct thinner {
	const struct store *store;
	struct thinning_order order;
	pthread_t thread;
	atomic_bool is_cancelled, is_done;
	int code;
	struct segment_range made;
	struct error err;
};

static void *run(void *argument)
{
	struct thinner *thinner = argument;
	/* On Linux this is the thread's own. */
	setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
	struct own_heap heap = own_heap_unlock();
	thinner->code = thinning_run(thinner->store, &thinner->order, &thinner->is_cancelled, &thinner->made,
	                             &thinner->err);
	own_heap_trim(heap);
	thinner->is_done = true;
	return NULL;
}

struct thinner *thinner_start(const struct store *store, const struct thinning_order *order)
{
	struct thinner *thinner = xcalloc(1, sizeof *thinner);
	thinner->store = store;
	thinner->order = *order;
	if (thread_start(&thinner->thread, "thinner", run, thinner) == 0)
		return thinner;
	free(thinner);
	return NULL;
}

bool thinner_is_done(const struct thinner *thinner)
{
	return thinner->is_done;
}

int thinner_finish(struct thinner *thinner, struct segment_range *made, struct error *err)
{
	SCOPED struct thinner *owned = thinner;
	owned->is_cancelled = true;
	pthread_join(owned->thread, NULL);
	*made = owned->made;
	*err = owned->err;
	return owned->code;
}
