#include "agent/tracking/post_mortem.h"

#include "agent/tracking/describe.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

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

static struct hit_limit *find_limit(const struct sample *sample, const struct oom_kill *kill)
{
	struct hit_limit *limit = RECORD_NEW(hit_limit);
	limit->kind = LIMIT_NODES;
	if (kill->limit == OOM_LIMIT_NODES)
		return limit;
	const struct cgroup *cgroup = NULL;
	if (kill->limit != OOM_LIMIT_HOST)
		cgroup = kill->limit_cgroup ? sample_find_any_cgroup(sample, kill->limit_cgroup)
		                            : tightest_cgroup(sample, kill);
	if (cgroup || kill->limit == OOM_LIMIT_CGROUP) {
		limit->kind = LIMIT_CGROUP;
		limit->name = text_copy(cgroup ? cgroup->path : kill->limit_cgroup);
		limit->size = cgroup && kill->limit_bytes == UNKNOWN ? cgroup->value[CGROUP_limit_bytes]
		                                                     : kill->limit_bytes;
	} else {
		limit->kind = LIMIT_HOST;
		limit->size = plus_optional(sample->host[HOST_mem_total_bytes],
		                            sample->host[HOST_swap_total_bytes]);
	}
	return limit;
}

static struct oom_victim *describe_victim(const struct sample *sample, const struct oom_kill *kill)
{
	const struct process *process = kill->process;
	struct oom_victim *victim = RECORD_NEW(oom_victim);
	victim->pid = kill->pid;
	victim->name = xstrdup(kill->name);
	victim->service = text_copy(process && process->identity ? process->identity->service : NULL);
	victim->cgroup = text_copy(victim_cgroup(kill));
	victim->bytes = process ? growers_process_bytes(sample, process) : kill->anon_bytes;
	return victim;
}

static void add_grower(struct grower_list *growing, const struct sample *sample,
                       const struct rising_subject *rising)
{
	const struct tracked_incident *incident = watch_incident(rising->watch);
	struct grower *grower = LIST_ADD(growing, grower);
	if (rising->watch) {
		describe_subject(&grower->subject, rising->watch);
	} else {
		grower->subject.kind = SUBJECT_PROCESS;
		grower->subject.pid = rising->process->pid;
		grower->subject.name = xstrdup(rising->process->name);
	}
	grower->signal = rising->signal;
	grower->bytes = rising->bytes;
	grower->growth_bytes = rising->growth_bytes;
	grower->since_ms = describe_time(sample, rising->since_clock_ms);
	grower->incident = incident ? incident->id : UNKNOWN;
	if (incident && growing->count == 1)
		grower->diagnosis = record_retain(incident->record->diagnosis);
}

static void explain_kill(struct buffer *text, const struct oom_kill *kill, int64_t bytes,
                         const struct hit_limit *limit)
{
	buffer_printf(text, "The OOM killer %sended %s (pid %d", kill->is_inferred ? "most likely " : "",
	              kill->name, kill->pid);
	if (bytes != UNKNOWN)
		buffer_printf(text, ", %s", size_format((double)bytes).text);
	if (limit->kind == LIMIT_CGROUP)
		buffer_printf(text, ") when cgroup %s reached its limit", text_or(limit->name, "?"));
	else
		buffer_printf(text, ") when %s ran out of memory",
		              limit->kind == LIMIT_HOST ? "the host" : "its NUMA nodes");
	if (limit->size != UNKNOWN)
		buffer_printf(text, " (%s)", size_format((double)limit->size).text);
	buffer_puts(text, ". ");
}

static void explain_cause(struct buffer *text, const struct sample *sample, const struct oom_kill *kill,
                          const struct rising_subject *grower, const char *name)
{
	if (!grower->process)
		buffer_printf(text, "What had been growing is not a process: %s of %s had grown",
		              signal_names[grower->signal],
		              grower->watch->kind == WATCH_HOST ? "the host" : name);
	else if (grower->process != kill->process)
		buffer_printf(text, "What had been growing most is another process: %s (pid %d) had grown",
		              name, grower->process->pid);
	else
		buffer_puts(text, "It had itself grown");
	buffer_printf(text, " by %s in %s.", size_format(grower->growth_bytes).text,
	              duration_format(MAX(sample->clock_ms - grower->since_clock_ms, SECOND_MS)).text);
}

struct post_mortem *post_mortem_make(const struct tracker *tracker, const struct oom_kill *kill,
                                     struct growers *growers)
{
	const struct sample *sample = tracker->sample;
	struct post_mortem *post_mortem = RECORD_NEW(post_mortem);
	const struct hit_limit *limit = post_mortem->limit = find_limit(sample, kill);
	bool has_scope = limit->name || limit->kind != LIMIT_CGROUP;
	*growers = has_scope ? growers_find(tracker, kill->process, limit->name, or_zero(limit->size))
	                     : (struct growers){ 0 };
	for (size_t i = 0; i < growers->count; i++)
		add_grower(&post_mortem->growing, sample, &growers->items[i]);
	post_mortem->time_ms = sample->time_ms;
	post_mortem->source = xstrdup(kill->is_inferred ? "counters" : "kernel log");
	post_mortem->kills = 1;
	post_mortem->victim = describe_victim(sample, kill);

	struct buffer text = { 0 };
	explain_kill(&text, kill, post_mortem->victim->bytes, limit);
	if (!kill->process)
		buffer_puts(&text, "It had only just started. ");
	if (growers->count)
		explain_cause(&text, sample, kill, &growers->items[0],
		              post_mortem->growing.items[0]->subject.name);
	else
		buffer_puts(&text, "Nothing was seen growing before that.");
	post_mortem->summary = buffer_take(&text);
	return post_mortem;
}
