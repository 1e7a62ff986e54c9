#include "samplers/heaps/cpython/roots.h"

#include "samplers/heaps/cpython/exit_callbacks.h"
#include "samplers/heaps/cpython/frames.h"

#include <sys/param.h>

enum {
	MAX_VARIABLES = 4096,
	MAX_THREADS = 4096,
	MODULE_DEFINITION = 24,
	MODULE_STATE = 32,
	DEFINITION_STATE_BYTES = 56,
	MAX_STATE_BYTES = 2048,
};

enum selection { OWN_DATA, ALL_VARIABLES, ENTRIES };

struct globals {
	struct sink *sink;
	enum selection selection;
	size_t module, count;
};

/* An imported class or function is better named after the module that defines it. */
static bool is_data(struct python *python, uint64_t value)
{
	const struct python_class *class = python_class_of(python, value);
	return class && class->kind != KIND_TYPE && class->kind != KIND_FUNCTION &&
	       class->kind != KIND_LRU_CACHE;
}

/* The compiler interns every name, and a key that is put into globals() is left as it is. */
static bool put_global(void *context, uint64_t key, uint64_t value)
{
	struct globals *globals = context;
	struct python *python = globals->sink->python;
	struct python_string name;
	bool is_variable =
		globals->count++ < MAX_VARIABLES && python_string(python, key, &name) && name.is_interned;
	if (globals->selection == ENTRIES && !is_variable)
		sink_entry(globals->sink, key, value);
	else if (is_variable && globals->selection != ENTRIES &&
	         (globals->selection == ALL_VARIABLES || is_data(python, value)))
		sink_name(globals->sink, REFERENCE_ANCHOR, value,
		          handle_make(NAME_GLOBAL, key, globals->module));
	return globals->selection == ENTRIES || globals->count < MAX_VARIABLES;
}

static void put_globals(struct sink *sink, uint64_t dict, size_t module, enum selection selection)
{
	struct dict_table table = dict_table_of(sink->python, dict);
	dict_visit(sink->python, &table, put_global, &(struct globals){ sink, selection, module });
}

void module_entries(struct sink *sink, uint64_t dict)
{
	put_globals(sink, dict, 0, ENTRIES);
}

static void put_last_resort(struct sink *sink, uint64_t address, uint64_t name, enum python_role role)
{
	sink_put(sink, (struct managed_reference){ address, name, .role = (uint16_t)role,
	                                           .kind = REFERENCE_ANCHOR, .is_last_resort = true });
}

/* The collections in a C structure. Its other pointers may be borrowed. */
static void put_structure(struct sink *sink, uint64_t start, uint64_t bytes, uint64_t name)
{
	uint64_t atexit_name = handle_of_text("the callbacks of atexit");
	for (uint64_t place = start; place < start + bytes; place += WORD) {
		uint64_t value = python_word(sink->python, place);
		const struct python_class *class = python_class_of(sink->python, value);
		if (class && class->kind >= KIND_LIST) {
			bool is_atexit = !name && exit_callbacks_are_list(sink->python, value);
			put_last_resort(sink, value, is_atexit ? atexit_name : name, ROLE_NONE);
		} else if (!class && exit_callbacks_lie_at(sink->python, place)) {
			put_last_resort(sink, place, atexit_name, ROLE_EXIT_CALLBACKS);
		}
	}
}

static void put_module_state(struct sink *sink, size_t index)
{
	struct python *python = sink->python;
	uint64_t module = sink->heap->modules.items[index].object,
		 state = python_word(python, module + MODULE_STATE);
	int64_t bytes = 0;
	if (python_may_point(state) &&
	    python_read_static(python,
	                       python_word(python, module + MODULE_DEFINITION) + DEFINITION_STATE_BYTES,
	                       &bytes, sizeof bytes) &&
	    bytes > 0)
		put_structure(sink, state, MIN(bytes, MAX_STATE_BYTES), handle_make(NAME_STATE, 0, index));
}

/* The newest comes first in their list, and the oldest has the locals that last. */
static void put_threads(struct sink *sink, uint64_t interpreter)
{
	struct python *python = sink->python;
	const struct interpreter_layout *offsets = &sink->heap->offsets;
	uint64_t threads[MAX_THREADS];
	size_t count = 0;
	for (uint64_t thread = python_word(python, interpreter + offsets->threads);
	     count < MAX_THREADS && python_may_point(thread) &&
	     python_word(python, thread + THREAD_INTERPRETER) == interpreter;
	     thread = python_word(python, thread + THREAD_NEXT))
		threads[count++] = thread;
	for (size_t i = count; i--;)
		thread_roots(sink, threads[i]);
	for (size_t i = count; i--;) {
		put_last_resort(sink, python_word(python, threads[i] + offsets->thread_context),
		                handle_of_text("the context variables of a thread"), ROLE_NONE);
		put_last_resort(sink, python_word(python, threads[i] + offsets->thread_dict),
		                handle_of_text("the state of a thread"), ROLE_NONE);
	}
}

/* A module enters sys.modules anew when its import ends, so one that defines a name comes before those that
 * import it. Only __main__ never ends. */
static void put_modules(struct sink *sink, enum selection selection)
{
	const struct python_heap *heap = sink->heap;
	size_t main_index = heap->modules.count;
	for (size_t i = 0; i < heap->modules.count; i++) {
		const struct python_module *module = &heap->modules.items[i];
		if (module->is_own && main_index == heap->modules.count &&
		    python_text_is(sink->python, module->name, "__main__"))
			main_index = i;
		else if (module->is_own || selection == ALL_VARIABLES)
			put_globals(sink, module->dict, i, selection);
	}
	if (main_index < heap->modules.count)
		put_globals(sink, heap->modules.items[main_index].dict, main_index, selection);
}

void python_roots(struct sink *sink)
{
	const struct python_heap *heap = sink->heap;
	for (size_t i = 0; i < heap->modules.count; i++)
		sink_put(sink, (struct managed_reference){ heap->modules.items[i].dict,
		                                           handle_make(NAME_GLOBAL, 0, i),
		                                           .role = ROLE_MODULE, .kind = REFERENCE_ANCHOR });
	put_modules(sink, OWN_DATA);
	put_modules(sink, ALL_VARIABLES);
	for (size_t i = 0; i < heap->interpreter_count; i++)
		put_threads(sink, heap->interpreters[i]);
	for (size_t i = 0; i < heap->modules.count; i++)
		put_module_state(sink, i);
	for (size_t i = 0; i < heap->interpreter_count; i++)
		put_structure(sink, heap->interpreters[i], heap->offsets.scanned_bytes, 0);
}
