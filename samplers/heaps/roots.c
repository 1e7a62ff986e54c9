#include "samplers/heaps/roots.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "samplers/heaps/native.h"
#include "samplers/heaps/thread_areas.h"
#include "samplers/target/regions.h"
#include "samplers/target/registers.h"
#include "samplers/target/variables.h"

#include <string.h>
#include <sys/param.h>

#define MAX_SHARED_BYTES (64 * (uint64_t)MIB)
#define MAX_EPOLL_TEXT_BYTES (16 * MIB)

enum {
	WORD_BYTES = 8,
	SLICE_BYTES = 4 << 20,
	READ_COST_BYTES = 8192,
	MAX_PENDING = 1 << 15,
	MAX_DESCRIPTORS = 20000,
};

/* A part of a mapping that no heap has. */
struct root_area {
	uint64_t start, end, mapping_end;
	enum root_kind kind;
	uint64_t live_start;
};

struct root_scan {
	const struct target_process *process;
	const struct spans *heap;
	const struct address_filter *filter;
	size_t spare;
	struct window window;
	uint64_t thread_local_bytes;
	struct {
		struct root_area *items;
		size_t count, capacity;
	} areas;
	size_t next_area;
	/* Of the area at hand. A root's place is its address until the threads' areas are known. */
	struct {
		struct root *items;
		size_t count, capacity;
	} pending;
	struct spans threads;
};

/* Large shared mappings hold data for other processes, and files and devices hold no pointers. */
bool mapping_may_hold_roots(const struct mapping *mapping)
{
	if (!mapping->readable || mapping->start > ADDRESS_MASK || text_after(mapping->path, "[v"))
		return false;
	if (mapping->shared)
		return text_equal(mapping->path, "/dev/zero") &&
		       mapping->end - mapping->start <= MAX_SHARED_BYTES;
	return mapping->inode ? mapping->writable : !mapping->executable || mapping->writable;
}

static void add_areas(struct root_scan *scan, struct root_area area)
{
	struct spans parts = { 0 };
	spans_add_between(&parts, area.start, area.end, scan->heap);
	for (size_t i = 0; i < parts.count; i++) {
		area.start = parts.items[i].start;
		area.end = parts.items[i].end;
		*ARRAY_PUSH(&scan->areas) = area;
	}
	free(parts.items);
}

static bool is_of_libc(const struct module *module)
{
	const char *name = path_base(module->path);
	return text_after(name, "libc.so") || text_after(name, "libc-2") || text_after(name, "ld-") ||
	       text_after(name, "libstdc++");
}

static void add_mapping(struct root_scan *scan, const struct heap_target *target,
                        const struct mapping *mapping, const struct waiting_threads *threads)
{
	struct root_area area = { mapping->start, mapping->end, mapping->end, ROOT_MAPPING };
	const struct module *module = mapping->shared ? NULL : modules_find(target->modules, mapping->start);
	if (module) {
		/* The kernel merges a file's zeroed data with the mapping after it. */
		dwfl_module_info(module->dwfl, NULL, NULL, &area.start, NULL, NULL, NULL, NULL);
		area.start = MIN(roundup(area.start, WORD_BYTES), area.end);
		add_areas(scan,
		          (struct root_area){ mapping->start, area.start,
		                              .kind = is_of_libc(module) ? ROOT_LIBC_GLOBAL : ROOT_GLOBAL });
	} else if (region_at(target->layout, mapping->start) == REGION_STACKS) {
		const struct waiting_thread *thread = threads_on_stack(threads, mapping);
		area.kind = ROOT_STACK;
		area.live_start = thread ? thread->stack_pointer - RED_ZONE_BYTES : 0;
	}
	add_areas(scan, area);
}

struct root_scan *roots_start(const struct heap_target *target, const struct spans *heap,
                              const struct address_filter *filter, size_t spare)
{
	struct root_scan *scan = xcalloc(1, sizeof *scan);
	struct waiting_threads threads = threads_waiting(target->process);
	*scan = (struct root_scan){
		target->process, heap, filter, spare, { target->process }, thread_local_bytes(target->modules)
	};
	for (size_t i = 0; i < target->layout->count; i++)
		if (mapping_may_hold_roots(&target->layout->items[i]))
			add_mapping(scan, target, &target->layout->items[i], &threads);
	free(threads.items);
	return scan;
}

static bool is_wanted(struct root_scan *scan, const struct root_area *area, uint64_t address, uint64_t word)
{
	bool passes = filter_may_hold(scan->filter, word);
	if (!passes && (!scan->spare || area->kind == ROOT_MAPPING || address < area->live_start))
		return false;
	if (!word || !spans_find_grown(scan->heap, word & ADDRESS_MASK))
		return false;
	scan->spare -= !passes;
	return true;
}

