/* Puts times, groups and values together. */
#include "lib/series/series.h"

#include "lib/base/alloc.h"
#include "lib/series/sheet.h"

#include <errno.h>
#include <math.h>

/* Rows of one time whose values differ by more than this are not readings of the same thing. */
#define CLASH_SHARE 0.05

struct assembly {
	struct sheet sheet;
	int64_t *times_ms;
	struct groups groups;
	struct choices choices;
	struct series_file *file;
};

static void assembly_free(struct assembly *assembly)
{
	sheet_free(&assembly->sheet);
	free(assembly->times_ms);
	groups_free(&assembly->groups);
	free(assembly->choices.items);
}

static int compare_points(const void *a, const void *b)
{
	const struct point *first = a, *second = b;
	if (first->time_ms != second->time_ms)
		return first->time_ms < second->time_ms ? -1 : 1;
	return (first->value > second->value) - (first->value < second->value);
}

static void sort_points(struct series *series, struct notes *notes)
{
	size_t rises = 0, falls = 0;
	for (size_t i = 1; i < series->count; i++) {
		rises += series->items[i].time_ms > series->items[i - 1].time_ms;
		falls += series->items[i].time_ms < series->items[i - 1].time_ms;
	}
	if (falls)
		notes_add(notes, rises ? "The rows were out of order, and were sorted by time."
		                       : "The newest row comes first.");
	if (rises + 1 < series->count)
		qsort(series->items, series->count, sizeof *series->items, compare_points);
}

/* Of points with one time, keeps the lowest, since the floor is what is judged. */
static int merge_repeats(struct series *series, struct notes *notes, struct error *err)
{
	size_t kept = 1, clashes = 0;
	for (const struct point *point = series->items + 1; point < series->items + series->count; point++)
		if (point->time_ms != series->items[kept - 1].time_ms)
			series->items[kept++] = *point;
		else
			clashes += point->value > series->items[kept - 1].value * (1 + CLASH_SHARE);
	if (clashes > 2 + series->count / 10 || (kept == 1 && series->count > 10))
		return error_set(err, -EINVAL,
		                 "%s has %zu rows but only %zu different times. If the rows belong to "
		                 "several series, name the column that tells them apart with --by; if the "
		                 "times are too coarse, "
		                 "use --interval",
		                 series->name, series->count, kept);
	if (kept < series->count)
		notes_add(notes, "Where rows share a time, the lowest value was used.");
	series->count = kept;
	return 0;
}

/* ps shows 0 for a process that has died, and some exports write it for a gap. Neither is a recovery. */
static void drop_zeros(struct series *series, struct notes *notes)
{
	size_t kept = 0;
	for (size_t i = 0; i < series->count; i++)
		kept += series->items[i].value > 0;
	if (kept == 0 || kept == series->count)
		return;
	kept = 0;
	for (size_t i = 0; i < series->count; i++)
		if (series->items[i].value > 0)
			series->items[kept++] = series->items[i];
	series->count = kept;
	notes_add(notes, "Values of 0 were taken as gaps.");
}

/* A row counts if the first term has a value: a host without swap may leave that column empty. */
static int read_sum(const struct assembly *assembly, const struct choice *choice, double *sum,
                    enum quantity *quantity, struct error *err)
{
	const struct sheet *sheet = &assembly->sheet;
	int code = sheet_read_values(sheet, choice->terms[0], assembly->times_ms, sum, quantity, err);
	for (size_t i = 1; code == 0 && i < choice->count; i++) {
		SCOPED double *term = xcalloc(sheet->grid.count, sizeof *term);
		enum quantity other;
		code = sheet_read_values(sheet, choice->terms[i], assembly->times_ms, term, &other, err);
		if (code == 0 && other != *quantity)
			return error_set(err, -EINVAL,
			                 "%s and %s cannot be added without a common unit; --unit gives one",
			                 choice->terms[0]->name, choice->terms[i]->name);
		for (size_t row = 0; row < sheet->grid.count; row++)
			sum[row] += isnan(term[row]) ? 0 : term[row];
	}
	return code;
}

