/* The programs whose output people log: known by their header or, after grep, by the form of their rows. */
#include "lib/series/sheet.h"

#include <sys/param.h>

/* clang-format off */
#define HOLDS_GARBAGE ". It holds garbage too, so only a rise that outlasts an old collection is a leak"
#define DOCKER .kind = SERIES_OF_CONTAINER, .is_keyed_by_name = true
#define AMOUNT "\\d[\\d.,]*+[a-z]{0,3}"
#define FIELD(name) " +(?<" name ">" AMOUNT ")"
#define ANY " +\\S+"
#define COMMAND " +(?<COMMAND>.{1,200})"
#define FREE_ROW "(?m)(?<!\\S)\\S+:" FIELD("total") FIELD("used") FIELD("free") FIELD("shared")

/* The first that fits is taken. */
const struct tool tools[] = {
	{ "pidstat", "pid minflt/s rss", "rss", "KiB", .has_other_tables = true },
	{ "pidstat", "tgid minflt/s rss", "rss", "KiB", .has_other_tables = true },
	{ "sar", "kbmemfree kbmemused", "kbmemused", "KiB", .has_other_tables = true },
	{ "top", "pid virt res", "res", "KiB" },
	{ "ps", "pid %mem vsz rss", "rss", "KiB" },
	{ "smem", "pid swap uss pss rss", "uss", "KiB" },
	{ "jstat", "ou ygc", "ou", "KiB", .remark = HOLDS_GARBAGE, .kind = SERIES_OF_HEAP },
	{ "jstat", "o ygc", "o", "%", .remark = HOLDS_GARBAGE, .kind = SERIES_OF_HEAP },
	{ "jstat", "ygc", .remark = "this option does not show the old generation in use; record jstat -gc -t" },
	{ "vmstat", "swpd si so", .remark = "it does not show the memory in use; record free or sar -r" },
	{ "docker stats", "MemUsage/Limit", "MemUsage/Limit", DOCKER },
	{ "docker stats", "MemUsage NetIO", "MemUsage", DOCKER },
	{ "kubectl top", "cpu(cores) memory(bytes)", "memory(bytes)", .kind = SERIES_OF_CONTAINER },
	{ "/proc/meminfo", "MemTotal MemAvailable", "MemTotal MemAvailable" },

	{ "top", "PID VIRT RES COMMAND", "RES", "KiB", "(?<!\\S)(?<PID>\\d+)" ANY " +(?:-?\\d+|rt) +-?\\d+"
	  FIELD("VIRT") FIELD("RES") FIELD("SHR") " +[A-Z]" FIELD("CPU") FIELD("MEM") ANY COMMAND },
	{ "ps aux", "PID VSZ RSS COMMAND", "RSS", "KiB", "(?<!\\S)\\S+ +(?<PID>\\d+)" FIELD("CPU") FIELD("MEM")
	  FIELD("VSZ") FIELD("RSS") ANY " +[A-Z]\\S*" ANY " +\\d+:\\d\\d" COMMAND },
	{ "docker stats", "NAME MEM", "MEM", NULL, "\\b[0-9a-f]{12,64} +(?<NAME>\\S+) +[\\d.]+%" FIELD("MEM") " / ",
	  DOCKER },
	{ "pmap -x", "Kbytes RSS Dirty", "RSS", "KiB", "(?m)[a-z] kB" FIELD("Kbytes") FIELD("RSS") FIELD("Dirty") " *$" },
	{ "mprof", "name mem timestamp", "mem", "MiB", "(?m)^(?:MEM|(?<name>CHLD \\d+))" FIELD("mem") FIELD("timestamp"),
	  "(?m)^CMDLINE (?:.*?(?=[^\\s/]{1,99}\\.py\\b)|\\S*/)?\\K\\S+" },
	/* In old versions, `used` holds the page cache. */
	{ "free", "total used free buffers cached", "used buffers cached", NULL,
	  FREE_ROW FIELD("buffers") FIELD("cached") " *$", "buffers +cached\\K" },
	{ "free", "total used free available", "used", NULL,
	  FREE_ROW "(?: +" AMOUNT "){1,2}" FIELD("available") " *$" },
	{ 0 },
};
/* clang-format on */

enum { SEARCHED_ROWS = 100000 };

/* If `row` is given, its marked cells must be numbers too. */
static bool has_marks(const struct sheet *sheet, const struct tool *tool, const struct grid_row *header,
                      const struct grid_row *row)
{
	char marks[64], *rest = marks;
	memcpy(marks, tool->marks, strlen(tool->marks) + 1);
	for (const char *mark; (mark = strsep(&rest, " "));) {
		size_t i = 0;
		while (i < header->count && !names_alike(grid_cell(&sheet->grid, header, i), mark))
			i++;
		if (i == header->count ||
		    (row && cell_type(grid_cell(&sheet->grid, row, i + sheet->lacks_time)) != CELL_NUMBER))
			return false;
	}
	return true;
}

bool tool_takes_row(const struct sheet *sheet, const struct grid_row *row)
{
	/* sar and pidstat end with averages, under a word of the user's language. */
	return has_marks(sheet, sheet->tool, &sheet->grid.header, row) &&
	       (!sheet->tool->has_other_tables || cell_is_time(grid_cell(&sheet->grid, row, 0)));
}

const struct grid_row *sheet_find_tool(struct sheet *sheet)
{
	struct grid *grid = &sheet->grid;
	/* Whoever put a tool's columns into a sheet may have changed their units. */
	const struct grid_row *rows = grid->separator ? grid->items : &grid->header;
	size_t count = grid->separator == ' ' ? MIN(grid->count, SEARCHED_ROWS) : !grid->separator;
	for (const struct tool *tool = tools; !tool->row; tool++)
		for (size_t i = 0; i < count; i++)
			if (has_marks(sheet, tool, &rows[i], NULL)) {
				sheet->tool = tool;
				grid->header = rows[i];
				return &rows[i];
			}
	return NULL;
}

void sheet_note_damaged(const struct sheet *sheet, struct row_set lines)
{
	if (lines.count)
		sheet_note(sheet, "Skipped %zu row%s not in the form of %s, first on line %zu.", lines.count,
		           lines.count == 1 ? "" : "s", sheet->tool->name, lines.first_row);
}
