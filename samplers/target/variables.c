#include "samplers/target/variables.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/target/demangle.h"
#include "samplers/target/registers.h"

#include <string.h>
#include <sys/param.h>

enum { MAX_NAME_BYTES = 200, CONTROL_BLOCK_BYTES = 16 };

struct variables {
	struct variable *items; /* globals and then thread-locals, each by address */
	size_t count, capacity;
	bool read;
};

static bool find_segment(const struct module *module, unsigned type, GElf_Phdr *segment)
{
	Elf *elf = module_elf(module);
	for (int i = 0; elf && gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

uint64_t names_thread_local_bytes(const struct module *module)
{
	GElf_Phdr segment;
	return find_segment(module, PT_TLS, &segment) ? roundup(segment.p_memsz, MAX(segment.p_align, 1)) : 0;
}

static int compare_variables(const void *a, const void *b)
{
	const struct variable *left = a, *right = b;
	if (left->thread_local != right->thread_local)
		return left->thread_local - right->thread_local;
	return (left->start > right->start) - (left->start < right->start);
}

/* libdw's own lookup goes through the whole table each time. */
static void read_variables(struct variables *variables, const struct module *module)
{
	int count = dwfl_module_getsymtab(module->dwfl);
	for (int i = 1; i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address;
		GElf_Word section;
		const char *name =
			dwfl_module_getsym_info(module->dwfl, i, &symbol, &address, &section, NULL, NULL);
		if (!name || !*name || !symbol.st_size || section == SHN_UNDEF)
			continue;
		if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
			*ARRAY_PUSH(variables) = (struct variable){ address, symbol.st_size, name };
		else if (GELF_ST_TYPE(symbol.st_info) == STT_TLS)
			*ARRAY_PUSH(variables) =
				(struct variable){ symbol.st_value, symbol.st_size, name, true };
	}
	if (variables->count)
		qsort(variables->items, variables->count, sizeof *variables->items, compare_variables);
	variables->read = true;
}

static int compare_place(const void *key, const void *item)
{
	const struct variable *wanted = key, *variable = item;
	bool within = wanted->thread_local == variable->thread_local &&
	              wanted->start - variable->start < variable->bytes;
	return within ? 0 : compare_variables(wanted, variable);
}

static const struct variable *find_variable(struct names *names, const struct module *module,
                                            struct variable wanted)
{
	size_t index = (size_t)(module - names->modules->items);
	while (names->count <= index)
		*ARRAY_PUSH(names) = (struct variables){ 0 };
	struct variables *variables = &names->items[index];
	if (!variables->read)
		read_variables(variables, module);
	if (!variables->count)
		return NULL;
	return bsearch(&wanted, variables->items, variables->count, sizeof wanted, compare_place);
}

const struct variable *names_global(struct names *names, const struct module *module, uint64_t address)
{
	return find_variable(names, module, (struct variable){ address });
}

/* libc.so can be run too, and names an interpreter, but it is mapped above the executable. */
static bool is_executable(const struct module *module)
{
	GElf_Ehdr header;
	GElf_Phdr segment;
	return find_segment(module, PT_INTERP, &segment) ||
	       (gelf_getehdr(module_elf(module), &header) && header.e_type == ET_EXEC);
}

const struct variable *names_thread_local(struct names *names, uint64_t distance)
{
	const struct module *first = names->modules->items;
	GElf_Phdr segment;
	if (!first || !(names->modules->count == 1 || is_executable(first)) ||
	    !find_segment(first, PT_TLS, &segment))
		return NULL;
	uint64_t offset = THREAD_LOCALS_ARE_ABOVE ? distance - MAX(segment.p_align, CONTROL_BLOCK_BYTES)
	                                          : names_thread_local_bytes(first) - distance;
	return offset < segment.p_memsz
	               ? find_variable(names, first, (struct variable){ offset, .thread_local = true })
	               : NULL;
}

/* Compilers add ".0" to a function's static variable, and ".llvm.1234" or ".lto_priv.0" to a file's. */
char *variable_name(const struct variable *variable)
{
	const char *symbol = variable->symbol;
	SCOPED char *bare = xasprintf("%.*s", (int)strcspn(symbol, "@"), symbol);
	for (char *dot = strchr(bare, '.'); dot; dot = strchr(dot + 1, '.')) {
		bool is_suffix = strspn(dot + 1, "0123456789") || text_after(dot, ".llvm.") ||
		                 text_after(dot, ".lto_priv.");
		if (is_suffix && dot != bare) {
			*dot = '\0';
			break;
		}
	}
	SCOPED char *demangled = demangle_function(bare);
	char *name = demangled ? demangled : bare;
	char *tag = strstr(name, "[abi:cxx11]");
	if (tag)
		memmove(tag, strchr(tag, ']') + 1, strlen(strchr(tag, ']')));
	return xasprintf("%.*s", MAX_NAME_BYTES, name);
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i].items);
	free(names->items);
}
