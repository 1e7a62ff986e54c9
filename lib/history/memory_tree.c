#include "lib/history/memory_tree.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/memory_sharing.h"
#include "lib/store/recording.h"
#include "lib/store/replay.h"

#include <search.h>
#include <string.h>
#include <sys/param.h>

enum side { NOW, BEFORE, SIDE_COUNT };

struct node {
	char *part, *name;
	struct node *parent;
	int64_t bytes[SIDE_COUNT]; /* UNKNOWN on a side that lacks it */
	int64_t pid, shared_bytes;
	bool is_fixed;        /* it is a row of the layout, so that it cannot come or go */
	bool is_rest;         /* of its parent */
	int64_t mapped_bytes; /* while a sample is added: the most that one of its processes maps */
	struct {
		struct node **items;
		size_t count, capacity;
	} children;
};

struct builder {
	struct node root;
	void *by_part;
	enum side side;
	const struct sample *now;
};

static const struct place {
	enum ram_share share;
	const char *top, *name; /* the second is NULL for a share that stands at the top */
} layout[] = {
	{ RAM_ANONYMOUS, "services" },
	{ RAM_PAGE_CACHE, "page cache" },
	{ RAM_ZFS, "ZFS cache" },
	{ RAM_SHARED, "tmpfs" },
	{ RAM_SLAB_RECLAIMABLE, "slab", "reclaimable" },
	{ RAM_SLAB_UNRECLAIMABLE, "slab", "unreclaimable" },
	{ RAM_PAGE_TABLES, "page tables" },
	{ RAM_SOCKETS, "sockets" },
	{ RAM_HUGE_PAGES, "huge pages" },
	{ RAM_ZRAM, "zram" },
	{ RAM_ZSWAP, "zswap" },
	{ RAM_SWAP_CACHE, "swap cache" },
	{ RAM_GPU, "GPU" },
	{ RAM_BALLOON, "balloon" },
	{ RAM_STACKS, "other kernel", "stacks" },
	{ RAM_VMALLOC, "other kernel", "vmalloc" },
	{ RAM_PERCPU, "other kernel", "per-CPU variables" },
	{ RAM_MISCELLANEOUS, "other kernel", "miscellaneous" },
	{ RAM_FREE_PER_CPU, "per-CPU free lists" },
	{ RAM_FREE, "free" },
	{ RAM_UNEXPLAINED, "unexplained" },
};

static int compare_parts(const void *a, const void *b)
{
	return strcmp(((const struct node *)a)->part, ((const struct node *)b)->part);
}

static void node_free(void *memory)
{
	struct node *node = memory;
	free(node->part);
	free(node->name);
	free(node->children.items);
	free(node);
}

/* Finds or makes it. A name that another part has, as a container called "free" would, gets its parent's too.
 */
static struct node *child_of(struct builder *builder, struct node *parent, const char *part, const char *name)
{
	SCOPED char *unique = text_repaired(part);
	for (struct node **found;
	     (found = tfind(&(struct node){ unique }, &builder->by_part, compare_parts));) {
		if ((*found)->parent == parent)
			return *found;
		char *longer = xasprintf("%s in %s", unique, text_or(parent->part, "RAM"));
		free(unique);
		unique = longer;
	}
	struct node *node = xcalloc(1, sizeof *node);
	*node = (struct node){
		xstrdup(unique), xstrdup(name), parent, { UNKNOWN, UNKNOWN }, UNKNOWN, UNKNOWN
	};
	node = *(struct node **)allocated(tsearch(node, &builder->by_part, compare_parts));
	return *ARRAY_PUSH(&parent->children) = node;
}

static struct node *named(struct builder *builder, struct node *parent, const char *name)
{
	return child_of(builder, parent, name, name);
}

/* To a leaf, and so to all above it. */
static void add(const struct builder *builder, struct node *node, int64_t bytes)
{
	for (; node && bytes != UNKNOWN; node = node->parent)
		node->bytes[builder->side] = or_zero(node->bytes[builder->side]) + bytes;
}

static void add_rest(const struct builder *builder, struct node *node, int64_t bytes)
{
	node->is_rest = true;
	add(builder, node, bytes);
}

static const char *program_of(const struct process *process)
{
	return text_or(process->identity ? process->identity->program : NULL, process->name);
}

static const char *service_of(const struct process *process)
{
	return text_or(process->identity ? process->identity->service : NULL, program_of(process));
}

static void add_processes(struct builder *builder, struct node *top, const struct sample *sample,
                          int64_t total)
{
	SCOPED int64_t *own = memory_of_processes(sample, total);
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		if (process->value[PROCESS_anon_bytes] <= 0)
			continue;
		SCOPED char *name = xasprintf("%s (pid %d)", program_of(process), process->pid);
		struct node *service = named(builder, top, service_of(process));
		struct node *node = named(builder, service, name);
		add(builder, node, own[i]);
		total -= own[i];
		node->pid = process->pid;
		if (builder->side == NOW)
			node->shared_bytes = process->value[PROCESS_anon_bytes] - own[i];
	}
	add_rest(builder, named(builder, top, "no visible process"), total);
}

