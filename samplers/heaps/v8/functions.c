#include "samplers/heaps/v8/functions.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/v8/scripts.h"
#include "samplers/heaps/v8/strings.h"

enum { SCOPE_FLAGS = 8, SCOPE_VARIABLES = 24, SCOPE_REST = 32, MAX_INLINED_NAMES = 75 };
enum { HAS_CLASS_VARIABLE = 1 << 10, FUNCTION_NAME_SHIFT = 12, IN_CONTEXT = 2, HAS_INFERRED_NAME = 1 << 14 };
enum { SHARED_DATA = 8, UNCOMPILED_NAME = 8, UNCOMPILED_POSITION = 16, DEBUG_INFO_SCRIPT = 24 };

/* Steps over a part of a ScopeInfo. Returns its offset, or 0 if it has no words. */
static uint64_t take(uint64_t *offset, uint64_t words)
{
	*offset += words * WORD;
	return words ? *offset - words * WORD : 0;
}

bool v8_scope_read(struct v8_heap *heap, uint64_t value, struct v8_scope *scope)
{
	const struct v8_version *version = &heap->layout->version;
	if (v8_kind_of(heap, value) != V8_SCOPE)
		return false;
	uint64_t flags = v8_field(heap, value, SCOPE_FLAGS) >> version->scope_flags_shift,
		 offset = SCOPE_REST;
	unsigned function_name = flags >> FUNCTION_NAME_SHIFT & 3;
	*scope = (struct v8_scope){ value, v8_count(v8_field(heap, value, SCOPE_VARIABLES)) };
	scope->has_name_table = scope->variables >= MAX_INLINED_NAMES;
	scope->has_own_name = function_name == IN_CONTEXT;
	scope->position = take(&offset, version->scope_starts_with_position ? 2 : 0);
	/* A module's has the number of its imports and exports here. */
	take(&offset, scope->variables && !v8_is_object(v8_field(heap, value, offset)));
	scope->names = take(&offset, scope->has_name_table ? 1 : scope->variables);
	take(&offset, scope->variables + !!(flags & HAS_CLASS_VARIABLE));
	scope->function_name = take(&offset, function_name ? 2 : 0);
	scope->inferred_name = take(&offset, !!(flags & HAS_INFERRED_NAME));
	scope->position = scope->position ? scope->position : offset;
	scope->end = offset;
	return true;
}

uint64_t v8_function_shared(struct v8_heap *heap, uint64_t function)
{
	return v8_kind_of(heap, function) == V8_FUNCTION
	               ? v8_field(heap, function, heap->layout->function_shared)
	               : 0;
}

static uint64_t name_or_scope(struct v8_heap *heap, uint64_t shared)
{
	return v8_kind_of(heap, shared) == V8_SHARED_FUNCTION
	               ? v8_field(heap, shared, heap->layout->shared_name)
	               : 0;
}

/* What stands in for its bytecode until it is first called, and again when that is dropped. Or 0. */
static uint64_t uncompiled_data(struct v8_heap *heap, uint64_t shared)
{
	uint64_t data = v8_field(heap, shared, SHARED_DATA);
	return v8_kind_of(heap, data) == V8_UNCOMPILED ? data : 0;
}

uint64_t v8_function_name(struct v8_heap *heap, uint64_t shared, bool infer)
{
	struct v8_scope scope;
	uint64_t name = name_or_scope(heap, shared),
		 inferred = v8_field(heap, uncompiled_data(heap, shared), UNCOMPILED_NAME);
	if (v8_scope_read(heap, name, &scope)) {
		name = scope.function_name ? v8_field(heap, scope.value, scope.function_name) : 0;
		inferred = !inferred && scope.inferred_name ? v8_field(heap, scope.value, scope.inferred_name)
		                                            : inferred;
	}
	return v8_string_length(heap, name) ? name : infer && v8_string_length(heap, inferred) ? inferred : 0;
}

bool v8_function_is_named(struct v8_heap *heap, uint64_t shared, const char *name)
{
	return v8_string_equals(heap, v8_function_name(heap, shared, false), name);
}

uint64_t v8_function_script(struct v8_heap *heap, uint64_t shared)
{
	uint64_t script = v8_field(heap, shared, heap->layout->shared_script);
	if (v8_kind_of(heap, script) == V8_IGNORED)
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	return v8_kind_of(heap, script) == V8_SCRIPT ? script : 0;
}

char *v8_function_place(struct v8_heap *heap, uint64_t shared)
{
	struct v8_scope scope;
	uint64_t script = v8_function_script(heap, shared);
	SCOPED char *file = v8_file_text(heap, v8_field(heap, script, SCRIPT_NAME));
	uint32_t position =
		v8_scope_read(heap, name_or_scope(heap, shared), &scope)
			? v8_count(v8_field(heap, scope.value, scope.position))
			: (uint32_t)v8_field(heap, uncompiled_data(heap, shared), UNCOMPILED_POSITION);
	uint32_t line = file ? v8_script_line(heap, script, position) : 0;
	return line ? xasprintf("%s:%u", file, line) : file ? xstrdup(file) : NULL;
}
