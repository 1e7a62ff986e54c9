/* Puts times, groups and values together. */
#include "lib/series/sheet.h"

#include <math.h>

/* Rows of one time whose values differ by more than this are not readings of the same thing. */
#define CLASH_SHARE 0.05

static int compare_points(const void *a, const void *b)
{
	const struct point *first = a, *second = b;
	if (first->time_ms != second->time_ms)
		return first->time_ms < second->time_ms ? -1 : 1;
	return (first->value > second->value) - (first->value < second->value);
}

/* Sorts the points. Of those with one time it keeps the lowest, since the floor is what is judged. */
static int order_points(const struct sheet *sheet, struct series *series)
{
	size_t kept = 1, clashes = 0;
	bool is_ordered = true;
	for (size_t i = 1; i < series->count && is_ordered; i++)
		is_ordered = compare_points(&series->items[i - 1], &series->items[i]) <= 0;
	if (!is_ordered)
		qsort(series->items, series->count, sizeof *series->items, compare_points);
	for (const struct point *point = series->items + 1; point < series->items + series->count; point++)
		if (point->time_ms != series->items[kept - 1].time_ms)
			series->items[kept++] = *point;
		else
			clashes += point->value > series->items[kept - 1].value * (1 + CLASH_SHARE);
	if (clashes > 2 + series->count / 10 || (kept == 1 && series->count > 10))
		return sheet_refuse(sheet,
		                    "%s has %zu rows but only %zu different times. If the rows belong to "
		                    "several series, name the column that tells them apart with --by; if the "
		                    "times are too coarse, use --interval",
		                    series->name, series->count, kept);
	if (kept < series->count || !is_ordered)
		sheet_note(sheet,
		           "The rows were sorted by time. Where they share one, the lowest value was used.");
	series->count = kept;
	return 0;
}

/* ps shows 0 for a process that has died, and some exports write it for a gap. Neither is a recovery. */
static void drop_zeros(const struct sheet *sheet, struct series *series)
{
	size_t kept = 0;
	for (size_t i = 0; i < series->count; i++)
		if (series->items[i].value > 0)
			series->items[kept++] = series->items[i];
	if (kept && kept < series->count)
		sheet_note(sheet, "Values of 0, as of a process that has died, were taken as gaps.");
	series->count = kept ? kept : series->count;
}

/* The agent counts lazily freed memory only once a process is a suspect. Where there is no count, so much of
 * the first one is taken off as makes neither a fall nor a rise up to it. */
static void subtract_counted(const struct sheet *sheet, const double *counts, double *values)
{
	SCOPED struct first_count {
		bool is_known;
		int64_t time_ms;
		double count, rest;
	} *firsts = xcalloc(sheet->groups.count, sizeof *firsts);
	for (size_t row = 0; row < sheet->grid.count; row++) {
		if (isnan(values[row] - counts[row]))
			continue;
		values[row] -= counts[row];
		struct first_count *first = &firsts[sheet->group_of_row[row]];
		if (!first->is_known || sheet->times_ms[row] < first->time_ms)
			*first = (struct first_count){ true, sheet->times_ms[row], counts[row], values[row] };
	}
	for (size_t row = 0; row < sheet->grid.count; row++) {
		if (isnan(values[row]) || !isnan(counts[row]))
			continue;
		const struct first_count *first = &firsts[sheet->group_of_row[row]];
		values[row] = fmax(values[row] - first->count, fmin(values[row], first->rest));
	}
}

/* Gives the quantity. A row counts if the first term has a value: a host without swap may leave that column
 * empty. */
static int read_sum(const struct sheet *sheet, const struct column_sum *sum, double *values)
{
	int quantity = sheet_read_values(sheet, sum->terms[0], values);
	for (size_t i = 1; quantity >= 0 && i < sum->count; i++) {
		SCOPED double *term = xcalloc(sheet->grid.count, sizeof *term);
		int other = sheet_read_values(sheet, sum->terms[i], term);
		if (other != quantity)
			return other < 0 ? other
			                 : sheet_refuse(sheet,
			                                "%s and %s cannot be added without a common unit; "
			                                "--unit gives one",
			                                sum->terms[0]->name, sum->terms[i]->name);
		if (sum->is_subtracted[i])
			subtract_counted(sheet, term, values);
		for (size_t row = 0; !sum->is_subtracted[i] && row < sheet->grid.count; row++)
			values[row] += isnan(term[row]) ? 0 : term[row];
	}
	return quantity;
}

