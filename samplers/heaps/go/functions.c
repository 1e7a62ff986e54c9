#include "samplers/heaps/go/functions.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/target/memory.h"
#include "samplers/target/symbols.h"

#include <string.h>
#include <sys/param.h>

#define ABSENT UINT32_MAX

enum { STACK_MAP_PROGRAM = 1, INLINE_PROGRAM };
enum { ARGUMENT_MAPS, LOCAL_MAPS, STACK_OBJECTS, INLINE_TREE }; /* among a function's data */
enum { MAX_NAME_BYTES = 400, MAX_PROGRAM_BYTES = 32 << 10, MAX_FRAME_WORDS = 1 << 20 };

/* The start of runtime._func. */
struct function {
	uint32_t entry, name, arguments, defer_return, stack_program, file_program, line_program,
		program_count, unit;
};

/* A place in the code. */
struct position {
	struct function function;
	uint64_t record, steps;
};

static uint32_t read_number(const struct go_image *image, uint64_t address)
{
	uint32_t number;
	return go_image_read(image, address, &number, sizeof number) ? number : ABSENT;
}

/* The caller frees it. */
static char *read_name(const struct go_image *image, uint64_t table, uint32_t offset)
{
	char name[MAX_NAME_BYTES + 1] = "";
	for (size_t i = 0; offset != ABSENT && i < MAX_NAME_BYTES; i++)
		if (!go_image_read(image, table + offset + i, &name[i], 1) || !name[i])
			break;
	return *name ? xstrdup(name) : NULL;
}

bool go_has_function(const struct go_image *image, const char *name)
{
	SCOPED char *names = xcalloc(image->name_bytes + 1, 1);
	size_t length =
		memory_read_constant(image->target, image->layout, image->names, names, image->name_bytes);
	return memmem(names, length, name, strlen(name) + 1) != NULL;
}

/* The index holds pairs of offsets: of the code, and of the record. */
static bool locate(const struct go_image *image, uint64_t address, struct position *out)
{
	const size_t pair = 2 * sizeof(uint32_t);
	if (!go_range_holds(image->code, address))
		return false;
	uint64_t offset = address - image->text;
	size_t after =
		LOWER_BOUND(i, image->index_count, read_number(image, image->index + i * pair) <= offset);
	uint64_t entry = image->index + (after ? after - 1 : 0) * pair;
	out->record = image->functions + read_number(image, entry + pair / 2);
	if (!go_image_read(image, out->record, &out->function, sizeof out->function))
		return false;
	out->steps = (offset - out->function.entry) / image->instruction_bytes;
	return true;
}

uint64_t go_function_entry(const struct go_image *image, uint64_t address)
{
	struct position at;
	return locate(image, address, &at) ? image->text + at.function.entry : 0;
}

char *go_function_name(const struct go_image *image, uint64_t address)
{
	struct position at;
	return locate(image, address, &at) ? read_name(image, image->names, at.function.name) : NULL;
}

bool go_is_entry_of(const struct go_image *image, uint64_t address, const char *name)
{
	SCOPED char *found =
		go_function_entry(image, address) == address ? go_function_name(image, address) : NULL;
	return text_equal(found, name);
}

static uint32_t take_varint(const struct go_image *image, uint64_t *cursor)
{
	uint32_t value = 0;
	uint8_t byte = UINT8_MAX;
	for (unsigned shift = 0; byte >= 0x80 && shift < 32 && go_image_read(image, (*cursor)++, &byte, 1);
	     shift += 7)
		value |= (uint32_t)(byte & 0x7f) << shift;
	return value;
}

/* A program is pairs of a change to the value and the length of the code for which it holds. */
static uint32_t value_at(const struct go_image *image, uint32_t program, uint64_t steps)
{
	uint64_t start = image->programs + program, passed = 0;
	uint32_t value = ABSENT;
	for (uint64_t cursor = start; program && program != ABSENT && cursor - start < MAX_PROGRAM_BYTES;) {
		uint32_t change = take_varint(image, &cursor);
		if (!change && passed)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		passed += take_varint(image, &cursor);
		if (passed > steps)
			return value;
	}
	return ABSENT;
}

/* A function's record ends with the offsets of its further programs, and then those of its data. */
static uint32_t program_value(const struct go_image *image, const struct position *at, uint32_t kind)
{
	uint64_t offset = at->record + image->version.tables.programs + kind * sizeof kind;
	return kind < at->function.program_count ? value_at(image, read_number(image, offset), at->steps)
	                                         : ABSENT;
}

/* 0 if it has none of that kind. */
static uint64_t data_of(const struct go_image *image, const struct position *at, uint32_t kind)
{
	uint64_t programs = at->record + image->version.tables.programs;
	uint8_t count = 0;
	go_image_read(image, programs - 1, &count, 1);
	uint32_t offset =
		read_number(image, programs + ((uint64_t)at->function.program_count + kind) * sizeof kind);
	return kind < count && offset != ABSENT ? image->function_data + offset : 0;
}

