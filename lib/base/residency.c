#include "lib/base/residency.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/page_sample.h"
#include "lib/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

/* smaps takes up to 35 ms for each GiB that is resident, and 10 µs for each mapping. */
#define MAX_COUNTED_MAPPING_BYTES (128 * MIB)
#define MAX_COUNTED_BYTES GIB
enum { MAX_COUNTED_MAPPINGS = 2000 };

enum {
	MOST_WINDOWS = 2048, /* for each kind of mapping */
	LEAST_FLAGS = 64,    /* with fewer, the sample has missed the pages of a sparse mapping */
};

/* The kernel's own counters, which cost nothing to read. */
enum total { TOTAL_ANONYMOUS, TOTAL_FILE, TOTAL_SWAP, TOTAL_TABLES, TOTAL_COUNT };
static const struct key total_keys[] = {
	{ "RssAnon", TOTAL_ANONYMOUS }, { "RssFile", TOTAL_FILE }, { "RssShmem", TOTAL_FILE },
	{ "VmSwap", TOTAL_SWAP },       { "VmPTE", TOTAL_TABLES }, { NULL, 0 },
};

struct range {
	uint64_t start, end;
	enum mapping_kind kind;
};

struct ranges {
	struct range *items; /* neighbours of one kind are joined */
	size_t count, capacity;
	size_t mappings;
	int64_t largest_bytes; /* of the mappings that can be used */
	uint64_t mapped[MAPPING_KIND_COUNT], writable[MAPPING_KIND_COUNT];
};

static void ranges_release(struct ranges *ranges)
{
	free(ranges->items);
}

static void add_range(void *context, const struct mapping *mapping, enum mapping_kind kind,
                      const int64_t *bytes)
{
	struct ranges *ranges = context;
	struct range *last = ranges->count ? &ranges->items[ranges->count - 1] : NULL;
	uint64_t start = last ? MAX(mapping->start, last->end) : mapping->start;
	/* The upper half is the kernel's, and holds only [vsyscall]. */
	if (start >= mapping->end || mapping->end > UINT64_C(1) << 57)
		return;
	ranges->mappings++;
	ranges->mapped[kind] += mapping->end - start;
	ranges->writable[kind] += mapping->writable ? mapping->end - start : 0;
	if (kind != MAPPING_RESERVED)
		ranges->largest_bytes = MAX(ranges->largest_bytes, bytes[SMAPS_MAPPED]);
	if (last && last->kind == kind && last->end == start)
		last->end = mapping->end;
	else
		*ARRAY_PUSH(ranges) = (struct range){ start, mapping->end, kind };
}

static bool is_quick_to_count(const struct ranges *ranges, const int64_t *totals)
{
	int64_t used = totals[TOTAL_ANONYMOUS] + totals[TOTAL_FILE] + totals[TOTAL_SWAP];
	/* Empty page table entries are walked too. A byte of tables takes at most as long as 64 bytes of
	 * memory. */
	used = MAX(used, MIN(totals[TOTAL_TABLES], GIB) * 64);
	return MIN(used, ranges->largest_bytes) <= MAX_COUNTED_MAPPING_BYTES && used <= MAX_COUNTED_BYTES &&
	       ranges->mappings <= MAX_COUNTED_MAPPINGS;
}

static int64_t share_of(int64_t whole, int64_t part, int64_t all)
{
	return all ? (int64_t)((double)whole * (double)part / (double)all) : 0;
}

/* The kind with the most room for private pages has the coarsest sample. */
static enum mapping_kind largest_private_kind(const struct ranges *ranges)
{
	enum mapping_kind largest = MAPPING_ANONYMOUS;
	for (enum mapping_kind kind = 0; kind < MAPPING_KIND_COUNT; kind++)
		if (kind != MAPPING_SHARED && ranges->writable[kind] > ranges->writable[largest])
			largest = kind;
	return largest;
}

/* Gives one kind what the others leave of a known total. That is exact if it is the only large one. */
static void assign_remainder(struct smaps *smaps, enum smaps_measure measure, enum mapping_kind kind,
                             int64_t total)
{
	int64_t *bytes = smaps->bytes[kind];
	int64_t rest = total - (smaps_total(smaps, measure) - bytes[measure]);
	bytes[measure] = MAX(0, MIN(rest, bytes[SMAPS_MAPPED]));
}

