#include "samplers/methods/probes/allocators.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

/* A file is probed only if it bears the mark of an allocator whose functions are known to be safe for it.
 * The last mark wins, since a static program holds libc's as well. */
static const struct allocator_mark {
	const char *symbol, *allocator;
	enum block_source source;
} MARKS[] = {
	{ "__libc_malloc", "glibc", SOURCE_GLIBC },
	{ "__init_libc", "musl", SOURCE_MUSL }, /* linked statically, when it has __libc_malloc too */
	{ "__dls3", "musl", SOURCE_MUSL },
	{ "mallocx", "jemalloc", SOURCE_OTHER_ALLOCATOR },
	{ "je_mallocx", "jemalloc", SOURCE_OTHER_ALLOCATOR },
	{ "_rjem_malloc", "jemalloc", SOURCE_OTHER_ALLOCATOR },
	{ "_rjem_mallocx", "jemalloc", SOURCE_OTHER_ALLOCATOR },
	{ "tc_malloc", "tcmalloc", SOURCE_OTHER_ALLOCATOR },
	{ "mi_malloc", "mimalloc", SOURCE_OTHER_ALLOCATOR },
	{ "mi_malloc_aligned", "mimalloc", SOURCE_OTHER_ALLOCATOR },
};

static const char *const PREFIXES[] = { "je_", "_rjem_", "tc_", "mi_" };

enum { OPERATOR = 1, FROM_KERNEL = 2 };

static const struct signature {
	const char *name; /* a final '*' takes every overload */
	enum probe_role role;
	uint8_t registers[2];
	unsigned traits;
} SIGNATURES[] = {
	{ "malloc", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "mallocx", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "malloc_small", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "malloc_aligned", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "zalloc", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "zalloc_aligned", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "valloc", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 } },
	{ "memalign", ROLE_ALLOCATE, { REG_ARG2, REG_ARG2 } },
	{ "aligned_alloc", ROLE_ALLOCATE, { REG_ARG2, REG_ARG2 } },
	{ "calloc", ROLE_ALLOCATE_ARRAY, { REG_ARG1, REG_ARG2 } },
	{ "posix_memalign", ROLE_ALLOCATE_INTO, { REG_ARG1, REG_ARG3 } },
	{ "realloc", ROLE_REALLOCATE, { REG_ARG1, REG_ARG2 } },
	{ "realloc_aligned", ROLE_REALLOCATE, { REG_ARG1, REG_ARG2 } },
	{ "rallocx", ROLE_REALLOCATE, { REG_ARG1, REG_ARG2 } },
	{ "free", ROLE_FREE, { REG_ARG1, REG_ARG1 } },
	{ "dallocx", ROLE_FREE, { REG_ARG1, REG_ARG1 } },
	{ "sdallocx", ROLE_FREE, { REG_ARG1, REG_ARG1 } },
	{ "_Znwm*", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 }, OPERATOR }, /* operator new and delete */
	{ "_Znam*", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 }, OPERATOR },
	{ "_ZdlPv*", ROLE_FREE, { REG_ARG1, REG_ARG1 }, OPERATOR },
	{ "_ZdaPv*", ROLE_FREE, { REG_ARG1, REG_ARG1 }, OPERATOR },
	{ "mmap", ROLE_ALLOCATE, { REG_ARG2, REG_ARG2 }, FROM_KERNEL },
	{ "sbrk", ROLE_ALLOCATE, { REG_ARG1, REG_ARG1 }, FROM_KERNEL },
	{ "munmap", ROLE_FREE, { REG_ARG1, REG_ARG1 }, FROM_KERNEL },
};

struct allocator_search {
	const struct allocator_mark *mark;
	bool defines_malloc;
	struct allocators found;
};

static const struct signature *find_signature(const char *symbol)
{
	for (size_t i = 0; i < ARRAY_SIZE(PREFIXES); i++)
		if (symbol[0] == PREFIXES[i][0] && text_after(symbol, PREFIXES[i]))
			symbol += strlen(PREFIXES[i]);
	for (const struct signature *signature = SIGNATURES; signature < SIGNATURES + ARRAY_SIZE(SIGNATURES);
	     signature++) {
		size_t same = 0;
		while (symbol[same] && symbol[same] == signature->name[same])
			same++;
		/* A dot marks a piece that the compiler split off, which is not entered by a call. */
		if (symbol[same] == signature->name[same] ||
		    (signature->name[same] == '*' && !strchr(symbol, '.')))
			return signature;
	}
	return NULL;
}

static void add_function(struct allocators *list, const struct allocator_function *function)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->items[i].address == function->address) {
			/* One body can be both malloc and operator new. */
			list->items[i].is_operator |= function->is_operator;
			return;
		}
	*ARRAY_PUSH(list) = *function;
}

static void scan_symbol(void *context, const GElf_Sym *symbol, const char *name, uint64_t address)
{
	struct allocator_search *scan = context;
	if (!address || GELF_ST_TYPE(symbol->st_info) != STT_FUNC)
		return;
	for (const struct allocator_mark *mark = scan->mark ? scan->mark : MARKS;
	     mark < MARKS + ARRAY_SIZE(MARKS); mark++)
		if (name[0] == mark->symbol[0] && strcmp(name, mark->symbol) == 0)
			scan->mark = mark;
	const struct signature *signature = find_signature(name);
	if (!signature)
		return;
	scan->defines_malloc |= text_equal(name, "malloc");
	add_function(&scan->found, &(struct allocator_function){
					   address,
					   signature->role,
					   signature->traits & FROM_KERNEL ? SOURCE_KERNEL : SOURCE_GLIBC,
					   { signature->registers[0], signature->registers[1] },
					   signature->traits & OPERATOR });
}

static void adopt(struct allocators *allocators, const struct allocator_search *scan)
{
	bool is_libc = scan->mark->source != SOURCE_OTHER_ALLOCATOR;
	if (!allocators->name || !is_libc)
		allocators->name = scan->mark->allocator;
	allocators->replaces_libc |= !is_libc && scan->defines_malloc;
	for (size_t i = 0; i < scan->found.count; i++) {
		struct allocator_function function = scan->found.items[i];
		/* Over libc, operator new calls malloc and operator delete calls free. */
		if (is_libc && function.is_operator)
			continue;
		if (function.source != SOURCE_KERNEL)
			function.source = scan->mark->source;
		add_function(allocators, &function);
	}
}

void allocators_find(struct allocators *allocators, const struct modules *modules)
{
	*allocators = (struct allocators){ 0 };
	for (size_t i = 0; i < modules->count; i++) {
		struct allocator_search scan = { 0 };
		module_visit_symbols(&modules->items[i], SHT_DYNSYM, scan_symbol, &scan);
		module_visit_symbols(&modules->items[i], SHT_SYMTAB, scan_symbol, &scan);
		allocators->has_go_runtime |= module_has_sections_of(&modules->items[i], RUNTIME_GO);
		allocators->runs_translated |=
			text_after(path_base(modules->items[i].path), "vgpreload_") != NULL;
		if (scan.mark)
			adopt(allocators, &scan);
		allocators_free(&scan.found);
	}
}

void allocators_free(struct allocators *allocators)
{
	free(allocators->items);
}
