/* Where one JVM keeps what the walker needs, and how its objects are encoded. */
#pragma once

#include "samplers/heaps/walker.h"

/* Each is an offset, or the address of a static field. The names are those of JDK 25, then of older ones. */
#define HOTSPOT_NEEDED(X) \
	X(oop_base, "CompressedOops::_base|CompressedOops::_narrow_oop._base|Universe::_narrow_oop._base") \
	X(oop_shift, \
	  "CompressedOops::_shift|CompressedOops::_narrow_oop._shift|Universe::_narrow_oop._shift") \
	X(klass_base, "CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|" \
	              "Universe::_narrow_klass._base") \
	X(klass_shift, "CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|" \
	               "Universe::_narrow_klass._shift") \
	X(heap, "Universe::_collectedHeap") \
	X(heap_reserved, "CollectedHeap::_reserved") \
	X(heap_is_collecting, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active") \
	X(heap_collections, "CollectedHeap::_total_collections") \
	X(loaders, "ClassLoaderDataGraph::_head") \
	X(loader_next, "ClassLoaderData::_next") \
	X(loader_object, "ClassLoaderData::_class_loader") \
	X(loader_classes, "ClassLoaderData::_klasses") \
	X(loader_is_hidden, "ClassLoaderData::_has_class_mirror_holder|ClassLoaderData::_is_anonymous") \
	X(class_layout, "Klass::_layout_helper") \
	X(class_check, "Klass::_super_check_offset") \
	X(class_cache, "Klass::_secondary_super_cache") \
	X(class_name, "Klass::_name") \
	X(class_super, "Klass::_super") \
	X(class_mirror, "Klass::_java_mirror") \
	X(class_next, "Klass::_next_link") \
	X(class_loader, "Klass::_class_loader_data") \
	X(class_vtable_words, "Klass::_vtable_len") \
	X(class_itable_words, "InstanceKlass::_itable_len") \
	X(class_map_words, "InstanceKlass::_nonstatic_oop_map_size") \
	X(class_statics, "InstanceKlass::_static_oop_field_count") \
	X(class_constants, "InstanceKlass::_constants") \
	X(class_methods, "InstanceKlass::_methods") \
	X(class_fields, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields") \
	X(class_bytes, "sizeof InstanceKlass") \
	X(constants_count, "ConstantPool::_length") \
	X(constants_class, "ConstantPool::_pool_holder") \
	X(constants_bytes, "sizeof ConstantPool") \
	X(symbol_length, "Symbol::_length") \
	X(symbol_text, "Symbol::_body") \
	X(mirror_class, "java_lang_Class::_klass_offset") \
	X(mirror_words, "java_lang_Class::_oop_size_offset") \
	X(thread_object, "JavaThread::_threadObj") \
	X(thread_anchor, "JavaThread::_anchor") \
	X(thread_stack_base, "JavaThread::_stack_base|Thread::_stack_base") \
	X(thread_stack_bytes, "JavaThread::_stack_size|Thread::_stack_size")

/* These are 0 where the JVM lacks them. */
#define HOTSPOT_OPTIONAL(X) \
	X(compact_class_shift, "markWord::klass_shift") \
	X(class_field_count, "InstanceKlass::_java_fields_count") \
	X(field_has_value, "FieldInfo::FieldFlags::_ff_initialized") \
	X(field_is_generic, "FieldInfo::FieldFlags::_ff_generic") \
	X(field_is_contended, "FieldInfo::FieldFlags::_ff_contended") \
	X(threads, "ThreadsSMRSupport::_java_thread_list") \
	X(threads_count, "ThreadsList::_length") \
	X(threads_items, "ThreadsList::_threads") \
	X(first_thread, "Threads::_thread_list") \
	X(thread_next, "JavaThread::_next") \
	X(global_handles, "JNIHandles::_global_handles") \
	X(interpreter, "AbstractInterpreter::_code") \
	X(stubs_start, "StubQueue::_stub_buffer") \
	X(stubs_bytes, "StubQueue::_buffer_limit") \
	X(code_heaps, "CodeCache::_heaps") \
	X(array_items, "GrowableArray<int>::_data") \
	X(code_memory, "CodeHeap::_memory") \
	X(code_segments, "CodeHeap::_segmap") \
	X(code_segment_shift, "CodeHeap::_log2_segment_size") \
	X(memory_low, "VirtualSpace::_low") \
	X(memory_high, "VirtualSpace::_high") \
	X(block_bytes, "sizeof HeapBlock") \
	X(blob_frame_words, "CodeBlob::_frame_size") \
	X(blob_method, "nmethod::_method|CompiledMethod::_method") \
	X(method_constant, "Method::_constMethod") \
	X(method_constants, "ConstMethod::_constants") \
	X(method_name, "ConstMethod::_name_index") \
	X(method_locals, "ConstMethod::_max_locals")

#define HOTSPOT_MEMBER(member, names) uint64_t member;

enum hotspot_collector { HOTSPOT_G1, HOTSPOT_PARALLEL, HOTSPOT_SERIAL };

struct hotspot_layout {
	struct hotspot_entries {
		HOTSPOT_NEEDED(HOTSPOT_MEMBER)
		HOTSPOT_OPTIONAL(HOTSPOT_MEMBER)
	} at;
	enum hotspot_collector collector;
	/* The way to the old generation. Under G1 a space is a region, and the table lists them all. */
	struct hotspot_old_entries {
		uint64_t generation, space, top, bottom;
		uint64_t table, table_items, table_count, table_shift, type, old_mask, archive_mask;
	} old;
	uint64_t heap, heap_start, heap_bytes;
	uint64_t oop_base, klass_base;
	unsigned oop_shift, klass_shift;
	unsigned oop_bytes;    /* of a reference within an object */
	unsigned header_bytes; /* 8 if compact, 12 with a compressed class pointer, else 16 */
	unsigned mirror_class, mirror_words;
};

/* Says why it declines. -EAGAIN if the JVM is still starting. */
int hotspot_layout_read(struct hotspot_layout *layout, const struct heap_target *target, struct error *why);
