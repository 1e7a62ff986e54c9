/* Tells apart the processes or hosts of a table that has a row for each. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/json.h"
#include "lib/series/names.h"
#include "lib/series/sheet.h"

#include <ctype.h>
#include <errno.h>

#define HOST_WORDS "host hostname machine node instance server"
#define IDENTITY_WORDS \
	PROCESS_NAME_WORDS " " HOST_WORDS " service container pod namespace app job cgroup path series " \
			   "metric"

static struct column *find_by_words(const struct sheet *sheet, const char *vocabulary, enum cell_type type)
{
	sheet_foreach_column(sheet, column)
		if (column->type == type && words_all(column->words, vocabulary))
			return column;
	return NULL;
}

static struct column *find_pid(const struct sheet *sheet)
{
	sheet_foreach_column(sheet, column)
		if (column->type == CELL_NUMBER &&
		    (text_equal(column->words, "pid") || text_equal(column->words, "process id")))
			return column;
	return NULL;
}

static int compare_times(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static bool times_repeat(const struct sheet *sheet, const int64_t *times_ms)
{
	size_t count = sheet->grid.count, repeats = 0;
	SCOPED int64_t *sorted = xmemdup(times_ms, count * sizeof *times_ms);
	qsort(sorted, count, sizeof *sorted, compare_times);
	for (size_t i = 1; i < count; i++)
		repeats += sorted[i] == sorted[i - 1] && sorted[i] != NO_TIME;
	return !sheet->options->interval_ms && repeats > count / 10;
}

/* The first column of text that differs between two rows of one time. A remark does not split a series. */
static struct column *find_distinguishing(const struct sheet *sheet, const int64_t *times_ms)
{
	size_t a = 0, b = 0, count = sheet->grid.count;
	for (; a < count && a < 100; a++) {
		for (b = a + 1; b < count && (times_ms[b] != times_ms[a] || times_ms[a] == NO_TIME);)
			b++;
		sheet_foreach_column(sheet, column)
			if (b < count && column->type == CELL_TEXT &&
			    !text_equal(sheet_cell(sheet, a, column), sheet_cell(sheet, b, column)))
				return column;
	}
	return NULL;
}

static void choose_keys(struct sheet *sheet, const int64_t *times_ms, const struct column *pid)
{
	bool any = false;
	sheet_foreach_column(sheet, column) {
		/* A process keeps its series when it changes its name, and loses it when its PID is reused.
		 */
		bool of_process = column == pid || words_all(column->words, HOST_WORDS) ||
		                  text_equal(column->words, "start ticks") ||
		                  text_equal(column->words, "boot id");
		bool named = column->type == CELL_TEXT && words_any(column->words, IDENTITY_WORDS);
		column->is_key = !column->is_time && (pid ? of_process : named);
		any |= column->is_key;
	}
	struct column *other =
		!any && times_repeat(sheet, times_ms) ? find_distinguishing(sheet, times_ms) : NULL;
	if (other)
		other->is_key = true;
}

static void join_keys(const struct sheet *sheet, size_t row, bool only_host, struct buffer *key)
{
	buffer_clear(key);
	sheet_foreach_column(sheet, column)
		if (column->is_key && (!only_host || words_all(column->words, HOST_WORDS))) {
			buffer_puts(key, key->length ? " " : "");
			buffer_puts(key, sheet_cell(sheet, row, column));
		}
}

static void name_group(const struct sheet *sheet, size_t row, const struct column *pid, struct group *group)
{
	SCOPED_BUFFER name = { 0 };
	join_keys(sheet, row, pid != NULL, &name);
	if (pid) {
		const struct column *command = find_by_words(sheet, PROCESS_NAME_WORDS, CELL_TEXT);
		struct error ignored;
		number_parse(sheet_cell(sheet, row, pid), 1, INT32_MAX, &group->pid, &ignored);
		buffer_printf(&name, "%s%.80s[%s]", name.length ? " " : "",
		              command ? sheet_cell(sheet, row, command) : "pid", sheet_cell(sheet, row, pid));
	}
	group->name = name.length ? buffer_take(&name) : NULL;
}

static void note_keys(const struct sheet *sheet, size_t count)
{
	SCOPED bool *keys = xcalloc(sheet->width, sizeof *keys);
	sheet_foreach_column(sheet, column)
		keys[column->index] = column->is_key;
	SCOPED char *list = sheet_list_columns(sheet, keys);
	notes_add(sheet->notes, "The rows form %zu groups by %s.", count, list);
}

static int drop_rows_without_pid(const struct sheet *sheet, const struct column *pid, int64_t *times_ms,
                                 struct error *err)
{
	struct misses misses = { 0 };
	for (size_t row = 0; row < sheet->grid.count; row++)
		if (times_ms[row] != NO_TIME && !isdigit((unsigned char)*sheet_cell(sheet, row, pid))) {
			times_ms[row] = NO_TIME;
			misses_add(&misses, row);
		}
	return misses_report(sheet, pid, misses, "a PID", err);
}

/* Someone who types "api" in one row types "API." in another. */
static void fold_key(struct buffer *key)
{
	for (size_t i = 0; i < key->length; i++)
		key->data[i] = (char)tolower((unsigned char)key->data[i]);
	if (text_ends_with(key->data, "."))
		key->data[--key->length] = '\0';
}

int sheet_group_rows(struct sheet *sheet, int64_t *times_ms, struct groups *groups, struct error *err)
{
	const char *wanted = sheet->options->group_column;
	struct column *chosen = wanted ? sheet_find_column(sheet, wanted, err) : NULL, *pid = find_pid(sheet);
	if (wanted && !chosen)
		return -EINVAL;
	if (chosen)
		chosen->is_key = true;
	else
		choose_keys(sheet, times_ms, pid);
	pid = pid && pid->is_key ? pid : NULL;
	int code = pid ? drop_rows_without_pid(sheet, pid, times_ms, err) : 0;
	if (code < 0)
		return code;

	SCOPED_JSON *numbers = json_object();
	SCOPED_BUFFER key = { 0 };
	groups->of_row = xcalloc(sheet->grid.count, sizeof *groups->of_row);
	/* From the end, so that a process gets the name that it has after exec. */
	for (size_t row = sheet->grid.count; row-- > 0;) {
		if (times_ms[row] == NO_TIME)
			continue;
		join_keys(sheet, row, false, &key);
		fold_key(&key);
		if (!json_object_get(numbers, key.data)) {
			if (groups->count == MAX_SERIES)
				return error_set(err, -E2BIG, "more than %d series; export fewer",
				                 MAX_SERIES);
			json_object_set_new_nocheck(numbers, key.data,
			                            json_integer((json_int_t)groups->count));
			struct group *group = ARRAY_PUSH(groups);
			*group = (struct group){ 0 };
			name_group(sheet, row, pid, group);
		}
		groups->of_row[row] = (uint32_t)json_integer_value(json_object_get(numbers, key.data));
	}
	if (groups->count > 1)
		note_keys(sheet, groups->count);
	return 0;
}

void groups_free(struct groups *groups)
{
	for (size_t i = 0; i < groups->count; i++)
		free(groups->items[i].name);
	free(groups->items);
	free(groups->of_row);
}
