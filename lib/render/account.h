/* What is told of an incident or a diagnosis, in sections of typed lines. The terminal, the screen, the web
 * page and the report each lay them out in their own way. No text here is safe for a terminal yet. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/record.h"

#include <stdio.h>

enum section_kind {
	SECTION_OOM_KILL,
	SECTION_EVIDENCE,
	SECTION_DIAGNOSIS,
	SECTION_NEXT,
	SECTION_EVENTS,
	SECTION_FOLLOW_UP,
	SECTION_COUNTERS
};
enum line_kind {
	LINE_TEXT,
	LINE_DETAIL,  /* of the text before it */
	LINE_FRAME,   /* the innermost that is shown of a stack */
	LINE_CALLER,  /* a further frame */
	LINE_COMMAND, /* the text says what it is for */
};
extern const char *const section_kind_names[], *const line_kind_names[];

// clang-format off
#define ACCOUNT_LINE_FIELDS(X) \
	X(CHOICE,  kind, line_kind) \
	X(TEXT,    text) \
	X(TEXT,    command) \
	X(INTEGER, incident) /* the one that the command shows */
RECORD(account_line, ACCOUNT_LINE_FIELDS);

#define SECTION_FIELDS(X) \
	X(CHOICE, kind, section_kind) \
	X(TEXT,   title) \
	X(LIST,   lines, account_line)
RECORD(section, SECTION_FIELDS);
// clang-format on

PRINTF_LIKE(3)
struct section *account_add(struct section_list *account, enum section_kind kind, const char *title, ...);
PRINTF_LIKE(3) void section_add(struct section *section, enum line_kind kind, const char *format, ...);
PRINTF_LIKE(3)
struct account_line *section_add_command(struct section *section, const char *purpose, const char *command,
                                         ...);

/* The layout in plain text. Lines that belong to another are indented further than the rest. */
enum { TEXT_INDENT = 2, DETAIL_INDENT = 4 };
bool line_is_detail(const struct account_line *line);
/* Printable, and without its indent. The caller frees it. */
char *line_text(const struct account_line *line);
void section_print_lines(FILE *out, const struct section *section, int indent);
void account_print(FILE *out, const struct section_list *account);
