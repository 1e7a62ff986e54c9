#include "agent/escalation/regions.h"

static const char *const names[MAPPING_KIND_COUNT] = {
	[MAPPING_HEAP] = "the heap",
	[MAPPING_ARENA] = "malloc arenas",
	[MAPPING_ANONYMOUS] = "anonymous mappings",
	[MAPPING_STACK] = "thread stacks",
	[MAPPING_SHARED] = "shared memory",
	[MAPPING_FILE] = "private file mappings",
};

void regions_tally(const struct smaps *smaps, bool is_go, struct size_tally *tally)
{
	for (int kind = 0; kind < MAPPING_KIND_COUNT; kind++) {
		const int64_t *bytes = smaps->bytes[kind];
		int64_t used = kind == MAPPING_SHARED
		                       ? bytes[SMAPS_RESIDENT]
		                       : bytes[SMAPS_ANONYMOUS] + bytes[SMAPS_SWAP] - bytes[SMAPS_LAZY_FREE];
		if (names[kind] && bytes[SMAPS_MAPPED])
			tally_add(tally, names[is_go && kind == MAPPING_ARENA ? MAPPING_ANONYMOUS : kind],
			          used);
	}
}
