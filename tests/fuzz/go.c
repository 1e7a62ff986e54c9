/* The walker of Go. Random bytes would never pass for a heap, so the input is a list of edits to the memory
 * of a real program that has been stopped: tests/programs/go/holders.go, as ./holders and ./holders-stripped.
 * Its heap differs a little from run to run, so an input may not fail again. */
#include "samplers/heaps/go/go.h"
#include "lib/base/text.h"
#include "samplers/trace/places.h"
#include "tests/fuzz/fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MOST_STEPS = 3000000, MAX_EDITS = 512, FILLING_US = 400000 };

struct edit {
	uint32_t word, operand;
	uint8_t operation, byte, distance, is_indirect;
};

static struct victim {
	const char *path;
	struct target_process process;
	struct target_layout layout;
	struct modules modules;
	int memory_fd;
	struct {
		uint64_t *
			items; /* the addresses of those that are not 0, in the pages that a trace has read */
		size_t count, capacity;
	} words;
} victims[] = { { "./holders" }, { "./holders-stripped" } };

static uint64_t peek(const struct victim *victim, uint64_t address)
{
	uint64_t word = 0;
	memory_read(&victim->process, address, &word, sizeof word);
	return word;
}

static bool poke(const struct victim *victim, uint64_t address, uint64_t word)
{
	return pwrite(victim->memory_fd, &word, sizeof word, (off_t)address) == sizeof word;
}

/* Asks for every name, type and text, where a trace asks only for those that hold much. */
static void describe_all(struct trace *trace, struct buffer *said)
{
	struct hash_table known = { 0 };
	for (const struct traced *traced = trace->items; traced != trace->items + trace->count; traced++) {
		char text[32];
		struct managed_object object = { traced->address, traced->role };
		uint32_t *is_new = hash_table_at(&known, hash_word(traced->name, traced->type));
		if (*is_new != NO_INDEX || !trace->model->inspect(trace->heap, &object))
			continue;
		*is_new = 0;
		struct managed_name name = traced->name ? trace->model->name(trace->heap, traced->name)
		                                        : (struct managed_name){ 0 };
		struct managed_type type = trace->model->describe(trace->heap, object.type);
		assert(trace->model->text(trace->heap, &object, text, sizeof text) <= sizeof text);
		buffer_printf(said, "%s|%s\n", text_or(name.text, ""), text_or(type.name, ""));
		free(name.text), free(name.file);
		managed_type_free(&type);
	}
	hash_table_free(&known);
}

static void note_words(struct victim *victim, const struct page_cache *cache)
{
	for (size_t i = 0; i < cache->size; i++)
		for (uint64_t offset = 0; cache->pages[i] && offset < PAGE_BYTES; offset += sizeof offset)
			if (memcmp(cache->bytes + i * PAGE_BYTES + offset, &(uint64_t){ 0 }, sizeof offset) !=
			    0)
				*ARRAY_PUSH(&victim->words) = cache->pages[i] + offset;
}

static void read_heap(struct victim *victim, struct buffer *said)
{
	struct heap_target target = { &victim->process, &victim->layout, &victim->modules,
		                      .runtime = RUNTIME_GO, .runtime_path = victim->modules.items[0].path };
	struct trace trace = { go_walker.model,
		               go_open_with_limit(&target, MOST_STEPS),
		               { &victim->process } };
	trace.searches = true;
	if (trace_run(&trace, FULL_DETAIL, &(struct error){ 0 }) == 0) {
		struct places places;
		struct census census = places_count(&places, &trace);
		census_free(&census);
		places_free(&places);
		describe_all(&trace, said);
	}
	if (!victim->words.count)
		note_words(victim, &trace.cache);
	go_walker.close(trace.heap);
	trace_free(&trace);
}

static void start(struct victim *victim)
{
	int input[2], output[2];
	char answer[8];
	if (pipe(input) < 0 || pipe(output) < 0)
		abort();
	pid_t pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(input[0], STDIN_FILENO), dup2(output[1], STDOUT_FILENO);
		execl(victim->path, victim->path, "leak", "map", "values", "counts", "field", "interface",
		      "shards", "syncmap", "list", "channel", "closures", "subslices", "linked", "atomic",
		      "contexts", "tickers", "afterfunc", "goroutines", "worker", "local", "defer", NULL);
		_exit(1);
	}
	close(output[1]);
	if (read(output[0], answer, sizeof answer) <= 0 || usleep(FILLING_US) < 0 ||
	    write(input[1], "\n", 1) != 1 || read(output[0], answer, sizeof answer) <= 0 ||
	    kill(pid, SIGSTOP) < 0 || waitpid(pid, NULL, WUNTRACED) != pid ||
	    target_open(&victim->process, pid, 0, &(struct error){ 0 }) < 0 ||
	    layout_read(&victim->process, &victim->layout) < 0)
		abort();
	victim->memory_fd = openat(victim->process.process_fd, "mem", O_RDWR);
	modules_open(&victim->modules, &victim->process);
	modules_update(&victim->modules, &victim->process, &victim->layout);
}

/* Without this, a change of the walker could leave every input at its first check. */
int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	static const char *const DEEPEST[] = {
		"|list.List",         "|chan *main.Record",  "|goroutine blocked sending", "|time.AfterFunc",
		"|context.cancelCtx", "its deferred calls|", "a local of main.main|map"
	};
	for (struct victim *victim = victims; victim < victims + ARRAY_SIZE(victims); victim++) {
		SCOPED_BUFFER said = { 0 };
		start(victim);
		read_heap(victim, &said);
		for (size_t i = 0; i < ARRAY_SIZE(DEEPEST); i++) {
			if (said.data && strstr(said.data, DEEPEST[i]))
				continue;
			fprintf(stderr, "%sThe sound heap lacks %s\n", text_or(said.data, ""), DEEPEST[i]);
			abort();
		}
	}
	return 0;
}

/* An indirect edit reaches what is not in those pages, such as the descriptors of types. */
static uint64_t address_of(const struct victim *victim, struct edit edit)
{
	uint64_t address = victim->words.items[edit.word % victim->words.count];
	return (edit.is_indirect & 1 ? peek(victim, address) : address) + edit.distance % 12 * sizeof address;
}

static uint64_t edited(const struct victim *victim, struct edit edit, uint64_t word)
{
	uint64_t other = victim->words.items[edit.operand % victim->words.count];
	const uint64_t values[] = { other,
		                    peek(victim, other),
		                    edit.byte,
		                    edit.operand,
		                    (uint64_t)edit.operand << 32,
		                    -(uint64_t)edit.byte,
		                    word ^ (uint64_t)edit.byte << edit.operand % 8 * 8,
		                    word + (uint64_t)(int8_t)edit.byte * sizeof word };
	return values[edit.operation % ARRAY_SIZE(values)];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_BUFFER said = { 0 };
	struct victim *victim = &victims[size % ARRAY_SIZE(victims)];
	uint64_t addresses[MAX_EDITS], words[MAX_EDITS];
	size_t count = 0;
	struct edit edit;
	for (size_t i = 0; i + sizeof edit <= size && count < MAX_EDITS; i += sizeof edit) {
		memcpy(&edit, data + i, sizeof edit);
		addresses[count] = address_of(victim, edit);
		if (memory_read(&victim->process, addresses[count], &words[count], sizeof *words) ==
		    sizeof *words)
			count += poke(victim, addresses[count], edited(victim, edit, words[count]));
	}
	read_heap(victim, &said);
	while (count--)
		poke(victim, addresses[count], words[count]);
	return 0;
}