/* The main thread's variables lie in some mapping, of which no spare roots were taken. */
static void scan_thread_locals(struct root_scan *scan, const struct span *thread, root_visitor *visit,
                               void *context)
{
	struct span locals = thread_area_locals(thread, scan->thread_local_bytes);
	uint64_t bytes = MIN(locals.end - locals.start, WINDOW_BYTES);
	uint64_t address = THREAD_LOCALS_ARE_ABOVE ? locals.start : locals.end - bytes, end = address + bytes;
	for (size_t count; (count = window_next_words(&scan->window, &address, end));)
		for (const uint64_t *word = (const void *)scan->window.bytes; count--;
		     word++, address += WORD_BYTES)
			if (*word && spans_find_grown(scan->heap, *word & ADDRESS_MASK))
				visit(context,
				      &(struct root){
					      *word & ADDRESS_MASK,
					      thread_area_distance(thread, scan->thread_local_bytes, address),
					      ROOT_THREAD_LOCAL });
}

static void flush(struct root_scan *scan, const struct root_area *area, root_visitor *visit, void *context)
{
	spans_sort(&scan->threads);
	for (size_t i = 0; i < scan->pending.count; i++) {
		struct root root = scan->pending.items[i];
		uint64_t address = root.place;
		const struct span *thread = spans_find(&scan->threads, address);
		if (thread)
			root = (struct root){ root.pointer,
				              thread_area_distance(thread, scan->thread_local_bytes, address),
				              ROOT_THREAD_LOCAL, root.buffer_bytes };
		else if (!root_is_global(area->kind))
			root = (struct root){ root.pointer, area->mapping_end,
				              address < area->live_start ? ROOT_DEAD_STACK : area->kind,
				              root.buffer_bytes };
		visit(context, &root);
	}
	scan->pending.count = 0;
	for (size_t i = 0; area->kind == ROOT_MAPPING && i < scan->threads.count; i++)
		scan_thread_locals(scan, &scan->threads.items[i], visit, context);
}

/* Returns its cost, in bytes. */
static uint64_t scan_window(struct root_scan *scan, struct root_area *area)
{
	size_t count = window_next_words(&scan->window, &area->start, area->end);
	const uint64_t *words = (const void *)scan->window.bytes;
	for (size_t i = 0; i < count; i++) {
		uint64_t address = area->start + i * WORD_BYTES;
		if (words[i] == address &&
		    thread_areas_add(&scan->threads, scan->process, address, scan->thread_local_bytes))
			continue;
		if (is_wanted(scan, area, address, words[i]))
			*ARRAY_PUSH(&scan->pending) =
				(struct root){ words[i] & ADDRESS_MASK, address, area->kind,
				               (uint32_t)native_buffer_before(words, count, i) };
	}
	area->start = count ? area->start + count * WORD_BYTES : area->end;
	return count * WORD_BYTES + READ_COST_BYTES;
}

static void scan_epoll_set(struct root_scan *scan, const char *descriptor, root_visitor *visit, void *context)
{
	SCOPED_BUFFER text = { 0 };
	SCOPED char *path = xasprintf("fdinfo/%s", descriptor);
	if (file_read(scan->process->thread_fd, path, &text, MAX_EPOLL_TEXT_BYTES) < 0 || !text.length)
		return;
	for (const char *cursor = text.data; (cursor = strstr(cursor, " data:"));) {
		cursor += strlen(" data:");
		uint64_t pointer = strtoull(cursor, NULL, 16) & ADDRESS_MASK;
		if (filter_may_hold(scan->filter, pointer))
			visit(context, &(struct root){ pointer, .kind = ROOT_EPOLL });
	}
}

/* A server may leave the only pointer to a connection with the kernel. */
static void scan_epoll_sets(struct root_scan *scan, root_visitor *visit, void *context)
{
	SCOPED_DIR *descriptors = directory_list(scan->process->thread_fd, "fd");
	const struct dirent *entry;
	for (int seen = 0; descriptors && seen < MAX_DESCRIPTORS && (entry = readdir(descriptors)); seen++) {
		char link[64];
		if (file_read_link(dirfd(descriptors), entry->d_name, link, sizeof link) > 0 &&
		    text_equal(link, "anon_inode:[eventpoll]"))
			scan_epoll_set(scan, entry->d_name, visit, context);
	}
}

bool roots_scan(struct root_scan *scan, root_visitor *visit, void *context)
{
	for (uint64_t done = 0; scan->next_area < scan->areas.count;) {
		if (done >= SLICE_BYTES)
			return false;
		struct root_area *area = &scan->areas.items[scan->next_area];
		done += scan_window(scan, area);
		if (area->start >= area->end || scan->pending.count >= MAX_PENDING)
			flush(scan, area, visit, context);
		if (area->start >= area->end) {
			scan->next_area++;
			scan->threads.count = 0;
		}
	}
	scan_epoll_sets(scan, visit, context);
	return true;
}

void roots_free(struct root_scan *scan)
{
	if (!scan)
		return;
	window_free(&scan->window);
	free(scan->areas.items);
	free(scan->pending.items);
	free(scan->threads.items);
	free(scan);
}
