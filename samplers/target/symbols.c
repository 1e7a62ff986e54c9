#include "samplers/target/symbols.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/patterns.h"
#include "samplers/target/demangle.h"
#include "samplers/target/imports.h"

#include <dwarf.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_NAME_BYTES = 400, MAX_DEBUG_DEPTH = 128 };

static const char *const C_LIBRARIES[] = {
	"libc.so*", "libc-2*", "libpthread*", "ld-linux*", "ld-musl*", NULL
};
static const char *const RUNTIME_LIBRARIES[] = { "libstdc++*", "libc++*", "libgcc_s*", "libstd-*", NULL };
static const char *const ALLOCATOR_LIBRARIES[] = { "libjemalloc*", "libtcmalloc*", "libmimalloc*", NULL };
static const char *const ALLOCATOR_FUNCTIONS[] = {
	"malloc",
	"calloc",
	"realloc",
	"memalign",
	"posix_memalign",
	"aligned_alloc",
	"sysmalloc",
	"sysmalloc_*",
	"_int_*alloc",
	"_*_memalign",
	"__libc_*alloc",
	"operator new*",
	"__rdl_*",
	"__rust_*alloc*",
	"__rustc::__r*",
	"mremap_chunk",
	NULL,
};
static const char *const LIBRARY_FUNCTIONS[] = {
	"std::*",        "__gnu_cxx::*", "alloc::*",       "core::*",           "hashbrown::*",  "<alloc::*",
	"<core::*",      "<std::*",      "<* as alloc::*", "<* as core::iter*", "<hashbrown::*", "runtime.*",
	"mem???",        "memmove",      "__mem*",         "str*dup",           "?malloc",       "?calloc",
	"?realloc",      "?strdup",      "ztry*alloc*",    "z*alloc_usable",    "g_malloc*",     "g_realloc",
	"CRYPTO_?alloc", NULL,
};
/* Names that say how memory was obtained but not what for, and those of libraries that programs often embed.
 */
static const char *const HELPER_FUNCTIONS[] = {
	"*[Aa]lloc*", "*dup",         "*[Cc]opy*", "*[Cc]lone*", "*[Gg]row", "*[Rr]esize",
	"*[Ee]xpand", "*[Ee]nlarge*", "lua_*",     "lua[A-Z]_*", "sqlite3*", "inflate*",
	"deflate*",   "sds*",         "_sds*",     NULL,
};
static const char *const ENTRY_FUNCTIONS[] = { "main", "_start", NULL };
static const char *const INSTALLED_LIBRARIES[] = { "/usr/lib*.so*", "/lib*.so*", NULL };
/* The precompiled part of Rust's library has relative paths. */
static const char *const LIBRARY_SOURCES[] = { "/usr/include/*",        "/rustc/*",
	                                       "/usr/src/rustc*",       "/rust/deps/*",
	                                       "library/core/src/*.rs", "library/alloc/src/*.rs",
	                                       "library/std/src/*.rs",  NULL };

struct place {
	const char *file;
	int line;
};

/* Without parameters, symbol versions or the suffixes of the compiler's clones, such as ".constprop.0". */
static char *readable_name(const char *symbol)
{
	static const char *const suffixes[] = { "@",     ".constprop.", ".isra.",    ".part.",
		                                ".cold", ".llvm.",      ".lto_priv." };
	if (!symbol)
		return NULL;
	SCOPED char *bare = xstrdup(symbol);
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(bare, suffixes[i]);
		if (suffix)
			*suffix = '\0';
	}
	SCOPED char *demangled = demangle_function(bare);
	return xasprintf("%.*s", MAX_NAME_BYTES, demangled ? demangled : bare);
}

static const char *entry_name(Dwarf_Die *entry)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	Dwarf_Attribute attribute;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (dwarf_attr_integrate(entry, names[i], &attribute))
			return dwarf_formstring(&attribute);
	return NULL;
}

static struct place call_place(Dwarf_Die *inlined)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line = 0;
	Dwarf_Files *files;
	Dwarf_Die unit;
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
	    !dwarf_diecu(inlined, &unit, NULL, NULL) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
		return (struct place){ 0 };
	dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
	return (struct place){ dwarf_filesrc(files, file, NULL, NULL), (int)line };
}

/* clang writes no .debug_aranges, which is all that libdw's own lookup reads. */
static bool find_unit(Dwfl_Module *module, uint64_t address, Dwarf_Die *unit, Dwarf_Addr *bias)
{
	Dwarf *dwarf = dwfl_module_getdwarf(module, bias);
	if (!dwarf)
		return false;
	if (dwarf_addrdie(dwarf, address - *bias, unit))
		return true;
	for (Dwarf_CU *cursor = NULL; dwarf_get_units(dwarf, cursor, &cursor, NULL, NULL, unit, NULL) == 0;)
		if (dwarf_haspc(unit, address - *bias) > 0)
			return true;
	return false;
}

