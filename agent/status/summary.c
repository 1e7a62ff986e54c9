#include "agent/status/summary.h"

#include "agent/escalation/inspector.h"
#include "detectors/rise.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static void describe_collectors(struct agent_status *status, const struct collection *collection)
{
	for (const struct collector_run *run = collection->runs;
	     run < collection->runs + collection->run_count; run++)
		*LIST_ADD(&status->collectors, collector_status) =
			(struct collector_status){ xstrdup(run->collector->name),
			                           xstrdup(collector_state_names[run->state]),
			                           error_text(&run->reason) };
}

static struct store_status *describe_store(const struct agent *agent)
{
	struct writer_status writer = writer_status(agent->writer);
	struct store_status *store = RECORD_NEW(store_status);
	store->path = xstrdup(agent->store.path);
	store->bytes = (double)writer.used_bytes;
	store->max_bytes = (double)(writer.budget.total_bytes ? writer.budget.total_bytes
	                                                      : agent->config.store_max_bytes);
	store->lost_samples = (double)writer.lost_samples;
	store->error = error_text(&writer.failure);
	return store;
}

/* With a long interval, what the detector waits for is samples rather than time. */
static char *word_warming(const struct config *config, int count)
{
	if ((RISE_MIN_POINTS - 1) * config->interval_ms > config->min_duration_ms)
		return xasprintf(
			"%d of the processes have been watched for fewer than %d samples, at one every %s",
			count, RISE_MIN_POINTS, duration_format(config->interval_ms).text);
	return xasprintf("%d of the processes have been watched for less than %s", count,
	                 duration_format(config->min_duration_ms).text);
}

/* "No leaks" holds only for what could be seen. */
static struct text_list describe_blind_spots(const struct agent *agent)
{
	const struct collection *collection = &agent->collection;
	const struct tracker *tracker = &agent->tracker;
	struct text_list spots = { 0 };
	if (tracker->processes.warming)
		*ARRAY_PUSH(&spots) = word_warming(&agent->config, tracker->processes.warming);
	if (tracker->processes.ignored)
		*ARRAY_PUSH(&spots) =
			xasprintf("a rule ignores %d of the processes", tracker->processes.ignored);
	if (collection->sample.hidden_by)
		*ARRAY_PUSH(&spots) = xstrdup(collection->sample.hidden_by);
	for (const struct collector_run *run = collection->runs;
	     run < collection->runs + collection->run_count; run++)
		if (run->state != COLLECTOR_STATE_OK && !run->collector->is_only_context &&
		    !text_equal(run->reason.message, collection->sample.hidden_by))
			*ARRAY_PUSH(&spots) = xasprintf("%s: %s", run->collector->name, run->reason.message);
	size_t slowed = inspector_count_slowed(tracker->inspector);
	if (slowed)
		*ARRAY_PUSH(&spots) =
			xasprintf("the %zu least urgent suspects are inspected less often", slowed);
	if (tracker->recent_kills.count == MAX_RECENT_KILLS)
		*ARRAY_PUSH(&spots) = xasprintf("%d OOM victims that did not leak have had an incident "
		                                "lately, so further ones are only events",
		                                MAX_RECENT_KILLS);
	return spots;
}

static int count_programs(const struct families *families)
{
	int count = 0;
	for (size_t i = 0; i < families->count; i++)
		count += families->items[i]->processes > 0;
	return count;
}

static struct process_counts *count_processes(const struct sample *sample, const struct tracker *tracker)
{
	struct process_counts *counts = RECORD_NEW(process_counts);
	counts->seen = (double)sample->processes.count;
	counts->programs = count_programs(&tracker->families);
	counts->judged = tracker->processes.judged;
	counts->warming = tracker->processes.warming;
	counts->ignored = tracker->processes.ignored;
	counts->by_bpf = !sample->why_not_bpf;
	counts->by_proc_because = text_copy(sample->why_not_bpf);
	return counts;
}

static struct agent_status *describe_status(const struct agent *agent)
{
	const struct sample *sample = &agent->collection.sample;
	struct agent_status *status = RECORD_NEW(agent_status);
	status->version = xstrdup(PACKAGE_VERSION);
	status->pid = getpid();
	status->started_ms = agent->started_ms;
	status->time_ms = sample->time_ms;
	status->interval_seconds = (double)sample->interval_ms / SECOND_MS;
	status->samples = (double)agent->samples;
	status->url = text_copy(agent->network.url[0] ? agent->network.url : NULL);
	status->reload_error = error_text(&agent->reload_failure);
	status->under_pressure = agent->pressure.is_pressed;
	status->protection = RECORD_NEW(protection);
	*status->protection =
		(struct protection){ agent->is_resident, agent->is_spared, agent->pressure.trigger_fd >= 0 };
	status->store = describe_store(agent);
	status->processes = count_processes(sample, &agent->tracker);
	status->cgroups = (double)sample->cgroups.count;
	describe_collectors(status, &agent->collection);
	status->blind_spots = describe_blind_spots(agent);
	responder_describe(&agent->responder, status);
	SCOPED struct tracked_incident **ranked = incidents_ranked(&agent->tracker.incidents);
	for (size_t i = 0; ranked[i]; i++)
		*ARRAY_PUSH(&status->leaks) = record_retain(ranked[i]->record);
	return status;
}

