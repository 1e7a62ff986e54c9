#include "agent/tracking/tracker.h"

#include "agent/escalation/inspector.h"
#include "agent/tracking/checkpoint.h"
#include "agent/tracking/exits.h"
#include "agent/tracking/follow_up.h"
#include "agent/tracking/kills.h"
#include "agent/tracking/measure.h"
#include "agent/tracking/review.h"
#include "lib/base/alloc.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"

#include <string.h>
#include <unistd.h>

/* By then every process has its identity, or has been given up on. */
enum { RESUME_SAMPLES = 4, RESUME_MS = 5000 };

static const enum signal pool_signals[HOST_POOL_COUNT] = { SIGNAL_SLAB, SIGNAL_VMALLOC, SIGNAL_SHARED,
	                                                   SIGNAL_UNACCOUNTED };

static void join_family(struct tracker *tracker, struct watch *watch, const char *key)
{
	if (watch->family)
		watch->family->members--;
	watch->family = families_get(&tracker->families, key);
	watch->family->members++;
}

static void apply_rules(struct tracker *tracker, struct watch *watch)
{
	struct rule_subject subject = watch_subject(watch);
	struct policy policy = rules_resolve(tracker->host->config, &subject);
	/* The sampler grows while it works, within limits of its own, and must not be sampled in turn. */
	policy.ignore |= watch->process && tracker->host->has_own_pids && watch->process->ppid == getpid() &&
	                 text_after(watch->process->name, "memfloor-sampl");
	watch->policy = policies_share(&tracker->policies, policy);
}

static void label_process(struct tracker *tracker, struct process *process)
{
	const struct identity *identity = process->identity;
	if (!process_watch(process)) {
		process->subject.user_data = watch_new(WATCH_PROCESS, NULL);
		process_watch(process)->process = process;
		exits_note_arrival(&tracker->exits, process);
	}
	struct watch *watch = process_watch(process);
	SCOPED char *key = family_key_of_program(identity->service, identity->program);
	/* Its service has changed, so its siblings have too. */
	if (watch->incident && watch->incident->members.count > 1 && !text_equal(watch->family->key, key))
		incident_remove_member(watch->incident, watch);
	join_family(tracker, watch, key);
	watch->role = process->role_hash;
	watch->build = identity->build_id ? (uint32_t)hash_bytes(HASH_START, identity->build_id,
	                                                         strlen(identity->build_id))
	                                  : 0;
	struct family *family = watch->family;
	if (!identity_equal(family->identity, identity)) {
		free(family->identity);
		family->identity = identity_copy(identity);
	}
	memcpy(family->name, process->name, sizeof family->name);
	family->pid = process->pid;
	family->lives_role = family->lives_role ? family->lives_role : watch->role;
	family->uid = process->uid;
	apply_rules(tracker, watch);
}

static void label_cgroup(struct tracker *tracker, struct cgroup *cgroup)
{
	if (!cgroup_watch(cgroup)) {
		cgroup->subject.user_data = watch_new(WATCH_CGROUP, NULL);
		cgroup_watch(cgroup)->cgroup = cgroup;
	}
	SCOPED char *key = xasprintf("cgroup %s", cgroup->path);
	join_family(tracker, cgroup_watch(cgroup), key);
	apply_rules(tracker, cgroup_watch(cgroup));
}

/* On v2 a cgroup without the memory controller is charged to the nearest ancestor that has it. */
static struct cgroup *charged_cgroup(const struct sample *sample, const struct process *process)
{
	struct cgroup *cgroup = sample_find_cgroup(sample, process->identity->cgroup);
	while (cgroup && cgroup->value[CGROUP_usage_bytes] == UNKNOWN && !cgroup->resume_clock_ms)
		cgroup = cgroup->parent;
	return cgroup;
}

static void label_subjects(struct tracker *tracker)
{
	const struct sample *sample = tracker->sample;
	bool cgroups_changed = sample->departed_cgroups.count > 0;
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		cgroups_changed |= cgroup->subject.relabelled;
		if (cgroup->subject.relabelled || tracker->rules_changed)
			label_cgroup(tracker, cgroup);
	}
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (process->identity && (process->subject.relabelled || tracker->rules_changed))
			label_process(tracker, process);
		if (process->identity && (process->subject.relabelled || cgroups_changed))
			process_watch(process)->cgroup = charged_cgroup(sample, process);
	}
	for (size_t i = 0; tracker->rules_changed && i < HOST_POOL_COUNT; i++)
		apply_rules(tracker, tracker->pools[i]);
	tracker->rules_changed = false;
}

