/* Finds who has rows in a thinned stretch, and each one's peak. */
#pragma once

#include "lib/history/tally_reader.h"

enum {
	TOTAL_ID,
	TOTAL_PEAK,
	TOTAL_CPU,
	TOTAL_WAIT,
	TOTAL_IO,
	TOTAL_FIRST_SEQ,
	TOTAL_ROW_SEQ,
	TOTAL_LAST_SEQ
};
#define SELECT_TOTALS \
	"SELECT id, peak_bytes, cpu_us, wait_us, io_bytes, first_seq, row_seq, last_seq FROM total WHERE " \
	"kind = %d "

/* Reads every row between the two samples. */
int thinned_scan(struct tally_reader *reader, enum history_kind kind, int64_t first_seq, int64_t last_seq,
                 struct sightings *out, struct error *err);
/* From `first_seq` to the end of the stretch. For a whole file it reads the totals instead, and leaves out
 * the processes that came and went and cannot rank. Without `needs_rows` it also leaves out those that stay
 * throughout, after noting their peaks. */
int thinned_list(struct tally_reader *reader, enum history_kind kind, int64_t first_seq, bool needs_rows,
                 struct sightings *out, struct error *err);
/* The last one at or before the start of the stretch. */
int thinned_find_keyframe(struct tally_reader *reader, int64_t *out, struct error *err);
