#include "samplers/heaps/cpython/frames.h"

#include "samplers/heaps/cpython/code.h"

#include <sys/param.h>

enum {
	MAX_FRAMES = 2048,
	MAX_STACK_SLOTS = 64,
	GUESSED_STACK_SLOTS = 12,
	MAX_AWAITS = 32,
	STATE_RUNNING = 0,
	TAG_MASK = 3, /* both bits are set in an integer */
};

static uint64_t slot_value(const struct python *python, uint64_t place)
{
	uint64_t word = python_word(python, place);
	if (!python->layout->frame.has_tags)
		return word;
	return (word & TAG_MASK) == TAG_MASK ? 0 : word & ~(uint64_t)TAG_MASK;
}

static uint64_t frame_slot(const struct python *python, uint64_t frame, uint64_t index)
{
	return slot_value(python, frame + python->layout->frame.locals + index * WORD);
}

uint64_t frame_code(struct python *python, uint64_t frame)
{
	uint64_t code = frame ? slot_value(python, frame + python->layout->frame.code) : 0;
	return python_is(python, code, KIND_CODE) ? code : 0;
}

static int generator_state(const struct python *python, uint64_t generator)
{
	unsigned offset = python->layout->frame.generator_state;
	return offset ? (int8_t)python_int(python, generator + offset) : STATE_RUNNING - 1;
}

uint64_t frame_of(struct python *python, const struct python_class *class, uint64_t object)
{
	const struct frame_layout *layout = &python->layout->frame;
	if (class->kind == KIND_FRAME)
		return layout->in_object ? python_word(python, object + layout->in_object) : object;
	if (!layout->generator_state)
		return python_word(python, object + layout->in_generator);
	return generator_state(python, object) > STATE_RUNNING ? 0 : object + layout->in_generator;
}

uint64_t task_coroutine(struct python *python, const struct python_class *class, uint64_t task)
{
	for (size_t i = class->fields.count; i--;) {
		uint64_t value = python_word(python, task + class->fields.items[i].offset);
		if (python_is(python, value, KIND_GENERATOR))
			return value;
	}
	return 0;
}

/* Reports a function's defaults or cells, under the names of the last variables before slot `end`. */
static void put_tuple(struct sink *sink, uint64_t tuple, uint64_t code, uint64_t end, bool are_cells)
{
	struct python *python = sink->python;
	uint64_t length = python_tuple_length(python, tuple);
	for (uint64_t i = 0; i < length && length <= end && python_spend(python, SMALL_PAGE_BYTES); i++) {
		uint64_t value = python_tuple_item(python, tuple, i);
		sink_name(sink, REFERENCE_VARIABLE,
		          are_cells ? python_word(python, value + CELL_CONTENT) : value,
		          handle_make(NAME_VARIABLE, code, end - length + i));
	}
}

void function_references(struct sink *sink, uint64_t function)
{
	struct python *python = sink->python;
	const struct function_layout *layout = &python->layout->function;
	uint64_t code = python_word(python, function + layout->code),
		 closure = python_word(python, function + layout->closure),
		 defaults = python_word(python, function + layout->defaults);
	code_note(sink->heap, code);
	if (closure)
		put_tuple(sink, closure, code, code_variable_count(python, code), true);
	if (defaults)
		put_tuple(sink, defaults, code,
		          (uint32_t)python_int(python, code + python->layout->code.arguments) %
		                  HANDLE_INDEXES,
		          false);
	sink_put(sink, (struct managed_reference){ python_word(python, function + layout->keyword_defaults),
	                                           .role = ROLE_NAMESPACE });
	sink_put(sink, (struct managed_reference){ python_word(python, function + layout->globals),
	                                           handle_of_text("__globals__"), .role = ROLE_NAMESPACE,
	                                           .kind = REFERENCE_FIELD, .is_last_resort = true });
}

/* Cells come first, or a closure in another local would name them. Returns the number of locals. */
static uint64_t put_locals(struct sink *sink, uint64_t frame, uint64_t code, bool are_anchors)
{
	struct python *python = sink->python;
	uint64_t count = code_variable_count(python, code);
	struct managed_reference local = { .kind = are_anchors ? REFERENCE_ANCHOR : REFERENCE_VARIABLE,
		                           .is_last_resort = true };
	code_note(sink->heap, code);
	for (int cells = 1; cells >= 0; cells--) {
		for (uint64_t i = 0; i < count && python_spend(python, SMALL_PAGE_BYTES); i++) {
			uint64_t value = frame_slot(python, frame, i);
			if (python_is(python, value, KIND_CELL) != cells)
				continue;
			local.address = cells ? python_word(python, value + CELL_CONTENT) : value;
			local.name = handle_make(are_anchors ? NAME_LOCAL : NAME_VARIABLE, code, i);
			sink_put(sink, local);
		}
	}
	return count;
}

