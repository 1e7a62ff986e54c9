#include "lib/render/heap_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

enum { MOST_TYPES = 10, MOST_HOLDERS = 10, MOST_TYPES_OF_HOLDER = 3, PART_INDENT = 2 };

struct row {
	const char *name;
	double bytes;
	bool is_part;      /* of the row above */
	const char *count; /* NULL in a table without that column */
};

bool memory_kind_is_heap(const struct memory_kind *kind)
{
	return text_equal(kind->kind, "heap");
}

char *heap_headline(const struct heap_profile *profile)
{
	struct buffer text = { 0 };
	buffer_puts(&text, text_or(profile->name, "?"));
	if (profile->pid != UNKNOWN)
		buffer_printf(&text, " (pid %" PRId64 ")", profile->pid);
	buffer_printf(&text, " has %s resident",
	              isnan(profile->resident_bytes) ? "an unknown amount"
	                                             : size_format(profile->resident_bytes).text);
	if (profile->swapped_bytes > 0)
		buffer_printf(&text, ", and %s in swap", size_format(profile->swapped_bytes).text);
	return buffer_take(&text);
}

const char *heap_holder_name(const struct heap_holder *holder)
{
	return text_or(holder->retained_by, holder->reachability == REACHABILITY_LOST
	                                            ? "lost (nothing points to it)"
	                                            : "holder not found");
}

void heap_tell_notes(struct section *section, const struct heap_profile *profile)
{
	if (profile->remedy)
		section_add(section, LINE_TEXT, "%s%s", profile->remedy,
		            text_ends_with(profile->remedy, ".") ? "" : ".");
	if (profile->is_estimate && profile->holders.count)
		section_add(section, LINE_TEXT,
		            "The holders' sizes are estimated from a sample of the blocks.");
	for (size_t i = 0; i < profile->missing.count; i++)
		section_add(section, LINE_TEXT, "No %s: %s.", text_or(profile->missing.items[i]->route, "?"),
		            text_or(profile->missing.items[i]->reason, "?"));
	SCOPED_BUFFER cost = { 0 };
	if (profile->cost && !isnan(profile->cost->sampler_cpu_seconds))
		buffer_printf(&cost, ", for %s of CPU",
		              seconds_format(profile->cost->sampler_cpu_seconds).text);
	if (profile->time_ms != NEVER)
		section_add(section, LINE_TEXT, "Read at %s%s.", time_format(profile->time_ms).text,
		            text_or(cost.data, ""));
}

/* The name comes last and is not cut, as a template or a path can be of any length. */
static void print_cells(FILE *out, const char *size, const char *share, struct row row)
{
	fprintf(out, "%10s  %5s  ", size, share);
	if (row.count)
		fprintf(out, "%10s  ", row.count);
	fprintf(out, "%*s", row.is_part ? PART_INDENT : 0, "");
	text_print(out, text_or(row.name, "?"));
	fputc('\n', out);
}

static void print_heading(FILE *out, struct row titles)
{
	fputc('\n', out);
	print_cells(out, "SIZE", "SHARE", titles);
}

static void print_row(FILE *out, const struct heap_profile *profile, struct row row)
{
	print_cells(out, isnan(row.bytes) ? "-" : size_format(row.bytes).text,
	            share_format(row.bytes / profile->resident_bytes).text, row);
}

static void print_rest(FILE *out, size_t count, size_t most)
{
	if (count > most)
		text_paragraph(out, TEXT_INDENT, "--json lists %zu more.", count - most);
}

static void print_kinds(FILE *out, const struct heap_profile *profile)
{
	if (profile->kinds.count)
		print_heading(out, (struct row){ "KIND OF MEMORY" });
	for (size_t i = 0; i < profile->kinds.count; i++) {
		const struct memory_kind *kind = profile->kinds.items[i];
		bool is_heap = memory_kind_is_heap(kind);
		SCOPED char *name = is_heap && profile->allocator && profile->runtime <= RUNTIME_NATIVE
		                            ? xasprintf("heap (%s)", profile->allocator)
		                            : text_copy(kind->kind);
		print_row(out, profile, (struct row){ name, kind->bytes });
		if (!is_heap)
			continue;
		print_row(out, profile, (struct row){ HEAP_USED_NAME, profile->used_bytes, true });
		print_row(out, profile, (struct row){ HEAP_FREE_NAME, profile->free_resident_bytes, true });
	}
}

static void print_types(FILE *out, const struct heap_profile *profile)
{
	if (profile->types.count)
		print_heading(out, (struct row){ "TYPE", .count = "COUNT" });
	for (size_t i = 0; i < MIN(profile->types.count, MOST_TYPES); i++) {
		const struct heap_type *type = profile->types.items[i];
		struct unit_text count =
			isnan(type->count) ? (struct unit_text){ "-" } : count_format(type->count);
		print_row(out, profile, (struct row){ type->type, type->bytes, .count = count.text });
	}
	print_rest(out, profile->types.count, MOST_TYPES);
}

static void print_holders(FILE *out, const struct heap_profile *profile)
{
	if (profile->holders.count)
		print_heading(out, (struct row){ "HOLDER, AND ITS LARGEST TYPES" });
	for (size_t i = 0; i < MIN(profile->holders.count, MOST_HOLDERS); i++) {
		const struct heap_holder *holder = profile->holders.items[i];
		print_row(out, profile, (struct row){ heap_holder_name(holder), holder->bytes });
		for (size_t j = 0; j < MIN(holder->types.count, MOST_TYPES_OF_HOLDER); j++) {
			const struct heap_type *type = holder->types.items[j];
			print_row(out, profile, (struct row){ type->type, type->bytes, true });
		}
	}
	print_rest(out, profile->holders.count, MOST_HOLDERS);
}

void heap_print(FILE *out, const struct heap_profile *profile)
{
	SCOPED char *headline = heap_headline(profile);
	text_paragraph(out, 0, "%s.", headline);
	print_kinds(out, profile);
	print_types(out, profile);
	print_holders(out, profile);
	SCOPED_RECORD struct section *notes = RECORD_NEW(section);
	heap_tell_notes(notes, profile);
	if (notes->lines.count)
		fputc('\n', out);
	section_print_lines(out, notes, 0);
}
