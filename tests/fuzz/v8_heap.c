#include "tests/fuzz/v8_heap.h"

#include "lib/base/alloc.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

enum space { CONSTANTS, OLD, YOUNG, MALLOC, SPACES };
enum { FLAT = 8, CONS = 9, EXTERNAL = 10, SLICED = 11, TWO_BYTE = 0, FIRST_OTHER = 128 };

#define SMI(number) ((uint64_t)(number) << 32)
/* Each expands its arguments once, as they nest deeply. */
#define END UINT64_MAX
#define WORDS(...) ((const uint64_t[]){ __VA_ARGS__, END })
#define NEW(...) (place_all(space, WORDS(__VA_ARGS__)) + 1)
#define OF(kind, ...) make(kind, false, WORDS(__VA_ARGS__))
#define SIZED(kind, ...) make(kind, true, WORDS(__VA_ARGS__))
#define JS(kind, ...) OF(kind, empty, empty, __VA_ARGS__)
#define ARRAY(...) SIZED(V8_FIXED_ARRAY, __VA_ARGS__)
#define TABLE(count, capacity, ...) SIZED(V8_IGNORED, SMI(count), 0, SMI(capacity), __VA_ARGS__)
#define SMALL_CHUNK 0, 0x21, 0, 0
#define LAST_CHUNKS SMALL_CHUNK, SMALL_CHUNK, SMALL_CHUNK, SMALL_CHUNK, SMALL_CHUNK
#define BLOCK(...) place_all(MALLOC, WORDS(__VA_ARGS__))

static struct made_heap made = {
	{ { .node = 20, .view_buffer = 24, .scope_flags_shift = 32 }, 24, 32, 16, 32, 32 }
};
static uint64_t ends[SPACES], meta, empty, undefined, hole, one_closure, native_context;
static enum space space;

static void write_word(uint64_t address, uint64_t value)
{
	assert(made.word_count < ARRAY_SIZE(made.words));
	made.words[made.word_count++] =
		(struct made_word){ (uint64_t *)address, *(uint64_t *)address = value };
}

static void set(uint64_t object, unsigned word, uint64_t value)
{
	write_word(object - 1 + (uint64_t)word * WORD, value);
}

static uint64_t place(enum space in, const uint64_t *words, size_t count)
{
	uint64_t address = HEAP_BASE + in * V8_CHUNK_BYTES + ends[in];
	for (size_t i = 0; i < count; i++)
		// NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it does not follow count_words()
		write_word(address + i * WORD, words[i]);
	ends[in] += roundup(count, 2) * WORD;
	assert(made.object_count < ARRAY_SIZE(made.objects));
	made.objects[made.object_count++] = address + (in != MALLOC);
	return address;
}

static size_t count_words(const uint64_t *words)
{
	size_t count = 0;
	while (words[count] != END)
		count++;
	return count;
}

static uint64_t place_all(enum space in, const uint64_t *words)
{
	return place(in, words, count_words(words));
}

static uint64_t map_of(uint64_t type, uint64_t words)
{
	uint64_t is_callable = UINT64_C(2) << 48;
	return place_all(OLD, WORDS(meta, words | words << 8 | type << 32 | is_callable, 0, 0, 0, 0)) + 1;
}

static uint64_t make(enum v8_kind kind, bool is_sized, const uint64_t *fields)
{
	size_t count = count_words(fields), head = is_sized ? 2 : 1;
	uint64_t words[64] = { map_of(FIRST_OTHER + kind, is_sized ? 0 : 1 + count), SMI(count) };
	assert(head + count <= ARRAY_SIZE(words));
	memcpy(words + head, fields, count * sizeof *fields);
	return place(space, words, head + count) + 1;
}

static uint64_t map_in(uint64_t object)
{
	return *(uint64_t *)(object - 1);
}

static uint64_t string(const char *text)
{
	uint64_t words[24] = { map_of(FLAT, 0), SMI(strlen(text)) };
	memcpy(words + 2, text, strlen(text) + 1);
	return place(space, words, 3 + strlen(text) / WORD) + 1;
}

/* With one property within it, and one outside. */
static uint64_t object_with(uint64_t constructor, const char *inner, uint64_t inner_value, uint64_t outer_key,
                            uint64_t outer_value)
{
	uint64_t map = map_of(FIRST_OTHER + V8_OBJECT, 4);
	set(map, 1, 4 | 3 << 8 | SMI(FIRST_OTHER + V8_OBJECT));
	set(map, 2, 2 << 10);
	set(map, 4, constructor);
	set(map, 5, OF(V8_IGNORED, 0, 0, string(inner), 0, 0, outer_key, SMI(1 << 19), 0));
	return NEW(map, SIZED(V8_IGNORED, outer_value), empty, inner_value);
}

static uint64_t dictionary(enum v8_kind kind, uint64_t table)
{
	uint64_t object = OF(kind, table, empty);
	set(map_in(object), 2, 1 << 21);
	return object;
}

