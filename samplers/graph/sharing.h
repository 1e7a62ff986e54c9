/* Each node is given to one holder, but other roots may reach it too. */
#pragma once

#include "samplers/graph/snapshot.h"

struct sharing {
	double bytes;
	struct holder main_rival; /* the one that reaches most; valid only if `bytes` is above 0 */
};

/* What roots of other families reach of this holder's family. Less likely kinds of root are ignored. */
struct sharing sharing_find(struct heap_snapshot *snapshot, const struct holder *holder);
/* Of a row of the holder, the bytes in structures that a rival reaches and that hang on a field of one entry
 * of a container. A word that was never written looks like that. */
double sharing_borrowed_bytes(struct heap_snapshot *snapshot, const struct holder *holder, uint64_t key);
