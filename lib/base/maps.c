#include "lib/base/maps.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_GUARD_BYTES = 64 * 1024 };

static const char DELETED[] = " (deleted)";

/* Takes a number and the separator after it. The end of the line counts as a space. */
static bool take_number(char **cursor, int base, char separator, uint64_t *out)
{
	char *end;
	if (!isxdigit((unsigned char)**cursor))
		return false;
	*out = strtoull(*cursor, &end, base);
	bool at_end = separator == ' ' && (*end == '\0' || *end == '\n');
	if (end == *cursor || (*end != separator && !at_end))
		return false;
	*cursor = at_end ? end : end + 1;
	return true;
}

static bool take_permissions(char **cursor, struct mapping *out)
{
	const char *letters = *cursor;
	if (strspn(letters, "rwxsp-") != 4 || letters[4] != ' ')
		return false;
	out->readable = letters[0] == 'r';
	out->writable = letters[1] == 'w';
	out->executable = letters[2] == 'x';
	out->shared = letters[3] == 's';
	*cursor += 5;
	return true;
}

bool mapping_parse(char *line, struct mapping *out)
{
	struct mapping found = { 0 };
	uint64_t device;
	if (!take_number(&line, 16, '-', &found.start) || !take_number(&line, 16, ' ', &found.end) ||
	    !take_permissions(&line, &found) || !take_number(&line, 16, ' ', &found.offset) ||
	    !take_number(&line, 16, ':', &device) || !take_number(&line, 16, ' ', &device) ||
	    !take_number(&line, 10, ' ', &found.inode) || found.end < found.start)
		return false;
	line += strspn(line, " ");
	line[strcspn(line, "\n")] = '\0';
	found.deleted = text_ends_with(line, DELETED);
	if (found.deleted)
		line[strlen(line) - strlen(DELETED)] = '\0';
	found.path = line;
	*out = found;
	return true;
}

static bool is_reserved(const struct mapping *mapping)
{
	return mapping && !mapping->readable && mapping_is_anonymous(mapping);
}

/* Until 1.26 Go asks for its heap at 0xc000000000, or at 0x4000000000 on arm64. It names it where the kernel
 * lets it. */
static bool is_go_heap(const struct mapping *mapping)
{
#ifdef __aarch64__
	if (mapping->start >> 36 == 0x4)
		return true;
#endif
	return mapping->start >> 36 == 0xc || text_after(text_or(mapping->path, ""), "[anon: Go:");
}

enum mapping_kind mapping_classify(const struct mapping *mapping, const struct mapping *below,
                                   const struct mapping *above)
{
	if (!mapping_is_anonymous(mapping))
		return mapping->shared ? MAPPING_SHARED : MAPPING_FILE;
	if (is_reserved(mapping))
		return MAPPING_RESERVED;
	if (text_equal(mapping->path, "[heap]"))
		return MAPPING_HEAP;
	if (is_go_heap(mapping))
		return MAPPING_ANONYMOUS;
	/* The used part of an arena is followed by the reserved rest of its block, unless it fills the block.
	 * What is left of the block before it can look like a stack's guard. */
	bool starts_block = mapping->start % ARENA_HEAP_BYTES == 0;
	bool has_rest =
		is_reserved(above) && above->start == mapping->end && above->end % ARENA_HEAP_BYTES == 0;
	if (starts_block && (has_rest || mapping->end % ARENA_HEAP_BYTES == 0))
		return MAPPING_ARENA;
	bool is_guarded = is_reserved(below) && below->end == mapping->start &&
	                  below->end - below->start <= MAX_GUARD_BYTES;
	return is_guarded || text_equal(mapping->path, "[stack]") ? MAPPING_STACK : MAPPING_ANONYMOUS;
}
