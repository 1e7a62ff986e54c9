/* The view process_sample is made of two tables. Most changes of a process touch only a few fields, which
 * have a narrow row in process_change. The others are in process_rest, and are written only when they change.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/sample.h"

/* These append the SQL for the columns of a table, after its key, and for the view. */
void packing_define_change(struct buffer *sql);
void packing_define_rest(struct buffer *sql);
void packing_define_view(struct buffer *sql);

/* Adds a row of process_sample. `rest` is kept for each process, and must be { 0 } for its first row in a
 * file. `last_number` is kept for all of them. */
void packing_put(struct buffer *rows, int64_t seq, int64_t id, char state, const int64_t *values,
                 struct stored_rest *rest, int64_t *last_number);
