/* A sample as rows, ready for the ring. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/sample.h"

enum frame_kind {
	FRAME_CHANGES, /* only the processes, cgroups and devices that changed */
	FRAME_KEY,     /* the values of all */
	FRAME_OPENING, /* their names too: it depends on no earlier frame, so a segment can begin with it */
};

struct frame {
	enum frame_kind kind;
	int64_t seq, clock_ms;
	bool is_urgent; /* the host may not survive: it is to reach the disk at once */
	struct buffer rows;
};

/* Decides when a keyframe is due, and numbers the rows of process_rest. Start from { 0 }. */
struct framer {
	int64_t frames_since_key, rows_since_key;
	int64_t last_rest;
};

/* The caller frees the rows. */
struct frame frame_make(struct framer *framer, const struct sample *sample, bool opening);