struct inline_chain {
	Dwarf_Die calls[MAX_DEBUG_DEPTH]; /* outermost first */
	size_t count;
	Dwarf_Die function; /* that they are inlined in */
};

/* Unlike dwarf_getscopes, this looks into namespaces, where Rust and clang keep their functions. */
static bool find_inlined(Dwarf_Die *parent, Dwarf_Addr address, int depth_left, struct inline_chain *chain)
{
	Dwarf_Die entry;
	if (depth_left == 0 || dwarf_child(parent, &entry) != 0)
		return false;
	do {
		int tag = dwarf_tag(&entry);
		if (tag == DW_TAG_namespace && find_inlined(&entry, address, depth_left - 1, chain))
			return true;
		if (dwarf_haspc(&entry, address) <= 0)
			continue;
		if (tag == DW_TAG_inlined_subroutine)
			chain->calls[chain->count++] = entry;
		if (tag == DW_TAG_subprogram)
			chain->function = entry;
		find_inlined(&entry, address, depth_left - 1, chain);
		return true;
	} while (dwarf_siblingof(&entry, &entry) == 0);
	return false;
}

struct stack_frame *symbols_frame(const struct module *module, uint64_t address, const char *function,
                                  const char *file, int line, bool inlined)
{
	GElf_Addr bias = 0;
	dwfl_module_getelf(module->dwfl, &bias);
	struct stack_frame *frame = RECORD_NEW(stack_frame);
	frame->function = text_copy(function);
	frame->module = xstrdup(module->path);
	frame->file = text_copy(file);
	frame->line = line > 0 ? line : UNKNOWN;
	frame->inlined = inlined;
	frame->offset = xasprintf("0x%" PRIx64, address - bias);
	frame->build_id = module_build_id(module->dwfl);
	return frame;
}

static void add_frame(struct stack_frame_list *frames, const struct module *module, uint64_t address,
                      const char *symbol, struct place place, bool inlined)
{
	SCOPED char *function = readable_name(symbol);
	*ARRAY_PUSH(frames) = symbols_frame(module, address, function, place.file, place.line, inlined);
}

/* Only a symbol that covers the address: in a stripped file the nearest one is some other function. */
static const char *symbol_at(const struct module *module, uint64_t address)
{
	GElf_Off offset;
	GElf_Sym symbol;
	const char *name = dwfl_module_addrinfo(module->dwfl, address, &offset, &symbol, NULL, NULL, NULL);
	return name && offset < symbol.st_size ? name : NULL;
}

/* The compiler splits a function in two, to inline its head. The head then seems to call the rest, which
 * either has a symbol that says so or is called from the line of the function's own declaration. */
static bool is_split_head(const struct stack_frame_list *frames, const char *name, bool calls_the_rest)
{
	SCOPED char *function = readable_name(name);
	const struct stack_frame *callee = LIST_AT(frames, frames->count - 1);
	return name && calls_the_rest && callee && text_equal(function, callee->function);
}

static bool is_declared_on(Dwarf_Die *function, int line)
{
	int declared;
	return function->addr && dwarf_decl_line(function, &declared) == 0 && declared == line;
}

/* `in_part` says whether the last frame so far is the split-off rest of a function. */
static void describe_address(struct stack_frame_list *frames, const struct module *module, uint64_t address,
                             bool *in_part)
{
	struct place place = { 0 };
	struct inline_chain chain = { .count = 0 };
	Dwarf_Die unit;
	Dwarf_Addr bias;
	/* Unpacking libc's debug information would cost more than the rest of the sample, for no gain. */
	if (!patterns_match(C_LIBRARIES, path_base(module->path)) &&
	    find_unit(module->dwfl, address, &unit, &bias)) {
		Dwarf_Line *line = dwarf_getsrc_die(&unit, address - bias);
		if (line && dwarf_lineno(line, &place.line) == 0)
			place.file = dwarf_linesrc(line, NULL, NULL);
		find_inlined(&unit, address - bias, MAX_DEBUG_DEPTH, &chain);
	}
	while (chain.count > 0) {
		Dwarf_Die *call = &chain.calls[--chain.count];
		if (!is_split_head(frames, entry_name(call), *in_part || is_declared_on(call, place.line)))
			add_frame(frames, module, address, entry_name(call), place, true);
		*in_part = false;
		place = call_place(call);
	}
	const char *symbol = symbol_at(module, address);
	if (is_split_head(frames, symbol, *in_part || is_declared_on(&chain.function, place.line)))
		frames->items[frames->count - 1]->inlined = false;
	else
		add_frame(frames, module, address, symbol, place, false);
	*in_part = symbol && strstr(symbol, ".part.");
}

/* A library's exported function often ends by jumping to a nameless one, and so leaves no frame. The call
 * that entered the library still has its name. */