/* A cgroup goes by its container or unit, and else by its path. The caller frees the array. */
static const char **name_cgroups(const struct sample *sample, const int64_t *amounts)
{
	const char **names = xcalloc(sample->cgroups.count + 1, sizeof *names);
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const char *path = sample->cgroups.items[i]->path;
		names[i] = text_ends_with(path, ".service") ? path_base(path) : path;
	}
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct identity *identity = sample->processes.items[i]->identity;
		if (!identity || !identity->container || !identity->service)
			continue;
		size_t index = memory_charged_cgroup(sample, amounts, identity->cgroup);
		if (index < sample->cgroups.count &&
		    text_equal(sample->cgroups.items[index]->path, identity->cgroup))
			names[index] = identity->service;
	}
	names[sample->cgroups.count] = "the rest of the host";
	return names;
}

static int64_t cached_bytes(const int64_t *values)
{
	return values[CGROUP_file_bytes] < 0 || values[CGROUP_shmem_bytes] < 0
	               ? values[CGROUP_file_bytes]
	               : or_zero(difference(values[CGROUP_file_bytes], values[CGROUP_shmem_bytes]));
}

static int64_t shared_bytes(const int64_t *values)
{
	return values[CGROUP_shmem_bytes];
}

/* The processes of a service mostly map the same pages, so the one that maps most stands for all. */
static void note_mappers(struct builder *builder, const struct sample *sample, const int64_t *own,
                         struct node **nodes)
{
	for (size_t i = 0; i < sample->processes.count; i++) {
		const struct process *process = sample->processes.items[i];
		if (process->value[PROCESS_shmem_bytes] <= 0)
			continue;
		struct node *cgroup = nodes[memory_charged_cgroup(
			sample, own, process->identity ? process->identity->cgroup : NULL)];
		if (!cgroup)
			continue;
		SCOPED char *name = xasprintf("mapped by %s", service_of(process));
		SCOPED char *part = xasprintf("tmpfs %s", name);
		struct node *node = child_of(builder, cgroup, part, name);
		node->mapped_bytes = MAX(node->mapped_bytes, MIN(process->value[PROCESS_shmem_bytes],
		                                                 sample->host[HOST_mem_total_bytes]));
	}
}

static void add_mappers(struct builder *builder, struct node *cgroup, int64_t total)
{
	size_t count = cgroup->children.count;
	SCOPED int64_t *mapped = xcalloc(count + 1, sizeof *mapped);
	for (size_t i = 0; i < count; i++) {
		struct node *node = cgroup->children.items[i];
		mapped[i] = node->mapped_bytes ? node->mapped_bytes : UNKNOWN;
		node->mapped_bytes = 0;
	}
	memory_fit(mapped, count, total);
	for (size_t i = 0; i < count; i++) {
		add(builder, cgroup->children.items[i], mapped[i]);
		total -= or_zero(mapped[i]);
	}
	SCOPED char *part = xasprintf("the rest of %s", cgroup->part);
	add_rest(builder, child_of(builder, cgroup, part, "other files and segments"), total);
}

static void add_cgroups(struct builder *builder, struct node *top, const struct sample *sample,
                        enum ram_share share, int64_t total)
{
	size_t count = sample->cgroups.count;
	SCOPED int64_t *own = memory_of_cgroups(sample, share == RAM_SHARED ? shared_bytes : cached_bytes);
	SCOPED const char **names = name_cgroups(sample, own);
	SCOPED struct node **nodes = xcalloc(count + 1, sizeof(void *));
	memory_fit(own, count, total);
	own[count] = total;
	for (size_t i = 0; i <= count; i++) {
		if (i < count && own[i] <= 0)
			continue;
		SCOPED char *part = xasprintf("%s of %s", top->name, names[i]);
		nodes[i] = child_of(builder, top, part, names[i]);
		if (i == count)
			break;
		own[count] -= own[i];
		/* One that has given all back has not gone. */
		if (sample_find_cgroup(builder->now, sample->cgroups.items[i]->path))
			nodes[i]->bytes[NOW] = or_zero(nodes[i]->bytes[NOW]);
	}
	nodes[count]->is_rest = true;
	if (share == RAM_SHARED)
		note_mappers(builder, sample, own, nodes);
	for (size_t i = 0; i <= count; i++)
		if (nodes[i] && share == RAM_SHARED)
			add_mappers(builder, nodes[i], own[i]);
		else if (nodes[i])
			add(builder, nodes[i], own[i]);
}

