#include "collectors/collection.h"

#include "collectors/roots.h"
#include "lib/base/alloc.h"

#include <errno.h>
#include <string.h>

enum { MAX_BACK_OFF_DOUBLINGS = 5 };

const char *const collector_state_names[COLLECTOR_STATE_COUNT] = { "ok",          "partial", "disabled",
	                                                           "unsupported", "denied",  "failed" };

static enum collector_state state_of(int code)
{
	switch (code) {
	case 0:
		return COLLECTOR_STATE_OK;
	case COLLECTOR_PARTIAL:
		return COLLECTOR_STATE_PARTIAL;
	case -EOPNOTSUPP:
		return COLLECTOR_STATE_DISABLED;
	case -ENOENT:
		return COLLECTOR_STATE_UNSUPPORTED;
	case -EACCES:
	case -EPERM:
		return COLLECTOR_STATE_DENIED;
	default:
		return COLLECTOR_STATE_FAILED;
	}
}

static void run_close(struct collector_run *run)
{
	if (run->is_open && run->collector->close)
		run->collector->close(run->private_state);
	run->private_state = NULL;
	run->is_open = false;
}

static int open_and_read(struct collection *collection, struct collector_run *run, struct error *err)
{
	const struct collector *collector = run->collector;
	if (config_collector(collection->host.config, collector->name) == TOGGLE_OFF)
		return error_set(err, -EOPNOTSUPP, "collectors.%s is off", collector->name);
	if (!run->is_open && collector->open) {
		int code = collector->open(&collection->host, &run->private_state, err);
		if (code < 0)
			return code;
	}
	run->is_open = true;
	return collector->read(&collection->host, run->private_state, &collection->sample, err);
}

static void run_once(struct collection *collection, struct collector_run *run)
{
	run->state_is_new = false;
	if (run->samples_to_skip > 0) {
		run->samples_to_skip--;
		return;
	}
	int code = open_and_read(collection, run, &run->reason);
	run->state_is_new = state_of(code) != run->state;
	run->state = state_of(code);
	if (code == 0)
		run->reason.message[0] = '\0';
	if (code >= 0) {
		run->failures = 0;
		return;
	}
	run_close(run);
	if (run->collector->withdraw)
		run->collector->withdraw(&collection->sample);
	run->samples_to_skip = (1 << run->failures) - 1;
	run->failures += run->failures < MAX_BACK_OFF_DOUBLINGS;
}

int collection_open(struct collection *collection, const struct config *config, struct error *err)
{
	*collection = (struct collection){ 0 };
	while (collectors[collection->run_count])
		collection->run_count++;
	collection->runs = xcalloc(collection->run_count, sizeof *collection->runs);
	for (size_t i = 0; i < collection->run_count; i++)
		collection->runs[i].collector = collectors[i];
	return roots_open(&collection->host, config, err);
}

void collection_restart(struct collection *collection)
{
	for (size_t i = 0; i < collection->run_count; i++) {
		run_close(&collection->runs[i]);
		collection->runs[i].failures = collection->runs[i].samples_to_skip = 0;
	}
}

void collection_close(struct collection *collection)
{
	if (!collection->runs)
		return;
	collection_restart(collection);
	roots_close(&collection->host);
	sample_free(&collection->sample);
	free(collection->runs);
	*collection = (struct collection){ 0 };
}

void collection_read(struct collection *collection, int64_t time_ms, int64_t clock_ms)
{
	struct sample *sample = &collection->sample;
	sample->seq++;
	sample->time_ms = time_ms;
	sample->clock_ms = clock_ms;
	sample->interval_ms = collection->host.config->interval_ms;
	sample->pmc_count = 0;
	values_forget(sample->host, HOST_FIELD_COUNT);
	for (size_t i = 0; i < collection->run_count; i++)
		run_once(collection, &collection->runs[i]);
	file_cache_end_round(collection->host.files);

	/* Several collectors fill in a cgroup, so only now is it known whether it changed. */
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		cgroup->subject.changed |= memcmp(cgroup->previous, cgroup->value, sizeof cgroup->value) != 0;
		memcpy(cgroup->previous, cgroup->value, sizeof cgroup->value);
	}
}

void collection_read_suspects(struct collection *collection, int64_t clock_ms)
{
	collection->sample.clock_ms = clock_ms;
	for (size_t i = 0; i < collection->run_count; i++) {
		struct collector_run *run = &collection->runs[i];
		if (run->is_open && run->collector->read_suspects)
			run->collector->read_suspects(&collection->host, run->private_state,
			                              &collection->sample);
	}
}
