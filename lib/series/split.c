/* Lines to cells: by libcsv where there is a separator, and by words where columns are aligned. */
#include "lib/base/text.h"
#include "lib/series/grid.h"

#include <csv.h>

/* clang-format off */
/* `echo "$(date +%s),$(ps -o rss=,vsz=)"` mixes commas and blanks. Only a number may hold a comma. */
#define WORD "(?:\\d[\\d.,]* (?:%|" SIZE_UNIT ")(?![^\\s,])|\\d{1,9}(?!\\d)(?:,?[^\\s,]++)*+|[^\\s,]++)"
#define DOCKER_NAME "(?-i:CONTAINER ID|MEM USAGE|(?:NET|BLOCK) I/?O|CPU TIME(?= +AVG)|AVG CPU)"
#define UNIT_OF_NAME "(?<!\\d) (?:%|[(\\[](?:" SIZE_UNIT "|[kmgt]i?|%|[mun]?s|sec\\w*|min\\w*|h|hours?)[)\\]])"
/* Blanks part the cells of aligned text, except in these. Logs put a time in brackets or before a colon. */
#define ALIGNED_CELL "^[\\]:]*+[\\s,]*+(?:\\K(?<quote>\")(?:[^\"]++|\"\")*+\"(?!\\S)" \
	"|\\[?\\K(?:" STAMP "|(?<=\\[)" EPOCH ")(?=[\\]:]*(?:[\\s,]|$))" \
	"|\\K(?:" DOCKER_NAME "|" WORD ")(?: / " WORD ")?(?:" UNIT_OF_NAME "(?![^\\s,]))?)"
/* A time on a line of its own: in top's first line, alone, or from `date` in another language. */
#define HEADING "^top - \\K\\S+" \
	"|^[-=*#\\s\\[\"]*(?:\\w+: )?\\K" ANY_TIME "(?=[-=*#\\s\\]\",;:]*$)" \
	"|^(?=.*\\b20\\d\\d\\b)\\D\\S* +\\S+ +\\S+ +(?:\\d{4},? +)?\\K" CLOCK "(?=(?: [a-z+-]\\w+)?(?: \\d{4})?$)"
/* clang-format on */

enum { TRIAL_ROWS = 300, LONGEST_QUOTED = 8192 };

struct splitter {
	struct grid *grid;
	const char *at;
	size_t line;
	struct csv_parser csv;
	bool row_ended;
};

static void on_cell(void *text, size_t length, void *splitter)
{
	grid_add_cell(((struct splitter *)splitter)->grid, text, length);
}

static void on_row_end(int terminator, void *splitter)
{
	((struct splitter *)splitter)->row_ended = true;
}

/* Gives the end of the row, or NULL if a quote stays open. */
static const char *parse_row(struct splitter *splitter, char quote)
{
	struct csv_parser *csv = &splitter->csv;
	csv_fini(csv, NULL, NULL, NULL);
	csv_set_quote(csv, (unsigned char)quote);
	splitter->row_ended = false;
	csv_set_opts(csv, CSV_REPALL_NL);
	for (const char *at = splitter->at; at - splitter->at <= LONGEST_QUOTED; at++) {
		size_t length = strcspn(at, "\n");
		if (csv_parse(csv, at, length, on_cell, NULL, splitter) < length)
			return NULL;
		csv_parse(csv, "\n", 1, on_cell, on_row_end, splitter);
		at += length;
		if (splitter->row_ended || !*at)
			return splitter->row_ended ? at : NULL;
		/* Only well-formed CSV may go on to another line. */
		csv_set_opts(csv, CSV_REPALL_NL | CSV_STRICT);
	}
	return NULL;
}

/* In a title, or a last line that is cut off, a quote that never closes is an ordinary character. */
static void split_separated(struct splitter *splitter)
{
	struct grid_row *row = &splitter->grid->items[splitter->grid->count - 1];
	uint32_t before = row->count;
	const char *end = parse_row(splitter, '"');
	if (!end) {
		splitter->grid->cells.count -= row->count - before;
		row->count = before;
		end = parse_row(splitter, '\0');
	}
	while (splitter->at < end)
		splitter->line += *splitter->at++ == '\n';
}

