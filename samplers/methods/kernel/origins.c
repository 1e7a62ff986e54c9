#include "samplers/methods/kernel/origins.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/usage.h"
#include "samplers/patterns.h"

#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#define INITIAL_PID_NAMESPACE 0xeffffffcU
enum { MOST_CGROUPS = 20000, DEEPEST_CGROUP = 32 };

static const char *const *const interrupts =
	WORDS("__do_softirq*", "handle_softirqs*", "__softirqentry_text_start*", "asm_common_interrupt*",
              "asm_sysvec_*", "el[01]*_irq*", "el[01]*_fiq*");
/* Only a stack that reaches one of these is known to hold no interrupt. `el` starts those of arm64. */
static const char *const *const task_entries =
	WORDS("entry_*", "do_syscall_*", "asm_exc_*", "asm_int80_*", "ret_from_fork*",
              "asm_fred_entrypoint_user*", "el0*_sync*");
static const char *const *const allocators =
	WORDS("*k[mz]alloc*", "*kv[mz]alloc*", "*krealloc*", "kmemdup*", "*memdup_user*", "kstr*dup*",
              "k*asprintf*", "*kmem_cache_*alloc*", "mempool_*", "__alloc_skb*", "alloc_skb_with_frags*",
              "devm_k*");

/* Takes the text, which may be NULL. */
static const char *keep(struct origins *origins, struct hash_table *table, uint64_t key, char *text)
{
	*hash_table_at(table, key) = (uint32_t)origins->texts.count;
	return *ARRAY_PUSH(&origins->texts) = text;
}

static const char *symbol_of(struct origins *origins, uint64_t address)
{
	uint32_t index = hash_table_get(&origins->symbols, address);
	return index != NO_INDEX ? origins->texts.items[index]
	                         : keep(origins, &origins->symbols, address,
	                                xstrdup(kmem_trace_symbol(origins->trace, address)));
}

static bool is_of_process(struct origins *origins, const uint64_t *frames, size_t count)
{
	uint64_t key = 0;
	for (size_t i = 0; i < count; i++)
		key = hash_word(key, frames[i]);
	uint32_t *verdict = hash_table_at(&origins->contexts, key);
	if (*verdict != NO_INDEX)
		return *verdict;
	*verdict = count && patterns_match(task_entries, symbol_of(origins, frames[count - 1]));
	for (size_t i = 0; *verdict && i < count; i++)
		*verdict = !patterns_match(interrupts, symbol_of(origins, frames[i]));
	return *verdict;
}

/* A v2 cgroup's id is its directory's inode. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by DEEPEST_CGROUP
static void list_cgroups(struct origins *origins, int root_fd, const char *path, int depth)
{
	SCOPED_DIR *directory = directory_list(root_fd, *path ? path + 1 : ".");
	for (struct dirent *entry;
	     directory && origins->cgroups_of_ids.count < MOST_CGROUPS && (entry = readdir(directory));) {
		if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
		    text_equal(entry->d_name, ".."))
			continue;
		const char *child = keep(origins, &origins->cgroups_of_ids, entry->d_ino,
		                         xasprintf("%s/%s", path, entry->d_name));
		if (depth < DEEPEST_CGROUP)
			list_cgroups(origins, root_fd, child, depth + 1);
	}
}

static const char *cgroup_of_id(struct origins *origins, uint64_t id)
{
	struct stat info;
	if (!origins->has_listed_cgroups) {
		bool only_v2 = fstatat(origins->sys_fd, "fs/cgroup/cgroup.controllers", &info, 0) == 0;
		SCOPED_FD root_fd =
			directory_open(origins->sys_fd, only_v2 ? "fs/cgroup" : "fs/cgroup/unified");
		if (root_fd >= 0 && fstat(root_fd, &info) == 0) {
			keep(origins, &origins->cgroups_of_ids, info.st_ino, xstrdup("/"));
			list_cgroups(origins, root_fd, "", 0);
		}
	}
	origins->has_listed_cgroups = true;
	uint32_t index = hash_table_get(&origins->cgroups_of_ids, id);
	return index == NO_INDEX ? NULL : origins->texts.items[index];
}

/* The tracepoints give the PIDs of the initial namespace, and the name of the thread. */
static void look_up_process(struct origins *origins, uint32_t pid)
{
	struct stat info;
	char path[32], name[64] = "";
	SCOPED_BUFFER cgroups = { 0 };
	if (fstatat(origins->proc_fd, "self/ns/pid", &info, 0) == 0 && info.st_ino == INITIAL_PID_NAMESPACE) {
		snprintf(path, sizeof path, "%u/comm", pid);
		ssize_t length = file_read_head(origins->proc_fd, path, name, sizeof name);
		name[length > 0 ? length - 1 : 0] = '\0';
		snprintf(path, sizeof path, "%u/cgroup", pid);
		file_read(origins->proc_fd, path, &cgroups, MIB);
	}
	char *v1 = *name ? cgroup_file_path(cgroups.data, "memory") : NULL;
	keep(origins, &origins->names, pid, *name ? xstrdup(name) : NULL);
	*ARRAY_PUSH(&origins->texts) = v1 || !*name ? v1 : cgroup_file_path(cgroups.data, "");
}

