#include "samplers/heaps/cpython/interpreter.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/cpython/code.h"

#include <errno.h>
#include <limits.h>
#include <sys/param.h>

enum {
	COLLECTOR_IS_ENABLED = 12,
	FIRST_MODULES = 8,
	FIRST_NAMES = 16,
	MAX_DYNAMIC_MODULES = 64, /* more are a leak, and are left to sys.modules as its entries */
	MAX_PUBLISHED_OFFSET = 1 << 15,
};

static bool read_offsets(const struct python *python, uint64_t runtime, struct interpreter_layout *out)
{
	uint16_t *const offsets[] = { &out->ending,  &out->first,     &out->next,
		                      &out->threads, &out->collector, &out->thread_frame };
	*out = python->layout->interpreter;
	if (!out->is_published)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++) {
		uint64_t offset = python_word(python, runtime + *offsets[i]);
		if (offset > MAX_PUBLISHED_OFFSET)
			return false;
		*offsets[i] = (uint16_t)offset;
	}
	return python_word(python, runtime) == (uint64_t)0x7970677562656478; /* "xdebugpy" */
}

/* The newest comes first in their list, and the main one last. */
static size_t list_interpreters(const struct python *python, uint64_t runtime,
                                const struct interpreter_layout *offsets, uint64_t out[MAX_INTERPRETERS])
{
	size_t count = 0;
	for (uint64_t address = python_word(python, runtime + offsets->first);
	     python_may_point(address) && count < MAX_INTERPRETERS;
	     address = python_word(python, address + offsets->next), count++) {
		memmove(out + 1, out, count * sizeof *out);
		out[0] = address;
	}
	return count;
}

bool interpreter_has_no_collector(const struct python *python, uint64_t runtime)
{
	struct interpreter_layout offsets;
	uint64_t interpreters[MAX_INTERPRETERS];
	int32_t is_enabled;
	return read_offsets(python, runtime, &offsets) &&
	       list_interpreters(python, runtime, &offsets, interpreters) &&
	       page_cache_read(python->cache, interpreters[0] + offsets.collector + COLLECTOR_IS_ENABLED,
	                       &is_enabled, sizeof is_enabled) &&
	       !is_enabled;
}

static struct dict_table globals_of(struct python *python, uint64_t module)
{
	uint64_t dict =
		python_is(python, module, KIND_MODULE) ? python_word(python, module + MODULE_DICT) : 0;
	return dict_table_of(python, dict);
}

/* The offset of sys.modules changes between patch releases, but it is the only dict in the interpreter with
 * sys among its first keys. */
static uint64_t find_modules(struct python_heap *heap, uint64_t interpreter)
{
	struct python *python = &heap->python;
	for (unsigned offset = 0; offset < heap->offsets.scanned_bytes; offset += WORD) {
		uint64_t dict = python_word(python, interpreter + offset);
		if (python_is(python,
		              dict_get_within(python, dict_table_of(python, dict), FIRST_MODULES, "sys"),
		              KIND_MODULE))
			return dict;
	}
	return 0;
}

static bool check_function(struct python *python, uint64_t function, uint64_t importer)
{
	const struct python_layout *layout = python->layout;
	uint64_t code = python_word(python, function + layout->function.code);
	return python_is(python, function, KIND_FUNCTION) && python_is(python, code, KIND_CODE) &&
	       python_word(python, function + layout->function.globals) ==
	               python_word(python, importer + MODULE_DICT) &&
	       python_text_is(python, python_word(python, code + layout->code.name), "_new_module") &&
	       python_is(python, python_word(python, code + layout->code.file), KIND_STRING) &&
	       python_int(python, code + layout->code.arguments) == 1 &&
	       python_text_is(python, code_variable(python, code, 0), "name");
}

