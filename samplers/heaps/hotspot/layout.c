#include "samplers/heaps/hotspot/layout.h"

#include "lib/base/alloc.h"
#include "samplers/gauges/jvm_flags.h"

#include <errno.h>
#include <string.h>

enum { MAX_SHIFT = 16 };

struct entry {
	const char *names;
	size_t member;
};

#define ENTRY(member, names) { names, offsetof(struct hotspot_layout, at.member) },
#define OLD(member, names) \
	{ \
		names, offsetof(struct hotspot_layout, old.member) \
	}
static const struct entry NEEDED[] = { HOTSPOT_NEEDED(ENTRY){ 0 } };
static const struct entry OPTIONAL[] = { HOTSPOT_OPTIONAL(ENTRY)
	                                         OLD(archive_mask, "HeapRegionType::ArchiveMask") };

static const struct collector {
	const char *flag, *name;
	struct entry entries[10]; /* none if it cannot be read */
} COLLECTORS[] = {
	[HOTSPOT_G1] = { "UseG1GC",
	                 "G1",
	                 { OLD(generation, "G1CollectedHeap::_hrm"),
	                   OLD(table, "G1HeapRegionManager::_regions|HeapRegionManager::_regions"),
	                   OLD(table_items, "G1HeapRegionTable::_base"),
	                   OLD(table_count, "G1HeapRegionTable::_length"),
	                   OLD(table_shift, "G1HeapRegionTable::_shift_by"),
	                   OLD(top, "G1HeapRegion::_top|HeapRegion::_top|G1ContiguousSpace::_top"),
	                   OLD(type, "G1HeapRegion::_type|HeapRegion::_type"),
	                   OLD(old_mask, "G1HeapRegionType::OldMask|HeapRegionType::OldMask") } },
	[HOTSPOT_PARALLEL] = { "UseParallelGC",
	                       "Parallel",
	                       { OLD(generation, "ParallelScavengeHeap::_old_gen"),
	                         OLD(space, "PSOldGen::_object_space"), OLD(top, "MutableSpace::_top"),
	                         OLD(bottom, "MutableSpace::_bottom|ImmutableSpace::_bottom") } },
	[HOTSPOT_SERIAL] = { "UseSerialGC",
	                     "Serial",
	                     { OLD(generation, "SerialHeap::_old_gen|GenCollectedHeap::_old_gen"),
	                       OLD(space, "TenuredGeneration::_the_space"), OLD(top, "ContiguousSpace::_top"),
	                       OLD(bottom, "ContiguousSpace::_bottom|Space::_bottom") } },
	{ "UseZGC", "ZGC" },
	{ "UseShenandoahGC", "Shenandoah" },
	{ "UseConcMarkSweepGC", "CMS" },
	{ "UseEpsilonGC", "Epsilon" },
};

/* 0 if it cannot be read. */
static uint64_t number(const struct heap_target *target, uint64_t address, size_t bytes)
{
	uint64_t value = 0;
	if (memory_read(target->process, address, &value, bytes) == bytes)
		return value;
	return memory_read_constant(target->process, target->layout, address, &value, bytes) == bytes ? value
	                                                                                              : 0;
}

static bool find_entry(struct hotspot_layout *layout, const struct vmstructs *vm, const struct entry *entry)
{
	return vmstructs_find(vm, entry->names, (uint64_t *)((char *)layout + entry->member));
}

static int need_entries(struct hotspot_layout *layout, const struct vmstructs *vm, const struct entry *entry,
                        struct error *why)
{
	for (; entry->names; entry++)
		if (!find_entry(layout, vm, entry))
			return error_set(why, -ENOTSUP,
			                 "the layout of this JVM is not known (it has no %.*s); those of "
			                 "HotSpot 11 to 25 are",
			                 (int)strcspn(entry->names, "|"), entry->names);
	return 0;
}

/* Gives the collector, or NULL. */
static const struct collector *read_flags(struct hotspot_layout *layout, const struct vmstructs *vm,
                                          const struct heap_target *target)
{
	enum { OOPS = ARRAY_SIZE(COLLECTORS), CLASSES, COMPACT, FLAGS };
	struct jvm_flag flags[FLAGS] = { [OOPS] = { "UseCompressedOops" },
		                         [CLASSES] = { "UseCompressedClassPointers" },
		                         [COMPACT] = { "UseCompactObjectHeaders" } };
	for (size_t i = 0; i < ARRAY_SIZE(COLLECTORS); i++)
		flags[i].name = COLLECTORS[i].flag;
	jvm_flags_find(vm, target->process, target->layout, flags, FLAGS);
	layout->oop_bytes = flags[OOPS].is_on ? 4 : 8;
	bool has_wide_classes = flags[CLASSES].address && !flags[CLASSES].is_on;
	layout->header_bytes = flags[COMPACT].is_on ? 8 : has_wide_classes ? 16 : 12;
	for (size_t i = 0; i < ARRAY_SIZE(COLLECTORS); i++)
		if (flags[i].is_on)
			return &COLLECTORS[i];
	return NULL;
}

static int read_settings(struct hotspot_layout *layout, const struct vmstructs *vm,
                         const struct heap_target *target, struct error *why)
{
	const struct hotspot_entries *at = &layout->at;
	const struct collector *collector = read_flags(layout, vm, target);
	layout->heap = number(target, at->heap, 8);
	layout->heap_start = number(target, layout->heap + at->heap_reserved, 8);
	layout->heap_bytes = number(target, layout->heap + at->heap_reserved + 8, 8) * 8;
	layout->oop_base = number(target, at->oop_base, 8);
	layout->klass_base = number(target, at->klass_base, 8);
	layout->oop_shift = (unsigned)number(target, at->oop_shift, 4);
	layout->klass_shift = (unsigned)number(target, at->klass_shift, 4);
	layout->mirror_class = (unsigned)number(target, at->mirror_class, 4);
	layout->mirror_words = (unsigned)number(target, at->mirror_words, 4);
	if (!layout->heap || !layout->mirror_class)
		return error_set(why, -EAGAIN, "the JVM is still starting");
	if (!collector || !collector->entries->names)
		return error_set(why, -ENOTSUP,
		                 "the heap of %s cannot be read while it runs, as those of G1, Parallel and "
		                 "Serial can; --force-gc counts its classes",
		                 collector ? collector->name : "this collector");
	layout->collector = (enum hotspot_collector)(collector - COLLECTORS);
	layout->klass_shift = layout->header_bytes == 16 ? 0 : layout->klass_shift;
	if (layout->oop_shift > MAX_SHIFT || layout->klass_shift > MAX_SHIFT ||
	    at->compact_class_shift >= 64 || (layout->header_bytes == 8 && !at->compact_class_shift) ||
	    !(at->threads || at->first_thread))
		return error_set(why, -ENOTSUP, "the layout of this JVM's objects or threads is not known");
	return need_entries(layout, vm, collector->entries, why);
}

int hotspot_layout_read(struct hotspot_layout *layout, const struct heap_target *target, struct error *why)
{
	struct vmstructs vm = { 0 };
	*layout = (struct hotspot_layout){ 0 };
	int code = vmstructs_read(&vm, target->process, target->layout,
	                          modules_find_path(target->modules, target->runtime_path), why);
	code = code < 0 ? code : need_entries(layout, &vm, NEEDED, why);
	for (size_t i = 0; i < ARRAY_SIZE(OPTIONAL); i++)
		find_entry(layout, &vm, &OPTIONAL[i]);
	code = code < 0 ? code : read_settings(layout, &vm, target, why);
	vmstructs_free(&vm);
	return code;
}