struct ranked {
	const void *item;
	struct urgency urgency;
	int64_t bytes;
};

struct ranking {
	struct ranked *items;
	size_t count, capacity;
};

/* Those with incidents come first, and then the largest. */
static int by_rank(const void *a, const void *b)
{
	const struct ranked *first = a, *second = b;
	int order = urgency_compare(first->urgency, second->urgency);
	return order ? order : (first->bytes < second->bytes) - (first->bytes > second->bytes);
}

/* Gives how many of the first are to be listed. */
static size_t rank(struct ranking *ranking)
{
	if (ranking->count > MAX_LISTED)
		qsort(ranking->items, ranking->count, sizeof *ranking->items, by_rank);
	return MIN(ranking->count, MAX_LISTED);
}

/* A service also leaks when its cgroup does. */
static struct urgency urgency_of_program(const struct family *family)
{
	const struct cgroup *cgroup = process_watch(family->largest)->cgroup;
	return urgency_max(family->urgency, tracked_urgency(cgroup ? cgroup_watch(cgroup)->incident : NULL));
}

static int by_service(const void *a, const void *b)
{
	return strcmp(((const struct listed_service *)a)->identity->service,
	              ((const struct listed_service *)b)->identity->service);
}

/* The gauges of a service that is listed hold all of its programs, listed or not. */
static void add_to_service(struct snapshot *snapshot, const struct family *family)
{
	struct listed_service key;
	key.identity = family->largest->identity;
	struct listed_service *service =
		bsearch(&key, snapshot->services.items, snapshot->services.count, sizeof key, by_service);
	if (!service)
		return;
	service->processes += family->processes;
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_GAUGE && family->totals[i] != UNKNOWN)
			service->value[i] = or_zero(service->value[i]) + family->totals[i];
}

static void list_services(struct snapshot *snapshot, const struct families *families)
{
	struct ranking ranking = { 0 };
	for (size_t i = 0; i < families->count; i++) {
		const struct family *family = families->items[i];
		if (family->processes)
			*ARRAY_PUSH(&ranking) = (struct ranked){ family, urgency_of_program(family),
				                                 family->totals[PROCESS_anon_bytes] };
	}
	size_t listed = rank(&ranking);
	for (size_t i = 0; i < listed; i++) {
		const struct family *family = ranking.items[i].item;
		struct listed_service *service = ARRAY_PUSH(&snapshot->services);
		service->identity = identity_share(family->largest->identity);
		service->processes = family->processes;
		memcpy(service->value, family->totals, sizeof service->value);
	}
	if (listed < ranking.count)
		qsort(snapshot->services.items, listed, sizeof *snapshot->services.items, by_service);
	for (size_t i = listed; i < ranking.count; i++)
		add_to_service(snapshot, ranking.items[i].item);
	free(ranking.items);
}

static void list_cgroups(struct snapshot *snapshot, const struct cgroup_list *cgroups)
{
	struct ranking ranking = { 0 };
	for (size_t i = 0; i < cgroups->count; i++) {
		const struct cgroup *cgroup = cgroups->items[i];
		*ARRAY_PUSH(&ranking) = (struct ranked){ cgroup, cgroup_watch(cgroup)->family->urgency,
			                                 cgroup->value[CGROUP_usage_bytes] };
	}
	for (size_t i = 0, count = rank(&ranking); i < count; i++) {
		const struct cgroup *cgroup = ranking.items[i].item;
		struct listed_cgroup *listed = ARRAY_PUSH(&snapshot->cgroups);
		listed->path = xstrdup(cgroup->path);
		memcpy(listed->value, cgroup->value, sizeof listed->value);
	}
	free(ranking.items);
}

static void list_devices(struct snapshot *snapshot, const struct sample *sample)
{
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++) {
		for (size_t i = 0; i < sample->devices[kind].count; i++)
			*ARRAY_PUSH(&snapshot->devices[kind]) = device_copy(sample->devices[kind].items[i]);
		snapshot->omitted_devices[kind] = sample->omitted_devices[kind].count;
	}
}

struct snapshot *summary_make(const struct agent *agent)
{
	const struct sample *sample = &agent->collection.sample;
	struct snapshot *snapshot = xcalloc(1, sizeof *snapshot);
	snapshot->awake_ms = clock_awake_ms();
	snapshot->interval_ms = sample->interval_ms;
	snapshot->status = describe_status(agent);
	memcpy(snapshot->host, sample->host, sizeof snapshot->host);
	snapshot->pmcs = xmemdup(sample->pmcs, sample->pmc_count * sizeof *sample->pmcs);
	snapshot->pmc_count = sample->pmc_count;
	list_services(snapshot, &agent->tracker.families);
	list_cgroups(snapshot, &sample->cgroups);
	list_devices(snapshot, sample);
	snapshot->victims = victims_copy(&agent->victims);
	return snapshot;
}
