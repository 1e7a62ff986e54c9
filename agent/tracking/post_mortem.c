#include "agent/tracking/post_mortem.h"

#include "agent/tracking/describe.h"
#include "lib/base/text.h"

#include <math.h>
#include <sys/param.h>

static const char *victim_cgroup(const struct oom_kill *kill)
{
	const struct identity *identity = kill->process ? kill->process->identity : NULL;
	return kill->victim_cgroup ? kill->victim_cgroup : identity ? identity->cgroup : NULL;
}

/* Where the kernel did not say, the limit was the one with the least room. NULL stands for the host's. */
static const struct cgroup *tightest_cgroup(const struct sample *sample, const struct oom_kill *kill)
{
	const struct cgroup *tightest = NULL;
	int64_t least = kill->limit == OOM_LIMIT_CGROUP ? INT64_MAX : sample->host[HOST_mem_available_bytes];
	for (const struct cgroup *cgroup = sample_find_any_cgroup(sample, victim_cgroup(kill)); cgroup;
	     cgroup = cgroup->parent) {
		const int64_t *value = cgroup->value;
		if (value[CGROUP_limit_bytes] == UNKNOWN)
			continue;
		int64_t room = value[CGROUP_limit_bytes] - or_zero(value[CGROUP_anon_bytes]) -
		               or_zero(value[CGROUP_shmem_bytes]) - or_zero(value[CGROUP_kernel_bytes]);
		if (room < least) {
			least = room;
			tightest = cgroup;
		}
	}
	return tightest;
}

struct hit_limit {
	const char *kind, *cgroup;
	int64_t bytes;
};

static struct hit_limit find_limit(const struct sample *sample, const struct oom_kill *kill)
{
	if (kill->limit == OOM_LIMIT_NODES)
		return (struct hit_limit){ "nodes", NULL, UNKNOWN };
	const struct cgroup *cgroup = kill->limit == OOM_LIMIT_HOST ? NULL
	                              : kill->limit_cgroup
	                                      ? sample_find_any_cgroup(sample, kill->limit_cgroup)
	                                      : tightest_cgroup(sample, kill);
	if (cgroup || kill->limit == OOM_LIMIT_CGROUP)
		return (struct hit_limit){ "cgroup", cgroup ? cgroup->path : kill->limit_cgroup,
			                   cgroup && kill->limit_bytes == UNKNOWN
			                           ? cgroup->value[CGROUP_limit_bytes]
			                           : kill->limit_bytes };
	int64_t ram = sample->host[HOST_mem_total_bytes];
	return (struct hit_limit){ "host", NULL,
		                   ram == UNKNOWN ? UNKNOWN
		                                  : ram + or_zero(sample->host[HOST_swap_total_bytes]) };
}

static json_t *describe_victim(const struct sample *sample, const struct oom_kill *kill)
{
	const struct process *process = kill->process;
	const struct identity *identity = process ? process->identity : NULL;
	return json_pack("{si so so so so}", "pid", kill->pid, "name", json_text(kill->name), "service",
	                 json_text(identity ? identity->service : NULL), "cgroup",
	                 json_text(victim_cgroup(kill)), "bytes",
	                 json_known(process ? growers_process_bytes(sample, process) : kill->anon_bytes));
}

static json_t *describe_grower(const struct sample *sample, const struct grower *grower, bool is_first)
{
	const struct incident *incident = growers_incident(grower->watch);
	json_t *out = grower->watch
	                      ? json_object()
	                      : json_pack("{ss si so sn sn sn sn}", "kind", "process", "pid",
	                                  grower->process->pid, "name", json_text(grower->process->name),
	                                  "service", "program", "cgroup", "start_ticks");
	if (grower->watch)
		describe_subject(out, grower->watch);
	else
		describe_origin(out, NULL);
	json_object_set_new(out, "signal", json_string(signals[grower->signal].name));
	json_object_set_new(out, "bytes", json_integer(llround(grower->bytes)));
	json_object_set_new(out, "growth_bytes", json_integer(llround(grower->growth_bytes)));
	json_object_set_new(out, "since", describe_time(sample, grower->since_clock_ms));
	json_object_set_new(out, "incident", json_known(incident ? incident->id : UNKNOWN));
	json_t *diagnosis = incident && is_first ? json_object_get(incident->record, "diagnosis") : NULL;
	json_object_set(out, "diagnosis", diagnosis ? diagnosis : json_null());
	return out;
}

static void word_kill(struct buffer *text, const struct oom_kill *kill, int64_t bytes, struct hit_limit limit)
{
	buffer_printf(text, "The OOM killer %sended %s (pid %d", kill->is_inferred ? "most likely " : "",
	              kill->name, kill->pid);
	if (bytes != UNKNOWN)
		buffer_printf(text, ", %s", size_format((double)bytes).text);
	if (text_equal(limit.kind, "cgroup"))
		buffer_printf(text, ") when cgroup %s reached its limit", limit.cgroup ? limit.cgroup : "?");
	else
		buffer_printf(text, ") when %s ran out of memory",
		              text_equal(limit.kind, "host") ? "the host" : "its NUMA nodes");
	if (limit.bytes != UNKNOWN)
		buffer_printf(text, " (%s)", size_format((double)limit.bytes).text);
	buffer_puts(text, ". ");
}

static void word_cause(struct buffer *text, const struct sample *sample, const struct oom_kill *kill,
                       const struct grower *grower, const json_t *described)
{
	const char *name = json_text_at(described, "name", "?");
	if (!grower->process)
		buffer_printf(text, "What had been growing is not a process: %s of %s had grown",
		              signals[grower->signal].name,
		              grower->watch->kind == WATCH_HOST ? "the host" : name);
	else if (grower->process != kill->process)
		buffer_printf(text, "What had been growing most is another process: %s (pid %d) had grown",
		              name, grower->process->pid);
	else
		buffer_puts(text, "It had itself grown");
	buffer_printf(text, " by %s in %s.", size_format(grower->growth_bytes).text,
	              duration_format(MAX(sample->clock_ms - grower->since_clock_ms, SECOND_MS)).text);
}

json_t *post_mortem_make(const struct tracker *tracker, const struct oom_kill *kill, struct growers *growers)
{
	const struct sample *sample = tracker->sample;
	struct hit_limit limit = find_limit(sample, kill);
	bool has_scope = limit.cgroup || !text_equal(limit.kind, "cgroup");
	*growers = has_scope ? growers_find(tracker, kill->process, limit.cgroup, or_zero(limit.bytes))
	                     : (struct growers){ 0 };
	json_t *growing = json_array();
	for (size_t i = 0; i < growers->count; i++)
		json_array_append_new(growing, describe_grower(sample, &growers->items[i], i == 0));

	SCOPED_BUFFER text = { 0 };
	int64_t bytes = kill->process ? growers_process_bytes(sample, kill->process) : kill->anon_bytes;
	word_kill(&text, kill, bytes, limit);
	if (!kill->process)
		buffer_puts(&text, "It had only just started. ");
	if (growers->count)
		word_cause(&text, sample, kill, &growers->items[0], json_array_get(growing, 0));
	else
		buffer_puts(&text, "Nothing was seen growing before that.");
	return json_pack("{so so ss si so s{ss so so} so}", "time", json_seconds(sample->time_ms), "summary",
	                 json_text(text.data), "source", kill->is_inferred ? "counters" : "kernel log",
	                 "kills", 1, "victim", describe_victim(sample, kill), "limit", "kind", limit.kind,
	                 "name", json_text(limit.cgroup), "size", json_known(limit.bytes), "growing",
	                 growing);
}
