/* The view process_sample is made of two tables. Most changes of a process touch only a few fields, which
 * have a narrow row in process_change. The others are in process_rest, and are written only when they change.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/model/fields.h"

/* These append the SQL for the columns of a table, after its key, and for the view. */
void packing_define_change(struct buffer *sql);
void packing_define_rest(struct buffer *sql);
void packing_define_view(struct buffer *sql);

/* What the field is divided by in process_change; 0 if it is in process_rest. */
int64_t packing_step(enum process_field field);
