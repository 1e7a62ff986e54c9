/* The variables of the target's executable and libraries, by their symbols. Start from { modules }. */
#pragma once

#include "samplers/target/modules.h"

struct variable {
	uint64_t start, bytes;
	const char *symbol;
	bool thread_local; /* then `start` counts from the module's block of thread-local storage */
};

struct names {
	const struct modules *modules;
	struct variables *items; /* by module, each read when it is first needed */
	size_t count, capacity;
};

uint64_t names_thread_local_bytes(const struct module *module);

/* Each gives NULL where no symbol covers the place. */
const struct variable *names_global(struct names *names, const struct module *module, uint64_t address);
/* Knows only the executable's variables, which lie next to the thread pointer, by their distance from it. */
const struct variable *names_thread_local(struct names *names, uint64_t distance);
/* As the source spells it. The caller frees it. */
char *variable_name(const struct variable *variable);
void names_free(struct names *names);
