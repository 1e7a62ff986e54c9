#include "samplers/heaps/go/globals.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/heaps/go/values.h"

#include <string.h>
#include <sys/param.h>

enum {
	MODULE_WORDS = 96,
	MAX_STATIC_BYTES = 64 << 10,
	REFERENCE_BYTES = 8, /* of code, at most */
	CODE_CHUNK_BYTES = 256 << 10,
	MAX_CODE_BYTES = 256 << 20
};
enum { MAX_VARIABLES = 1 << 20 };

static struct go_range segment(const struct go_heap *heap, size_t index)
{
	return index ? heap->image.bss : heap->image.data;
}

static bool is_global(const struct go_heap *heap, uint64_t address)
{
	return go_range_holds(heap->image.data, address) || go_range_holds(heap->image.bss, address);
}

static bool is_pointer(struct go_heap *heap, uint64_t address)
{
	size_t index = go_range_holds(heap->image.bss, address);
	uint64_t word = (address - segment(heap, index).start) / GO_WORD;
	uint8_t byte;
	return is_global(heap, address) && go_read(heap, heap->masks[index] + word / NBBY, &byte, 1) &&
	       byte >> word % NBBY & 1;
}

/* The first pointer from there that is not nil, or the end. */
static uint64_t next_pointer(struct go_heap *heap, uint64_t address, uint64_t end)
{
	while (address < end) {
		if (!go_skip_absent(heap, &address, end))
			continue;
		if (go_word(heap, address) && is_pointer(heap, address))
			return address;
		address += GO_WORD;
	}
	return end;
}

struct go_variable *go_variable_at(struct go_heap *heap, uint64_t key, uint32_t *index)
{
	uint32_t *known = hash_table_at(&heap->variables.index, key);
	if (*known == NO_INDEX) {
		*known = (uint32_t)heap->variables.count;
		*ARRAY_PUSH(&heap->variables) = (struct go_variable){ key };
	}
	*index = *known;
	return &heap->variables.items[*known];
}

static const struct variable *symbol_at(struct go_heap *heap, uint64_t address)
{
	const struct module *module = modules_find_path(heap->symbols.modules, heap->image.module.path);
	const struct variable *symbol = names_global(&heap->symbols, module, address);
	return symbol && !strstr(symbol->symbol, "..stmp") ? symbol : NULL;
}

static void add_user(struct go_heap *heap, uint64_t address, uint64_t code)
{
	uint32_t index;
	if (address % GO_WORD || !is_global(heap, address) || heap->variables.count >= MAX_VARIABLES)
		return;
	uint64_t *users = go_variable_at(heap, address, &index)->users;
	uint64_t entry = users[GO_MAX_USERS - 1] ? 0 : go_function_entry(&heap->image, code);
	if (!entry)
		return;
	size_t i = 0;
	while (users[i] && users[i] != entry)
		i++;
	users[i] = entry;
}

#ifdef __aarch64__
/* ADRP gives the page, and the addition, load or store after it the rest. */
static uint64_t referred_by(const uint8_t *code, uint64_t address)
{
	uint32_t pair[2];
	if (address % sizeof *pair)
		return 0;
	memcpy(pair, code, sizeof pair);
	if ((pair[0] & 0x9f000000) != 0x90000000 || (pair[1] >> 5 & 31) != (pair[0] & 31))
		return 0;
	int32_t pages = (int32_t)((pair[0] >> 5) << 13 | (pair[0] >> 29 & 3) << 11) >> 11;
	uint64_t page = (address & ~UINT64_C(0xfff)) + ((uint64_t)pages << 12), rest = pair[1] >> 10 & 0xfff;
	if ((pair[1] & 0xffc00000) == 0x91000000)
		return page + rest;
	bool is_of_16_bytes = (pair[1] & 0x04800000) == 0x04800000;
	return (pair[1] & 0x3b000000) == 0x39000000 ? page + (rest << (is_of_16_bytes ? 4 : pair[1] >> 30))
	                                            : 0;
}
#else
/* An operand that is relative to the next instruction follows a byte 00xxx101. */
static uint64_t referred_by(const uint8_t *code, uint64_t address)
{
	int32_t distance;
	memcpy(&distance, code + 1, sizeof distance);
	return (*code & 0xc7) == 0x05 ? address + 1 + sizeof distance + (uint64_t)(int64_t)distance : 0;
}
#endif

/* Without symbols, a variable starts wherever the code refers to, and is known by the functions that do. */
static void find_users(struct go_heap *heap)
{
	const struct go_image *image = &heap->image;
	SCOPED uint8_t *code = xcalloc(CODE_CHUNK_BYTES + REFERENCE_BYTES, 1);
	for (uint64_t start = image->code.start;
	     start < MIN(image->code.end, image->code.start + MAX_CODE_BYTES); start += CODE_CHUNK_BYTES) {
		size_t length = memory_read_constant(
			image->target, image->layout, start, code,
			MIN(CODE_CHUNK_BYTES + REFERENCE_BYTES, image->code.end - start));
		for (size_t i = 0; i + REFERENCE_BYTES < length; i++) {
			uint64_t address = referred_by(code + i, start + i);
			if (address)
				add_user(heap, address, start + i);
		}
	}
}

