#include "samplers/heaps/cpython/labels.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/cpython/frames.h"
#include "samplers/heaps/cpython/names.h"
#include "samplers/heaps/cpython/source.h"

#include <sys/param.h>

enum { PARTIAL_FUNCTION = 16, FUTURE_CALLBACK = 24, MAX_RECORD_ITEMS = 6 };
enum { CODE_IS_NESTED = 0x10, FIRST_NAMES = 4, INT_DIGITS = 24, MAX_CLASS_NAMES = 512 };

static const char LIMIT_CALLS[] =
	"Calls are submitted faster than the executor runs them. Limit those that wait, "
	"as with a semaphore, or find out what blocks its workers.";

static struct dict_table attributes_of(struct python *python, const struct python_class *class)
{
	return dict_table_of(python, python_word(python, class->address + TP_DICT));
}

static uint64_t function_code(struct python *python, uint64_t function)
{
	if (!python_is(python, function, KIND_FUNCTION))
		return 0;
	uint64_t code = python_word(python, function + python->layout->function.code);
	return python_is(python, code, KIND_CODE) ? code : 0;
}

static uint64_t callable_code(struct python *python, uint64_t callable)
{
	if (python_is(python, callable, KIND_PARTIAL))
		callable = python_word(python, callable + PARTIAL_FUNCTION);
	if (python_is(python, callable, KIND_METHOD))
		callable = python_word(python, callable + METHOD_FUNCTION);
	return function_code(python, callable);
}

static uint64_t coroutine_code(struct python *python, uint64_t object)
{
	const struct python_class *class = python_class_of(python, object);
	if (class && class->kind == KIND_TASK) {
		object = task_coroutine(python, class, object);
		class = python_class_of(python, object);
	}
	if (!class || class->kind != KIND_GENERATOR)
		return 0;
	return frame_code(python, frame_of(python, class, object));
}

/* The code of the task that awaits a future. The future's callback is bound to that task: it is a method, or
 * in 3.9 a wrapper. */
static uint64_t waiting_code(struct python *python, uint64_t future)
{
	if (!python_is(python, future, KIND_FUTURE))
		return 0;
	uint64_t callback = python_word(python, future + FUTURE_CALLBACK);
	const struct python_class *class = python_class_of(python, callback);
	if (!class || !class->fields.count)
		return 0;
	uint64_t task = python_word(python, callback + class->fields.items->offset);
	return python_is(python, task, KIND_TASK) ? coroutine_code(python, task) : 0;
}

/* A short tuple is a record, such as the key of a cache. */
static const struct python_class *class_in_tuple(struct python *python, uint64_t tuple)
{
	uint64_t length = python_tuple_length(python, tuple);
	for (uint64_t i = 0; i < length && length <= MAX_RECORD_ITEMS; i++) {
		const struct python_class *class =
			python_class_of(python, python_tuple_item(python, tuple, i));
		if (class && !class->is_written_in_c && class->kind != KIND_TYPE)
			return class;
	}
	return NULL;
}

/* A class that is defined in a function can be created again and again. NULL for any other. */
static const struct python_class *local_class(struct python *python, uint64_t type)
{
	char name[MAX_NAME_BYTES];
	python_text(python, python_word(python, type + python->layout->shared_keys - WORD), name,
	            sizeof name);
	return strstr(name, "<locals>") ? python_class_at(python, type) : NULL;
}

/* An asyncio Handle goes by the task that it wakes, or else by its callback. */
static struct python_label label_of_handle(struct python *python, const struct python_class *class,
                                           uint64_t handle)
{
	uint64_t future = python_tuple_item(python, python_word(python, handle + class->arguments), 0);
	uint64_t code = waiting_code(python, future);
	if (code)
		return (struct python_label){ class, code, .is_of_task = true };
	return (struct python_label){ class,
		                      callable_code(python, python_word(python, handle + class->callback)) };
}

/* A call that waits in an executor of concurrent.futures. */
static bool is_work_item(const struct python_class *class)
{
	return class->has_attributes && !strcmp(class->name, "_WorkItem");
}

/* Since 3.14 a thread pool keeps the function in a tuple with its arguments. */
static uint64_t work_item_code(struct python *python, const struct python_class *class, uint64_t item)
{
	struct dict_table attributes = dict_attributes_of(python, class, item);
	uint64_t task = dict_get(python, attributes, "task");
	return callable_code(python,
	                     task ? python_tuple_item(python, task, 0) : dict_get(python, attributes, "fn"));
}

/* A thousand tasks or callbacks say nothing until one knows what they run. */
static struct python_label label_by_content(struct python *python, const struct python_class *class,
                                            uint64_t object)
{
	struct python_label label = { class };
	switch (class->kind) {
	case KIND_FUNCTION:
		label.code = function_code(python, object);
		if (!(python_int(python, label.code + python->layout->code.flags) & CODE_IS_NESTED))
			label.code = 0;
		return label;
	case KIND_TUPLE:
		label.content = class->is_written_in_c ? class_in_tuple(python, object) : NULL;
		return label;
	case KIND_TYPE:
		label.content = local_class(python, object);
		return label;
	case KIND_METHOD:
	case KIND_PARTIAL:
		label.code = callable_code(python, object);
		return label;
	case KIND_TASK:
	case KIND_GENERATOR:
		label.code = coroutine_code(python, object);
		return label;
	case KIND_FUTURE:
		label.code = waiting_code(python, object);
		label.is_of_task = true;
		return label;
	default:
		if (is_work_item(class))
			label.code = work_item_code(python, class, object);
		return class->callback ? label_of_handle(python, class, object) : label;
	}
}

