/* The target's executable and libraries. They are held open, so they outlast the target. */
#pragma once

#include "lib/model/runtime.h"
#include "samplers/target/debuginfod.h"
#include "samplers/target/target.h"

#include <elfutils/libdwfl.h>

struct module {
	char *path; /* as the target sees it */
	int fd;
	uint64_t start;
	Dwfl_Module *dwfl;
	uint64_t end, inode;
	bool is_replaced; /* it was unloaded, and other code is there now */
};

struct modules {
	struct module *items;
	size_t count, capacity;
	Dwfl *dwfl;
	int root_fd;                   /* the target's root directory, which may hold debug files */
	struct debuginfod *debuginfod; /* NULL unless it is configured */
};

void modules_open(struct modules *modules, const struct target_process *target);
/* Adds the files that were loaded since the last call. */
void modules_update(struct modules *modules, const struct target_process *target,
                    const struct target_layout *layout);
void modules_close(struct modules *modules);

/* The one whose segments span the address. NULL also where one module has replaced another, since the address
 * may be of either. */
const struct module *modules_find(const struct modules *modules, uint64_t address);
Elf *module_elf(const struct module *module);
/* Where in the file the code at an address of the target lies, or -1. */
int64_t module_code_offset(const struct module *module, uint64_t address);
/* From the file. Gives how many bytes it read. */
size_t module_read_code(const struct module *module, uint64_t address, void *out, size_t length);
/* Hexadecimal, or NULL. The caller frees it. */
char *module_build_id(Dwfl_Module *module);
const struct module *modules_find_path(const struct modules *modules, const char *path);
bool module_has_sections_of(const struct module *module, enum runtime runtime);

/* The address is in the target, and is 0 for a symbol that the module imports. */
typedef void symbol_visitor(void *context, const GElf_Sym *symbol, const char *name, uint64_t address);
/* `table` is SHT_DYNSYM or SHT_SYMTAB. */
void module_visit_symbols(const struct module *module, unsigned table, symbol_visitor *visit, void *context);

struct wanted_symbol {
	const char *name; /* NULL matches none */
	uint64_t address; /* in the target; stays 0 unless the module defines it */
	bool is_imported;
};

/* In one pass over the table. */
void module_find_symbols(const struct module *module, unsigned table, struct wanted_symbol *wanted,
                         size_t count);