static void retire_departed(struct tracker *tracker)
{
	struct sample *sample = tracker->sample;
	for (size_t i = 0; i < sample->departed_processes.count; i++) {
		struct process *process = sample->departed_processes.items[i];
		struct watch *watch = process_watch(process);
		if (!watch)
			continue;
		if (watch->cgroup)
			cgroup_watch(watch->cgroup)->group->departures++;
		exits_add(tracker, watch);
		process->subject.user_data = NULL;
	}
	for (size_t i = 0; i < sample->departed_cgroups.count; i++) {
		const struct subject *subject = &sample->departed_cgroups.items[i]->subject;
		struct watch *watch = subject->user_data;
		if (watch->incident)
			incident_close(watch->incident, sample,
			               subject->is_withdrawn ? OUTCOME_LOST : OUTCOME_REMOVED);
		inspector_forget(tracker->inspector, watch);
		watch->family->members--;
		watch_free(watch);
	}
}

static void finish_resuming(struct tracker *tracker)
{
	struct sample *sample = tracker->sample;
	if (!tracker->first_seq) {
		tracker->first_seq = sample->seq;
		tracker->first_clock_ms = tracker->checkpoint_clock_ms = sample->clock_ms;
	}
	if (!tracker->is_resuming || sample->seq < tracker->first_seq + RESUME_SAMPLES ||
	    sample->clock_ms < tracker->first_clock_ms + RESUME_MS)
		return;
	tracker->is_resuming = false;
	checkpoint_drop_saved(tracker);
	incidents_close_unclaimed(&tracker->incidents, sample);
}

void tracker_update(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->incidents.count; i++)
		tracker->incidents.items[i]->has_lost_member_to_oom = false;
	kills_record(tracker);
	measure_pressure(tracker);
	retire_departed(tracker);
	label_subjects(tracker);
	inspector_collect(tracker);
	measure_all(tracker);
	exits_settle(tracker);
	review_all(tracker);
	follow_up_all(tracker);
	inspector_dispatch(tracker);
	finish_resuming(tracker);
	families_expire(&tracker->families, tracker->sample->time_ms);
}

static bool is_read_often(const struct watch *watch)
{
	return watch->kind == WATCH_PROCESS && watch->process->suspect;
}

void tracker_update_suspects(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->rising.count; i++)
		if (is_read_often(tracker->rising.items[i]))
			measure_process(tracker, tracker->rising.items[i]);
}

bool tracker_has_suspects(const struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->rising.count; i++)
		if (is_read_often(tracker->rising.items[i]))
			return true;
	return false;
}

void tracker_init(struct tracker *tracker, const struct host *host, struct sample *sample, const char *epoch)
{
	*tracker = (struct tracker){
		.host = host,
		.sample = sample,
		.epoch = xstrdup(epoch),
		.whole_host = watch_new(WATCH_HOST, NULL),
		.inspector = inspector_new(),
		.is_resuming = true,
		.rules_changed = true,
	};
	for (size_t i = 0; i < HOST_POOL_COUNT; i++) {
		SCOPED char *key = xasprintf("host %s", signal_names[pool_signals[i]]);
		tracker->pools[i] = watch_new(WATCH_HOST, NULL);
		tracker->pools[i]->group->pool = pool_signals[i];
		join_family(tracker, tracker->pools[i], key);
	}
}

void tracker_free(struct tracker *tracker)
{
	if (!tracker->sample)
		return;
	inspector_free(tracker->inspector);
	for (size_t i = 0; i < tracker->sample->processes.count; i++)
		watch_free(process_watch(tracker->sample->processes.items[i]));
	for (size_t i = 0; i < tracker->sample->cgroups.count; i++)
		watch_free(cgroup_watch(tracker->sample->cgroups.items[i]));
	for (size_t i = 0; i < HOST_POOL_COUNT; i++)
		watch_free(tracker->pools[i]);
	for (size_t i = 0; i < tracker->families.count; i++)
		watch_free(tracker->families.items[i]->lives_watch);
	watch_free(tracker->whole_host);
	exits_free(&tracker->exits);
	incidents_free(&tracker->incidents);
	families_free(&tracker->families);
	policies_free(&tracker->policies);
	checkpoint_drop_saved(tracker);
	free(tracker->rising.items);
	free(tracker->epoch);
}
