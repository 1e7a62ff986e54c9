#include "lib/base/smaps.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/guard_pages.h"
#include "lib/base/keyed.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

/* More than any address space, and small enough to be added up. */
#define MOST_BYTES (INT64_C(1) << 58)

static const struct key keys[] = {
	{ "Rss", SMAPS_RESIDENT },
	{ "Referenced", SMAPS_REFERENCED },
	{ "Anonymous", SMAPS_ANONYMOUS },
	{ "Swap", SMAPS_SWAP },
	{ "LazyFree", SMAPS_LAZY_FREE },
	{ "AnonHugePages", SMAPS_HUGE_PAGES },
	{ NULL, 0 },
};

struct smaps_entry {
	struct mapping mapping;
	int64_t bytes[SMAPS_MEASURE_COUNT];
};

static void visit_entry(int pagemap_fd, smaps_visitor *visit, void *context, struct smaps_entry *entry,
                        const struct mapping *below, const struct mapping *above)
{
	const struct mapping *mapping = &entry->mapping;
	entry->bytes[SMAPS_MAPPED] = (int64_t)MIN(mapping->end - mapping->start, MOST_BYTES);
	enum mapping_kind kind = mapping_classify(mapping, below, above);
	if (kind == MAPPING_ANONYMOUS && mapping_starts_with_guard(pagemap_fd, mapping))
		kind = MAPPING_STACK;
	visit(context, mapping, kind, entry->bytes);
}

int smaps_visit(FILE *file, int pagemap_fd, smaps_visitor *visit, void *context)
{
	struct smaps_entry entry = { 0 };
	struct mapping below = { 0 }, next;
	SCOPED char *line = NULL;
	SCOPED char *path = NULL; /* the entry's, which outlives its line */
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;) {
		if (!mapping_parse(line, &next)) {
			keyed_parse(keys, line, entry.bytes);
			continue;
		}
		if (path && !mapping_repeats(&next, &entry.mapping)) {
			visit_entry(pagemap_fd, visit, context, &entry, &below, &next);
			below = entry.mapping;
		}
		free(path);
		next.path = path = xstrdup(next.path);
		entry = (struct smaps_entry){ next };
	}
	if (ferror(file))
		return -errno;
	if (!path)
		return -ESRCH;
	visit_entry(pagemap_fd, visit, context, &entry, &below, NULL);
	return 0;
}

static void add_up(void *context, const struct mapping *mapping, enum mapping_kind kind, const int64_t *bytes)
{
	int64_t *sums = ((struct smaps *)context)->bytes[kind];
	for (int i = 0; i < SMAPS_MEASURE_COUNT; i++)
		sums[i] = MIN(sums[i] + bytes[i], MOST_BYTES);
}

int smaps_parse(FILE *file, int pagemap_fd, struct smaps *out)
{
	*out = (struct smaps){ 0 };
	return smaps_visit(file, pagemap_fd, add_up, out);
}

int smaps_read(int thread_fd, struct smaps *out)
{
	/* One read() keeps the lock until its buffer is full. This is less than one mapping's text. */
	char buffer[512];
	SCOPED_FILE *file = file_open(thread_fd, "smaps");
	if (!file)
		return -errno;
	setvbuf(file, buffer, _IOFBF, sizeof buffer);
	SCOPED_FD pagemap_fd = openat(thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	return smaps_parse(file, pagemap_fd, out);
}

int64_t smaps_total(const struct smaps *smaps, enum smaps_measure measure)
{
	int64_t total = 0;
	for (int kind = 0; kind < MAPPING_KIND_COUNT; kind++)
		total += smaps->bytes[kind][measure];
	return total;
}
