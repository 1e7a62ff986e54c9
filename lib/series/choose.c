/* Which columns to judge. */
#include "lib/model/signal.h"
#include "lib/series/sheet.h"

enum rank { RANK_NEVER, RANK_OTHER, RANK_DOUBTFUL_SIZE, RANK_SIZE, RANK_MEMORY_SHARE, RANK_MEMORY };

static bool varies(const struct sheet *sheet, const struct sheet_column *column)
{
	for (size_t row = 1; row < sheet->grid.count; row++)
		if (!text_equal(sheet_cell(sheet, row, column), sheet_cell(sheet, 0, column)))
			return true;
	return false;
}

static bool is_candidate(const struct sheet_column *column)
{
	return column->type == CELL_NUMBER && !column->is_time && !column->is_key;
}

static enum rank rank_column(const struct sheet *sheet, const struct sheet_column *column)
{
	if (!is_candidate(column))
		return RANK_NEVER;
	const char *words = column->is_label ? "" : column->words;
	bool size = column->unit.factor > 0 && column->unit.quantity == QUANTITY_BYTES;
	bool surely_size = size && !column->doubtful_size;
	if (words_any(words, HEADROOM_WORDS "|" TIME_WORDS) ||
	    (words_any(words, OTHER_RESOURCE_WORDS) &&
	     (!surely_size || words_any(words, "io|disk|partition|net|network"))))
		return RANK_NEVER;
	if (words_any(words, MEMORY_WORDS) && !words_any(words, SECONDARY_WORDS))
		return column->unit.factor > 0 && !size ? RANK_MEMORY_SHARE : RANK_MEMORY;
	/* A PID or a row number, in a file that does not name them. */
	if (!*column->words && !size && sheet->width > 2 && (column->index == 0 || !varies(sheet, column)))
		return RANK_NEVER;
	return surely_size ? RANK_SIZE : size ? RANK_DOUBTFUL_SIZE : RANK_OTHER;
}

/* The first column of sizes that is named like the field. */
static const struct sheet_column *find_field(const struct sheet *sheet, enum process_field field)
{
	const char *id = process_fields.items[field].id;
	SCOPED char *stem = xstrndup(id, strlen(id) - strlen("_bytes"));
	sheet_foreach_column(sheet, column) {
		const struct match *name = matches("^.*?(?=(?: used| bytes)*$)", column->words);
		SCOPED char *own = xstrndup(column->words, name ? (size_t)(name->end - column->words) : 0);
		if (is_candidate(column) && column->unit.factor > 0 && names_alike(own, stem))
			return column;
	}
	return NULL;
}

/* What the agent judges, in a trace or in the output of `memfloor dump`. A Java heap stays in the sum, as no
 * other series would show its leak. */
static bool choose_like_agent(struct sheet *sheet)
{
	struct column_sum sum = { 0 };
	for (const struct memory_term *term = memory_terms; term < memory_terms + MEMORY_TERM_COUNT; term++) {
		if (!memory_term_counts(term, MEMORY_HELD))
			continue;
		sum.terms[sum.count] = find_field(sheet, term->field);
		sum.is_subtracted[sum.count] = term->subtracted_in != 0;
		if (!sum.terms[0])
			return false;
		sum.count += sum.terms[sum.count] != NULL;
	}
	*ARRAY_PUSH(&sheet->sums) = sum;
	return true;
}

static bool is_left_out(const struct sheet_column *column)
{
	return !column->is_chosen && (is_candidate(column) || (column->is_memory && !column->is_key));
}

static int choose_by_rank(struct sheet *sheet)
{
	enum rank best = RANK_OTHER;
	sheet_foreach_column(sheet, column) {
		enum rank rank = rank_column(sheet, column);
		best = rank > best ? rank : best;
	}
	sheet_foreach_column(sheet, column) {
		column->is_chosen = rank_column(sheet, column) == best;
		if (column->is_chosen)
			*ARRAY_PUSH(&sheet->sums) = (struct column_sum){ { column }, 1 };
	}
	SCOPED char *list = sheet_list_columns(sheet, sheet->sums.count ? is_left_out : NULL);
	if (!sheet->sums.count)
		return sheet_refuse(
			sheet, "found no column of memory in use; choose one with --column from %s", list);
	if (*list)
		sheet_note(sheet, "Left out %s; --column chooses.", list);
	return 0;
}

/* A name, or several with `joint` between them. A tool's further columns are taken off the first. */
static int choose_named(struct sheet *sheet, const char *names, const char *joint)
{
	struct column_sum *sum = ARRAY_PUSH(&sheet->sums);
	*sum = (struct column_sum){ 0 };
	SCOPED char *copy = xstrdup(names);
	joint = sheet_find_column(sheet, names) ? "" : joint;
	for (char *rest = copy; rest; sum->count++) {
		if (sum->count == MAX_TERMS)
			return sheet_refuse(sheet, "a sum may have at most %d columns", MAX_TERMS);
		sum->is_subtracted[sum->count] = sum->count && *joint == ' ';
		sum->terms[sum->count] = sheet_find_column(sheet, strsep(&rest, joint));
		if (!sum->terms[sum->count])
			return -EINVAL;
	}
	return 0;
}

int sheet_choose_columns(struct sheet *sheet)
{
	const struct tool *tool = sheet->tool;
	int code = 0;
	for (size_t i = 0; code == 0 && i < sheet->options->column_count; i++)
		code = choose_named(sheet, sheet->options->columns[i], "+");
	if (sheet->options->column_count || (!tool && choose_like_agent(sheet)))
		return code;
	if (!tool)
		return choose_by_rank(sheet);
	if (!tool->judged)
		return sheet_refuse(sheet, "this is the output of %s, and %s, or choose with --column",
		                    tool->name, tool->remark);
	code = choose_named(sheet, tool->judged, " ");
	if (code == 0)
		sheet_note(sheet, "Judged %s; --column chooses%s.", sheet->sums.items->terms[0]->name,
		           text_or(tool->remark, ""));
	return code;
}
