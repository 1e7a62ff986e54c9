/* How large the store and its parts may grow. No I/O. */
#pragma once

#include <stdint.h>

struct disk_space {
	int64_t total_bytes, free_bytes;
};

struct budget {
	int64_t total_bytes;
	int64_t segment_bytes; /* the active segment is sealed at this size */
	int64_t log_bytes;     /* of its write-ahead log */
	int64_t ledger_bytes;
};

/* The configured cap, or less where the disk is short. `held_bytes` is the most that the store has held:
 * other users of the disk can stop its growth, but they cannot make it give up its history. */
struct budget budget_make(int64_t max_bytes, int64_t used_bytes, int64_t held_bytes, struct disk_space disk);
