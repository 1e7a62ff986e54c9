/* Each node is given to one holder, but other roots may reach it too. */
#pragma once

#include "samplers/graph/snapshot.h"

struct sharing {
	double bytes;
	struct holder main_rival; /* the one that reaches most; valid only if `bytes` is above 0 */
};

/* What roots of other families reach of this holder's family. Less likely kinds of root are ignored. */
struct sharing sharing_find(struct heap_snapshot *snapshot, const struct holder *holder);
