#include "samplers/runtimes/callers.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/target/symbols.h"

#include <string.h>

enum { MAX_CONSTRUCTOR_FRAMES = 16 };

/* What a runtime offers to extensions in place of malloc. Unlike its objects, this memory is theirs to free.
 */
static const char *const LENT_ALLOCATORS[] = { "PyMem_", "ruby_x", "ruby_sized_x", "__zend_" };

static bool is_of_runtime(const struct managed_runtime *runtime, const struct stack_frame *frame)
{
	if (!text_equal(frame->module, runtime->path))
		return false;
	/* C code is linked into a Go program's own file. */
	return runtime->kind != RUNTIME_GO || !text_ends_with(text_or(frame->file, ""), ".c");
}

static bool is_lent_allocator(const struct stack_frame *frame)
{
	for (size_t i = 0; i < ARRAY_SIZE(LENT_ALLOCATORS); i++)
		if (text_after(text_or(frame->function, ""), LENT_ALLOCATORS[i]))
			return true;
	return false;
}

static bool is_foreign_call(const struct stack_frame *frame)
{
	const char *module = path_base(frame->module);
	return text_after(module, "libffi") || text_after(module, "_cffi_backend") ||
	       text_equal(module, "ffi.so");
}

/* `first` and `end` bound the native frames. */
static enum caller find_caller(const struct managed_runtime *runtime, const struct stack_frame_list *stack,
                               size_t *first, size_t *end)
{
	size_t count = stack->count, i = 0;
	while (i < count && !is_of_runtime(runtime, stack->items[i]) &&
	       symbols_is_library_code(stack->items[i]))
		i++;
	size_t wrapper = i;
	while (i < count && is_of_runtime(runtime, stack->items[i]))
		i++;
	if (i > wrapper && (i == count || !is_lent_allocator(stack->items[i - 1])))
		return CALLER_RUNTIME;
	if (i == count)
		return CALLER_UNKNOWN;
	if (is_foreign_call(stack->items[i]))
		return CALLER_FOREIGN_CALL;
	*first = i > wrapper ? i : 0;
	while (i < count && !is_of_runtime(runtime, stack->items[i]))
		i++;
	*end = i;
	return CALLER_NATIVE;
}

enum caller callers_trim(const struct managed_runtime *runtime, struct stack_frame_list *stack)
{
	size_t first = 0, end = 0;
	if (!runtime->kind)
		return stack->count ? CALLER_NATIVE : CALLER_UNKNOWN;
	enum caller caller = find_caller(runtime, stack, &first, &end);
	records_remove(stack, end, stack->count - end);
	records_remove(stack, 0, first);
	return caller;
}

static bool runs_script(const struct stack_frame *frame)
{
	return frame->function &&
	       (strstr(frame->function, "PyEval_") || strstr(frame->function, "_TAIL_CALL_"));
}

/* It stops at a script's frame. An extension beyond that, such as an event loop, only ran the script. */
void callers_keep_extension(const struct managed_runtime *runtime, struct stack_frame_list *stack)
{
	size_t first = 0;
	while (first < stack->count && first < MAX_CONSTRUCTOR_FRAMES && !runs_script(stack->items[first]) &&
	       (is_of_runtime(runtime, stack->items[first]) || symbols_is_library_code(stack->items[first])))
		first++;
	size_t end = first;
	while (end < stack->count && first < MAX_CONSTRUCTOR_FRAMES &&
	       !is_of_runtime(runtime, stack->items[end]) && !is_foreign_call(stack->items[first]))
		end++;
	records_remove(stack, end, stack->count - end);
	records_remove(stack, 0, first);
}
