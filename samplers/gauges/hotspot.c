/* For a JVM without an hsperfdata file: finds its counters in its memory or, with -XX:-UsePerfData, the
 * variables behind them. */
#include "lib/base/alloc.h"
#include "samplers/gauges/jvm_flags.h"
#include "samplers/gauges/runtimes.h"
#include "samplers/target/memory.h"

#include <errno.h>

enum { MAX_STEPS = 4 };
enum { G1, PARALLEL, SERIAL, Z, SHENANDOAH, COLLECTORS, PERF_DATA = COLLECTORS, PRETOUCH, MAX_HEAP, FLAGS };

static const enum gc_kind KINDS[COLLECTORS] = { GC_G1, GC_STOP_THE_WORLD, GC_STOP_THE_WORLD, GC_Z,
	                                        GC_SHENANDOAH };

#define HEAP "Universe::_collectedHeap"
#define G1_SIZES HEAP, "G1CollectedHeap::_monitoring_support|G1CollectedHeap::_g1mm"
#define G1_SIZE(name, before_17) "G1MonitoringSupport::" name "|G1MonitoringSupport::" before_17
#define PARALLEL_OLD HEAP, "ParallelScavengeHeap::_old_gen"
#define PARALLEL_YOUNG HEAP, "ParallelScavengeHeap::_young_gen"
#define SERIAL_OLD HEAP, "SerialHeap::_old_gen|GenCollectedHeap::_old_gen"
#define SERIAL_YOUNG HEAP, "SerialHeap::_young_gen|GenCollectedHeap::_young_gen"

/* A path starts at a static field. Each step is a field of what the last one points to, or with a dot, of the
 * last one itself. The gauge is that field, less any `base` beside it. */
// clang-format off
static const struct row {
	int collector;
	enum gauge gauge;
	const char *path[MAX_STEPS], *base;
} ROWS[] = {
	{ G1, GAUGE_USED, { G1_SIZES, G1_SIZE("_old_gen_used", "_old_used") } },
	{ G1, GAUGE_COMMITTED, { G1_SIZES, G1_SIZE("_old_gen_committed", "_old_committed") } },
	{ G1, GAUGE_COMMITTED, { G1_SIZES, G1_SIZE("_eden_space_committed", "_eden_committed") } },
	{ G1, GAUGE_COMMITTED, { G1_SIZES, G1_SIZE("_survivor_space_committed", "_survivor_committed") } },
	{ PARALLEL, GAUGE_USED, { PARALLEL_OLD, "PSOldGen::_object_space", "MutableSpace::_top" },
	  "MutableSpace::_bottom|ImmutableSpace::_bottom" },
	{ PARALLEL, GAUGE_COMMITTED, { PARALLEL_OLD, "PSOldGen::_virtual_space", "PSVirtualSpace::_committed_high_addr" },
	  "PSVirtualSpace::_committed_low_addr" },
	{ PARALLEL, GAUGE_COMMITTED, { PARALLEL_YOUNG, "PSYoungGen::_virtual_space", "PSVirtualSpace::_committed_high_addr" },
	  "PSVirtualSpace::_committed_low_addr" },
	{ PARALLEL, GAUGE_LIMIT, { PARALLEL_OLD, "PSOldGen::_max_gen_size" } },
	{ SERIAL, GAUGE_USED, { SERIAL_OLD, "TenuredGeneration::_the_space", "ContiguousSpace::_top" },
	  "ContiguousSpace::_bottom|Space::_bottom" },
	{ SERIAL, GAUGE_COMMITTED, { SERIAL_OLD, "Generation::_virtual_space", ".VirtualSpace::_high" }, "VirtualSpace::_low" },
	{ SERIAL, GAUGE_COMMITTED, { SERIAL_YOUNG, "Generation::_virtual_space", ".VirtualSpace::_high" }, "VirtualSpace::_low" },
	{ SERIAL, GAUGE_LIMIT, { SERIAL_OLD, "Generation::_virtual_space", ".VirtualSpace::_high_boundary" },
	  "VirtualSpace::_low_boundary" },
	{ SHENANDOAH, GAUGE_COMMITTED, { HEAP, "ShenandoahHeap::_committed" } },
};
// clang-format on

struct jvm {
	const struct gauge_target *target;
	struct vmstructs vm;
	struct jvm_flag flags[FLAGS];
};