static uint64_t function(const char *name, uint64_t script, uint64_t context)
{
	uint64_t shared =
		OF(V8_SHARED_FUNCTION, OF(V8_UNCOMPILED, string("inferred"), 30), string(name), 0, script);
	return JS(V8_FUNCTION, shared, context, NEW(one_closure), 0, map_in(empty));
}

static uint64_t node_class(const char *name, const char *file)
{
	return function(name, OF(V8_SCRIPT, 0, string(file), 0), native_context);
}

static uint64_t array_of(uint64_t elements)
{
	return OF(V8_ARRAY, empty, elements, *(uint64_t *)(elements - 1 + ARRAY_LENGTH));
}

static uint64_t make_strings(void)
{
	uint64_t flat = string("the user's data"),
		 wide = NEW(map_of(TWO_BYTE, 0), SMI(4), 0xde00d83d20ac00e9);
	return array_of(ARRAY(wide,
	                      NEW(map_of(CONS, 4), SMI(34), NEW(map_of(CONS, 4), SMI(19), flat, wide), flat),
	                      NEW(map_of(SLICED, 4), SMI(5), flat, SMI(4)),
	                      NEW(map_of(EXTERNAL, 4), SMI(4), 0, BLOCK(0x74786574)), hole, SMI(7)));
}

static uint64_t make_timers(uint64_t callback)
{
	uint64_t list = object_with(node_class("TimersList", "node:internal/timers"), "_idlePrev", 0,
	                            string("_idleNext"), 0);
	set(list, 3,
	    object_with(node_class("Timeout", "node:internal/timers"), "_idlePrev", list,
	                string("_onTimeout"), JS(V8_BOUND_FUNCTION, callback, undefined, empty)));
	return list;
}

/* An addon's block with a buffer, and one of Node.js with a block that starts with its length. */
static uint64_t make_wrappers(void)
{
	uint64_t header = 2 * (uint64_t)WORD, buffer = BLOCK(0, 0x31, 40, 0, 0, 0, LAST_CHUNKS) + header;
	return JS(V8_WRAPPER, BLOCK(0, 0x21, HEAP_BASE, buffer + WORD, LAST_CHUNKS) + header,
	          JS(V8_EXTERNAL, BLOCK(0, 0x21, buffer, 0, LAST_CHUNKS) + header));
}

static uint64_t make_collections(uint64_t script, uint64_t context)
{
	space = YOUNG;
	uint64_t closure = function("poll", script, context), key = JS(V8_OBJECT, 0),
		 sparse = OF(V8_OBJECT, empty, TABLE(1, 2, 0, SMI(9), make_wrappers(), 0, undefined, 0, 0)),
		 moved = NEW(JS(V8_VIEW, JS(V8_ARRAY_BUFFER, 0, 8192)) - 1),
		 generator =
			 JS(V8_GENERATOR, closure, SIZED(V8_CONTEXT, OF(V8_SCOPE, 0, 0, 0), context, key, 0),
	                    undefined, 0, 0, 0, ARRAY(make_strings(), context));
	set(map_in(sparse), 1, 3 | 3 << 8 | SMI(FIRST_OTHER + V8_OBJECT) | UINT64_C(13) << 58);
	space = OLD;
	return array_of(
		ARRAY(JS(V8_WEAK_MAP, TABLE(1, 2, key, string("weak"), undefined, undefined)), sparse, moved,
	              JS(V8_MAP, SIZED(V8_IGNORED, SMI(1), SMI(1), SMI(1), 0, hole, hole, 0, SMI(1),
	                               make_timers(closure), 0)),
	              JS(V8_SET, SIZED(V8_IGNORED, SMI(1), 0, SMI(1), 0, OF(V8_PROXY, empty, key, 0), 0)),
	              JS(V8_PROMISE, OF(V8_REACTION, OF(V8_REACTION, 0, generator), closure)),
	              array_of(SIZED(V8_DOUBLE_ARRAY, 1, 2)),
	              object_with(closure, "items", OF(V8_NUMBER, 0), OF(V8_SYMBOL, 0, string("on:ready")),
	                          JS(V8_OPAQUE, 1))));
}

/* A CommonJS module's variables, and an ES module whose names are in a table. */
static uint64_t make_modules(void)
{
	static const char SOURCE[] =
		"const kept = [];\nfunction poll() { bus.on('on:ready', items, shared) }\n";
	uint64_t file = string("/srv/node_modules/shop/index.js"),
		 script = OF(V8_SCRIPT, string(SOURCE), file, 0),
		 context = SIZED(V8_FUNCTION_CONTEXT,
	                         OF(V8_SCOPE, 0, 0, SMI(1), string("kept"), 0, 0, SMI(sizeof SOURCE - 1)),
	                         native_context, 0);
	set(context, 4, make_collections(script, context));
	uint64_t module = OF(V8_STRUCT, 0, 0, 0, 0, 0, 0, 0, ARRAY(OF(V8_STRUCT, array_of(ARRAY(SMI(1)))))),
		 slots[80] = { 0 };
	uint64_t scope[84] = { map_of(FIRST_OTHER + V8_SCOPE, 0),
		               0,
		               0,
		               SMI(75),
		               SMI(1),
		               TABLE(1, 2, string("items"), SMI(3), undefined, undefined) };
	scope[83] = ARRAY(0, 0, ARRAY(string("shared"), SMI(1), 0));
	memcpy(slots,
	       (uint64_t[]){ map_of(FIRST_OTHER + V8_MODULE_CONTEXT, 0), SMI(78),
	                     place(OLD, scope, ARRAY_SIZE(scope)) + 1, native_context, module },
	       5 * sizeof *slots);
	uint64_t exported = function("",
	                             OF(V8_SCRIPT, string(SOURCE), string("file:///srv/db/index.mjs?v=1"), 0),
	                             place(OLD, slots, ARRAY_SIZE(slots)) + 1),
		 exports = object_with(0, "poll", function("poll", script, context), string("shared"),
	                               exported),
		 cached = object_with(node_class("Module", "node:internal/modules/cjs/loader"), "exports",
	                              exports, string("filename"), file);
	return dictionary(V8_OBJECT, TABLE(100, 1, file, cached, 0));
}

