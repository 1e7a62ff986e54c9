/* Logs without a header: the rows that grep left of a tool's output, or values with labels, such as rss=123,
 * "VmRSS: 123 kB" or an object after a time. A record ends at the next time, or when a name comes again. */
#include "lib/series/sheet.h"

#define LOG_TIME "log time"
/* clang-format off */
#define QUALIFIER "(?:" MEMORY_WORDS "|" SECONDARY_WORDS "|" HEADROOM_WORDS "|cpu|disk) "
#define LABEL "(?<name>(?:" QUALIFIER ")?[a-z][\\w./%-]{0,60}+(?: ?\\([^():=]{1,20}\\))?)"
/* "Memory: rss=1" heads a list, and "Mem: 1 2 3" a row of a table. */
#define BARE_VALUE "(?!\\d+\\s+\\d+(?!\\S))(?:[^\\s{}\\[\\](),;|\"'=:]++|,(?=\\d))++(?!\\s*[=:])"
#define VALUE "(?:\"(?<value>[^\"]*+)\"|'(?<value>[^']*+)'" \
	"|(?<value>" STAMP "(?![\\w.])|\\d[\\d.,]* ?(?:%|" SIZE_UNIT ")|" BARE_VALUE "))"
#define PAIR "(?<![^\\s{\\[(,;|\"'])" LABEL "[\"']?\\s*(?:=>?|:)\\s*" VALUE
/* Of top, ps or docker stats: more words than a date has, and not a summary such as "Tasks: 3 total". */
#define LIKE_A_ROW "^(?!.*(?:: |:$))(?=.*\\d) *+(?:\\S++ ++){8}"
/* clang-format on */

enum { SEARCHED_BYTES = 256 * 1024 };

struct log {
	const struct tool *tool; /* without a name for labels */
	bool any_label;
	struct grid grid;
	json_t *record;
	size_t line, record_line; /* the latter is 0 until the record has a number that counts */
	struct row_set damaged;
	int code;
	struct error *err;
};

/* The time holds for the next record too, as for several processes under one `date`. */
static void end_record(struct log *log)
{
	if (log->record_line && log->code == 0)
		log->code = grid_add_record(&log->grid, log->record, log->record_line, log->err);
	json_t *time = json_incref(json_object_get(log->record, LOG_TIME));
	json_object_clear(log->record);
	json_object_set_new(log->record, LOG_TIME, time);
	log->record_line = 0;
}

static void put(struct log *log, const char *name, const char *value)
{
	if (json_object_get(log->record, name))
		end_record(log);
	json_object_set_new_nocheck(log->record, name, json_string_nocheck(value));
	if (!log->record_line && cell_type(value) == CELL_NUMBER &&
	    (log->any_label || matches(SIZE_UNIT, value) || name_matches(name, ANY_OF(MEMORY_WORDS))))
		log->record_line = log->line;
}

static bool put_found(struct log *log, const char *name, const char *pattern, const char *from,
                      const char *to)
{
	const struct match *found = pattern_find(pattern, from, (size_t)(to - from));
	if (found) {
		end_record(log);
		json_object_set_new(log->record, name,
		                    json_stringn(found->start, (size_t)(found->end - found->start)));
	}
	return found;
}

static void read_line(struct log *log, const char *line, const char *end)
{
	const struct match *match = pattern_find(text_or(log->tool->row, PAIR), line, (size_t)(end - line));
	if (!match && log->tool->row && pattern_find(LIKE_A_ROW, line, (size_t)(end - line)))
		row_set_add(&log->damaged, log->line);
	/* The time comes before the values, or else last. A number that starts the line may be one too. */
	const char *values = match ? match->start : end;
	if (!put_found(log, LOG_TIME, "^\\W*\\K" EPOCH "|(?<![\\w.])" STAMP, line, values) &&
	    !put_found(log, "column 1", "^\\W*\\K\\d+(?:\\.\\d+)?(?=[\\s,;|\\]])", line, values) &&
	    !log->tool->row)
		put_found(log, LOG_TIME, "[\\db],? +\\K" STAMP "$", values, end);
	SCOPED char *groups = match ? text_copy(log->tool->marks) : NULL;
	for (char *rest = groups, *name; (name = strsep(&rest, " "));)
		put(log, name, match_group(match, name).text);
	for (; match && !groups; match = pattern_find(PAIR, match->end, (size_t)(end - match->end)))
		put(log, match_group(match, "name").text, match_group(match, "value").text);
}

static int try_reading(struct sheet *sheet, const char *text, const struct tool *tool, bool any_label)
{
	SCOPED_JSON *record = json_object();
	struct log log = { tool, any_label, .record = record, .line = 1, .err = sheet->err };
	for (const char *end; *text && log.code == 0; text = end + (*end == '\n'), log.line++) {
		end = strchrnul(text, '\n');
		read_line(&log, text, end);
	}
	end_record(&log);
	bool is_log = log.code == 0 && log.grid.count >= 2;
	grid_free(is_log ? &sheet->grid : &log.grid);
	if (is_log) {
		sheet->grid = log.grid;
		sheet->tool = tool->name ? tool : NULL;
		sheet_note_damaged(sheet, log.damaged);
		sheet_end_records(sheet);
	}
	return log.code;
}

int sheet_read_log(struct sheet *sheet, const char *text, enum labels labels)
{
	size_t length = strnlen(text, SEARCHED_BYTES);
	const struct tool *tool = tools;
	int code = 0;
	for (; tool->name && code == 0; tool++) {
		const struct match *title =
			tool->row ? pattern_find(text_or(tool->title, "^"), text, length) : NULL;
		if (title && pattern_find(tool->row, text, length))
			code = try_reading(sheet, text, tool, true);
		if (title && sheet->tool) {
			sheet->title = title->end > title->start
			                       ? xstrndup(title->start, (size_t)(title->end - title->start))
			                       : NULL;
			return code;
		}
	}
	return code == 0 && labels && strpbrk(text, ":=")
	               ? try_reading(sheet, text, tool, labels == LABELS_ANY)
	               : code;
}
