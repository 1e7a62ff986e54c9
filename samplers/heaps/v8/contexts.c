#include "samplers/heaps/v8/contexts.h"

#include "samplers/heaps/v8/anchors.h"
#include "samplers/heaps/v8/functions.h"
#include "samplers/heaps/v8/native.h"
#include "samplers/heaps/v8/scripts.h"
#include "samplers/heaps/v8/strings.h"

#include <sys/param.h>

enum { MAX_NESTING = 64, MAX_UNNAMED_SLOTS = 1024, FIRST_VARIABLE = 2 };
/* Before and after a module that a loader has wrapped in a function's text. */
enum { MAX_WRAPPER_UNITS = 16 };
enum { MODULE_INFO_WITHIN_WORDS = 8, INFO_EXPORTS = 2, MODULE_EXPORT_CELLS = 64, CELL_VALUE = 8 };

static bool is_inner_context(enum v8_kind kind)
{
	return kind >= V8_CONTEXT && kind < V8_NATIVE_CONTEXT;
}

/* A CommonJS module is a function that spans its script. */
static bool spans_script(struct v8_heap *heap, const struct v8_scope *scope, uint64_t script)
{
	uint32_t length = v8_string_length(heap, v8_field(heap, script, SCRIPT_SOURCE)),
		 end = v8_count(v8_field(heap, scope->value, scope->position + WORD));
	return v8_count(v8_field(heap, scope->value, scope->position)) < MAX_WRAPPER_UNITS && end <= length &&
	       end + MAX_WRAPPER_UNITS > length &&
	       !v8_string_length(heap, v8_field(heap, scope->value, scope->function_name));
}

uint64_t v8_contexts_meet_function(struct v8_heap *heap, uint64_t function)
{
	uint64_t script = v8_function_script(heap, v8_function_shared(heap, function)),
		 context = v8_field(heap, function, heap->layout->function_context);
	uint32_t index = v8_script_add(heap, script);
	if (index == NO_INDEX || !heap->scripts.items[index].path_hash)
		return 0;
	for (int i = 0; i < MAX_NESTING; i++, context = v8_field(heap, context, CONTEXT_PREVIOUS)) {
		struct v8_scope scope;
		enum v8_kind kind = v8_kind_of(heap, context);
		uint64_t info = v8_field(heap, context, CONTEXT_SCOPE);
		if (!is_inner_context(kind))
			return 0;
		if (hash_table_get(&heap->top_scopes, info) != NO_INDEX)
			return context;
		if (kind == V8_MODULE_CONTEXT || kind == V8_SCRIPT_CONTEXT ||
		    (kind == V8_FUNCTION_CONTEXT && v8_scope_read(heap, info, &scope) &&
		     spans_script(heap, &scope, script))) {
			*hash_table_at(&heap->top_scopes, info) = index;
			return context;
		}
	}
	return 0;
}

/* The variable is an anchor if `module` has a file. */
static void emit_variable(struct v8_heap *heap, uint64_t name, uint64_t value, struct v8_anchor module)
{
	if (module.file)
		v8_emit_anchor(heap,
		               (struct v8_anchor){ name, module.file, value, module.kind, module.file_hash });
	else
		v8_emit(heap,
		        (struct managed_reference){ value, v8_is_object(name) ? name + NAME_VARIABLE : 0,
		                                    .kind = REFERENCE_VARIABLE });
}

/* A scope is known by its place, as a module that is loaded again is compiled again. */
static struct v8_anchor anchor_for(struct v8_heap *heap, const struct v8_scope *scope, uint32_t index)
{
	if (index == NO_INDEX)
		return (struct v8_anchor){ 0 };
	struct v8_script script = heap->scripts.items[index];
	bool is_top = hash_table_get(&heap->top_scopes, scope->value) != NO_INDEX;
	uint64_t place = is_top ? 0 : v8_field(heap, scope->value, scope->position) + scope->variables;
	bool is_first = v8_is_first(heap, script.kind, hash_word(script.path_hash, place));
	return (struct v8_anchor){ .file = is_first ? script.name : 0,
		                   .kind = script.kind,
		                   .file_hash = (uint32_t)script.path_hash };
}

/* The slot of its first variable. 0 if it is a built-in closure's, whose scope lists none. */
static uint64_t read_scope(struct v8_heap *heap, uint64_t context, struct v8_scope *scope)
{
	if (!v8_scope_read(heap, v8_field(heap, context, CONTEXT_SCOPE), scope))
		return 0;
	uint64_t first = (uint64_t)v8_length(heap, context) - scope->variables - scope->has_own_name;
	return first == FIRST_VARIABLE || first == FIRST_VARIABLE + 1 ? first : 0;
}

