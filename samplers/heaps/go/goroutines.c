#include "samplers/heaps/go/goroutines.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/go/frames.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/heaps/go/spans.h"

#include <sys/param.h>

/* In runtime.g. The go statement comes two words before the function that it runs. */
enum {
	DEFERRED = 40,
	SAVED_STACK = 56,
	SELF = 72,
	LINK_BEFORE_SYSTEM_CALL = 16,
	ID_AFTER_STATUS = 8,
	FIRST_ENTRY = 160,
	RECORD_BYTES = 448,
	STATEMENT_BEFORE_ENTRY = 16
};
enum { RUNNABLE = 1, RUNNING, IN_SYSTEM_CALL, WAITING, DEAD = 6, DEAD_EXTRA = 11, STATUS_MASK = 0xfff };
enum { MIN_RECORD_BYTES = 320, MAX_RECORD_BYTES = 768, MIN_WAITER_BYTES = 88, MAX_WAITER_BYTES = 112 };
enum { MAX_GOROUTINES = 1 << 22, MAX_STACK_BYTES = 1 << 30, MANY_GOROUTINES = 16, MAX_TYPE_FRAMES = 24 };

/* In runtime._defer */
enum {
	DEFERRED_STACK = 8,
	DEFERRED_CODE = 16,
	DEFERRED_FUNCTION = 24,
	DEFERRED_BYTES = 48,
	MAX_DEFERRED_BYTES = 80
};

struct go_goroutine {
	uint64_t address, statement;
	uint32_t next;        /* of the same statement, or 0 */
	uint32_t last, count; /* in the first of its statement */
};

static bool is_goroutine(struct go_heap *heap, uint64_t address)
{
	return address && go_word(heap, address + SELF) == address;
}

/* The first goroutine runs runtime.main, and has the id 1. */
static bool is_goroutine_list(const struct go_image *image, const uint64_t slice[3], void *context)
{
	struct go_heap *heap = context;
	if (!slice[1] || slice[1] > slice[2] || slice[2] > UINT32_MAX ||
	    !go_image_is_pointer(image, slice[0]))
		return false;
	uint64_t first = go_word(heap, slice[0]);
	if (!is_goroutine(heap, first) ||
	    go_word(heap, first + image->version.goroutine.status + ID_AFTER_STATUS) != 1)
		return false;
	for (heap->goroutine_entry = FIRST_ENTRY; heap->goroutine_entry < RECORD_BYTES;
	     heap->goroutine_entry += GO_WORD)
		if (go_is_entry_of(image, go_word(heap, first + heap->goroutine_entry), "runtime.main"))
			return true;
	return false;
}

uint64_t go_goroutines_find(struct go_heap *heap)
{
	heap->all_goroutines = go_image_search(&heap->image, heap->image.bss, is_goroutine_list, heap);
	return heap->all_goroutines ? go_word(heap, go_word(heap, heap->all_goroutines)) : 0;
}

static unsigned status_of(struct go_heap *heap, uint64_t goroutine)
{
	return go_word(heap, goroutine + heap->image.version.goroutine.status) & STATUS_MASK;
}

static uint64_t statement_of(struct go_heap *heap, uint64_t goroutine)
{
	return go_word(heap, goroutine + heap->goroutine_entry - STATEMENT_BEFORE_ENTRY);
}

static void add_goroutine(struct go_heap *heap, uint64_t address)
{
	unsigned status = is_goroutine(heap, address) ? status_of(heap, address) : DEAD;
	if (!status || status == DEAD || status == DEAD_EXTRA)
		return;
	uint32_t index = (uint32_t)heap->goroutines.count;
	*ARRAY_PUSH(&heap->goroutines) = (struct go_goroutine){ address, statement_of(heap, address) };
	uint32_t *first = hash_table_at(&heap->goroutines.index, heap->goroutines.items[index].statement);
	if (*first == NO_INDEX)
		*first = index;
	struct go_goroutine *head = &heap->goroutines.items[*first];
	if (head->count++)
		heap->goroutines.items[head->last].next = index;
	head->last = index;
}

static const struct go_goroutine *next_of(const struct go_heap *heap, const struct go_goroutine *one)
{
	return one->next ? &heap->goroutines.items[one->next] : NULL;
}

static void emit_root(struct go_heap *heap, const struct go_goroutine *head)
{
	uint64_t statement = head->statement - heap->image.text;
	bool is_main =
		go_word(heap, head->address + heap->image.version.goroutine.status + ID_AFTER_STATUS) == 1;
	heap->next = (struct managed_reference){
		.name = go_name(head->count < MANY_GOROUTINES ? NAME_GOROUTINE : NAME_STATEMENT, is_main,
		                statement),
		.kind = REFERENCE_ANCHOR,
		.is_last_resort = true
	};
	if (head->count >= MANY_GOROUTINES) {
		go_emit(heap, (struct go_view){ head->statement << 1, .form = FORM_GOROUTINES });
		return;
	}
	/* The length tells go_emit_references to name its locals. */
	for (const struct go_goroutine *one = head; one; one = next_of(heap, one))
		go_emit(heap, (struct go_view){ one->address, .length = true, .form = FORM_GOROUTINE });
}