/* Every program has these: a function of the import system, and the instance that describes sys. */
static bool check_objects(struct python *python, uint64_t modules)
{
	struct dict_table table = dict_table_of(python, modules);
	uint64_t importer = dict_get(python, table, "_frozen_importlib"),
		 spec = dict_get(python, globals_of(python, dict_get(python, table, "sys")), "__spec__");
	const struct python_class *class = python_class_of(python, spec);
	return check_function(python, dict_get(python, globals_of(python, importer), "_new_module"),
	                      importer) &&
	       class &&
	       python_text_is(python, dict_get(python, dict_attributes_of(python, class, spec), "name"),
	                      "sys");
}

static bool check_threads(struct python_heap *heap, uint64_t interpreter)
{
	uint64_t thread = python_word(&heap->python, interpreter + heap->offsets.threads);
	return !thread || python_word(&heap->python, thread + THREAD_INTERPRETER) == interpreter;
}

struct module_search {
	struct python_heap *heap;
	struct hash_table seen;
	size_t dynamic[2]; /* without a file, as the parts of an extension are, and with one */
};

static bool add_module(void *context, uint64_t key, uint64_t object)
{
	struct module_search *search = context;
	struct python *python = &search->heap->python;
	struct dict_table globals = globals_of(python, object);
	char name[MAX_NAME_BYTES], file[PATH_MAX];
	if (!globals.count || hash_table_get(&search->seen, object) != NO_INDEX)
		return true;
	*hash_table_at(&search->seen, object) = 0;
	struct python_module module = { object, python_word(python, object + MODULE_DICT),
		                        dict_get_within(python, globals, FIRST_NAMES, "__name__"),
		                        dict_get_within(python, globals, FIRST_NAMES, "__file__") };
	python_text(python, module.name, name, sizeof name);
	python_text(python, module.file, file, sizeof file);
	const char *last = strrchr(name, '.') ? strrchr(name, '.') + 1 : name;
	bool is_main = !strcmp(name, "__main__");
	module.is_own = is_main || (*file && !strstr(file, "/python3") && !strstr(file, "-packages/"));
	/* One without a file is built in if it has a spec. */
	const struct python_class *spec =
		python_class_of(python, dict_get_within(python, globals, FIRST_NAMES, "__spec__"));
	bool is_imported = *last && (*file ? strstr(file, last) != NULL : spec && spec->has_attributes);
	module.is_dynamic = !is_main && !is_imported;
	if (!module.is_dynamic || search->dynamic[*file != 0]++ < MAX_DYNAMIC_MODULES)
		*ARRAY_PUSH(&search->heap->modules) = module;
	return search->heap->modules.count < HANDLE_INDEXES &&
	       search->seen.count < (size_t)2 * HANDLE_INDEXES;
}

static bool is_running(const struct python_heap *heap)
{
	return python_int(&heap->python, heap->runtime + heap->offsets.ending - heap->offsets.started_before);
}

int interpreters_open(struct python_heap *heap, struct error *why)
{
	struct python *python = &heap->python;
	struct module_search search = { heap };
	bool is_known = read_offsets(python, heap->runtime, &heap->offsets);
	heap->interpreter_count =
		is_known ? list_interpreters(python, heap->runtime, &heap->offsets, heap->interpreters) : 0;
	if (is_known && (!heap->interpreter_count || !is_running(heap)))
		return error_set(why, -EAGAIN, "CPython is starting or ending, or is in swap");
	uint64_t modules = is_known ? find_modules(heap, heap->interpreters[0]) : 0;
	if (!modules || !check_objects(python, modules) || !check_threads(heap, heap->interpreters[0]))
		return error_set(
			why, -ENOTSUP,
			"its objects are not laid out as in a usual build of CPython 3.%u, or are in swap",
			python->layout->minor);
	for (size_t i = 0; i < heap->interpreter_count && heap->modules.count < HANDLE_INDEXES; i++) {
		struct dict_table table =
			dict_table_of(python, i ? find_modules(heap, heap->interpreters[i]) : modules);
		dict_visit(python, &table, add_module, &search);
	}
	hash_table_free(&search.seen);
	return 0;
}
