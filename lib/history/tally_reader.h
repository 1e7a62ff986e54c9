/* What a tally does with one stretch, whether or not that is thinned. */
#pragma once

#include "lib/history/members.h"
#include "lib/history/stretch.h"
#include "lib/store/columns.h"

struct tally_reader {
	struct members *members;
	const struct stretch *stretch;
	sqlite3 *db;
	const char *table;           /* of the names */
	struct tally_reader *before; /* of the stretch that this one continues, or NULL */
	sqlite3_stmt *frames, *one_row, *last_row, *names;
	struct column_map row_columns;
	int64_t skipped_seq; /* the last sample that was passed over */
	bool has_frame;
};

enum { ROW_SEQ, ROW_ID };

/* The caller has set the first three members. -ENODATA if the file lacks that kind. */
int tally_reader_open(struct tally_reader *reader, struct error *err);
void tally_reader_close(struct tally_reader *reader);

/* The first sample from `*seq` on. 0 if there is none. */
int tally_find_frame(struct tally_reader *reader, int64_t *seq, int64_t *time_ms, struct error *err);
int tally_find_time(struct tally_reader *reader, int64_t seq, int64_t *time_ms, struct error *err);
/* A new member, which is in no list. NULL for one without names, or one that had gone before `seq`. */
int tally_load(struct tally_reader *reader, int64_t id, int64_t seq, struct member **out, struct error *err);
/* Learns when those that are present end, after they came from the stretch before. */
int tally_note_ends(struct tally_reader *reader, struct error *err);
void tally_take_row(struct tally_reader *reader, struct member *member, sqlite3_stmt *row);
/* Gives 1 if the row is that of a brief process. */
int tally_fetch_row(struct tally_reader *reader, struct member *member, int64_t seq, struct error *err);
bool tally_is_brief(const struct tally_reader *reader, sqlite3_stmt *row);
/* Reads the last row of one that has departed, if that may have been passed over. */
int tally_catch_up(struct tally_reader *reader, struct member *member, struct error *err);

/* What a subject has between two samples. */
struct sighting {
	int64_t id, first_seq, row_seq; /* its first and last row */
	int64_t peak_bytes;
};

struct sightings {
	struct sighting *items; /* by id */
	size_t count, capacity;
};

/* From a statement that gives seq, id and a peak, in the order of the first two. */
int sightings_gather(struct sightings *sightings, sqlite3_stmt *rows, struct error *err);
/* NULL if there is none. */
const struct sighting *sightings_find(const struct sightings *sightings, int64_t id);
void sightings_free(struct sightings *sightings);
#define SCOPED_SIGHTINGS __attribute__((cleanup(sightings_free))) struct sightings

/* Has them all present as they were in `seq`, from their last rows. */
int tally_take_latest(struct tally_reader *reader, const struct sightings *sightings, int64_t seq,
                      struct error *err);
