#include "lib/render/memory_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { INDENT = 2, MOST_SERVICES = 10, MOST_OTHERS = 4 };
#define NOTABLE_BYTES MIB

struct printer {
	FILE *out;
	const struct memory_tree *tree;
	bool lists_all;
};

static const struct {
	const char *part, *note;
} notes[] = {
	{ "services", "anonymous memory" },
	{ "tmpfs", "and shared memory" },
	{ "swap cache", "given up on demand" },
	{ "balloon", "taken back by the hypervisor" },
	{ "unexplained", "such as drivers' pages and pipe buffers" },
};

static void print_cells(const struct printer *printer, const char *size, const char *share,
                        const char *change)
{
	fprintf(printer->out, "%10s  %5s  ", size, share);
	if (printer->tree->since_ms != NEVER)
		fprintf(printer->out, "%11s  ", change);
}

static void print_row(const struct printer *printer, const struct memory_part *part)
{
	int64_t change = part->change_bytes;
	SCOPED char *change_text =
		change == UNKNOWN || !change
			? xstrdup(change ? "-" : "0")
			: xasprintf("%c%s", change > 0 ? '+' : '-', size_format((double)llabs(change)).text);
	print_cells(printer, size_format((double)part->bytes).text,
	            share_format((double)part->bytes / (double)printer->tree->total_bytes).text, change_text);
	fprintf(printer->out, "%*s", (int)part->depth * INDENT, "");
	text_print(printer->out, part->name);
	for (size_t i = 0; !part->depth && i < ARRAY_SIZE(notes); i++)
		if (text_equal(part->part, notes[i].part))
			fprintf(printer->out, " (%s)", notes[i].note);
	if (part->is_gone)
		fputs(part->pid == UNKNOWN ? ", gone" : ", exited", printer->out);
	if (part->shared_bytes >= NOTABLE_BYTES)
		fprintf(printer->out, ", and %s shared", size_format((double)part->shared_bytes).text);
	fputc('\n', printer->out);
}

static int64_t movement(const struct memory_part *part)
{
	return llabs(or_zero(part->change_bytes));
}

/* Among its siblings, which are in the order of their sizes. */
static bool is_notable(const struct memory_part_list *siblings, size_t index, size_t most)
{
	const struct memory_part *part = siblings->items[index];
	if (!part->depth)
		return part->bytes || movement(part);
	if (index < most && part->bytes >= NOTABLE_BYTES)
		return true;
	size_t moved_more = 0;
	for (size_t i = 0; movement(part) >= NOTABLE_BYTES && moved_more < most && i < siblings->count; i++)
		moved_more += movement(siblings->items[i]) > movement(part) ||
		              (i < index && movement(siblings->items[i]) == movement(part));
	return movement(part) >= NOTABLE_BYTES && moved_more < most;
}

/* Prints the rows of that depth from `first` on, each with those below it. */
// NOLINTNEXTLINE(misc-no-recursion): three levels
static void print_level(const struct printer *printer, size_t first, int64_t depth)
{
	const struct memory_part_list *parts = &printer->tree->parts;
	if (first >= parts->count || parts->items[first]->depth < depth)
		return;
	struct memory_part_list siblings = { 0 };
	SCOPED size_t *places = xcalloc(parts->count + 1, sizeof *places);
	for (size_t i = first; i < parts->count && parts->items[i]->depth >= depth; i++)
		if (parts->items[i]->depth == depth) {
			places[siblings.count] = i;
			*ARRAY_PUSH(&siblings) = parts->items[i];
		}
	size_t most =
		first && text_equal(parts->items[first - 1]->part, "services") ? MOST_SERVICES : MOST_OTHERS;
	struct memory_part rest = { .depth = depth, .pid = UNKNOWN };
	const struct memory_part *last_left = NULL;
	size_t left_out = 0;
	for (size_t i = 0; i < siblings.count; i++) {
		const struct memory_part *part = siblings.items[i];
		if (printer->lists_all || is_notable(&siblings, i, most)) {
			print_row(printer, part);
			print_level(printer, places[i] + 1, depth + 1);
		} else if (part->bytes || movement(part)) {
			rest.bytes += part->bytes;
			rest.change_bytes += or_zero(part->change_bytes);
			last_left = part;
			left_out++;
		}
	}
	SCOPED char *name = rest.name = xasprintf("%zu others", left_out);
	if (left_out && (left_out < siblings.count || left_out == 1))
		print_row(printer, left_out == 1 ? last_left : &rest);
	free(siblings.items);
}

void memory_tree_print(FILE *out, const struct memory_tree *tree, bool lists_all)
{
	SCOPED_BUFFER headline = { 0 };
	buffer_printf(&headline, "%s of RAM at %s", size_format((double)tree->total_bytes).text,
	              time_format(tree->time_ms).text);
	if (tree->available_bytes != UNKNOWN)
		buffer_printf(&headline, ", %s available", size_format((double)tree->available_bytes).text);
	if (tree->swap_used_bytes > 0)
		buffer_printf(&headline, ", %s swapped out", size_format((double)tree->swap_used_bytes).text);
	if (tree->since_ms != NEVER)
		buffer_printf(&headline, ". Changes are since %s", time_format(tree->since_ms).text);
	text_paragraph(out, 0, "%s.", headline.data);
	struct printer printer = { out, tree, lists_all };
	fputc('\n', out);
	print_cells(&printer, "SIZE", "SHARE", "CHANGE");
	fputs("PART\n", out);
	print_level(&printer, 0, 0);
}
