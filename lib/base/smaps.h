/* /proc/PID/smaps, added up by kind of mapping. The kernel holds the process's memory-map lock while it
 * counts a mapping, however large, so most callers want residency.h instead. */
#pragma once

#include "lib/base/maps.h"

#include <stdio.h>

enum smaps_measure {
	SMAPS_MAPPED, /* address space, which is all that /proc/PID/maps gives */
	SMAPS_RESIDENT,
	SMAPS_REFERENCED,
	SMAPS_ANONYMOUS,
	SMAPS_SWAP,
	SMAPS_LAZY_FREE, /* given up with MADV_FREE, and still counted as anonymous */
	SMAPS_HUGE_PAGES,
	SMAPS_MEASURE_COUNT
};

struct smaps {
	int64_t bytes[MAPPING_KIND_COUNT][SMAPS_MEASURE_COUNT];
};

/* `bytes` has SMAPS_MEASURE_COUNT items. */
typedef void smaps_visitor(void *context, const struct mapping *mapping, enum mapping_kind kind,
                           const int64_t *bytes);

/* Each takes smaps or maps, and gives -ESRCH if there are no mappings, as after an exit. Without
 * the pagemap, which may be -1, some stacks pass for other anonymous memory. */
int smaps_visit(FILE *file, int pagemap_fd, smaps_visitor *visit, void *context);
int smaps_parse(FILE *file, int pagemap_fd, struct smaps *out);
/* Reads the smaps in a thread's directory. */
int smaps_read(int thread_fd, struct smaps *out);
int64_t smaps_total(const struct smaps *smaps, enum smaps_measure measure);