bool go_globals_find(struct go_heap *heap)
{
	const struct go_image *image = &heap->image;
	uint64_t words[MODULE_WORDS];
	uint32_t index;
	if (!go_read(heap, image->module_data, words, sizeof words))
		return false;
	/* Each mask is a number of bits and a pointer. */
	for (size_t i = 0; i + 3 < MODULE_WORDS && !heap->masks[0]; i++)
		if ((uint32_t)words[i] == (image->data.end - image->data.start) / GO_WORD && words[i + 1] &&
		    (uint32_t)words[i + 2] == (image->bss.end - image->bss.start) / GO_WORD && words[i + 3]) {
			heap->masks[0] = words[i + 1];
			heap->masks[1] = words[i + 3];
		}
	if (!heap->masks[0])
		return false;
	heap->has_symbols = symbol_at(heap, heap->all_goroutines);
	if (!heap->has_symbols)
		find_users(heap);
	/* A static object starts wherever the data points to. */
	for (uint64_t at = image->data.start;
	     (at = next_pointer(heap, at, image->data.end)) < image->data.end; at += GO_WORD)
		if (is_global(heap, go_word(heap, at)) && heap->variables.count < MAX_VARIABLES)
			go_variable_at(heap, go_word(heap, at), &index);
	return true;
}

static struct go_variable *variable_starting(struct go_heap *heap, uint64_t address)
{
	uint32_t index = hash_table_get(&heap->variables.index, address);
	return index == NO_INDEX ? NULL : &heap->variables.items[index];
}

bool go_is_static_object(struct go_heap *heap, uint64_t address)
{
	if (address % GO_WORD || !is_global(heap, address))
		return false;
	const struct go_variable *variable = variable_starting(heap, address);
	return heap->has_symbols ? !symbol_at(heap, address) : !variable || !variable->users[0];
}

void go_emit_static_object(struct go_heap *heap, uint64_t address)
{
	const struct go_source source = { segment(heap, go_range_holds(heap->image.bss, address)) };
	uint64_t end = address + GO_WORD;
	while (end < MIN(source.bounds.end, address + MAX_STATIC_BYTES) && !variable_starting(heap, end) &&
	       !symbol_at(heap, end))
		end += GO_WORD;
	for (uint64_t at = address; (at = next_pointer(heap, at, end)) < end;
	     at = go_emit_untyped(heap, &source, at))
		heap->next = (struct managed_reference){ .name = go_name(NAME_OFFSET, 0, at - address),
			                                 .kind = REFERENCE_FIELD };
}

/* The runtime's own variables lead to goroutines and timers, which are roots with better names. */
static bool is_of_runtime(struct go_heap *heap, const struct go_variable *variable)
{
	SCOPED char *user = variable->name ? NULL : go_function_name(&heap->image, variable->users[0]);
	return text_after(text_or(variable->name, text_or(user, "")), "runtime.");
}

/* The index of the variable in which the pointer lies. Without symbols it is searched for backwards, down to
 * `searched`; if none starts there, the pointer is still within the `last`. */
static uint32_t find_variable(struct go_heap *heap, uint64_t pointer, uint64_t searched, uint32_t last)
{
	uint32_t index;
	const struct variable *symbol = symbol_at(heap, pointer);
	if (symbol) {
		struct go_variable *variable = go_variable_at(heap, symbol->start, &index);
		variable->name = symbol->symbol;
		variable->type = go_type_at(&heap->types, go_dwarf_global(&heap->dwarf, symbol->start));
		variable->type =
			variable->type && variable->type->bytes == symbol->bytes ? variable->type : NULL;
		return index;
	}
	for (uint64_t at = pointer; !heap->has_symbols && at >= searched; at -= GO_WORD)
		if ((index = hash_table_get(&heap->variables.index, at)) != NO_INDEX) {
			last = index;
			break;
		}
	if (!heap->has_symbols && last != NO_INDEX && heap->variables.items[last].users[0])
		return last;
	/* Its key is no address, as it does not end the static object that it may lie in. */
	go_variable_at(heap, pointer | 1, &index)->address = pointer;
	return index;
}

static void emit_segment(struct go_heap *heap, struct go_range range, bool typed)
{
	const struct go_source source = { range };
	uint32_t index = NO_INDEX;
	for (uint64_t at = range.start, searched = at; (at = next_pointer(heap, at, range.end)) < range.end &&
	                                               heap->variables.count < 2 * (size_t)MAX_VARIABLES;) {
		index = find_variable(heap, at, MAX(searched, at - MIN(at, MAX_STATIC_BYTES)), index);
		const struct go_variable variable = heap->variables.items[index];
		uint64_t next = variable.type ? variable.address + variable.type->bytes : at + GO_WORD;
		/* What a static object holds is better named by the variable that leads to it. */
		heap->next = (struct managed_reference){
			.name = go_name(NAME_VARIABLE, index, variable.type ? 0 : at - variable.address),
			.kind = REFERENCE_ANCHOR,
			.is_last_resort = !variable.name && !variable.users[0]
		};
		if (typed == (variable.type != NULL) && !is_of_runtime(heap, &variable)) {
			if (typed)
				go_emit_value(heap, variable.type, variable.address);
			else
				next = go_emit_untyped(heap, &source, at);
		}
		searched = at + GO_WORD;
		at = roundup(MAX(next, searched), GO_WORD);
	}
}

void go_emit_globals(struct go_heap *heap)
{
	for (int typed = heap->dwarf.dwarf != NULL; typed >= 0; typed--)
		for (size_t i = 0; i < ARRAY_SIZE(heap->masks); i++)
			emit_segment(heap, segment(heap, i), typed);
}
