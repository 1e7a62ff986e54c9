#include "samplers/heaps/v8/calls.h"

#include "samplers/heaps/v8/anchors.h"
#include "samplers/heaps/v8/contexts.h"
#include "samplers/heaps/v8/functions.h"
#include "samplers/heaps/v8/moves.h"
#include "samplers/heaps/v8/scripts.h"

#include <sys/param.h>

enum { FUNCTION_PROTOTYPE = 56, GENERATOR_FUNCTION = 24, GENERATOR_CONTEXT = 32, GENERATOR_REGISTERS = 72 };
enum { GENERATOR_PROMISE = 80, MAX_REGISTERS = 1024, MAX_CALLS = 8 };

/* A function that has been used as a constructor has its objects' shape in place of its prototype. */
void v8_function_emit(struct v8_heap *heap)
{
	uint64_t function = heap->object.value,
		 prototype = heap->object.shape.header_bytes > FUNCTION_PROTOTYPE
	                             ? v8_field(heap, function, FUNCTION_PROTOTYPE)
	                             : 0;
	uint32_t script = v8_script_add(heap, v8_function_script(heap, v8_function_shared(heap, function)));
	/* A module that is loaded again, or a template that is compiled again, keeps its source. */
	if (script != NO_INDEX && heap->scripts.items[script].kind != ANCHOR_OF_NODE)
		v8_emit(heap, (struct managed_reference){
				      v8_field(heap, heap->scripts.items[script].value, SCRIPT_SOURCE),
				      .is_last_resort = true });
	v8_emit_single_contexts(heap, function);
	v8_emit_hidden(heap, v8_field(heap, function, heap->layout->function_context));
	v8_emit_hidden(heap, v8_kind_of(heap, prototype) == V8_SHAPE
	                             ? v8_field(heap, prototype, MAP_PROTOTYPE)
	                             : prototype);
}

/* Only the bytecode knows which variable a register stands for. */
static void emit_registers(struct v8_heap *heap, uint64_t shared, bool are_anchors)
{
	uint64_t registers = v8_backing_store(heap, heap->object.value, GENERATOR_REGISTERS);
	for (uint64_t i = 0, count = MIN(v8_length(heap, registers), MAX_REGISTERS); i < count; i++) {
		uint64_t value = v8_slot(heap, registers, i),
			 name = MIN(i, UINT8_MAX) << NAME_REGISTER_SHIFT | (shared + NAME_LOCAL);
		enum v8_kind kind = v8_kind_of(heap, value);
		if (kind >= V8_CONTEXT && kind <= V8_NATIVE_CONTEXT)
			continue;
		if (are_anchors)
			v8_emit_anchor(heap, (struct v8_anchor){ shared, 0, value, ANCHOR_LOCAL });
		else
			v8_emit(heap, (struct managed_reference){ value, name, .kind = REFERENCE_VARIABLE,
			                                          .is_last_resort = true });
	}
}

/* An endless async loop awaits another promise each time, so no path to it lasts. The first call of each
 * function is an anchor instead. */
void v8_generator_emit(struct v8_heap *heap)
{
	uint64_t generator = heap->object.value, function = v8_field(heap, generator, GENERATOR_FUNCTION),
		 shared = v8_function_shared(heap, function),
		 context = v8_field(heap, generator, GENERATOR_CONTEXT);
	if (!shared)
		return;
	bool is_first = v8_is_first(heap, ANCHOR_LOCAL, shared),
	     is_own = v8_contexts_meet_function(heap, function) != context &&
	              v8_field(heap, function, heap->layout->function_context) != context;
	if (is_first && is_own)
		v8_emit_anchor(heap, (struct v8_anchor){ shared, 0, context, ANCHOR_CALL });
	else
		v8_emit_hidden(heap, context);
	emit_registers(heap, shared, is_first);
	for (unsigned offset = GENERATOR_FUNCTION; offset < heap->object.shape.header_bytes; offset += WORD)
		if (offset != GENERATOR_CONTEXT && offset != GENERATOR_REGISTERS)
			v8_emit_hidden(heap, v8_field(heap, generator, offset));
}

/* A built-in closure has what it works on in the first slot of its context. */
static uint64_t subject_of(struct v8_heap *heap, uint64_t function, enum v8_kind kind)
{
	uint64_t shared = v8_function_shared(heap, function);
	if (!shared || v8_function_script(heap, shared))
		return 0;
	uint64_t subject =
		v8_field(heap, v8_field(heap, function, heap->layout->function_context), CONTEXT_EXTENSION);
	return v8_kind_of(heap, subject) == kind ? subject : 0;
}

uint64_t v8_promise_of(struct v8_heap *heap, uint64_t function)
{
	return subject_of(heap, function, V8_PROMISE);
}

static uint64_t call_that_awaits(struct v8_heap *heap, uint64_t promise)
{
	struct v8_object reaction = v8_object_at(heap, v8_field(heap, promise, OBJECT_HEADER));
	uint64_t call = 0;
	for (unsigned offset = WORD;
	     reaction.shape.kind == V8_REACTION && !call && offset < reaction.shape.bytes; offset += WORD)
		call = subject_of(heap, v8_field(heap, reaction.value, offset), V8_GENERATOR);
	return call;
}

void v8_emit_waiting_calls(struct v8_heap *heap, uint64_t promise)
{
	for (int i = 0; i < MAX_CALLS && v8_kind_of(heap, promise) == V8_PROMISE; i++) {
		uint64_t call = call_that_awaits(heap, promise);
		v8_emit(heap, (struct managed_reference){ call, .is_last_resort = true });
		promise = v8_field(heap, call, GENERATOR_PROMISE);
	}
}