/* Its handler is a closure of a function that was called once. */
static uint64_t make_listening(void)
{
	uint64_t script = OF(V8_SCRIPT,
	                     string("function main() { const routes = []; listen(() => routes) } main()"),
	                     string("/srv/main.js"), 0),
		 context = SIZED(V8_FUNCTION_CONTEXT,
	                         OF(V8_SCOPE, 0, 0, SMI(1), string("routes"), 0, SMI(13), SMI(40)),
	                         native_context, JS(V8_OBJECT, 0)),
		 server = object_with(node_class("Server", "node:net"), "listen",
	                              function("", script, context), 0, 0),
		 handle = object_with(0, "fd", 0, OF(V8_SYMBOL, 0, string("owner_symbol")), server);
	set(map_in(handle), 1, 4 | 3 << 8 | SMI(FIRST_OTHER + V8_WRAPPER));
	return handle;
}

/* It points to itself twice, and so passes for both an isolate and its handles. */
static uint64_t make_empty_list(void)
{
	uint64_t list = BLOCK(0, 0);
	write_word(list, list);
	write_word(list + WORD, list);
	return list;
}

static uint64_t make_isolate(void)
{
	uint64_t list = make_empty_list(),
		 isolate = BLOCK(0, 0, 0, 0, undefined, hole, undefined, undefined, undefined, string(""),
	                         one_closure, one_closure, one_closure),
		 owner = BLOCK(0, 0), handles = BLOCK(isolate, owner),
		 eternal = BLOCK(BLOCK(JS(V8_OBJECT, 0))),
		 heap = BLOCK(list, handles, BLOCK(1, eternal, eternal + WORD, eternal + WORD)),
		 strong = UINT64_C(1) << 24, modules = make_modules(), listening = make_listening(),
		 block = BLOCK(native_context, strong, 0, 0, modules, strong | 1 << 16, 0, 0, listening,
	                       strong | 2 << 16, 0, 0);
	write_word(isolate + WORD, isolate);
	/* The end of the mapping passes for the stack. */
	write_word(HEAP_BASE + HEAP_BYTES - WORD, function("running", 0, native_context));
	write_word(owner, handles);
	write_word(owner + WORD, block);
	/* The block comes last, and has no more handles. */
	write_word(block + PAGE_BYTES, 0);
	write_word(block + UINT64_C(256) * 32 + WORD, handles);
	return heap;
}

const struct made_heap *heap_make(void)
{
	for (unsigned type = 0; type < MAX_INSTANCE_TYPES; type++)
		made.layout.kinds[type] = (uint8_t)(type < FIRST_OTHER                 ? V8_STRING
		                                    : type <= FIRST_OTHER + V8_WRAPPER ? type - FIRST_OTHER
		                                                                       : V8_IGNORED);
	ends[CONSTANTS] = ends[OLD] = ends[YOUNG] = ends[MALLOC] = 256;
	meta = map_of(FIRST_OTHER + V8_SHAPE, 6);
	set(meta, 0, meta);
	undefined = OF(V8_ODDBALL, 0), hole = OF(V8_HOLE, 0),
	empty = NEW(map_of(FIRST_OTHER + V8_FIXED_ARRAY, 0), 0);
	one_closure = map_of(FIRST_OTHER + V8_FEEDBACK_CELL, 1);
	space = OLD;
	native_context = SIZED(V8_NATIVE_CONTEXT, 0, 0, 0, 0, ARRAY(BLOCK(0)), 0);
	set(native_context, 4,
	    dictionary(V8_GLOBAL,
	               TABLE(1, 2, OF(V8_IGNORED, string("Object"), 0, function("Object", 0, native_context)),
	                     undefined)));
	uint64_t heap = make_isolate();
	for (enum space in = CONSTANTS; in < MALLOC; in++) {
		uint64_t chunk = HEAP_BASE + in * V8_CHUNK_BYTES + 1;
		set(chunk, 0, V8_CHUNK_BYTES);
		set(chunk, 1, in == YOUNG ? V8_TO_SPACE | 2 : 4);
		set(chunk, 2, in == CONSTANTS ? 0 : heap);
		set(chunk, 3, chunk + 255);
	}
	return &made;
}
