/* Whether a process's growth may be memory that it has freed with MADV_FREE, where only an upper bound of
 * that is known. The bound includes pages that are in use again, so subtracting it could hide a leak. */
#pragma once

#include "lib/base/residency.h"

struct lazy_reading {
	int64_t private_bytes;
	int64_t bound_bytes; /* 0 where the amount is known, or nothing is */
	int64_t resolution_bytes;
};

/* Starts as { 0 }. */
struct lazy_doubt {
	bool stands;               /* the growth may be such memory */
	struct lazy_reading since; /* the reading that the next growth is measured from */
};

struct lazy_reading lazy_reading_of(const struct residency *residency);
void lazy_doubt_update(struct lazy_doubt *doubt, struct lazy_reading reading, int64_t min_growth_bytes);