static bool add_sample(struct builder *builder, const struct sample *sample, enum side side)
{
	int64_t shares[RAM_SHARE_COUNT];
	if (!ram_divide(sample->host, shares))
		return false;
	builder->side = side;
	struct node *nodes[RAM_SHARE_COUNT] = { 0 };
	for (const struct place *place = layout; place < layout + ARRAY_SIZE(layout); place++) {
		struct node *top = named(builder, &builder->root, place->top);
		nodes[place->share] = place->name ? named(builder, top, place->name) : top;
		top->is_fixed = nodes[place->share]->is_fixed = true;
	}
	for (enum ram_share share = 0; share < RAM_SHARE_COUNT; share++)
		if (share == RAM_ANONYMOUS && shares[share] != UNKNOWN)
			add_processes(builder, nodes[share], sample, shares[share]);
		else if ((share == RAM_PAGE_CACHE || share == RAM_SHARED) && shares[share] != UNKNOWN)
			add_cgroups(builder, nodes[share], sample, share, shares[share]);
		else
			add(builder, nodes[share], shares[share]);
	return true;
}

static int compare_sizes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
	for (enum side side = NOW; side < SIDE_COUNT; side++)
		if (a->bytes[side] != b->bytes[side])
			return a->bytes[side] > b->bytes[side] ? -1 : 1;
	return strcmp(a->part, b->part);
}

/* A rest that is all there is would say nothing. */
static bool is_divided(const struct node *node)
{
	while (node->children.count == 1 && node->children.items[0]->is_rest)
		node = node->children.items[0];
	return node->children.count;
}

// NOLINTNEXTLINE(misc-no-recursion): three levels
static void list_children(struct memory_tree *tree, struct node *parent, int depth)
{
	if (!is_divided(parent))
		return;
	if (depth)
		qsort(parent->children.items, parent->children.count, sizeof(void *), compare_sizes);
	for (size_t i = 0; i < parent->children.count; i++) {
		struct node *node = parent->children.items[i];
		if (node->is_fixed && node->bytes[NOW] == UNKNOWN)
			continue;
		struct memory_part *part = LIST_ADD(&tree->parts, memory_part);
		part->part = xstrdup(node->part);
		part->parent = text_copy(parent->part);
		part->name = xstrdup(node->name);
		part->depth = depth;
		part->bytes = or_zero(node->bytes[NOW]);
		part->pid = node->pid;
		part->shared_bytes = node->shared_bytes;
		part->is_gone = node->bytes[NOW] == UNKNOWN;
		if (tree->since_ms != NEVER && (!node->is_fixed || node->bytes[BEFORE] != UNKNOWN))
			part->change_bytes = part->bytes - or_zero(node->bytes[BEFORE]);
		list_children(tree, node, depth + 1);
	}
}

struct memory_tree *memory_tree_of(const struct sample *now, const struct sample *before)
{
	struct builder builder = { .now = now };
	if (!now || !add_sample(&builder, now, NOW))
		return NULL;
	struct memory_tree *tree = RECORD_NEW(memory_tree);
	tree->time_ms = now->time_ms;
	tree->since_ms = before && add_sample(&builder, before, BEFORE) ? before->time_ms : NEVER;
	tree->total_bytes = now->host[HOST_mem_total_bytes];
	tree->available_bytes = now->host[HOST_mem_available_bytes];
	tree->swap_used_bytes = now->host[HOST_swap_used_bytes];
	list_children(tree, &builder.root, 0);
	tdestroy(builder.by_part, node_free);
	free(builder.root.children.items);
	return tree;
}

static struct replay *replay_from(const struct store *store, int64_t time_ms)
{
	return replay_open(store, &(struct replay_filter){ time_ms, time_ms, .host = true, .processes = true,
	                                                   .cgroups = true });
}

/* The times are those of samples. */
static struct memory_tree *read_tree(const struct store *store, int64_t time_ms, int64_t since_ms)
{
	struct replay *now = replay_from(store, time_ms);
	struct replay *before = since_ms == NEVER ? NULL : replay_from(store, since_ms);
	struct memory_tree *tree = memory_tree_of(replay_next(now), before ? replay_next(before) : NULL);
	replay_close(now);
	if (before)
		replay_close(before);
	return tree;
}

struct memory_tree *memory_tree_over(const struct store *store, int64_t begin_ms, int64_t end_ms)
{
	struct recording range = recording_survey_range(store, begin_ms, end_ms);
	/* Where they are thinned, the samples on either side stand in. */
	if (range.samples < 2 && range.step_ms > 0)
		range = recording_survey_range(
			store, recording_survey_range(store, INT64_MIN, begin_ms).last_ms,
			MAX(end_ms, recording_survey_range(store, end_ms, INT64_MAX).first_ms));
	return range.samples ? read_tree(store, range.last_ms, range.first_ms) : NULL;
}

struct memory_tree *memory_tree_near(const struct store *store, int64_t time_ms)
{
	int64_t earlier_ms = recording_survey_range(store, INT64_MIN, time_ms).last_ms;
	int64_t later_ms = recording_survey_range(store, time_ms, INT64_MAX).first_ms;
	bool takes_later = earlier_ms == UNKNOWN ||
	                   (later_ms != UNKNOWN &&
	                    (double)later_ms - (double)time_ms < (double)time_ms - (double)earlier_ms);
	int64_t nearest_ms = takes_later ? later_ms : earlier_ms;
	return nearest_ms == UNKNOWN ? NULL : read_tree(store, nearest_ms, NEVER);
}
