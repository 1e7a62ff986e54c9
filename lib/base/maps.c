#include "lib/base/maps.h"

#include "lib/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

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