/* The record of the call that is inlined there, or 0. */
static uint64_t inlined_call(const struct go_image *image, const struct position *at)
{
	uint32_t call = program_value(image, at, INLINE_PROGRAM);
	uint64_t tree = data_of(image, at, INLINE_TREE);
	return call == ABSENT || !tree ? 0 : tree + (uint64_t)call * image->version.tables.call_bytes;
}

/* A function numbers its files within its compilation unit. The caller frees it. */
static char *read_path(const struct go_image *image, const struct function *function, uint32_t file)
{
	uint64_t entry = image->units + ((uint64_t)function->unit + file) * sizeof(uint32_t);
	return file == ABSENT ? NULL : read_name(image, image->files, read_number(image, entry));
}

struct stack_frame *go_frame(const struct go_image *image, uint64_t return_address)
{
	struct position at;
	if (!locate(image, return_address - 1, &at))
		return NULL;
	uint64_t call = inlined_call(image, &at);
	uint32_t offset =
		call ? read_number(image, call + image->version.tables.call_name) : at.function.name;
	SCOPED char *name = offset < image->name_bytes ? read_name(image, image->names, offset) : NULL;
	SCOPED char *path =
		read_path(image, &at.function, value_at(image, at.function.file_program, at.steps));
	return symbols_frame(&image->module, return_address - 1, name, path,
	                     (int)value_at(image, at.function.line_program, at.steps), call != 0);
}

uint64_t go_inlined_caller(const struct go_image *image, uint64_t return_address)
{
	struct position at;
	uint64_t call = locate(image, return_address - 1, &at) ? inlined_call(image, &at) : 0;
	uint32_t parent = call ? read_number(image, call + image->version.tables.call_parent) : ABSENT;
	return parent == ABSENT ? 0 : image->text + at.function.entry + parent + 1;
}

/* The maps of all its calls follow their number and their length. */
static struct go_words live_words(const struct go_image *image, const struct position *at, uint32_t kind)
{
	uint64_t maps = data_of(image, at, kind);
	uint32_t index = program_value(image, at, STACK_MAP_PROGRAM),
		 count = read_number(image, maps + sizeof count);
	index = index == ABSENT ? 0 : index;
	if (!maps || index >= read_number(image, maps) || count > MAX_FRAME_WORDS)
		return (struct go_words){ 0 };
	return (struct go_words){ maps + 2 * sizeof count + (uint64_t)index * howmany(count, NBBY), count };
}

struct go_call go_call_at(const struct go_image *image, uint64_t return_address)
{
	struct position at;
	if (!locate(image, return_address - 1, &at))
		return (struct go_call){ .frame_bytes = -1 };
	SCOPED char *name = read_name(image, image->names, at.function.name);
	return (struct go_call){ image->text + at.function.entry,
		                 (int32_t)value_at(image, at.function.stack_program, at.steps),
		                 live_words(image, &at, ARGUMENT_MAPS),
		                 live_words(image, &at, LOCAL_MAPS),
		                 data_of(image, &at, STACK_OBJECTS),
		                 text_equal(name, "runtime.asyncPreempt") ||
		                         text_equal(name, "runtime.sigpanic") };
}

/* The path of any other package starts with a host name, unless it is of the main module. */
static bool is_in_standard_library(const struct stack_frame *frame, const char *root)
{
	const char *function = text_or(frame->function, ""), *file = text_or(frame->file, "");
	if (text_after(function, "main."))
		return false;
	return *root ? text_after(file, root) != NULL : !memchr(file, '.', strcspn(file, "/"));
}

/* Where the standard library's sources were, or "" for a build with -trimpath. The caller frees it. */
static char *source_root(const struct go_image *image)
{
	/* The runtime and what it imports come first in the code. */
	SCOPED_RECORD struct stack_frame *frame = go_frame(image, image->code.start + 1);
	const char *file = frame ? text_or(frame->file, "") : "", *end = NULL;
	for (const char *found = file; *file == '/' && (found = strstr(found, "/src/")); found++)
		end = found + strlen("/src/");
	return xasprintf("%.*s", end ? (int)(end - file) : 0, file);
}

size_t go_own_frame(const struct go_image *image, const struct stack_frame_list *stack)
{
	SCOPED char *root = source_root(image);
	size_t count = stack->count, outside_runtime = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_in_standard_library(stack->items[i], root))
			return i;
	while (outside_runtime < count &&
	       text_after(text_or(stack->items[outside_runtime]->function, ""), "runtime."))
		outside_runtime++;
	return outside_runtime < count ? outside_runtime : 0;
}
