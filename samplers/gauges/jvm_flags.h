/* A HotSpot JVM's flags, as they are in effect, whether from the command line, the environment or a file. */
#pragma once

#include "samplers/heaps/hotspot/vmstructs.h"

struct jvm_flag {
	const char *name;
	uint64_t address; /* of its value; stays 0 unless that can be read */
	bool is_on;       /* of a switch */
};

void jvm_flags_find(const struct vmstructs *vm, const struct target_process *target,
                    const struct target_layout *layout, struct jvm_flag *flags, size_t count);