static char *name_series(const struct sheet *sheet, const struct column_sum *sum,
                         const struct row_group *group)
{
	struct buffer name = { 0 };
	bool by_group = group->name && (sheet->groups.count > 1 || group->pid || sheet->tool);
	buffer_puts(&name, by_group ? group->name : "");
	for (size_t i = 0; (!by_group || sheet->sums.count > 1) && i < sum->count; i++) {
		const char *sign = sum->is_subtracted[i] ? "-" : "+";
		buffer_printf(&name, "%s%s", i ? sign : by_group ? " " : "", sum->terms[i]->name);
	}
	return buffer_take(&name);
}

static enum series_kind find_kind(const struct sheet *sheet, const struct column_sum *sum,
                                  const struct row_group *group)
{
	/* The first process of a container is 1 in each of its lives. */
	if (group->pid > 1)
		return SERIES_OF_PROCESS;
	if (sheet->tool && sheet->tool->kind != SERIES_OF_PROCESS)
		return sheet->tool->kind;
	SCOPED char *names = xasprintf("%s %s", sum->terms[0]->name, text_or(group->name, ""));
	if (name_matches(names, ANY_OF("heap|old|oldgen|tenured|eden|alloc")))
		return SERIES_OF_HEAP;
	return name_matches(names, ANY_OF("container|pod")) ||
	                       sheet_column_of(sheet, ALL_OF("container|pod"), CELL_TEXT)
	               ? SERIES_OF_CONTAINER
	               : SERIES_OF_UNKNOWN;
}

/* Adds a series for each group that has values, in the order of their first rows. */
static void distribute(const struct sheet *sheet, const struct column_sum *sum, const double *values,
                       enum quantity quantity)
{
	struct series_file *file = sheet->file;
	int64_t interval_ms = sheet->options->interval_ms;
	SCOPED size_t *places = xcalloc(sheet->groups.count, sizeof *places); /* in the file, from 1 */
	SCOPED int64_t *rows_seen = xcalloc(sheet->groups.count, sizeof *rows_seen);
	for (size_t row = 0; row < sheet->grid.count; row++) {
		size_t number = sheet->group_of_row[row];
		int64_t time_ms = interval_ms ? rows_seen[number]++ * interval_ms : sheet->times_ms[row];
		if (isnan(values[row]))
			continue;
		if (!places[number]) {
			const struct row_group *group = &sheet->groups.items[number];
			*ARRAY_PUSH(file) = (struct series){ name_series(sheet, sum, group), group->pid,
				                             quantity, .kind = find_kind(sheet, sum, group) };
			places[number] = file->count;
		}
		*ARRAY_PUSH(&file->items[places[number] - 1]) = (struct point){ time_ms, values[row] };
	}
}

static int add_series(const struct sheet *sheet, const struct column_sum *sum)
{
	SCOPED double *values = xcalloc(sheet->grid.count, sizeof *values);
	int quantity = read_sum(sheet, sum, values), code = 0;
	if (quantity < 0)
		return quantity;
	struct series_file *file = sheet->file;
	size_t first = file->count;
	distribute(sheet, sum, values, (enum quantity)quantity);
	if (file->count == first)
		return sheet_refuse(sheet, "%s holds no values", sum->terms[0]->name);
	if (file->count > MAX_SERIES)
		return sheet_refuse(sheet, "more than %d series; choose fewer with --column", MAX_SERIES);
	for (struct series *series = file->items + first; code == 0 && series < file->items + file->count;
	     series++) {
		if (!sum->terms[0]->is_other_resource)
			drop_zeros(sheet, series);
		code = order_points(sheet, series);
	}
	return code;
}

static void sheet_free(struct sheet *sheet)
{
	for (size_t i = 0; sheet->columns && i < sheet->width; i++) {
		free(sheet->columns[i].name);
		free(sheet->columns[i].words);
	}
	for (size_t i = 0; i < sheet->groups.count; i++)
		free(sheet->groups.items[i].name);
	free(sheet->columns);
	free(sheet->title);
	free(sheet->times_ms);
	free(sheet->group_of_row);
	free(sheet->groups.items);
	free(sheet->sums.items);
	grid_free(&sheet->grid);
}

int series_file_read(const char *path, const struct series_options *options, struct series_file *file,
                     struct error *err)
{
	static int (*const steps[])(struct sheet *) = { sheet_describe_columns, sheet_read_times,
		                                        sheet_group_rows, sheet_choose_columns };
	*file = (struct series_file){ 0 };
	struct sheet sheet = { options, file, err };
	int code = sheet_load(&sheet, path);
	for (size_t i = 0; code == 0 && i < ARRAY_SIZE(steps); i++)
		code = steps[i](&sheet);
	for (size_t i = 0; code == 0 && i < sheet.sums.count; i++)
		code = add_series(&sheet, &sheet.sums.items[i]);
	sheet_free(&sheet);
	return code < 0 ? error_prefix(err, code, "%s", path) : 0;
}
