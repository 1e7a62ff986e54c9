#include "samplers/runtimes/callers.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/json.h"
#include "samplers/stacks/symbols.h"

/* What a runtime offers to extensions in place of malloc. Unlike its objects, this memory is theirs to free.
 */
static const char *const LENT_ALLOCATORS[] = { "PyMem_", "ruby_x", "ruby_sized_x", "__zend_" };

static bool is_of_runtime(const struct runtime *runtime, const json_t *frame)
{
	if (!text_equal(json_text_at(frame, "module", NULL), runtime->path))
		return false;
	/* C code is linked into a Go program's own file. */
	return runtime->kind != RUNTIME_GO || !text_ends_with(json_text_at(frame, "file", ""), ".c");
}

static bool is_lent_allocator(const json_t *frame)
{
	for (size_t i = 0; i < ARRAY_SIZE(LENT_ALLOCATORS); i++)
		if (text_after(json_text_at(frame, "function", ""), LENT_ALLOCATORS[i]))
			return true;
	return false;
}

static bool is_foreign_call(const json_t *frame)
{
	const char *module = path_base(json_text_at(frame, "module", ""));
	return text_after(module, "libffi") || text_after(module, "_cffi_backend") ||
	       text_equal(module, "ffi.so");
}

/* `first` and `end` bound the native frames. */
static enum caller find_caller(const struct runtime *runtime, const json_t *stack, size_t *first, size_t *end)
{
	size_t count = json_array_size(stack), i = 0;
	while (i < count && !is_of_runtime(runtime, json_array_get(stack, i)) &&
	       symbols_is_plumbing(json_array_get(stack, i)))
		i++;
	size_t wrapper = i;
	while (i < count && is_of_runtime(runtime, json_array_get(stack, i)))
		i++;
	if (i > wrapper && (i == count || !is_lent_allocator(json_array_get(stack, i - 1))))
		return CALLER_RUNTIME;
	if (i == count)
		return CALLER_UNKNOWN;
	if (is_foreign_call(json_array_get(stack, i)))
		return CALLER_FOREIGN_CALL;
	*first = i > wrapper ? i : 0;
	while (i < count && !is_of_runtime(runtime, json_array_get(stack, i)))
		i++;
	*end = i;
	return CALLER_NATIVE;
}

enum caller callers_trim(const struct runtime *runtime, json_t *stack)
{
	size_t first = 0, end = 0;
	if (!runtime->kind)
		return json_array_size(stack) ? CALLER_NATIVE : CALLER_UNKNOWN;
	enum caller caller = find_caller(runtime, stack, &first, &end);
	while (json_array_size(stack) > end)
		json_array_remove(stack, end);
	while (first-- > 0)
		json_array_remove(stack, 0);
	return caller;
}
