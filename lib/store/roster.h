/* The processes, the cgroups or one kind of devices of a segment, brought forward from frame to frame. */
#pragma once

#include "lib/model/sample.h"
#include "lib/store/columns.h"

/* The last is followed by the other kinds of device, in their order. */
enum roster_kind { ROSTER_OF_PROCESSES, ROSTER_OF_CGROUPS, ROSTER_OF_DEVICES };

struct roster_member {
	struct subject *subject; /* the start of a struct process, cgroup or device */
	int64_t *values;         /* of a device, by the fields of its class */
	int64_t last_seq;
};

struct roster_member_list {
	struct roster_member *items; /* by id */
	size_t count, capacity;
};

/* Start from { 0 }. */
struct roster {
	enum roster_kind kind;
	int state_column; /* of `values`, or 0 */
	bool only_memory; /* set before opening, to read only anonymous and swapped memory */
	sqlite3_stmt *values, *keys, *one_row, *labels;
	struct column_map columns;
	struct roster_member_list present, spare;
	bool membership_changed;
};

/* `pid` and `name` are those of struct replay_filter. Chosen ids are left in the table chosen_process or
 * chosen_cgroup; without a filter there is none. -ENODATA for devices in a segment from before they were
 * recorded. */
int roster_open(struct roster *roster, sqlite3 *db, enum roster_kind kind, pid_t pid, const char *name,
                struct error *err);
void roster_close(struct roster *roster);
int roster_advance(struct roster *roster, int64_t seq, bool is_keyframe, struct error *err);
/* The same for all frames from `first_seq` to `seq` at once, of which only the first may be a keyframe. */
int roster_leap(struct roster *roster, int64_t first_seq, int64_t seq, bool is_keyframe, struct error *err);
/* The names of one member, without values, for the caller to free. 1 if found, else 0 or a
 * failure. */
int roster_load(struct roster *roster, int64_t id, struct roster_member *out, struct error *err);
