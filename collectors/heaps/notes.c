#include "collectors/heaps/notes.h"

#include <sys/param.h>

/* What Go allocates is presumed live after min_duration divided by this. By default Go collects sooner,
 * unless GOGC is off. */
enum { GO_PATIENCE_DIVISOR = 8 };

static int read_gauges(struct heap_reading *reading, int process_fd)
{
	SCOPED_GAUGE_READER reader;
	int code = gauge_reader_open(&reader, process_fd, &reading->map);
	return code < 0 ? code : gauges_read(&reader, &reading->map, reading->values);
}

static int read_counters(struct heap_reading *reading, int process_fd)
{
	bool has_searched = reading->file.inode || (reading->file.is_jvm && reading->map.count);
	int code = has_searched ? 0 : jvm_file_find(process_fd, &reading->file);
	return code < 0 ? code
	                : jvm_counters_read(process_fd, &reading->file, &reading->map, &reading->counters);
}

void heap_reading_take(struct heap_reading *reading, int process_fd)
{
	reading->code = gauge_map_suffices(&reading->map) ? read_gauges(reading, process_fd)
	                                                  : read_counters(reading, process_fd);
}

void heap_notes_update(struct heap_notes *notes, const struct heap_reading *reading, const struct host *host,
                       int64_t clock_ms)
{
	if (!gauge_map_suffices(&reading->map)) {
		jvm_heap_update(&notes->jvm, &reading->counters, reading->private_bytes);
	} else if (reading->map.runtime == RUNTIME_GO) {
		go_heap_update(&notes->go, reading->values, reading->private_bytes, clock_ms,
		               host->config->min_duration_ms / GO_PATIENCE_DIVISOR);
	} else {
		notes->node_limit = or_zero(reading->values[GAUGE_LIMIT]);
		notes->node_used = or_zero(reading->values[GAUGE_USED]);
	}
}

struct heap_fields {
	int64_t floor, limit, resident, metaspace;
	struct heap_facts facts;
};

static struct heap_fields fields_of(const struct heap_notes *notes, int64_t private_bytes)
{
	struct heap_fields fields = { UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN };
	if (!notes || !notes->is_seen || private_bytes == UNKNOWN)
		return fields;
	if (notes->jvm.has_reading) {
		const struct jvm_heap *heap = &notes->jvm;
		fields.floor = jvm_heap_floor(heap);
		fields.limit = jvm_heap_limit(heap);
		fields.resident = jvm_heap_resident(heap, private_bytes);
		fields.metaspace = heap->last.is_inferred ? UNKNOWN : heap->last.metaspace_committed;
		fields.facts.runtime = RUNTIME_JVM;
		fields.facts.presumed_bytes = jvm_heap_presumed(heap);
		fields.facts.allocated_bytes = jvm_heap_allocated(heap);
	} else if (notes->go.has_reading) {
		const struct go_heap *heap = &notes->go;
		fields.floor = heap->floor;
		fields.resident = MAX(0, private_bytes - heap->native);
		fields.facts.runtime = RUNTIME_GO;
		fields.facts.growth = (float)heap->growth;
		fields.facts.presumed_bytes = heap->presumed;
		fields.facts.soft_limit_bytes = heap->soft_limit;
	} else if (notes->node_limit) {
		fields.limit = notes->node_limit;
		fields.facts.runtime = RUNTIME_NODE;
		fields.facts.old_bytes = notes->node_used;
	}
	return fields;
}

void heap_notes_publish(struct process *process)
{
	struct heap_fields fields = fields_of(heap_notes_of(process), process_private_bytes(process));
	if (process->heap)
		process->heap->facts = fields.facts;
	process_set(process, PROCESS_heap_floor_bytes, fields.floor);
	process_set(process, PROCESS_heap_limit_bytes, fields.limit);
	process_set(process, PROCESS_heap_resident_bytes, fields.resident);
	process_set(process, PROCESS_metaspace_bytes, fields.metaspace);
}
