/* The walker of HotSpot. Random bytes would never pass for a JVM, so the input is a list of edits to a sound
 * one. */
#include "lib/base/alloc.h"
#include "samplers/trace/places.h"
#include "samplers/trace/unreleased.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/hotspot_heap.h"

struct edit {
	uint16_t place;
	uint8_t operation, byte;
	uint32_t operand;
};

static uint32_t *place_in(uint64_t start, uint64_t end, uint32_t place)
{
	return (uint32_t *)(uintptr_t)start + place % ((end - start) / sizeof(uint32_t));
}

static void apply(const struct made_jvm *jvm, struct edit edit)
{
	bool is_native = edit.operation & 0x80;
	uint64_t start = is_native ? JVM_BASE : jvm->layout.heap_start,
		 end = is_native ? jvm->native_end : jvm->old_end;
	uint32_t *half = place_in(start, end, edit.place);
	const uint32_t values[] = { (uint32_t)jvm->objects[edit.operand % jvm->object_count],
		                    *place_in(start, end, edit.operand),
		                    edit.operand,
		                    edit.byte,
		                    *half ^ (uint32_t)edit.byte << edit.operand % 4 * 8,
		                    *half + (uint32_t)(int8_t)edit.byte * 8 };
	/* The walker would only wait for the collection to end. */
	if ((uintptr_t)half != jvm->layout.heap)
		*half = values[edit.operation % ARRAY_SIZE(values)];
}

/* Asks for every name, type and text, where a trace asks only for those that hold much. */
static void describe_all(struct trace *trace)
{
	for (const struct traced *traced = trace->items; traced != trace->items + trace->count; traced++) {
		char text[32];
		struct managed_object object = { traced->address, traced->role };
		if (!trace->model->inspect(trace->heap, &object))
			continue;
		free(traced->name ? trace->model->name(trace->heap, traced->name).text : NULL);
		free(trace->model->describe(trace->heap, object.type).name);
		assert(trace->model->text(trace->heap, &object, text, sizeof text) <= sizeof text);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct made_jvm *jvm = jvm_make();
	struct edit edit;
	for (size_t i = 0; i + sizeof edit <= size; i += sizeof edit) {
		memcpy(&edit, data + i, sizeof edit);
		apply(jvm, edit);
	}
	struct trace trace = jvm_trace(jvm);
	trace.searches = true;
	if (trace_run(&trace, FULL_DETAIL, &(struct error){ 0 }) == 0) {
		struct places places;
		struct census census = places_count(&places, &trace);
		unreleased_count(&census, &trace);
		census_free(&census);
		places_free(&places);
		describe_all(&trace);
	}
	hotspot_walker.close(trace.heap);
	trace_free(&trace);
	return 0;
}