void go_emit_goroutine_roots(struct go_heap *heap)
{
	struct go_slice list = { 0 };
	go_read(heap, heap->all_goroutines, &list, sizeof list);
	for (uint64_t i = 0, address; i < MIN(list.count, MAX_GOROUTINES) &&
	                              go_read(heap, list.items + i * GO_WORD, &address, sizeof address);
	     i++)
		add_goroutine(heap, address);
	/* What many goroutines share is better named by one that has it alone. */
	for (int many = 0; many < 2; many++)
		for (size_t i = 0; i < heap->goroutines.count; i++)
			if (heap->goroutines.items[i].count &&
			    (heap->goroutines.items[i].count >= MANY_GOROUTINES) == many)
				emit_root(heap, &heap->goroutines.items[i]);
}

void go_emit_goroutines(struct go_heap *heap, uint64_t address)
{
	uint32_t first = hash_table_get(&heap->goroutines.index, address >> 1), entry = 0;
	for (const struct go_goroutine *one = first == NO_INDEX ? NULL : &heap->goroutines.items[first]; one;
	     one = next_of(heap, one)) {
		go_start_entry(heap, entry++);
		go_emit(heap, (struct go_view){ one->address, .form = FORM_GOROUTINE });
	}
}

struct go_type *go_statement_type(struct go_heap *heap, uint64_t address)
{
	return go_type_make(&heap->types, GO_STATEMENT, "", &(uint64_t){ address >> 1 }, 1);
}

/* Gives whether it waits. */
static bool read_frames(struct go_heap *heap, uint64_t goroutine, struct go_frames *frames)
{
	uint64_t saved[2] = { 0 }; /* its stack pointer and the address at which it goes on */
	unsigned status = status_of(heap, goroutine);
	frames->count = 0;
	if (!go_read(heap, goroutine, &frames->stack, sizeof frames->stack) ||
	    frames->stack.end - frames->stack.start > MAX_STACK_BYTES)
		frames->stack = (struct go_range){ 0 };
	go_read(heap,
	        goroutine +
	                (status == IN_SYSTEM_CALL ? heap->image.version.goroutine.system_call : SAVED_STACK),
	        saved, sizeof saved);
	uint64_t link = go_word(heap, goroutine + heap->image.version.goroutine.system_call -
	                                      LINK_BEFORE_SYSTEM_CALL);
	bool is_unwound = status != RUNNING && go_frames_unwind(heap, frames, saved[0], saved[1], link);
	if (!is_unwound)
		go_frames_guess(heap, frames);
	return is_unwound && status != RUNNABLE;
}

struct go_type *go_inspect_goroutine(struct go_heap *heap, uint64_t goroutine, struct managed_object *out)
{
	struct go_frames frames;
	uint64_t code[1 + MAX_TYPE_FRAMES] = { statement_of(heap, goroutine) };
	size_t count = read_frames(heap, goroutine, &frames) ? MIN(frames.count, MAX_TYPE_FRAMES) : 0;
	for (size_t i = 0; i < count; i++)
		code[1 + i] = frames.items[i].return_address;
	out->bytes = RECORD_BYTES + frames.stack.end - frames.stack.start;
	return go_type_make(&heap->types, GO_GOROUTINE, "", code, 1 + count);
}

void go_emit_stack(struct go_heap *heap, uint64_t goroutine, bool names_locals)
{
	struct go_frames frames;
	read_frames(heap, goroutine, &frames);
	heap->next = (struct managed_reference){ .name = go_name(NAME_DEFERRED, 0, 0),
		                                 .kind = REFERENCE_VARIABLE };
	if (go_walk_deferred(heap, goroutine + DEFERRED, false))
		go_emit(heap, (struct go_view){ goroutine + DEFERRED, .form = FORM_DEFERRED });
	go_emit_frames(heap, &frames, names_locals);
}

/* A call that is deferred once has its record in the frame, and one in a loop has it in the heap. */
uint64_t go_walk_deferred(struct go_heap *heap, uint64_t list, bool emits)
{
	uint64_t bytes = 0, count = 0, record = go_word(heap, list);
	uint64_t words[DEFERRED_BYTES / GO_WORD];
	uint32_t stamp = page_cache_stamp(heap->cache, list);
	struct go_block block;
	for (size_t i = 0;
	     record && i < MAX_GOROUTINES && go_read_since(heap, stamp, record, words, sizeof words);
	     i++, record = words[heap->image.version.goroutine.next_deferred / GO_WORD]) {
		if (!go_block_at(heap, record, &block))
			continue;
		bytes += block.bytes;
		if (emits) {
			go_start_entry(heap, count++);
			go_emit(heap, (struct go_view){ words[DEFERRED_FUNCTION / GO_WORD] });
		}
	}
	return bytes;
}

/* Such a record is not followed: a stale pointer to it would be blamed for all the earlier deferred calls. */
static bool is_deferred_call(struct go_heap *heap, uint64_t record)
{
	return go_range_holds(heap->image.code, go_word(heap, record + DEFERRED_CODE)) &&
	       go_is_in_stack(heap, go_word(heap, record + DEFERRED_STACK));
}

bool go_is_of_scheduler(struct go_heap *heap, const struct go_block *block)
{
	if (!block->has_pointers)
		return false;
	if (hash_table_get(&heap->of_runtime, block->address) != NO_INDEX)
		return true;
	if (block->bytes >= MIN_RECORD_BYTES && block->bytes <= MAX_RECORD_BYTES)
		return is_goroutine(heap, block->usable.start);
	if (block->bytes >= DEFERRED_BYTES && block->bytes <= MAX_DEFERRED_BYTES)
		return is_deferred_call(heap, block->address);
	return block->bytes >= MIN_WAITER_BYTES && block->bytes <= MAX_WAITER_BYTES &&
	       is_goroutine(heap, go_word(heap, block->address));
}
