/* Which quantities a subject has, and their values in one sample. */
#pragma once

#include "lib/history/types.h"

enum { MAX_TRACKS = 96, MAX_MEMBER_FIELDS = 48 /* stored ones, of any kind but the host */ };

/* The stored fields. They come first among the tracks. */
const struct field_table *tracks_stored(enum history_kind kind);
size_t tracks_count(enum history_kind kind);
const struct field *tracks_field(enum history_kind kind, size_t index);

/* The bytes that can grow: anonymous and swapped memory, or a file system's used space. Else UNKNOWN. */
bool tracks_have_level(enum history_kind kind);
int64_t tracks_level(enum history_kind kind, const int64_t *values);
/* Of a file system. NaN if unknown. */
double tracks_fullness(const int64_t *values);

/* Adds one process, cgroup, device or host to `totals`, which start as NaN. `before` holds its values of
 * `seconds` ago, or is NULL. */
void tracks_add(enum history_kind kind, const int64_t *values, const int64_t *before, double seconds,
                double *totals);