static uint32_t add_label(struct python_heap *heap, uint64_t key, struct python_label label)
{
	uint32_t *index = hash_table_at(&heap->labels.index, key);
	if (*index == NO_INDEX) {
		*index = (uint32_t)heap->labels.count;
		*ARRAY_PUSH(&heap->labels) = label;
	}
	return *index;
}

uint32_t label_of(struct python_heap *heap, const struct python_class *class, uint64_t object)
{
	struct python *python = &heap->python;
	if (!class)
		return add_label(heap, 1, (struct python_label){ 0 });
	struct python_label label = label_by_content(python, class, object);
	uint64_t detail = label.content ? label.content->identity : label.code,
		 key = hash_word(hash_mix(class->address), detail);
	uint32_t index = hash_table_get(&heap->labels.index, key);
	if (index != NO_INDEX)
		return index;
	uint64_t module = 0;
	if (class->flags & TYPE_ON_HEAP)
		module = dict_get_within(python, attributes_of(python, class), FIRST_NAMES, "__module__");
	index = add_label(heap, hash_word(hash_word(hash_mix(class->identity), module), detail), label);
	return *hash_table_at(&heap->labels.index, key) = index;
}

static const struct python_module *module_named(struct python_heap *heap, uint64_t name)
{
	SCOPED char *text = python_copy_name(&heap->python, name);
	for (size_t i = 0; i < heap->modules.count; i++)
		if (heap->modules.items[i].name == name)
			return &heap->modules.items[i];
	for (size_t i = 0; text && i < heap->modules.count; i++)
		if (python_text_is(&heap->python, heap->modules.items[i].name, text))
			return &heap->modules.items[i];
	return NULL;
}

struct method_search {
	struct python *python;
	char *path;
	int line;
};

/* A decorator's wrapper has another name, and a generated method has no file. */
static bool note_method(void *context, uint64_t key, uint64_t value)
{
	struct method_search *search = context;
	struct python *python = search->python;
	const struct code_layout *layout = &python->layout->code;
	uint64_t code = function_code(python, value);
	SCOPED char *path = code && python_word(python, code + layout->name) == key
	                            ? python_copy_text(python, python_word(python, code + layout->file))
	                            : NULL;
	if (!path || !text_ends_with(path, ".py"))
		return true;
	search->path = xstrdup(path);
	search->line = python_int(python, code + layout->first_line);
	return false;
}

/* Before 3.13 only its source says on which line a class starts. A library may give it another module than
 * the one in which its methods are. */
static char *class_place(struct python_heap *heap, const struct python_class *class)
{
	struct python *python = &heap->python;
	if (class->is_written_in_c)
		return NULL;
	struct dict_table table = attributes_of(python, class);
	table.count = MIN(table.count, MAX_CLASS_NAMES);
	const struct python_module *module = module_named(heap, dict_get(python, table, "__module__"));
	SCOPED char *path = module ? python_copy_text(python, module->file) : NULL;
	struct method_search method = { python };
	dict_visit(python, &table, note_method, &method);
	SCOPED char *method_path = method.path;
	bool has_source = path && text_ends_with(path, ".py"),
	     is_one_file = has_source && method_path && !strcmp(path_base(path), path_base(method_path));
	uint64_t number = dict_get(python, table, "__firstlineno__");
	int line = 0;
	if (has_source && (is_one_file || !method_path) && python_is(python, number, KIND_INT) &&
	    python_read_static(python, number + INT_DIGITS, &line, sizeof line))
		return source_place(path, line);
	if (method_path && !is_one_file &&
	    (line = source_class_line(python->target, method_path, class->name, method.line,
	                              &heap->source_bytes)))
		return source_place(method_path, line);
	if (has_source)
		line = source_class_line(python->target, path, class->name, is_one_file ? method.line : 0,
		                         &heap->source_bytes);
	return line || is_one_file ? source_place(path, line) : NULL;
}

struct managed_type label_describe(struct python_heap *heap, uint32_t index)
{
	struct python *python = &heap->python;
	struct python_label label = heap->labels.items[index];
	if (!label.class)
		return (struct managed_type){ xstrdup("list") };
	if (label.content)
		return (struct managed_type){ xasprintf("%s (%s)", label.class->name, label.content->name),
			                      class_place(heap, label.content) };
	if (!label.code)
		return (struct managed_type){ xstrdup(label.class->name), class_place(heap, label.class) };
	SCOPED char *name = code_name(python, label.code);
	char *place = code_place(python, label.code);
	if (label.class->kind == KIND_FUNCTION)
		return (struct managed_type){ xstrdup(name), place, .is_closure = true };
	return (struct managed_type){ xasprintf("%s (%s%s)", label.class->name,
		                                label.is_of_task ? "Task " : "", name),
		                      place, .remedy = is_work_item(label.class) ? LIMIT_CALLS : NULL };
}