/* The slots of a suspended frame, with its stack. */
static uint64_t slot_count(const struct python *python, uint64_t frame, uint64_t locals)
{
	const struct frame_layout *layout = &python->layout->frame;
	uint64_t top;
	if (layout->top_form == TOP_POINTER)
		top = (python_word(python, frame + layout->top) - frame - layout->locals) / WORD;
	else
		top = (uint64_t)python_int(python, frame + layout->top);
	if (layout->top_form == TOP_DEPTH)
		top += locals;
	return top - locals <= MAX_STACK_SLOTS ? top : locals;
}

void generator_references(struct sink *sink, const struct python_class *class, uint64_t generator)
{
	struct python *python = sink->python;
	uint64_t frame = frame_of(python, class, generator), code = frame_code(python, frame);
	if (!code)
		return;
	uint64_t locals = put_locals(sink, frame, code, heap_may_anchor(sink->heap, code));
	uint64_t slots =
		generator_state(python, generator) < STATE_RUNNING ? slot_count(python, frame, locals) : 0;
	for (uint64_t i = locals; i < slots; i++)
		sink_put(sink,
		         (struct managed_reference){ frame_slot(python, frame, i), .is_last_resort = true });
}

void frame_object_references(struct sink *sink, const struct python_class *class, uint64_t object)
{
	struct python *python = sink->python;
	uint64_t frame = frame_of(python, class, object), code = frame_code(python, frame);
	/* One that lies elsewhere is still its thread's or its generator's. */
	if (code && frame - object <= class->basic_bytes)
		put_locals(sink, frame, code, false);
	sink_put(sink, (struct managed_reference){
			       python_word(python, object + python->layout->frame.object_previous),
			       handle_of_text("f_back"), .kind = REFERENCE_FIELD, .is_last_resort = true });
}

/* The main coroutine's locals, and those of what it awaits, are better names than any path through the event
 * loop. */
static void put_awaiting(struct sink *sink, uint64_t object)
{
	struct python *python = sink->python;
	const struct python_class *class = python_class_of(python, object);
	if (class && class->kind == KIND_TASK)
		object = task_coroutine(python, class, object);
	for (int depth = 0; depth < MAX_AWAITS && python_is(python, object, KIND_GENERATOR); depth++) {
		uint64_t frame = frame_of(python, python_class_of(python, object), object),
			 code = frame_code(python, frame);
		if (!code)
			return;
		uint64_t locals = put_locals(sink, frame, code, true),
			 slots = slot_count(python, frame, locals);
		object = slots > locals && generator_state(python, object) < STATE_RUNNING
		                 ? frame_slot(python, frame, slots - 1)
		                 : 0;
	}
}

/* A running frame does not say where its stack ends. The generator of a `for` loop is nowhere else, and a
 * stale pointer to one does no harm, as it names its own locals. */
static void put_iterators(struct sink *sink, uint64_t frame, uint64_t locals)
{
	for (uint64_t i = locals; i < locals + GUESSED_STACK_SLOTS; i++) {
		uint64_t value = frame_slot(sink->python, frame, i);
		const struct python_class *class = python_class_of(sink->python, value);
		if (class &&
		    (class->kind == KIND_GENERATOR || (class->kind == KIND_OBJECT && class->is_iterator)))
			sink_put(sink, (struct managed_reference){
					       value, handle_of_text("the iterator of a loop"),
					       .kind = REFERENCE_ANCHOR, .is_last_resort = true });
	}
}

static void put_running(struct sink *sink, uint64_t frame)
{
	struct python *python = sink->python;
	uint64_t code = frame_code(python, frame);
	if (!code)
		return;
	sink_put(sink, (struct managed_reference){ python_word(python, frame + python->layout->frame.globals),
	                                           handle_make(NAME_GLOBALS, code, 0), .role = ROLE_NAMESPACE,
	                                           .kind = REFERENCE_ANCHOR, .is_last_resort = true });
	uint64_t locals = code_variable_count(python, code);
	for (uint64_t i = 0; i < locals && python_spend(python, SMALL_PAGE_BYTES); i++)
		put_awaiting(sink, frame_slot(python, frame, i));
	put_locals(sink, frame, code, true);
	put_iterators(sink, frame, locals);
}

void thread_roots(struct sink *sink, uint64_t thread)
{
	struct python *python = sink->python;
	const struct interpreter_layout *offsets = &sink->heap->offsets;
	uint64_t frames[MAX_FRAMES], frame = python_word(python, thread + offsets->thread_frame);
	size_t count = 0;
	if (offsets->c_frame >= 0)
		frame = python_word(python, frame + offsets->c_frame);
	for (; python_may_point(frame) && count < MAX_FRAMES && python_spend(python, SMALL_PAGE_BYTES);
	     frame = python_word(python, frame + python->layout->frame.previous))
		frames[count++] = frame;
	while (count)
		put_running(sink, frames[--count]);
}
