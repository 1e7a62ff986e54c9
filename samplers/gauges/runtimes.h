/* Each adds its runtime's terms to the map, and fails as gauges_locate does. */
#pragma once

#include "lib/gauges/gauges.h"
#include "samplers/target/memory.h"
#include "samplers/target/modules.h"

struct gauge_target {
	const struct target_process *process;
	const struct target_layout *layout;
	const struct module *module; /* that holds the runtime */
};

/* 0 if it cannot be read. */
static inline uint64_t gauge_target_word(const struct gauge_target *target, uint64_t address)
{
	uint64_t word = 0;
	memory_read(target->process, address, &word, sizeof word);
	return word;
}

int go_gauges_locate(const struct gauge_target *target, struct gauge_map *map);
int hotspot_gauges_locate(const struct gauge_target *target, struct gauge_map *map);
int v8_gauges_locate(const struct gauge_target *target, struct gauge_map *map);
int zgc_gauges_locate(const struct gauge_target *target, uint64_t max_heap_bytes, struct gauge_map *map);
