/* The target's executable and libraries. They are held open, so they outlast the target. */
#pragma once

#include "samplers/target/target.h"

#include <elfutils/libdwfl.h>

struct module {
	char *path; /* as the target sees it */
	int fd;
	uint64_t start;
	Dwfl_Module *dwfl;
};

struct modules {
	struct module *items;
	size_t count, capacity;
	Dwfl *dwfl;
	int root_fd; /* the target's root directory, which may hold debug files */
};

void modules_open(struct modules *modules, const struct target *target);
/* Adds the files that were loaded since the last call. */
void modules_update(struct modules *modules, const struct target *target, const struct layout *layout);
void modules_close(struct modules *modules);

const struct module *modules_find(const struct modules *modules, uint64_t address);
Elf *module_elf(const struct module *module);
/* Where in the file the code at an address of the target lies, or -1. */
int64_t module_code_offset(const struct module *module, uint64_t address);
/* Hexadecimal, or NULL. The caller frees it. */
char *module_build_id(Dwfl_Module *module);