static char *name_series(const struct assembly *assembly, const struct choice *choice,
                         const struct group *group)
{
	struct buffer name = { 0 };
	bool by_group = group->name && (assembly->groups.count > 1 || group->pid);
	if (by_group)
		buffer_printf(&name, "%s%s", group->name, assembly->choices.count > 1 ? " " : "");
	for (size_t i = 0; (!by_group || assembly->choices.count > 1) && i < choice->count; i++)
		buffer_printf(&name, "%s%s", i ? "+" : "", choice->terms[i]->name);
	return buffer_take(&name);
}

/* Adds a series for each group that has values, in the order of their first rows. */
static void distribute(struct assembly *assembly, const struct choice *choice, const double *values,
                       enum quantity quantity)
{
	struct series_file *file = assembly->file;
	int64_t interval_ms = assembly->sheet.options->interval_ms;
	SCOPED size_t *places = xcalloc(assembly->groups.count, sizeof *places); /* in the file, from 1 */
	SCOPED int64_t *rows_seen = xcalloc(assembly->groups.count, sizeof *rows_seen);
	for (size_t row = 0; row < assembly->sheet.grid.count; row++) {
		size_t number = assembly->groups.of_row[row];
		int64_t time_ms = interval_ms ? rows_seen[number]++ * interval_ms : assembly->times_ms[row];
		if (isnan(values[row]))
			continue;
		if (!places[number]) {
			const struct group *group = &assembly->groups.items[number];
			*ARRAY_PUSH(file) =
				(struct series){ name_series(assembly, choice, group), group->pid, quantity };
			places[number] = file->count;
		}
		*ARRAY_PUSH(&file->items[places[number] - 1]) = (struct point){ time_ms, values[row] };
	}
}

static int add_choice(struct assembly *assembly, const struct choice *choice, struct error *err)
{
	struct series_file *file = assembly->file;
	SCOPED double *values = xcalloc(assembly->sheet.grid.count, sizeof *values);
	enum quantity quantity;
	int code = read_sum(assembly, choice, values, &quantity, err);
	if (code < 0)
		return code;
	size_t first = file->count;
	distribute(assembly, choice, values, quantity);
	if (file->count == first)
		return error_set(err, -ENODATA, "%s holds no values", choice->terms[0]->name);
	if (file->count > MAX_SERIES)
		return error_set(err, -E2BIG, "more than %d series; choose fewer with --column", MAX_SERIES);
	for (struct series *series = file->items + first; code == 0 && series < file->items + file->count;
	     series++) {
		if (!column_is_foreign(choice->terms[0]))
			drop_zeros(series, &file->notes);
		sort_points(series, &file->notes);
		code = merge_repeats(series, &file->notes, err);
	}
	return code;
}

int series_file_read(const char *path, const struct series_options *options, struct series_file *file,
                     struct error *err)
{
	*file = (struct series_file){ 0 };
	__attribute__((cleanup(assembly_free))) struct assembly assembly = {
		.sheet = { .options = options, .notes = &file->notes },
		.file = file,
	};
	struct sheet *sheet = &assembly.sheet;
	int code = grid_load(&sheet->grid, path, &file->notes, err);
	if (code == 0)
		code = sheet_lay_out(sheet, err);
	assembly.times_ms = xcalloc(sheet->grid.count, sizeof *assembly.times_ms);
	if (code == 0)
		code = sheet_read_times(sheet, assembly.times_ms, &file->dated, err);
	if (code == 0)
		code = sheet_group_rows(sheet, assembly.times_ms, &assembly.groups, err);
	if (code == 0)
		code = sheet_choose_columns(sheet, &assembly.choices, err);
	for (size_t i = 0; code == 0 && i < assembly.choices.count; i++)
		code = add_choice(&assembly, &assembly.choices.items[i], err);
	return code < 0 ? error_prefix(err, code, "%s", path) : 0;
}

int64_t series_span_ms(const struct series *series)
{
	return series->count ? series->items[series->count - 1].time_ms - series->items[0].time_ms : 0;
}

void series_free(struct series *series)
{
	free(series->name);
	free(series->items);
}

void series_file_free(struct series_file *file)
{
	for (size_t i = 0; i < file->count; i++)
		series_free(&file->items[i]);
	free(file->items);
	notes_free(&file->notes);
	*file = (struct series_file){ 0 };
}