static void add_tail_caller(struct stack_frame_list *frames, const struct module *library, uint64_t inside,
                            const struct module *caller, uint64_t call)
{
	if (frames->items[frames->count - 1]->file || patterns_match(C_LIBRARIES, path_base(library->path)))
		return;
	struct wanted_symbol entered = { import_called_before(caller, call + 1) };
	if (entered.name)
		module_find_symbols(library, SHT_DYNSYM, &entered, 1);
	if (entered.address && !text_equal(symbol_at(library, entered.address), symbol_at(library, inside)))
		add_frame(frames, library, entered.address, entered.name, (struct place){ 0 }, false);
}

static void drop_allocator_frames(struct stack_frame_list *frames)
{
	size_t inside = 0;
	for (size_t i = 0; i < frames->count; i++)
		if (patterns_match(ALLOCATOR_FUNCTIONS, frames->items[i]->function) ||
		    patterns_match(ALLOCATOR_LIBRARIES, path_base(frames->items[i]->module)))
			inside = i + 1;
	records_remove(frames, 0, inside);
}

struct stack_frame_list symbols_describe(const struct modules *modules, const struct call_stack *stack)
{
	struct stack_frame_list frames = { 0 };
	bool in_part = false;
	const struct module *callee = NULL;
	for (size_t i = 0; i < stack->depth; i++) {
		const struct module *module = modules_find(modules, stack->addresses[i]);
		if (callee && module && module != callee)
			add_tail_caller(&frames, callee, stack->addresses[i - 1], module,
			                stack->addresses[i]);
		callee = module;
		if (!module)
			continue;
		describe_address(&frames, module, stack->addresses[i], &in_part);
		if (text_equal(frames.items[frames.count - 1]->function, "main"))
			break;
	}
	drop_allocator_frames(&frames);
	return frames;
}

/* As "<u64 as core::fmt::Display>::fmt" or "<str>::repeat". A program's own type would have a path, and it
 * can give a built-in type only traits of its own. */
static bool is_rust_builtin(const char *function)
{
	static const char *const traits[] = { " as core::*", " as alloc::*", " as std::*", NULL };
	if (!function || *function != '<')
		return false;
	const char *path = strstr(function, "::"), *trait = strstr(function, " as ");
	if (!path)
		return false;
	return trait && trait < path ? patterns_match(traits, trait) : path[-1] == '>';
}

bool symbols_is_library_code(const struct stack_frame *frame)
{
	const char *module = path_base(frame->module);
	return patterns_match(C_LIBRARIES, module) || patterns_match(RUNTIME_LIBRARIES, module) ||
	       patterns_match(LIBRARY_FUNCTIONS, frame->function) || is_rust_builtin(frame->function) ||
	       patterns_match(LIBRARY_SOURCES, frame->file);
}

/* Only exported functions have names there. */
static bool is_stripped(const struct stack_frame_list *frames, const char *module)
{
	for (size_t i = 0; i < frames->count; i++)
		if (!frames->items[i]->function && text_equal(frames->items[i]->module, module))
			return true;
	return false;
}

/* The innermost name that is no helper's, or else the outermost helper's. A library
 * that called the program, as an event loop does, says nothing of the leak. */
static size_t best_named_frame(const struct stack_frame_list *frames, size_t first)
{
	size_t helper = first;
	bool in_program = false;
	for (size_t i = first; i < frames->count; i++) {
		const struct stack_frame *frame = frames->items[i];
		bool is_installed = patterns_match(INSTALLED_LIBRARIES, frame->module);
		in_program |= !is_installed;
		if (!frame->function || (is_installed && in_program) || symbols_is_library_code(frame) ||
		    patterns_match(ENTRY_FUNCTIONS, frame->function))
			continue;
		if (!patterns_match(HELPER_FUNCTIONS, frame->function))
			return i;
		helper = i;
	}
	return helper;
}

/* An installed library is passed over only for a caller that has a source line to show. */
size_t symbols_own_frame(const struct stack_frame_list *frames)
{
	size_t count = frames->count, first = count;
	for (size_t i = 0; i < count; i++) {
		const struct stack_frame *frame = frames->items[i];
		if (symbols_is_library_code(frame))
			continue;
		first = MIN(first, i);
		if (patterns_match(INSTALLED_LIBRARIES, frame->module))
			continue;
		if (frame->file)
			return i;
		break;
	}
	if (first == count)
		return 0;
	return is_stripped(frames, frames->items[first]->module) ? best_named_frame(frames, first) : first;
}

uint64_t symbols_identity(const struct modules *modules, const struct call_stack *stack, bool with_callees)
{
	enum { COMPARED_CALLERS = 2 };
	SCOPED_LIST struct stack_frame_list frames = symbols_describe(modules, stack);
	size_t own = symbols_own_frame(&frames);
	uint64_t hash = 0;
	for (size_t i = with_callees ? 0 : own; i <= own + COMPARED_CALLERS && i < frames.count; i++) {
		SCOPED char *text = frame_text(frames.items[i]);
		hash = hash_text(hash, text);
	}
	return hash;
}
