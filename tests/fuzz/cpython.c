/* The walker of CPython, on a real interpreter that is stopped. The input says which words of which of its
 * objects to overwrite. Those objects are then read in every way, and put right again.
 * MEMFLOOR_TEST_PYTHON chooses the interpreter. */
#include "lib/base/text.h"
#include "samplers/graph/counted.h"
#include "samplers/graph/garbage.h"
#include "samplers/heaps/cpython/model.h"
#include "samplers/heaps/cpython/pools.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/trace/trace.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
	MAX_CHANGES = 16,
	MAX_VISITS = 48,
	EXAMPLES_OF_TYPE = 2,
	SPREAD = 64,
	MOST_HOPS = 2,
	NO_HOP = 64,
	RARE_VISITS = 4096
};
enum { FROM_THE_ROOTS = 0xff, IN_THE_POOLS = 0xfe }; /* as the first byte; these are slow */

struct change {
	uint16_t example;
	int8_t hops[MOST_HOPS]; /* words to follow from it */
	int8_t word;
	uint8_t manner;
	uint16_t number;
};

struct objects {
	struct managed_object *items;
	size_t count, capacity;
};

static struct target_process target;
static struct target_layout layout;
static struct modules modules;
static struct types types;
static struct heaps heaps;
static struct trace trace;
static struct objects examples;
static int memory_fd;

static pid_t start_python(void)
{
	const char *python = text_or(getenv("MEMFLOOR_TEST_PYTHON"), "python3");
	int input[2], output[2];
	char byte;
	if (pipe(input) < 0 || pipe(output) < 0)
		abort();
	pid_t pid = fork();
	if (!pid) {
		/* A stopped process is sent SIGHUP when its group loses the shell that started it. */
		setsid();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		setenv("PYTHONHASHSEED", "0", 1);
		dup2(input[0], STDIN_FILENO);
		dup2(output[1], STDOUT_FILENO);
		execlp(python, python, "-B", "../tests/programs/python/holders.py", "leaky", (char *)NULL);
		_exit(1);
	}
	close(output[1]);
	if (read(output[0], &byte, 1) != 1 || kill(pid, SIGSTOP) < 0 || waitpid(pid, NULL, WUNTRACED) != pid)
		abort();
	return pid;
}

/* The interpreter's own structures, the first and the largest object of each type, and whatever has a role.
 */
static void choose_examples(const struct python_heap *heap)
{
	SCOPED uint32_t *chosen = xcalloc(heap->labels.count, EXAMPLES_OF_TYPE * sizeof *chosen);
	uint64_t threads = heap->interpreters[0] + heap->offsets.threads,
		 own[] = { heap->runtime, heap->interpreters[0], threads,
		           python_word(&heap->python, threads) };
	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		*ARRAY_PUSH(&examples) = (struct managed_object){ own[i] };
	for (uint32_t i = 1; i < trace.count; i++) {
		const struct traced *object = &trace.items[i];
		uint32_t *of_type = &chosen[(size_t)object->type * EXAMPLES_OF_TYPE];
		if (!object->is_object)
			continue;
		of_type[0] = of_type[0] ? of_type[0] : i;
		of_type[1] = of_type[1] && trace.items[of_type[1]].bytes >= object->bytes ? of_type[1] : i;
		if (object->role == ROLE_EXIT_CALLBACKS || (object->role && i % SPREAD == 0))
			*ARRAY_PUSH(&examples) = (struct managed_object){ object->address, object->role };
	}
	for (size_t i = 0; i < heap->labels.count * EXAMPLES_OF_TYPE; i++)
		if (chosen[i])
			*ARRAY_PUSH(&examples) = (struct managed_object){ trace.items[chosen[i]].address,
				                                          trace.items[chosen[i]].role };
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	struct managed_runtime runtime = { 0 };
	struct error why;
	if (target_open(&target, start_python(), 0, &why) < 0 || layout_read(&target, &layout) < 0 ||
	    (memory_fd = openat(target.process_fd, "mem", O_RDWR | O_CLOEXEC)) < 0)
		abort();
	modules_open(&modules, &target);
	modules_update(&modules, &target, &layout);
	runtime_recognise(&runtime, &modules);
	heaps_open(&heaps, (struct heap_target){ &target, &layout, &modules, &types, "glibc", runtime.kind,
	                                         runtime.path });
	trace = (struct trace){ &cpython_model, heaps_managed(&heaps)->state, { &target } };
	if (trace_run(&trace, FULL_DETAIL, &why) < 0)
		abort();
	choose_examples(&((struct cpython *)trace.heap)->heap);
	return 0;
}

static uint64_t word_at(uint64_t address)
{
	uint64_t word = 0;
	memory_read(&target, address, &word, sizeof word);
	return word;
}

static uint64_t place_of(const struct change *change)
{
	uint64_t address = examples.items[change->example % examples.count].address;
	for (size_t i = 0; i < MOST_HOPS; i++)
		if (abs(change->hops[i]) < NO_HOP && change->hops[i])
			address = word_at(address + change->hops[i] * sizeof address);
	return address + change->word * sizeof address;
}