static void emit_variables(struct v8_heap *heap, uint64_t context, const struct v8_scope *scope,
                           uint64_t first, struct v8_anchor module)
{
	struct v8_records records;
	if (scope->has_name_table)
		v8_records_of_table(heap, &records, v8_field(heap, scope->value, scope->names), 2);
	else
		v8_records_start(&records, scope->value, scope->names, scope->variables, 1);
	uint64_t index = 0;
	for (const uint64_t *name; (name = v8_records_next(heap, &records)); index++) {
		if (scope->has_name_table)
			index = v8_is_object(name[1]) ? scope->variables : v8_count(name[1]);
		if (index < scope->variables)
			emit_variable(heap, name[0], v8_slot(heap, context, first + index), module);
	}
	if (scope->has_own_name)
		emit_variable(heap, v8_field(heap, scope->value, scope->function_name),
		              v8_slot(heap, context, first + scope->variables), module);
}

/* V8 notes that in the shape of the feedback cell, which follows the context. */
bool v8_is_single_closure(struct v8_heap *heap, uint64_t function)
{
	uint32_t index = v8_script_add(heap, v8_function_script(heap, v8_function_shared(heap, function)));
	return index != NO_INDEX && heap->scripts.items[index].kind == ANCHOR_OF_PROGRAM &&
	       heap->scripts.items[index].path_hash &&
	       v8_field(heap, v8_field(heap, function, heap->layout->function_context + WORD), 0) ==
	               heap->one_closure_shape;
}

/* Only in the program's own code. For a package's closure, the caller's variable is the better name. */
void v8_emit_single_contexts(struct v8_heap *heap, uint64_t function)
{
	if (!v8_is_single_closure(heap, function))
		return;
	uint64_t context = v8_field(heap, function, heap->layout->function_context);
	uint32_t index = v8_script_add(heap, v8_function_script(heap, v8_function_shared(heap, function)));
	for (int i = 0; i < MAX_NESTING; i++, context = v8_field(heap, context, CONTEXT_PREVIOUS)) {
		struct v8_scope scope;
		uint64_t first =
			is_inner_context(v8_kind_of(heap, context)) ? read_scope(heap, context, &scope) : 0;
		if (!first || hash_table_get(&heap->top_scopes, scope.value) != NO_INDEX)
			return;
		struct v8_anchor module = anchor_for(heap, &scope, index);
		if (module.file)
			emit_variables(heap, context, &scope, first, module);
	}
}

/* What an ES module exports lies in cells. Its scope lists each with its name and its number from 1. */
static void emit_exports(struct v8_heap *heap, const struct v8_scope *scope, struct v8_anchor module)
{
	struct v8_records records;
	uint64_t cells = v8_field(heap, v8_field(heap, heap->object.value, CONTEXT_EXTENSION),
	                          MODULE_EXPORT_CELLS),
		 info = 0;
	for (uint64_t i = 0; i < MODULE_INFO_WITHIN_WORDS && v8_kind_of(heap, info) != V8_FIXED_ARRAY; i++)
		info = v8_field(heap, scope->value, scope->end + i * WORD);
	uint64_t exports = v8_slot(heap, info, INFO_EXPORTS);
	if (v8_kind_of(heap, exports) != V8_FIXED_ARRAY || v8_kind_of(heap, cells) != V8_FIXED_ARRAY)
		return;
	v8_records_start(&records, exports, ARRAY_SLOTS, v8_length(heap, exports) / 3, 3);
	for (const uint64_t *export; (export = v8_records_next(heap, &records));)
		if (v8_count(export[1]) - 1 < v8_length(heap, cells))
			emit_variable(
				heap, export[0],
				v8_field(heap, v8_slot(heap, cells, v8_count(export[1]) - 1), CELL_VALUE),
				module);
}

static void emit_slots(struct v8_heap *heap, uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < MIN(end, MAX_UNNAMED_SLOTS); i++)
		v8_emit_hidden(heap, v8_slot(heap, heap->object.value, i));
}

void v8_context_emit(struct v8_heap *heap)
{
	struct v8_scope scope;
	uint64_t context = heap->object.value, length = v8_length(heap, context);
	if (heap->object.shape.kind == V8_NATIVE_CONTEXT) {
		v8_native_exclude(heap, v8_field(heap, context, CONTEXT_EMBEDDER_DATA));
		/* Its last slot is a weak link to the next. */
		emit_slots(heap, FIRST_VARIABLE, length - !!length);
		return;
	}
	uint64_t first = read_scope(heap, context, &scope);
	if (!first) {
		emit_slots(heap, FIRST_VARIABLE - 1, length);
		return;
	}
	struct v8_anchor module = anchor_for(heap, &scope, hash_table_get(&heap->top_scopes, scope.value));
	emit_variables(heap, context, &scope, first, module);
	if (heap->object.shape.kind == V8_MODULE_CONTEXT)
		emit_exports(heap, &scope, module);
	if (first > FIRST_VARIABLE)
		v8_emit_hidden(heap, v8_field(heap, context, CONTEXT_EXTENSION));
	v8_emit_hidden(heap, v8_field(heap, context, CONTEXT_PREVIOUS));
}
