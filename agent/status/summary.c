#include "agent/status/summary.h"

#include "agent/escalation/inspector.h"
#include "agent/host/protection.h"
#include "agent/status/listing.h"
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
static char *describe_warming(const struct config *config, int count)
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
		*ARRAY_PUSH(&spots) = describe_warming(&agent->config, tracker->processes.warming);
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
	status->under_pressure = agent->pressure.under_pressure;
	status->protection = RECORD_NEW(protection);
	*status->protection = (struct protection){ protection_has_locked_memory(), agent->oom_last_choice,
		                                   agent->pressure.trigger_fd >= 0 };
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
	listing_fill(snapshot, &agent->tracker);
	snapshot->victims = victims_copy(&agent->victims);
	return snapshot;
}
