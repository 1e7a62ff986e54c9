#include "lib/store/budget.h"

#include "lib/base/units.h"

#include <sys/param.h>

struct budget budget_make(int64_t max_bytes, int64_t used_bytes, int64_t held_bytes, struct disk_space disk)
{
	/* docs/store.md states these shares. */
	int64_t left_free = MIN(disk.total_bytes / 10, 256 * MIB);
	int64_t always_taken = MIN(disk.total_bytes / 8, 64 * MIB);
	int64_t affordable = MAX(used_bytes + disk.free_bytes - left_free, MAX(held_bytes, always_taken));
	int64_t total = MIN(max_bytes, affordable);
	return (struct budget){
		.total_bytes = total,
		.segment_bytes = MIN(total / 16, 64 * MIB),
		.log_bytes = MIN(total / 32, 4 * MIB),
		.ledger_bytes = MIN(total / 8, 64 * MIB),
	};
}
