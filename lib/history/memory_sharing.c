#include "lib/history/memory_sharing.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* A page is counted for each process that maps it, but once for its cgroup and for the host. So the totals
 * say how much is shared, and these say by whom, the likeliest first. */
enum sharing {
	SHARING_UNTOUCHED, /* a child holds more than its page faults can have brought it */
	SHARING_INHERITED, /* it runs its parent's program */
	SHARING_ALIKE,     /* an older process runs the same program; their parent may be gone */
	SHARING_COUNT
};

struct member {
	const struct process *process;
	size_t group; /* the index of its cgroup, or the count of cgroups for the host's root */
	int64_t *bytes;
	int64_t at_least[SHARING_COUNT]; /* what is its own, if it shares in that way */
};

static int64_t bounded(int64_t bytes)
{
	return MIN(MAX(bytes, 0), INT64_C(1) << 46);
}

void memory_fit(int64_t *amounts, size_t count, int64_t total)
{
	double sum = 0;
	for (size_t i = 0; i < count; i++)
		sum += (double)or_zero(amounts[i]);
	double scale = sum > (double)total ? (double)total / sum : 1;
	for (size_t i = 0; i < count; i++) {
		if (amounts[i] != UNKNOWN)
			amounts[i] = MIN(total, (int64_t)((double)amounts[i] * scale));
		total -= or_zero(amounts[i]);
	}
}

static int compare_path(const void *path, const void *cgroup)
{
	return strcmp(path, (*(struct cgroup *const *)cgroup)->path);
}

/* "/a/b" becomes "/a", "/a" becomes "/", and "/" becomes empty. */
static char *cut_to_parent(char *path)
{
	char *slash = strrchr(path, '/');
	*(slash ? slash + (slash == path && slash[1]) : path) = '\0';
	return path;
}

size_t memory_charged_cgroup(const struct sample *sample, const int64_t *amounts, const char *path)
{
	const struct cgroup_list *cgroups = &sample->cgroups;
	SCOPED char *rest = xstrdup(text_or(path, ""));
	for (; cgroups->count && *rest; cut_to_parent(rest)) {
		struct cgroup **found =
			bsearch(rest, cgroups->items, cgroups->count, sizeof(void *), compare_path);
		if (found && amounts[found - cgroups->items] != UNKNOWN)
			return (size_t)(found - cgroups->items);
	}
	return cgroups->count;
}

int64_t *memory_of_cgroups(const struct sample *sample, int64_t (*measure)(const int64_t *values))
{
	size_t count = sample->cgroups.count;
	int64_t *own = xcalloc(count + 1, sizeof *own);
	/* A parent precedes its children. */
	for (size_t i = 0; i < count; i++) {
		int64_t bytes = measure(sample->cgroups.items[i]->value);
		own[i] = bytes == UNKNOWN ? UNKNOWN : bounded(bytes);
		SCOPED char *path = xstrdup(sample->cgroups.items[i]->path);
		size_t parent = memory_charged_cgroup(sample, own, cut_to_parent(path));
		if (parent < count)
			own[parent] = MAX(0, own[parent] - or_zero(own[i]));
	}
	return own;
}

static const char *program_of(const struct process *process)
{
	return process->identity && process->identity->program ? process->identity->program : process->name;
}

static bool runs_same_program(const struct process *a, const struct process *b)
{
	return text_equal(program_of(a), program_of(b));
}

static int compare_members(const void *left, const void *right)
{
	const struct member *a = left, *b = right;
	if (a->group != b->group)
		return a->group < b->group ? -1 : 1;
	int order = strcmp(program_of(a->process), program_of(b->process));
	if (order || a->process->start_ticks == b->process->start_ticks)
		return order ? order : a->process->pid - b->process->pid;
	return a->process->start_ticks < b->process->start_ticks ? -1 : 1;
}

static void bound_sharing(const struct sample *sample, struct member *member, const struct member *older)
{
	const struct process *process = member->process, *parent = sample_find_process(sample, process->ppid);
	bool is_forked = parent && parent != process && runs_same_program(process, parent);
	bool is_alike = older && older->group == member->group && runs_same_program(process, older->process);
	int64_t bytes = *member->bytes, faults = process->value[PROCESS_minor_faults];
	int64_t beyond_parent =
		is_forked ? MAX(0, bytes - bounded(parent->value[PROCESS_anon_bytes])) : bytes;
	int64_t faulted_in =
		bounded(faults) * sysconf(_SC_PAGESIZE) - bounded(process->value[PROCESS_shmem_bytes]);
	int64_t touched = faults == UNKNOWN ? bytes : MIN(bytes, faulted_in);
	member->at_least[SHARING_UNTOUCHED] = MAX(beyond_parent, touched);
	member->at_least[SHARING_INHERITED] = beyond_parent;
	member->at_least[SHARING_ALIKE] = is_forked || is_alike ? 0 : bytes;
}

/* Takes what exceeds the total from the members, in proportion to what each can be sharing in that way. */
static void take_excess(struct member *members, size_t count, enum sharing way, int64_t total)
{
	double excess = -(double)total, room = 0;
	for (size_t i = 0; i < count; i++) {
		excess += (double)*members[i].bytes;
		room += (double)MAX(0, *members[i].bytes - members[i].at_least[way]);
	}
	for (size_t i = 0; excess > 0 && room > 0 && i < count; i++)
		*members[i].bytes -= (int64_t)((double)MAX(0, *members[i].bytes - members[i].at_least[way]) *
		                               MIN(1, excess / room));
}

static void fit_members(struct member *members, size_t count, int64_t total)
{
	for (enum sharing way = 0; way < SHARING_COUNT; way++)
		take_excess(members, count, way, total);
}

/* Kernel threads are hidden by whatever hides other processes, and the first of them is PID 2. */
static bool shows_all_processes(const struct sample *sample)
{
	const struct process *second = sample_find_process(sample, 2);
	return second && second->ppid == 0 && second->value[PROCESS_anon_bytes] == UNKNOWN;
}

static int64_t anonymous_bytes(const int64_t *values)
{
	return values[CGROUP_anon_bytes];
}

int64_t *memory_of_processes(const struct sample *sample, int64_t host_bytes)
{
	size_t count = sample->processes.count, root = sample->cgroups.count;
	int64_t *bytes = xcalloc(count + 1, sizeof *bytes);
	SCOPED struct member *members = xcalloc(count + 1, sizeof *members);
	SCOPED int64_t *charged = memory_of_cgroups(sample, anonymous_bytes);
	charged[root] = host_bytes;
	for (size_t i = 0; i < root; i++)
		charged[root] = MAX(0, charged[root] - or_zero(charged[i]));
	for (size_t i = 0; i < count; i++) {
		const struct process *process = sample->processes.items[i];
		const char *path = process->identity ? process->identity->cgroup : NULL;
		bytes[i] = bounded(process->value[PROCESS_anon_bytes]);
		members[i] =
			(struct member){ process, memory_charged_cgroup(sample, charged, path), &bytes[i] };
	}
	qsort(members, count, sizeof *members, compare_members);
	for (size_t i = 0; i < count; i++)
		bound_sharing(sample, &members[i], i ? &members[i - 1] : NULL);
	/* Totals that hold unseen processes leave room for pages that are counted twice. */
	if (!shows_all_processes(sample))
		take_excess(members, count, SHARING_UNTOUCHED, 0);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && members[end].group == members[first].group)
			end++;
		fit_members(members + first, end - first, charged[members[first].group]);
	}
	fit_members(members, count, host_bytes);
	memory_fit(bytes, count, host_bytes);
	return bytes;
}
