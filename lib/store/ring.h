/* Writes frames into rotating segments, has them thinned, and unlinks the oldest files by size and by age. */
#pragma once

#include "lib/store/budget.h"
#include "lib/store/directory.h"
#include "lib/store/frame.h"
#include "lib/store/inventory.h"

struct ring;

struct ring_limits {
	int64_t max_bytes, max_age_ms;
};

struct boot {
	char id[40];
	int64_t uptime_ms;
};

/* Where a new run of the agent takes up the recording. The store's clock is the time since boot plus the
 * offset. It adds up the host's uptimes, so that no step of the wall clock can expire history or bend a
 * trend. */
struct ring_position {
	int64_t seq, clock_offset_ms;
};

/* Sets damaged segments aside. A newer format gives -EPROTO, and nothing is touched. */
int ring_open(const struct store *store, const struct boot *boot, struct ring **out,
              struct ring_position *position, struct error *err);
/* Seals the active segment. Accepts NULL. */
void ring_close(struct ring *ring);

/* False if somebody else has removed or cut a file of the active segment, or added a segment. */
bool ring_is_intact(struct ring *ring);
/* Closes the active segment and forgets the others, as the directory is no longer the agent's. */
void ring_suspend(struct ring *ring);
/* Takes up the segments that are there now, and keeps the store's clock. Frames must then have a higher seq
 * than `*last_seq`. */
int ring_reopen(struct ring *ring, int64_t uptime_ms, int64_t *last_seq, struct error *err);

/* A frame that fails is lost, and so is every later one until an opening frame (-EAGAIN). */
int ring_write(struct ring *ring, const struct frame *frame, struct ring_limits limits, struct error *err);
/* The limits or another file of the store have changed. */
void ring_remeasure(struct ring *ring);
/* After a failure, and when the active segment is full. */
bool ring_wants_opening(const struct ring *ring);

/* Gives whether segments are due to be thinned. If so, it makes room for the new file, and keeps that until
 * it is told how the thinning ended. After a failure it waits for the next segment. */
bool ring_begin_thinning(struct ring *ring, struct ring_limits limits, struct thinning_order *out);
void ring_end_thinning(struct ring *ring, int code, struct segment_range made);

/* As of the last write. */
struct budget ring_budget(const struct ring *ring);
int64_t ring_used_bytes(const struct ring *ring);