struct survivor origins_describe(struct origins *origins, const struct kmem_allocation *allocation)
{
	const uint64_t *frames = (const uint64_t *)allocation->frames;
	size_t count = MIN(allocation->frame_count, KMEM_FRAMES), first = 0;
	/* The frames before it are the tracer's and the allocator's. */
	while (first < count && frames[first] != allocation->call_site)
		first++;
	struct survivor survivor = {
		.object_bytes = allocation->size,
		.objects = (double)allocation->weight / KMEM_WEIGHT_ONE,
		.frames = first < count ? frames + first : (const uint64_t *)&allocation->call_site,
		.frame_count = first < count ? count - first : 1,
	};
	if (!is_of_process(origins, frames, count))
		return survivor;
	if (hash_table_get(&origins->names, allocation->pid) == NO_INDEX)
		look_up_process(origins, allocation->pid);
	uint32_t index = hash_table_get(&origins->names, allocation->pid);
	const char *name = origins->texts.items[index], *cgroup = origins->texts.items[index + 1];
	survivor.process = text_or(name, allocation->comm);
	survivor.pid = name ? allocation->pid : 0;
	survivor.cgroup = name ? cgroup : cgroup_of_id(origins, allocation->cgroup_id);
	return survivor;
}

/* FUNCTION+OFFSET/SIZE [MODULE] */
static void parse_symbol(const char *symbol, struct stack_frame *frame)
{
	const char *offset = strchr(symbol, '+'), *module = strstr(symbol, " [");
	frame->module = module ? xstrndup(module + 2, strcspn(module + 2, " ]")) : xstrdup("vmlinux");
	if (!offset)
		return;
	frame->function = xstrndup(symbol, (size_t)(offset - symbol));
	frame->offset = xstrndup(offset + 1, strcspn(offset + 1, "/ "));
}

struct stack_frame_list origins_stack(struct origins *origins, const struct culprit *culprit,
                                      size_t *own_frame)
{
	struct stack_frame_list stack = { 0 };
	*own_frame = 0;
	for (size_t i = 0; i < culprit->frame_count; i++) {
		const char *symbol = symbol_of(origins, culprit->frames[i]);
		parse_symbol(symbol, LIST_ADD(&stack, stack_frame));
		*own_frame +=
			*own_frame == i && i + 1 < culprit->frame_count && patterns_match(allocators, symbol);
	}
	return stack;
}

void origins_free(struct origins *origins)
{
	hash_table_free(&origins->symbols);
	hash_table_free(&origins->names);
	hash_table_free(&origins->cgroups_of_ids);
	hash_table_free(&origins->contexts);
	texts_free(&origins->texts);
}
