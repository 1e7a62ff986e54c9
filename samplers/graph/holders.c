#include "samplers/graph/holders.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/patterns.h"

#include <inttypes.h>
#include <string.h>

static const char *const ALLOCATOR_MODULES[] = { "*malloc*", "ld-musl*", "libc.musl*", NULL };
static const char *const ALLOCATOR_SYMBOLS[] = { "*malloc*", "mi_*", "_mi_*", "tld_*", "ctx", NULL };

struct holder holder_of(struct names *names, const struct root *root)
{
	struct holder holder = { root->kind, root->place };
	if (root_is_global(root->kind) && (holder.module = modules_find(names->modules, root->place))) {
		holder.variable = names_global(names, holder.module, root->place);
	} else if (root->kind == ROOT_THREAD_LOCAL) {
		holder.variable = names_thread_local(names, root->place);
		holder.place = 0;
	}
	if (holder.variable)
		holder.place = holder.variable->start;
	uint64_t family = hash_word(hash_word(holder.module ? holder.module->start : 0, holder.kind),
	                            holder.variable ? holder.place + 1 : 0);
	holder.family_key = census_key(LEVEL_FAMILY, family);
	holder.key = census_key(LEVEL_HOLDER, hash_word(family, holder.place));
	return holder;
}

bool holder_may_be_allocator(const struct holder *holder, const struct modules *modules)
{
	if (holder->kind == ROOT_LIBC_GLOBAL)
		return true;
	if (holder->module && patterns_match(ALLOCATOR_MODULES, path_base(holder->module->path)))
		return true;
	if (holder->variable)
		return patterns_match(ALLOCATOR_SYMBOLS, holder->variable->symbol);
	/* A word without a symbol is the program's only if the allocator is a library. */
	for (size_t i = 0; holder->module && i < modules->count; i++)
		if (patterns_match(ALLOCATOR_MODULES, path_base(modules->items[i].path)))
			return false;
	return holder->kind != ROOT_STACK && holder->kind != ROOT_EPOLL;
}

static char *describe_global(const struct modules *modules, const struct holder *holder, bool whole_family)
{
	const struct module *module = holder->module;
	const char *file = module ? path_base(module->path) : "?";
	if (holder->variable) {
		SCOPED char *name = variable_name(holder->variable);
		return module == modules->items ? xasprintf("global `%s`", name)
		                                : xasprintf("global `%s` in %s", name, file);
	}
	GElf_Addr bias = 0;
	if (whole_family || !module || !dwfl_module_getelf(module->dwfl, &bias))
		return xasprintf("globals of %s that have no symbols", file);
	return xasprintf("the global at %s+0x%" PRIx64, file, holder->place - bias);
}

static char *describe_stack(const struct mapping *stack, const struct target_process *process)
{
	if (stack && text_equal(stack->path, "[stack]"))
		return xstrdup("the main thread's stack");
	struct waiting_threads threads = threads_waiting(process);
	const struct waiting_thread *thread = stack ? threads_on_stack(&threads, stack) : NULL;
	pid_t id = thread ? thread->id : 0;
	free(threads.items);
	char name[64];
	if (target_read_thread_file(process, id, "comm", name, sizeof name) <= 0)
		return xstrdup("a thread's stack");
	return xasprintf("the stack of thread %d (%.*s)", id, (int)strcspn(name, "\n"), name);
}

char *holder_describe(const struct holder *holder, bool whole_family, const struct heap_target *target)
{
	const struct mapping *mapping = layout_find(target->layout, holder->place - 1);
	SCOPED char *name = holder->variable ? variable_name(holder->variable) : NULL;
	switch (holder->kind) {
	case ROOT_GLOBAL:
	case ROOT_LIBC_GLOBAL:
		return describe_global(target->modules, holder, whole_family);
	case ROOT_THREAD_LOCAL:
		return name ? xasprintf("thread-local `%s`", name) : xstrdup("thread-local storage");
	case ROOT_STACK:
		return whole_family ? xstrdup("the stacks of several threads")
		                    : describe_stack(mapping, target->process);
	case ROOT_EPOLL:
		return xstrdup("an epoll set");
	default:
		return whole_family || !mapping ? xstrdup("mappings outside the heap")
		                                : xasprintf("the mapping at 0x%" PRIx64, mapping->start);
	}
}
