/* The tables in which HotSpot describes its own structures to debuggers: gHotSpotVMStructs and its kin. */
#pragma once

#include "samplers/hash_table.h"
#include "samplers/target/modules.h"

/* Start from { 0 }. */
struct vmstructs {
	uint64_t *items;
	size_t count, capacity;
	struct hash_table by_name;
};

/* `module` is libjvm.so. */
int vmstructs_read(struct vmstructs *vm, const struct target_process *target,
                   const struct target_layout *layout, const struct module *module, struct error *why);
/* "Klass::_name" gives the field's offset, "PerfMemory::_start" a static field's address, "sizeof Klass" a
 * type's size, and "markWord::klass_shift" an integer constant. Of "A|B", the first that there is counts. */
bool vmstructs_find(const struct vmstructs *vm, const char *names, uint64_t *out);
void vmstructs_free(struct vmstructs *vm);