static void split_aligned(struct splitter *splitter)
{
	const char *at = splitter->at, *end = strchrnul(at, '\n');
	for (const struct match *cell; (cell = pattern_find(ALIGNED_CELL, at, (size_t)(end - at)));
	     at = cell->end) {
		size_t length = (size_t)(cell->end - cell->start);
		if (*cell->start == '"' && *match_group(cell, "quote").text) {
			csv_parse(&splitter->csv, cell->start, length, NULL, NULL, NULL);
			csv_fini(&splitter->csv, on_cell, NULL, splitter);
		} else {
			grid_add_cell(splitter->grid, cell->start, length);
		}
	}
	splitter->at = end;
}

/* Whether a loop printed the time, and then rows without one. A lone column of sizes near 1.7 GB is no such
 * thing. */
static bool has_headings(const char *text)
{
	size_t headings = 0, filled = 0;
	for (bool was_heading = false; *(text += strspn(text, " \t\n")); text = strchrnul(text, '\n')) {
		size_t length = strcspn(text, "\n");
		bool is_heading = pattern_find(HEADING, text, length);
		filled += was_heading && !is_heading && !pattern_find("^\\W*" ANY_TIME, text, length);
		headings += is_heading;
		was_heading = is_heading;
	}
	return filled >= 2 && filled * 4 >= headings;
}

/* With `headed`, the latest heading's time is the first cell of each row, except in a trial. */
static int split(struct grid *grid, const char *text, bool is_trial, bool headed, struct error *err)
{
	struct splitter splitter = { grid, text, 1 };
	struct match time = { .start = text, .end = text };
	size_t most_rows = is_trial ? TRIAL_ROWS : SIZE_MAX;
	csv_init(&splitter.csv, 0);
	csv_set_delim(&splitter.csv, (unsigned char)grid->separator);
	int code = 0;
	for (; *splitter.at && grid->count < most_rows && code == 0; splitter.line++) {
		size_t length = strcspn(splitter.at, "\n");
		const struct match *heading = headed ? pattern_find(HEADING, splitter.at, length) : NULL;
		time = heading ? *heading : time;
		if (heading || strspn(splitter.at, " \t") == length) {
			splitter.at += length + (splitter.at[length] == '\n');
			continue;
		}
		grid_begin_row(grid, splitter.line);
		if (headed && !is_trial)
			grid_add_cell(grid, time.start, (size_t)(time.end - time.start));
		/* A header may be a comment too, so the line is kept. */
		splitter.at += text_after(splitter.at, "# ") ? 2 : 0;
		if (grid->separator == ' ')
			split_aligned(&splitter);
		else
			split_separated(&splitter);
		splitter.at += *splitter.at == '\n';
		code = grid_end_row(grid, err);
	}
	csv_free(&splitter.csv);
	return code;
}

/* Rows with a time and a value count most. A name and a value, in a table without times, count a little. */
static size_t try_separator(const char *text, char separator, bool headed)
{
	SCOPED_GRID trial = { .separator = separator };
	size_t score = 0;
	split(&trial, text, true, headed, &(struct error){ 0 });
	grid_foreach_row(&trial, row) {
		size_t data = grid_count_data(&trial, row);
		/* Aligned numbers with decimal commas fall apart into cells such as "0   1024". */
		if (separator != ',' || !matches("^\\d+  +\\d+$", grid_cell(&trial, row, 1)))
			score += data >= 2 ? 4 : data == 1 && row->count >= 2;
	}
	return score;
}

int grid_from_text(struct grid *grid, const char *text, struct error *err)
{
	bool headed = has_headings(text);
	/* Commas and spaces also occur within cells, so they must do clearly better than the others. */
	size_t best = 0;
	grid->separator = ' ';
	for (const char *separator = "\t;|, "; *separator; separator++) {
		size_t score = try_separator(text, *separator, headed);
		if (score > best + best / 4) {
			best = score;
			grid->separator = *separator;
		}
	}
	return split(grid, text, false, headed, err);
}