/* Gives the last field's address, or 0, and that of the object which has it. */
static uint64_t follow(const struct jvm *jvm, const char *const path[MAX_STEPS], uint64_t *object)
{
	uint64_t address = 0, offset;
	vmstructs_find(&jvm->vm, path[0], &address);
	for (size_t i = 1; address && i < MAX_STEPS && path[i]; i++) {
		bool is_within = *path[i] == '.';
		*object = is_within ? address : gauge_target_word(jvm->target, address);
		if (!*object || !vmstructs_find(&jvm->vm, path[i] + is_within, &offset))
			return 0;
		/* A field that is static in this version gives an address. */
		address = offset > UINT16_MAX ? offset : *object + offset;
	}
	return address;
}

static bool add_row(const struct jvm *jvm, const struct row *row, struct gauge_map *map)
{
	uint64_t object = 0, offset = 0, address = follow(jvm, row->path, &object);
	if (!address || (row->base && !vmstructs_find(&jvm->vm, row->base, &offset)))
		return false;
	gauge_map_add(map, (struct gauge_term){ address, row->gauge, row->gauge == GAUGE_COLLECTIONS });
	if (row->base)
		gauge_map_add(map, (struct gauge_term){ object + offset, row->gauge, .is_subtracted = true });
	return true;
}

/* A version that lacks one of the fields is left with the limit, which still bounds the heap. */
static void add_variables(const struct jvm *jvm, int collector, struct gauge_map *map)
{
	static const struct row collections = { 0,
		                                GAUGE_COLLECTIONS,
		                                { HEAP, "CollectedHeap::_total_collections" } };
	bool is_whole = add_row(jvm, &collections, map);
	for (const struct row *row = ROWS; row < ROWS + ARRAY_SIZE(ROWS); row++)
		if (row->collector == collector)
			is_whole &= add_row(jvm, row, map);
	if (!is_whole)
		map->count = 0;
	if (!is_whole || map->gc != GC_STOP_THE_WORLD)
		gauge_map_add(map, (struct gauge_term){ jvm->flags[MAX_HEAP].address, GAUGE_LIMIT });
}

static int add_counters(const struct jvm *jvm, struct gauge_map *map)
{
	uint64_t start, end;
	if (!vmstructs_find(&jvm->vm, "PerfMemory::_start", &start) ||
	    !vmstructs_find(&jvm->vm, "PerfMemory::_top", &end))
		return -ENOTSUP;
	if (!gauge_target_word(jvm->target, start))
		return -EAGAIN;
	gauge_map_add(map, (struct gauge_term){ start, GAUGE_COUNTERS_START });
	gauge_map_add(map, (struct gauge_term){ end, GAUGE_COUNTERS_END });
	return 0;
}

static int locate(const struct jvm *jvm, struct gauge_map *map)
{
	uint64_t heap = 0;
	int collector = 0, code = 0;
	while (collector < COLLECTORS && !jvm->flags[collector].is_on)
		collector++;
	/* Until there is a heap, the flags are not settled. */
	if (!vmstructs_find(&jvm->vm, HEAP, &heap) || !gauge_target_word(jvm->target, heap) ||
	    !jvm->flags[PERF_DATA].address)
		return -EAGAIN;
	map->gc = (int32_t)(collector < COLLECTORS ? KINDS[collector] : GC_UNKNOWN);
	map->is_pretouched = jvm->flags[PRETOUCH].is_on;
	if (jvm->flags[PERF_DATA].is_on)
		code = add_counters(jvm, map);
	else
		add_variables(jvm, collector, map);
	if (code < 0 || collector != Z)
		return code;
	uint64_t max_heap_bytes = gauge_target_word(jvm->target, jvm->flags[MAX_HEAP].address);
	return zgc_gauges_locate(jvm->target, max_heap_bytes, map);
}

int hotspot_gauges_locate(const struct gauge_target *target, struct gauge_map *map)
{
	struct jvm jvm = { target, .flags = { { "UseG1GC" },
		                              { "UseParallelGC" },
		                              { "UseSerialGC" },
		                              { "UseZGC" },
		                              { "UseShenandoahGC" },
		                              { "UsePerfData" },
		                              { "AlwaysPreTouch" },
		                              { "MaxHeapSize" } } };
	int code = vmstructs_read(&jvm.vm, target->process, target->layout, target->module,
	                          &(struct error){ 0 });
	if (code == 0) {
		jvm_flags_find(&jvm.vm, target->process, target->layout, jvm.flags, FLAGS);
		code = locate(&jvm, map);
	}
	vmstructs_free(&jvm.vm);
	return code;
}
