/* Which quantities a subject has, and their values in one sample. */
#pragma once

#include "lib/history/types.h"

enum { MAX_TRACKS = 96, MAX_MEMBER_FIELDS = 48 /* stored ones, of any kind but the host */ };

/* Those of a process or a service that follow the stored ones. */
enum { TRACK_PRIVATE = PROCESS_FIELD_COUNT, TRACK_NATIVE, TRACK_LARGEST, TRACK_PROCESSES, PROCESS_TRACKS };

/* The stored fields. They come first among the tracks. */
const struct field_table *tracks_stored(enum history_kind kind);
size_t tracks_count(enum history_kind kind);
const struct field *tracks_field(enum history_kind kind, size_t index);
/* All of the tracks of one process, cgroup, device or host, with counters as totals. */
void tracks_values(enum history_kind kind, const int64_t *stored, int64_t *out);

/* The bytes that can grow: anonymous and swapped memory, or a file system's used space. Else UNKNOWN. */
bool tracks_have_level(enum history_kind kind);
int64_t tracks_level(enum history_kind kind, const int64_t *values);
/* Its track, or -1. */
int tracks_level_index(enum history_kind kind);
/* Of a file system. NaN if unknown. */
double tracks_fullness(const int64_t *values);

/* Adds one process, cgroup, device or host to `totals`, which start as NaN. `before` holds its values of
 * `seconds` ago, or is NULL. */
void tracks_add(enum history_kind kind, const int64_t *values, const int64_t *before, double seconds,
                double *totals);
