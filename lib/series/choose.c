/* Which columns to judge. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/series/names.h"
#include "lib/series/sheet.h"

#include <errno.h>
#include <string.h>

#define MEMORY_WORDS \
	"mem memory ram rss rsz res resident vmrss pss uss anon heap used usage wss working private " \
	"real kbmemused"
/* Memory, but not the kind in which a leak shows best. */
#define SECONDARY_WORDS \
	"total max peak hwm committed reserved vsz vsize virt virtual vms cache cached buffers buff " \
	"swap file shared shmem shr"
/* These fall or stand still during a leak. */
#define HEADROOM_WORDS "free available avail limit limits capacity"
#define FOREIGN_WORDS \
	"cpu pid ppid tid uid gid id index threads nlwp fds faults minflt majflt io disk partition net " \
	"network load requests count sample iteration latency psi pressure pr ni seconds ticks"

enum rank { RANK_NEVER, RANK_OTHER, RANK_DOUBTFUL_SIZE, RANK_SIZE, RANK_MEMORY_SHARE, RANK_MEMORY };

/* "load-balancer" and "free-tier" name services, and say nothing about what was measured. */
static bool is_label(const struct column *column)
{
	return strchr(column->name, '-') && !strpbrk(column->name, " _([{") &&
	       !words_all(column->words,
	                  MEMORY_WORDS " " SECONDARY_WORDS " " HEADROOM_WORDS " " FOREIGN_WORDS " " TIME_WORDS
	                               " bytes kb kib mb mib gb gib percent size");
}

bool column_is_foreign(const struct column *column)
{
	return words_any(column->words, FOREIGN_WORDS) && !is_label(column);
}

bool column_is_memory(const struct column *column)
{
	struct value_unit unit = name_value_unit(column->name);
	return words_any(column->words, MEMORY_WORDS) || unit.factor > 0;
}

static bool varies(const struct sheet *sheet, const struct column *column)
{
	for (size_t row = 1; row < sheet->grid.count; row++)
		if (!text_equal(sheet_cell(sheet, row, column), sheet_cell(sheet, 0, column)))
			return true;
	return false;
}

static bool is_candidate(const struct column *column)
{
	return column->type == CELL_NUMBER && !column->is_time && !column->is_key;
}

static enum rank rank_column(const struct sheet *sheet, const struct column *column)
{
	if (!is_candidate(column))
		return RANK_NEVER;
	/* The labels of a Prometheus series may hold any word. */
	SCOPED char *metric = xstrndup(column->name, strcspn(column->name, "{"));
	SCOPED char *words = name_words(*column->words && !is_label(column) ? metric : "");
	struct value_unit unit = sheet_declared_unit(sheet, column);
	bool size = unit.factor > 0 && unit.quantity == QUANTITY_BYTES;
	bool surely_size = size && !sheet_doubtful_size(sheet, column);
	if (words_any(words, HEADROOM_WORDS) || words_any(words, TIME_WORDS) ||
	    (words_any(words, FOREIGN_WORDS) &&
	     (!surely_size || words_any(words, "io disk partition net network"))))
		return RANK_NEVER;
	if (words_any(words, MEMORY_WORDS) && !words_any(words, SECONDARY_WORDS))
		return unit.factor > 0 && !size ? RANK_MEMORY_SHARE : RANK_MEMORY;
	/* A PID or a row number, in a file that does not name them. */
	if (!*column->words && !size && sheet->width > 2 && (column->index == 0 || !varies(sheet, column)))
		return RANK_NEVER;
	return surely_size ? RANK_SIZE : size ? RANK_DOUBTFUL_SIZE : RANK_OTHER;
}

/* The first column of sizes whose name has the word, and none outside the vocabulary. */
static const struct column *find_sizes(const struct sheet *sheet, const char *word, const char *vocabulary)
{
	sheet_foreach_column(sheet, column)
		if (is_candidate(column) && words_any(column->words, word) &&
		    words_all(column->words, vocabulary) && sheet_declared_unit(sheet, column).factor > 0)
			return column;
	return NULL;
}

/* What the agent judges, in a trace or in the output of `memfloor dump`. */
static bool choose_like_agent(const struct sheet *sheet, struct choices *choices)
{
	const struct column *anon = find_sizes(sheet, "anon", "anon bytes");
	const struct column *swap = find_sizes(sheet, "swap", "swap used bytes");
	if (anon)
		*ARRAY_PUSH(choices) = (struct choice){ { anon, swap }, swap ? 2 : 1 };
	return anon;
}

static int choose_by_rank(const struct sheet *sheet, struct choices *choices, struct error *err)
{
	SCOPED enum rank *ranks = xcalloc(sheet->width, sizeof *ranks);
	SCOPED bool *left_out = xcalloc(sheet->width, sizeof *left_out);
	enum rank best = RANK_OTHER;
	sheet_foreach_column(sheet, column) {
		ranks[column->index] = rank_column(sheet, column);
		best = ranks[column->index] > best ? ranks[column->index] : best;
	}
	sheet_foreach_column(sheet, column) {
		if (ranks[column->index] == best)
			*ARRAY_PUSH(choices) = (struct choice){ { column }, 1 };
		else
			left_out[column->index] =
				is_candidate(column) || (column_is_memory(column) && !column->is_key);
	}
	SCOPED char *list = sheet_list_columns(sheet, choices->count ? left_out : NULL);
	if (!choices->count)
		return error_set(err, -EINVAL,
		                 "found no column of memory in use; choose one with --column from %s", list);
	if (*list)
		notes_add(sheet->notes, "Left out %s; --column chooses.", list);
	return 0;
}

static int choose_named(const struct sheet *sheet, const char *name, struct choice *choice, struct error *err)
{
	*choice = (struct choice){ { sheet_find_column(sheet, name, err) }, 1 };
	if (choice->terms[0])
		return 0;
	SCOPED char *copy = xstrdup(name);
	choice->count = 0;
	for (char *rest = copy; rest; choice->count++) {
		if (choice->count == MAX_TERMS)
			return error_set(err, -E2BIG, "a sum may have at most %d columns", MAX_TERMS);
		choice->terms[choice->count] = sheet_find_column(sheet, strsep(&rest, "+"), err);
		if (!choice->terms[choice->count])
			return -EINVAL;
	}
	return 0;
}

int sheet_choose_columns(const struct sheet *sheet, struct choices *choices, struct error *err)
{
	const struct series_options *options = sheet->options;
	if (options->column_count == 0)
		return choose_like_agent(sheet, choices) ? 0 : choose_by_rank(sheet, choices, err);
	int code = 0;
	for (size_t i = 0; code == 0 && i < options->column_count; i++)
		code = choose_named(sheet, options->columns[i], ARRAY_PUSH(choices), err);
	return code;
}
