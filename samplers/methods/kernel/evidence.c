#include "samplers/methods/kernel/evidence.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/finding.h"
#include "samplers/methods/kernel/origins.h"

#include <inttypes.h>
#include <math.h>

/* Less can be the slabs that each CPU keeps at hand. */
#define LEAST_GROWTH_BYTES (128 * KIB)
/* Of the growth: for all findings together, and for one beside the others. */
static const double MIN_EXPLAINED_SHARE = 0.15, MIN_FINDING_SHARE = 0.05;

/* The name of a merged cache is that of its first user, who may have nothing to do with its growth. */
static char *describe_cache(const struct caches *caches, const char *name)
{
	if (!name)
		return xstrdup("kmalloc's large blocks");
	SCOPED char *path = xasprintf("kernel/slab/%s/aliases", name);
	int64_t others = 0;
	file_read_number(caches->sys_fd, path, &others);
	return xasprintf("the slab cache %s%s", name,
	                 others > 0 ? ", which several kinds of object share" : "");
}

static struct finding *add_finding(struct finding_list *findings, const struct cache_group *group,
                                   double rate, double object_bytes)
{
	struct finding *finding = finding_add(findings, AREA_KERNEL, rate);
	finding->region = text_copy(cache_group_name(group));
	if (object_bytes > 0) {
		finding->block_bytes = round(object_bytes);
		finding->blocks_per_hour = round(rate * SECONDS_PER_HOUR / object_bytes);
	}
	return finding;
}

static void add_culprit(struct finding_list *findings, struct origins *origins,
                        const struct cache_group *group, const char *cache, const struct culprit *culprit)
{
	struct finding *finding =
		add_finding(findings, group, culprit->bytes_per_second, culprit->object_bytes);
	size_t own_frame;
	struct stack_frame_list stack = origins_stack(origins, culprit, &own_frame);
	finding_set_stack(finding, BASIS_ALLOCATED, stack, own_frame);
	finding->samples = (double)culprit->samples;
	finding->process = text_copy(culprit->process);
	finding->cgroup = text_copy(culprit->cgroup);
	finding->pid = culprit->pid ? culprit->pid : UNKNOWN;
	SCOPED_BUFFER origin = { 0 };
	if (stack.count) {
		SCOPED char *place = frame_text(finding_own_frame(finding));
		buffer_printf(&origin, " in %s", place);
	}
	if (culprit->pid)
		buffer_printf(&origin, " for %s (pid %" PRId64 ")", culprit->process, culprit->pid);
	else if (culprit->process)
		buffer_printf(&origin, " for processes named %s", culprit->process);
	if (culprit->cgroup && !text_equal(culprit->cgroup, "/"))
		buffer_printf(&origin, " of %s", path_base(culprit->cgroup));
	finding_summarise(finding, "The kernel keeps %s/h that it allocates%s, as objects of %s in %s",
	                  finding_rate_text(finding).text, origin.data,
	                  diagnosis_block_size(culprit->object_bytes).text, cache);
	finding->remedy = xasprintf(
		"%s, the leak is the kernel's or a module's: report it with this stack.",
		culprit->process
			? "See whether that program releases what it asks the kernel for here. If it does"
		: culprit->has_processes
			? "No one process could be singled out. If none is meant to keep these objects"
			: "No process is known to ask for these objects. If nothing is meant to keep them");
}

/* A short trace can fall between the bursts of a leak, and then holds only what is innocent. */
static bool grew_while_traced(const struct cache_group *group, double until_s, double rate)
{
	const struct timed_value *first = group->bytes.items, *last = first + group->bytes.count - 1;
	if (group->traced_from_s <= 0 ||
	    until_s - group->traced_from_s >= (last->time_s - first->time_s) * 2 / 3)
		return group->traced_from_s > 0;
	struct readings during = { 0 };
	for (const struct timed_value *point = first; point <= last; point++)
		if (point->time_s >= group->traced_from_s && point->time_s <= until_s)
			readings_add(&during, point->time_s, point->value);
	struct rise rise = rise_judge(&during);
	free(during.items);
	return rise.is_steady && rise.rate >= rate / 2;
}

static void explain_growth(struct finding_list *findings, struct kernel_evidence *evidence,
                           struct origins *origins, const struct cache_group *group, double rate,
                           const char *cgroup)
{
	SCOPED struct survivor *survivors = xcalloc(evidence->survivors.count + 1, sizeof *survivors);
	double span_s = evidence->traced_until_s - group->traced_from_s;
	size_t count = 0;
	bool is_traced = grew_while_traced(group, evidence->traced_until_s, rate);
	for (size_t i = 0; is_traced && i < evidence->survivors.count; i++) {
		const struct kmem_allocation *allocation = &evidence->survivors.items[i];
		double age_share = ((double)allocation->time_ns / 1e9 - group->traced_from_s) / span_s;
		if (age_share < 0 || caches_group_of(&evidence->caches, allocation) != group)
			continue;
		survivors[count] = origins_describe(origins, allocation);
		survivors[count++].age_share = age_share;
	}
	struct culprits culprits = culprits_find(survivors, count, span_s, rate);
	SCOPED char *cache = describe_cache(&evidence->caches, cache_group_name(group));
	for (size_t i = 0; i < culprits.count; i++) {
		const struct culprit *culprit = &culprits.items[i];
		if (!cgroup || (culprit->cgroup && cgroup_is_within(culprit->cgroup, cgroup)))
			add_culprit(findings, origins, group, cache, culprit);
		evidence->hides_process |= culprit->has_processes && !culprit->process;
	}
	/* A cache is the whole host's, so its growth alone says nothing of a cgroup. */
	if (!culprits.count && !cgroup) {
		struct finding *finding = add_finding(findings, group, rate, (double)group->object_bytes);
		finding_summarise(finding, "The kernel gains %s/h in %s", finding_rate_text(finding).text,
		                  cache);
	}
	free(culprits.items);
}

static int compare_rates(const void *left, const void *right)
{
	double a = finding_rate(*(struct finding *const *)left),
	       b = finding_rate(*(struct finding *const *)right);
	return (a < b) - (a > b);
}

struct finding_list kernel_findings(struct kernel_evidence *evidence, const char *cgroup, double known_rate)
{
	const struct caches *caches = &evidence->caches;
	struct origins origins = { evidence->trace, caches->proc_fd, caches->sys_fd };
	struct finding_list findings = { 0 };
	double growth = 0, explained = 0;
	for (const struct cache_group *group = caches->items; group < caches->items + caches->count;
	     group++) {
		double rate =
			cache_group_gain(group) > 0 ? rise_steady_rate(&group->bytes, LEAST_GROWTH_BYTES) : 0;
		if (rate > 0)
			explain_growth(&findings, evidence, &origins, group, rate, cgroup);
		growth += rate;
	}
	origins_free(&origins);
	if (findings.count)
		qsort(findings.items, findings.count, sizeof(void *), compare_rates);
	double whole = (known_rate > 0 ? known_rate : growth) * SECONDS_PER_HOUR;
	size_t kept = 0;
	for (; kept < findings.count && finding_rate(findings.items[kept]) >= MIN_FINDING_SHARE * whole;
	     kept++) {
		findings.items[kept]->share =
			round(100 * fmin(1, finding_rate(findings.items[kept]) / whole)) / 100;
		explained += findings.items[kept]->share;
	}
	/* Something small that grows beside an incident's leak is not its culprit. */
	kept = explained < MIN_EXPLAINED_SHARE ? 0 : kept;
	records_remove(&findings, kept, findings.count - kept);
	return findings;
}
