/* Follows every subject through the samples that are being thinned, and makes the rows that stand for them.
 * No I/O. */
#pragma once

#include "lib/history/ranges.h"
#include "lib/history/tracks.h"

/* Bounds on what a process that came and went has to offer a ranking. */
struct exit_figures {
	int64_t cpu_us, wait_us, io_bytes;
};

struct digested {
	enum history_kind kind;
	int64_t id, last_seq; /* INT64_MAX while no end is known */
	pid_t pid;
	int64_t start_ticks;
	struct service_sum *services[2]; /* its whole service, and its program's part; either may be NULL */
	char state;
	int64_t seen_seq; /* of its last row in the source */

	bool is_changed;  /* since the last sample that was kept */
	bool is_old;      /* it was there before the file */
	bool is_idle;     /* since then */
	bool is_born;     /* within the file, so that its counters began at 0 */
	bool has_figures; /* it has exited too */
	struct exit_figures figures;
	int64_t first_seq, row_seq; /* of its rows in the thinned file */
	int64_t peak_bytes, exit_peak, mapped_bytes;
	int64_t *last_living; /* the tracks before it gave up its memory, or its last process; or NULL */
	struct stored_rest rest;
	struct ranges ranges;
	int64_t values[]; /* by track */
};

struct digested_list {
	struct digested **items; /* by id */
	size_t count, capacity;
};

/* A service is the sum of its processes. Its counters add up what they rose by since the file began. */
struct service_sum {
	struct digested *subject;
	bool is_changed, lost_largest;
	int64_t start_sample; /* of the last start that got a row; one between two kept samples is enough */
	int64_t last_running_seq; /* that of its `last_living` */
	int known[PROCESS_TRACKS];
	int64_t sums[PROCESS_TRACKS];
};

enum digest_list { DIGEST_PROCESSES, DIGEST_CGROUPS, DIGEST_DEVICES, DIGEST_LIST_COUNT };

struct digest {
	struct digested *host;
	struct digested_list present[DIGEST_LIST_COUNT];
	struct digested_list departed; /* processes, with this sample */
	struct service_sum *services;  /* that with the id -1 comes first */
	size_t service_count;
	int64_t sample, seq; /* the count of samples is 0 while they come before the file */
	int64_t seq_before;
	int64_t first_sample;       /* after the last that was kept */
	double seconds;             /* since the sample before */
	int64_t next_departure_seq; /* none of the present has gone before it */
	int64_t last_rest;
	struct buffer rows; /* for the caller to write and to clear */
};

void digest_init(struct digest *digest, size_t service_count);
void digest_free(struct digest *digest);

/* Each sample takes these steps, in this order. */

/* Gives whether somebody was there for the last time in the sample before. */
bool digest_begin_sample(struct digest *digest, int64_t seq, double seconds, bool is_in_file);
/* The caller fills in who it is, and then has it arrive at that place in its list. */
struct digested *digested_new(enum history_kind kind, int64_t id);
void digest_arrive(struct digest *digest, enum digest_list list, size_t place, struct digested *subject,
                   bool has_just_started);
/* `values` are the stored fields. Gives whether it is the first row of one that has come within the file. */
bool digest_take_row(struct digest *digest, struct digested *subject, const int64_t *values);
/* For one that a keyframe lacks. */
void digest_dismiss(struct digest *digest, enum digest_list list, size_t place, int64_t last_seq);
/* `values` are the fields of a process, as far as the kernel reported them. */
void digest_take_exit(struct digest *digest, int64_t id, const int64_t *values);
void digest_end_sample(struct digest *digest);

/* Adds the rows of those that have changed since the last sample that was kept, or of all for the first. It
 * stops once the rows are large, and is called again with the same `*cursor`, from 0, until it gives true. */
bool digest_keep_sample(struct digest *digest, size_t *cursor);
/* Adds the totals of those that are still there. */
void digest_finish(struct digest *digest);