static void estimate_sizes(const struct ranges *ranges, const struct page_sample *samples,
                           const int64_t *totals, struct smaps *smaps)
{
	for (enum mapping_kind kind = 0; kind < MAPPING_KIND_COUNT; kind++) {
		const struct page_counts *counts = &samples[kind].counts;
		int64_t *bytes = smaps->bytes[kind], mapped = (int64_t)ranges->mapped[kind];
		bytes[SMAPS_MAPPED] = mapped;
		bytes[SMAPS_ANONYMOUS] = share_of(mapped, counts->anonymous, counts->seen);
		bytes[SMAPS_SWAP] = share_of(mapped, counts->swapped, counts->seen);
		/* So far only the pages of files. */
		bytes[SMAPS_RESIDENT] = share_of(mapped, counts->resident - counts->anonymous, counts->seen);
	}
	bool shares_more = ranges->mapped[MAPPING_SHARED] > ranges->mapped[MAPPING_FILE];
	assign_remainder(smaps, SMAPS_RESIDENT, shares_more ? MAPPING_SHARED : MAPPING_FILE,
	                 totals[TOTAL_FILE]);
	assign_remainder(smaps, SMAPS_ANONYMOUS, largest_private_kind(ranges), totals[TOTAL_ANONYMOUS]);
	assign_remainder(smaps, SMAPS_SWAP, largest_private_kind(ranges), totals[TOTAL_SWAP]);
	for (enum mapping_kind kind = 0; kind < MAPPING_KIND_COUNT; kind++)
		smaps->bytes[kind][SMAPS_RESIDENT] += smaps->bytes[kind][SMAPS_ANONYMOUS];
}

static void estimate_flags(const struct page_sample *samples, struct residency *residency)
{
	int64_t missed = 0;
	for (enum mapping_kind kind = 0; kind < MAPPING_KIND_COUNT; kind++) {
		const struct page_counts *counts = &samples[kind].counts;
		int64_t *bytes = residency->smaps.bytes[kind], anonymous = bytes[SMAPS_ANONYMOUS];
		if (counts->flagged < (samples[kind].level ? LEAST_FLAGS : 1)) {
			missed += anonymous;
			continue;
		}
		bytes[SMAPS_LAZY_FREE] = share_of(anonymous, counts->freed, counts->flagged);
		bytes[SMAPS_HUGE_PAGES] = share_of(anonymous, counts->huge, counts->flagged);
		int64_t cell_bytes = ((int64_t)getpagesize() * WINDOW_PAGES) << samples[kind].level;
		if (counts->freed)
			residency->resolution_bytes = MAX(residency->resolution_bytes, cell_bytes);
	}
	residency->knows_flags = missed <= smaps_total(&residency->smaps, SMAPS_ANONYMOUS) / 8;
}

static int estimate(int proc_fd, int thread_fd, const struct ranges *ranges, const int64_t *totals,
                    struct residency *out)
{
	SCOPED_FD pagemap_fd = openat(thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	if (pagemap_fd < 0)
		return -errno;
	SCOPED_FD flags_fd = openat(proc_fd, "kpageflags", O_RDONLY | O_CLOEXEC);
	struct page_sample samples[MAPPING_KIND_COUNT];
	for (enum mapping_kind kind = 0; kind < MAPPING_KIND_COUNT; kind++)
		samples[kind] = (struct page_sample){ pagemap_fd, flags_fd,
			                              page_sample_level(ranges->mapped[kind], MOST_WINDOWS) };
	for (const struct range *range = ranges->items; range < ranges->items + ranges->count; range++) {
		int code = page_sample_add(&samples[range->kind], range->start, range->end);
		if (code < 0)
			return code;
	}
	/* An exit or an exec meanwhile has made the rest of the pages look absent. */
	uint64_t entry;
	if (pread(pagemap_fd, &entry, sizeof entry, 0) != sizeof entry)
		return -ESRCH;
	out->is_estimate = true;
	estimate_sizes(ranges, samples, totals, &out->smaps);
	estimate_flags(samples, out);
	return 0;
}

int residency_measure(int proc_fd, int thread_fd, struct residency *out)
{
	*out = (struct residency){ .knows_flags = true };
	__attribute__((cleanup(ranges_release))) struct ranges ranges = { 0 };
	int64_t totals[TOTAL_COUNT] = { 0 };
	SCOPED_FD pagemap_fd = openat(thread_fd, "pagemap", O_RDONLY | O_CLOEXEC);
	SCOPED_FILE *maps = file_open(thread_fd, "maps");
	int code = maps ? smaps_visit(maps, pagemap_fd, add_range, &ranges) : -errno;
	if (code == 0)
		code = keyed_read(thread_fd, "status", total_keys, totals);
	if (code < 0)
		return code;
	return is_quick_to_count(&ranges, totals) ? smaps_read(thread_fd, &out->smaps)
	                                          : estimate(proc_fd, thread_fd, &ranges, totals, out);
}