static uint64_t new_word(const struct change *change, uint64_t place, uint64_t old)
{
	uint64_t other = examples.items[change->number % examples.count].address,
		 words[] = { old,
		             change->number,
		             -(uint64_t)change->number,
		             old ^ UINT64_C(1) << change->number % 64,
		             old + (uint64_t)(int16_t)change->number,
		             place + (int8_t)change->number * sizeof place,
		             other,
		             word_at(other + change->word * sizeof place) };
	return words[change->manner % ARRAY_SIZE(words)];
}

static void take_reference(void *context, const struct managed_reference *reference)
{
	struct objects *queue = context;
	assert(reference->kind <= REFERENCE_ANCHOR);
	if (queue->count >= MAX_VISITS && hash_mix(reference->address) % RARE_VISITS)
		return;
	*ARRAY_PUSH(queue) =
		(struct managed_object){ reference->address, reference->role, .bytes = reference->name };
}

/* Until it is inspected, an object's `bytes` hold the name of its reference. */
static void read_objects(struct objects *queue)
{
	char text[SPREAD];
	for (size_t i = 0; i < queue->count && i < (size_t)2 * MAX_VISITS; i++) {
		struct managed_object object = queue->items[i];
		if (object.bytes) {
			struct managed_name name = cpython_model.name(trace.heap, object.bytes);
			free(name.text), free(name.file);
		}
		if (!cpython_model.inspect(trace.heap, &object))
			continue;
		cpython_model.references(trace.heap, &object, take_reference, queue);
		assert(cpython_model.text(trace.heap, &object, text, sizeof text) <= sizeof text);
		struct managed_type type = cpython_model.describe(trace.heap, object.type);
		assert(type.name);
		free(type.name), free(type.defined_at);
	}
}

static void check_block(void *end_of_last, const struct heap_object *block)
{
	assert(block->address >= *(uint64_t *)end_of_last && block->bytes > block->overhead);
	*(uint64_t *)end_of_last = block->address + object_usable_bytes(block);
	heaps_type_name(&heaps, 0, block);
}

/* Or every trial for garbage would take in the whole heap. */
static void leave_out_other_pools(const struct objects *changed, struct spans *unsearched)
{
	struct spans near = { 0 };
	for (size_t i = 0; i < changed->count; i++) {
		uint64_t pool = changed->items[i].address / MAX_POOL_BYTES * MAX_POOL_BYTES;
		spans_add(&near, pool, pool + MAX_POOL_BYTES, SPAN_OBJECTS);
	}
	spans_sort(&near);
	spans_add_between(unsearched, 0, UINT64_MAX, &near);
	free(near.items);
	heaps.target.unsearched = unsearched;
}

static void read_blocks(const struct objects *changed)
{
	struct graph graph;
	struct node_queue seeds = { 0 };
	struct spans unsearched = { 0 };
	leave_out_other_pools(changed, &unsearched);
	heaps_refresh(&heaps);
	graph_open(&graph, &heaps);
	for (size_t i = 0; i < changed->count; i++) {
		uint64_t page = page_start(changed->items[i].address);
		const struct span *span = spans_find(&heaps.spans, page);
		if (span && !span->heap)
			heaps_objects(&heaps, &(struct cursor){ span, page, page + PAGE_BYTES }, check_block,
			              &(uint64_t){ 0 });
		uint32_t node = graph_find_or_add(&graph, changed->items[i].address, &trace.cache);
		if (node != NO_NODE)
			*ARRAY_PUSH(&seeds) = node;
	}
	graph_sort(&graph);
	garbage_mark(&graph);
	for (size_t i = 0; i < graph.nodes.count; i++)
		graph.nodes.items[i].state = REACH_LOST, graph.nodes.items[i].weight = 1;
	counted_explain_loss(&graph, &seeds);
	free(seeds.items);
	graph_free(&graph);
	free(unsearched.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct python_heap *heap = &((struct cpython *)trace.heap)->heap;
	struct objects queue = { 0 };
	uint64_t places[MAX_CHANGES], old[MAX_CHANGES];
	struct change change;
	size_t count = 0;
	for (; count < MAX_CHANGES && 1 + (count + 1) * sizeof change <= size; count++) {
		memcpy(&change, data + 1 + count * sizeof change, sizeof change);
		uint64_t place = place_of(&change), word;
		if (memory_read(&target, place, &old[count], sizeof word) != sizeof word)
			break;
		word = new_word(&change, places[count] = place, old[count]);
		if (pwrite(memory_fd, &word, sizeof word, (off_t)place) != sizeof word)
			break;
		*ARRAY_PUSH(&queue) = examples.items[change.example % examples.count];
	}
	page_cache_clear(&trace.cache);
	python_heap_clear(heap);
	heap->python.cache = &trace.cache;
	if (size && *data == IN_THE_POOLS)
		read_blocks(&queue);
	else if (size && *data == FROM_THE_ROOTS &&
	         cpython_model.begin(heap, &trace.cache, &(struct error){ 0 }) == 0)
		cpython_model.roots(heap, take_reference, &queue);
	read_objects(&queue);
	while (count--)
		if (pwrite(memory_fd, &old[count], sizeof *old, (off_t)places[count]) != sizeof *old)
			abort();
	free(queue.items);
	return 0;
}
