/* Tells apart the processes or hosts of a table that has a row for each. */
#include "lib/series/sheet.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#define HOST_WORDS "host|hostname|machine|node|instance|server"
#define IDENTITY_WORDS \
	PROCESS_NAME_WORDS "|" HOST_WORDS "|service|container|pod|namespace|app|job|cgroup|path|series|" \
			   "metric"

enum { COMPARED_ROWS = 100 };

/* The first column of text in which rows of one time often differ. A remark does not split a series. */
static struct sheet_column *find_distinguishing(const struct sheet *sheet)
{
	size_t count = sheet->grid.count, compared = MIN(count, COMPARED_ROWS), twins[COMPARED_ROWS];
	for (size_t a = 0; a < compared; a++)
		for (twins[a] = a + 1; twins[a] < count && sheet->times_ms[twins[a]] != sheet->times_ms[a];)
			twins[a]++;
	sheet_foreach_column(sheet, column) {
		size_t differing = 0;
		for (size_t a = 0; a < compared && column->type == CELL_TEXT; a++)
			differing += twins[a] < count && sheet->times_ms[a] != NO_TIME &&
			             !text_equal(sheet_cell(sheet, a, column),
			                         sheet_cell(sheet, twins[a], column));
		if (differing > compared / 10)
			return column;
	}
	return NULL;
}

static void choose_keys(struct sheet *sheet, const struct sheet_column *pid)
{
	bool any = false, leads = sheet->options->interval_ms != 0;
	sheet_foreach_column(sheet, column) {
		/* A process keeps its series when it changes its name, and loses it when its PID is reused.
		 */
		bool of_process =
			column == pid || words_all(column->words, HOST_WORDS "|start ticks|boot id");
		/* Without times or a header, the words that start a row are its name. */
		leads &= column->type == CELL_TEXT && !*column->words;
		bool named = column->type == CELL_TEXT && (leads || words_any(column->words, IDENTITY_WORDS));
		column->is_key = !column->is_time && (pid ? of_process : named);
		any |= column->is_key;
	}
	struct sheet_column *other = any || sheet->options->interval_ms ? NULL : find_distinguishing(sheet);
	if (other)
		other->is_key = true;
}

static void join_keys(const struct sheet *sheet, size_t row, bool only_host, struct buffer *key)
{
	buffer_clear(key);
	sheet_foreach_column(sheet, column)
		if (column->is_key && (!only_host || words_all(column->words, HOST_WORDS)))
			buffer_printf(key, "%s%s", key->length ? " " : "", sheet_cell(sheet, row, column));
}

/* 0 if it is none. pandas writes 42.0 in a column that has gaps. */
static int64_t read_pid(const char *cell)
{
	struct number number;
	double pid = number_read(cell, &number) ? number_value(&number, DECIMAL_POINT) : 0;
	return pid >= 1 && pid <= INT32_MAX && pid == floor(pid) ? (int64_t)pid : 0;
}

static struct row_group name_group(const struct sheet *sheet, size_t row, const struct sheet_column *pid)
{
	struct row_group group = { 0 };
	SCOPED_BUFFER name = { 0 };
	join_keys(sheet, row, pid != NULL, &name);
	if (pid) {
		const struct sheet_column *command =
			sheet_column_of(sheet, ALL_OF(PROCESS_NAME_WORDS), CELL_TEXT);
		const char *cell = sheet_cell(sheet, row, pid);
		group.pid = read_pid(cell);
		SCOPED char *number = group.pid ? xasprintf("%" PRId64, group.pid) : xstrdup(cell);
		buffer_printf(&name, "%s%.80s[%s]", name.length ? " " : "",
		              command ? sheet_cell(sheet, row, command) : "pid", number);
	}
	group.name = name.length ? buffer_take(&name) : text_copy(sheet->title);
	return group;
}

static bool is_key(const struct sheet_column *column)
{
	return column->is_key;
}

/* Sets `is_key`, and gives the column of PIDs if it is one of them. */
static const struct sheet_column *find_keys(struct sheet *sheet, struct sheet_column *chosen)
{
	const struct sheet_column *pid = sheet_column_of(sheet, "^(?:pid|tgid|process id)$", CELL_NUMBER);
	if (!chosen && sheet->tool && sheet->tool->is_keyed_by_name)
		chosen = sheet_column_of(sheet, "^name$", CELL_TEXT);
	if (chosen)
		chosen->is_key = true;
	else
		choose_keys(sheet, pid);
	return pid && pid->is_key ? pid : NULL;
}

int sheet_group_rows(struct sheet *sheet)
{
	const char *wanted = sheet->options->group_column;
	struct sheet_column *chosen = wanted ? sheet_find_column(sheet, wanted) : NULL;
	if (wanted && !chosen)
		return -EINVAL;
	const struct sheet_column *pid = find_keys(sheet, chosen);
	struct row_set unread = { 0 };
	SCOPED_JSON *numbers = json_object();
	SCOPED_BUFFER key = { 0 };
	sheet->group_of_row = xcalloc(sheet->grid.count, sizeof *sheet->group_of_row);
	/* From the end, so that a process gets the name that it has after exec. */
	for (size_t row = sheet->grid.count; row-- > 0;) {
		if (pid && sheet->times_ms[row] != NO_TIME &&
		    !isdigit((unsigned char)*sheet_cell(sheet, row, pid))) {
			sheet->times_ms[row] = NO_TIME;
			unread = (struct row_set){ unread.count + 1, row };
		}
		if (sheet->times_ms[row] == NO_TIME)
			continue;
		join_keys(sheet, row, false, &key);
		/* Someone who types "api" in one row types "API." in another. */
		for (size_t i = 0; i < key.length; i++)
			key.data[i] = (char)(i + 1 == key.length && key.data[i] == '.'
			                             ? '\0'
			                             : tolower((unsigned char)key.data[i]));
		if (!json_object_get(numbers, key.data)) {
			if (sheet->groups.count == MAX_SERIES)
				return sheet_refuse(sheet, "more than %d series; export fewer", MAX_SERIES);
			json_object_set_new_nocheck(numbers, key.data,
			                            json_integer((json_int_t)sheet->groups.count));
			*ARRAY_PUSH(&sheet->groups) = name_group(sheet, row, pid);
		}
		sheet->group_of_row[row] = (uint32_t)json_integer_value(json_object_get(numbers, key.data));
	}
	SCOPED char *keys = sheet_list_columns(sheet, is_key);
	if (sheet->groups.count > 1)
		sheet_note(sheet, "The rows form %zu groups by %s.", sheet->groups.count, keys);
	return sheet_report_unread(sheet, pid, unread, "a PID");
}
