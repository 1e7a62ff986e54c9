#include "lib/render/account.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

const char *const section_kind_names[] = { "oom_kill", "evidence",  "diagnosis", "next",
	                                   "events",   "follow_up", "counters",  NULL };
const char *const line_kind_names[] = { "text", "detail", "frame", "caller", "command", NULL };

RECORD_TYPE(account_line, ACCOUNT_LINE_FIELDS)
RECORD_TYPE(section, SECTION_FIELDS)

struct section *account_add(struct section_list *account, enum section_kind kind, const char *title, ...)
{
	struct section *section = LIST_ADD(account, section);
	va_list arguments;
	va_start(arguments, title);
	section->kind = kind;
	section->title = xvasprintf(title, arguments);
	va_end(arguments);
	return section;
}

void section_add(struct section *section, enum line_kind kind, const char *format, ...)
{
	struct account_line *line = LIST_ADD(&section->lines, account_line);
	va_list arguments;
	va_start(arguments, format);
	line->kind = kind;
	line->text = xvasprintf(format, arguments);
	va_end(arguments);
}

struct account_line *section_add_command(struct section *section, const char *purpose, const char *command,
                                         ...)
{
	struct account_line *line = LIST_ADD(&section->lines, account_line);
	va_list arguments;
	va_start(arguments, command);
	line->kind = LINE_COMMAND;
	line->text = xstrdup(purpose);
	line->command = xvasprintf(command, arguments);
	va_end(arguments);
	return line;
}

bool line_is_detail(const struct account_line *line)
{
	return line->kind != LINE_TEXT && line->kind != LINE_COMMAND;
}

char *line_text(const struct account_line *line)
{
	const char *lead = line->kind == LINE_FRAME ? "at   " : line->kind == LINE_CALLER ? "from " : "";
	SCOPED char *text = line->command ? xasprintf("%s: %s", line->text, line->command)
	                                  : xasprintf("%s%s", lead, line->text);
	return text_printable(text);
}

void section_print_lines(FILE *out, const struct section *section, int indent)
{
	for (size_t i = 0; i < section->lines.count; i++) {
		const struct account_line *line = section->lines.items[i];
		SCOPED char *text = line_text(line);
		/* A command is not wrapped, so that it can be copied. */
		if (line->kind == LINE_COMMAND)
			fprintf(out, "%*s%s\n", indent, "", text);
		else
			text_paragraph(out, line_is_detail(line) ? DETAIL_INDENT : indent, "%s", text);
	}
}

void account_print(FILE *out, const struct section_list *account)
{
	for (size_t i = 0; i < account->count; i++) {
		text_paragraph(out, 0, "%s", account->items[i]->title);
		section_print_lines(out, account->items[i], TEXT_INDENT);
	}
}
