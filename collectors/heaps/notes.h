/* What is known of the heap of a process that has a runtime or may have one, and the fields that follow. */
#pragma once

#include "collectors/collector.h"
#include "lib/gauges/go_heap.h"
#include "lib/gauges/jvm_counters.h"
#include "lib/gauges/jvm_heap.h"

/* What a worker needs to read one process, and what it got. */
struct heap_reading {
	struct jvm_file file;
	struct gauge_map map;
	int64_t private_bytes; /* from just before */
	struct hsperf counters;
	int64_t values[GAUGE_COUNT];
	int code;
};

struct heap_notes {
	struct jvm_file file;
	struct gauge_map map;
	struct jvm_heap jvm;
	struct go_heap go;
	int64_t node_limit, node_used;
	bool is_seen; /* the last reading succeeded */

	int64_t asked_clock_ms, due_clock_ms, asked_private_bytes;
	bool awaits_answer;
	bool is_stale; /* it has run since it was last read */

	int64_t locate_clock_ms; /* when its gauges may be looked for again */
	int locate_code, locate_tries;
};

/* NULL if it has none. */
static inline struct heap_notes *heap_notes_of(const struct process *process)
{
	return process->heap ? process->heap->notes : NULL;
}

/* True for Go and Node.js, which are read through their gauges alone. A JVM's gauges only add to its
 * counters. */
static inline bool gauge_map_suffices(const struct gauge_map *map)
{
	return map->count && map->runtime != RUNTIME_JVM;
}

/* It can block. */
void heap_reading_take(struct heap_reading *reading, int process_fd);
/* Of a reading that succeeded. */
void heap_notes_update(struct heap_notes *notes, const struct heap_reading *reading, const struct host *host,
                       int64_t clock_ms);
/* Sets the process's fields, also if it has no notes. */
void heap_notes_publish(struct process *process);
