/* The walker of Node.js. Random bytes would never pass for a heap, so the input is a list of edits to a sound
 * one. It also gives the values of a build's symbols. */
#include "samplers/heaps/v8/v8.h"
#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "samplers/trace/places.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/v8_heap.h"

struct edit {
	uint16_t word;
	uint8_t operation, byte;
	uint32_t operand;
};

static struct mapping mapping = { HEAP_BASE, HEAP_BASE + HEAP_BYTES, .readable = true, .writable = true,
	                          .path = "[stack]" };
static const struct target_layout layout = { &mapping, 1 };
static struct target_process process;
static const struct made_heap *made;

static void apply(struct edit edit)
{
	assert(made->word_count && made->object_count);
	uint64_t *word = made->words[edit.word % made->word_count].at,
		 object = made->objects[edit.operand % made->object_count];
	const uint64_t values[] = { object,
		                    object - 1,
		                    *made->words[edit.operand % made->word_count].at,
		                    (uint64_t)edit.byte << 32,
		                    (uint64_t)edit.operand << 32,
		                    edit.operand,
		                    *word ^ (uint64_t)edit.byte << edit.operand % 8 * 8,
		                    *word + (uint64_t)(int8_t)edit.byte * WORD };
	*word = values[edit.operation % ARRAY_SIZE(values)];
}

/* Asks for every name, type and text, where a trace asks only for those that hold much. */
static void describe_all(struct trace *trace, struct buffer *said)
{
	for (const struct traced *traced = trace->items; traced != trace->items + trace->count; traced++) {
		char text[32];
		struct managed_object object = { traced->address, traced->role };
		if (!trace->model->inspect(trace->heap, &object))
			continue;
		struct managed_name name = traced->name ? trace->model->name(trace->heap, traced->name)
		                                        : (struct managed_name){ 0 };
		struct managed_type type = trace->model->describe(trace->heap, object.type);
		size_t length = trace->model->text(trace->heap, &object, text, sizeof text);
		assert(length <= sizeof text);
		buffer_printf(said, "%s|%s|%s|%s|%.*s\n", text_or(name.text, ""), text_or(name.file, ""),
		              type.name, text_or(type.defined_at, ""), (int)length, text);
		free(name.text), free(name.file), free(type.name), free(type.defined_at);
	}
}

static void read_heap(struct buffer *said)
{
	static struct trace trace = { .cache = { &process } };
	struct heap_target target = { &process, &layout, .allocator = "glibc", .runtime = RUNTIME_NODE,
		                      .runtime_path = mapping.path };
	trace.model = v8_walker.model;
	struct v8_heap *heap = trace.heap = v8_walker.open(&target, NULL);
	heap->layout = &made->layout;
	if (trace_run(&trace, FULL_DETAIL, &(struct error){ 0 }) == 0) {
		struct places places;
		struct census census = places_count(&places, &trace);
		census_free(&census);
		places_free(&places);
		describe_all(&trace, said);
	}
	v8_walker.close(trace.heap);
}

/* Without this, a change of the walker could leave every input at its first check. */
int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	static const char *const DEEPEST[] = { "kept|shop/index.js|Object",
		                               "shared|db/index.mjs|Object",
		                               "module.exports|",
		                               "a listening server|",
		                               "routes|main.js",
		                               "|Timeout (poll, shop/index.js:2)|",
		                               "|bound poll|",
		                               "a local of poll",
		                               "a call of poll",
		                               "its value in a WeakMap",
		                               "on:ready|",
		                               "|native memory|",
		                               "|PromiseReaction|",
		                               "|é€😀\n",
		                               "|user'\n",
		                               "|text\n" };
	SCOPED_BUFFER said = { 0 };
	if (mmap((void *)mapping.start, HEAP_BYTES, PROT_READ | PROT_WRITE,
	         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED ||
	    target_open(&process, getpid(), 0, &(struct error){ 0 }) < 0 || process.pagemap_fd < 0)
		abort();
	made = heap_make();
	read_heap(&said);
	for (size_t i = 0; i < ARRAY_SIZE(DEEPEST); i++) {
		if (said.data && strstr(said.data, DEEPEST[i]))
			continue;
		fprintf(stderr, "%sThe sound heap lacks %s\n", text_or(said.data, ""), DEEPEST[i]);
		abort();
	}
	return 0;
}

struct input {
	const uint8_t *data;
	size_t size;
};

static bool read_symbol(const void *context, const char *prefix, int *value)
{
	const struct input *input = context;
	*value = strstr(prefix, "major") ? 11 : 3;
	if (!strstr(prefix, "Version") && !strstr(prefix, "Tagged") && input->size >= sizeof *value)
		memcpy(value, input->data + hash_text(0, prefix) % (input->size - sizeof *value + 1),
		       sizeof *value);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUFFER said = { 0 };
	struct edit edit;
	for (size_t i = 0; i < made->word_count; i++)
		*made->words[i].at = made->words[i].value;
	for (size_t i = 0; i + sizeof edit <= size; i += sizeof edit) {
		memcpy(&edit, data + i, sizeof edit);
		apply(edit);
	}
	read_heap(&said);
	assert(v8_layout_make(&(struct v8_layout){ 0 }, read_symbol, &(struct input){ data, size },
	                      &(struct error){ 0 }) == 0);
	return 0;
}
