#include "lib/store/roster.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"
#include "lib/store/schema.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Up to this many chosen ids are looked up one by one; with more, each frame is scanned. Of some more, only
 * those that are alive are looked up, if they are few. */
enum { FEW_CHOSEN = 32, SOME_CHOSEN = 256 };

/* The table of names, and what the chosen ids are called after. */
static const char *table_of(enum roster_kind kind)
{
	return kind == ROSTER_OF_PROCESSES ? "process" : kind == ROSTER_OF_CGROUPS ? "cgroup" : "device";
}

static const struct field_table *fields_of(enum roster_kind kind)
{
	return kind == ROSTER_OF_PROCESSES ? &process_fields
	       : kind == ROSTER_OF_CGROUPS ? &cgroup_fields
	                                   : &device_classes[kind - ROSTER_OF_DEVICES].fields;
}

/* Gives how many were chosen. */
static int choose(sqlite3 *db, enum roster_kind kind, pid_t pid, const char *name, struct error *err)
{
	SCOPED_STATEMENT *insert = NULL;
	const char *subject = fields_of(kind)->subject;
	const char *condition =
		kind == ROSTER_OF_PROCESSES
			? "?1 IN (0, pid) AND (name GLOB ?2 OR program GLOB ?2 OR service GLOB ?2)"
		: kind == ROSTER_OF_CGROUPS ? "path GLOB ?2"
					    : "kind = ?3 AND (name GLOB ?2 OR label GLOB ?2)";
	int code = sql_run(db, err, "CREATE TEMP TABLE chosen_%s (id INTEGER PRIMARY KEY)", subject);
	if (code == 0)
		code = sql_prepare(db, &insert, err, "INSERT INTO chosen_%s SELECT id FROM %s WHERE %s",
		                   subject, table_of(kind), condition);
	if (code < 0)
		return code;
	sqlite3_bind_int(insert, 1, pid);
	sqlite3_bind_text(insert, 2, name ? name : "*", -1, SQLITE_STATIC);
	if (kind >= ROSTER_OF_DEVICES)
		sqlite3_bind_text(insert, 3, subject, -1, SQLITE_STATIC);
	code = sql_step(insert, err);
	return code < 0 ? code : sqlite3_changes(db);
}

/* Leaves the statement NULL if many of the chosen are alive at the end, and so probably all along. */
static int prepare_for_living(struct roster *roster, sqlite3 *db, const char *columns, struct error *err)
{
	int64_t living = 0;
	int code = sql_run(db, err,
	                   "CREATE TEMP TABLE life (id INTEGER PRIMARY KEY, last_seq INTEGER); "
	                   "INSERT INTO life SELECT id, last_seq FROM process WHERE id IN chosen_process");
	if (code == 0)
		code = sql_numbers(db, &living, 1, err,
		                   "SELECT count(*) FROM life WHERE ifnull(last_seq >= (SELECT max(seq) FROM "
		                   "sample), 1)");
	if (code < 0 || living > FEW_CHOSEN)
		return code;
	/* The columns must be those of `one_row`, which shares their map. */
	return sql_prepare(
		db, &roster->values, err,
		"SELECT life.id, %s FROM life CROSS JOIN process_sample USING (id) WHERE seq = ?1 "
		"AND ifnull(last_seq >= ?1, 1) "
		"AND life.id <= (SELECT max(id) FROM process_sample WHERE seq = ?1) ORDER BY life.id",
		roster->only_memory ? columns : "process_sample.*");
}

/* An older recording lacks some of the columns. */
static char *process_labels(sqlite3 *db)
{
#define AS_NAME(name) #name,
	static const char *const texts[] = { IDENTITY_TEXTS(AS_NAME) };
	struct buffer labels = { 0 };
	buffer_puts(&labels, "name, pid, ppid, uid, start_ticks, started_ms");
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		int code = sqlite3_table_column_metadata(db, NULL, "process", texts[i], NULL, NULL, NULL,
		                                         NULL, NULL);
		buffer_printf(&labels, ", %s", code == SQLITE_ERROR ? "NULL" : texts[i]);
	}
	return buffer_take(&labels);
}

int roster_open(struct roster *roster, sqlite3 *db, enum roster_kind kind, pid_t pid, const char *name,
                struct error *err)
{
	const char *table = table_of(kind), *subject = fields_of(kind)->subject;
	if (kind >= ROSTER_OF_DEVICES && !schema_has_table(db, TABLE_DEVICE))
		return error_set(err, -ENODATA, "it has no devices");
	roster->kind = kind;
	roster->membership_changed = true;
	char condition[128] = "";
	int chosen = pid || name ? choose(db, kind, pid, name, err) : 0;
	if (chosen < 0)
		return chosen;
	if (pid || name) {
		/* The plus keeps SQLite from using the index. */
		snprintf(condition, sizeof condition, "AND %sid IN chosen_%s", chosen > FEW_CHOSEN ? "+" : "",
		         subject);
	} else if (kind >= ROSTER_OF_DEVICES) {
		snprintf(condition, sizeof condition,
		         "AND (SELECT kind FROM device WHERE id = device_sample.id) = '%s'", subject);
	}
	const char *columns = roster->only_memory ? "anon_bytes, swap_bytes" : "*";
	int code = kind == ROSTER_OF_PROCESSES && chosen > FEW_CHOSEN && chosen <= SOME_CHOSEN
	                   ? prepare_for_living(roster, db, columns, err)
	                   : 0;
	if (code == 0 && !roster->values)
		code = sql_prepare(db, &roster->values, err,
		                   "SELECT id, %s FROM %s_sample WHERE seq = ? %s ORDER BY id", columns,
		                   table, condition);
	if (code == 0)
		code = sql_prepare(
			db, &roster->keys, err,
			"SELECT seq, id FROM %s_sample WHERE seq BETWEEN ? AND ? %s ORDER BY seq, id", table,
			condition);
	if (code == 0)
		code = sql_prepare(db, &roster->one_row, err,
		                   "SELECT id, %s FROM %s_sample WHERE seq = ? AND id = ?", columns, table);
	if (code < 0)
		return code;
	column_map_init(&roster->columns, fields_of(kind), roster->values);
	for (int column = 0; kind == ROSTER_OF_PROCESSES && column < roster->columns.count; column++)
		if (text_equal(sqlite3_column_name(roster->values, column), "state"))
			roster->state_column = column;
	SCOPED char *labels = kind == ROSTER_OF_PROCESSES
	                              ? process_labels(db)
	                              : xstrdup(kind == ROSTER_OF_CGROUPS ? "path" : "name, type, label");
	return sql_prepare(db, &roster->labels, err, "SELECT last_seq, %s FROM %s WHERE id = ?", labels,
	                   table);
}

static struct process *read_process(int64_t id, const char *name, sqlite3_stmt *row)
{
	struct process *process = process_new(id);
	int column = 2;
	snprintf(process->name, sizeof process->name, "%s", name);
	process->pid = sqlite3_column_int(row, column++);
	process->ppid = sqlite3_column_int(row, column++);
	process->uid = (uid_t)sqlite3_column_int64(row, column++);
	process->start_ticks = sqlite3_column_int64(row, column++);
	process->started_ms = sqlite3_column_int64(row, column++);
	struct identity identity = { 0 };
#define READ_TEXT(member) identity.member = sql_column_text(row, column++);
	IDENTITY_TEXTS(READ_TEXT)
	process->identity = identity.service ? identity_copy(&identity) : NULL;
	return process;
}

int roster_load(struct roster *roster, int64_t id, struct roster_member *out, struct error *err)
{
	sqlite3_stmt *row = roster->labels;
	sqlite3_bind_int64(row, 1, id);
	int code = sql_step(row, err);
	if (code <= 0)
		return code;
	const char *name = sql_column_text(row, 1) ? sql_column_text(row, 1) : "";
	if (roster->kind >= ROSTER_OF_DEVICES) {
		struct device *device =
			device_new(id, (enum device_kind)(roster->kind - ROSTER_OF_DEVICES), name);
		device_describe(device, sql_column_text(row, 2), sql_column_text(row, 3));
		*out = (struct roster_member){ &device->subject,
			                       &device->value[device_classes[device->kind].first] };
	} else if (roster->kind == ROSTER_OF_CGROUPS) {
		struct cgroup *cgroup = cgroup_new(id, name);
		*out = (struct roster_member){ &cgroup->subject, cgroup->value };
	} else {
		struct process *process = read_process(id, name, row);
		*out = (struct roster_member){ &process->subject, process->value };
	}
	out->last_seq = sql_column_number(row, 0) == UNKNOWN ? INT64_MAX : sql_column_number(row, 0);
	sqlite3_reset(row);
	return 1;
}

static void dismiss(struct roster *roster, struct roster_member member)
{
	if (roster->kind >= ROSTER_OF_DEVICES)
		device_free((struct device *)member.subject);
	else if (roster->kind == ROSTER_OF_CGROUPS)
		cgroup_release((struct cgroup *)member.subject);
	else
		process_free((struct process *)member.subject);
	roster->membership_changed = true;
}

/* A member without a row in this frame is unchanged, unless it has left. A keyframe has a row for all. */
static void carry_over(struct roster *roster, struct roster_member member, int64_t seq, bool is_keyframe)
{
	if (is_keyframe || member.last_seq < seq)
		dismiss(roster, member);
	else
		*ARRAY_PUSH(&roster->present) = member;
}

/* The rows of one or more frames are merged into the members, both by id. */
struct roster_merge {
	struct roster_member_list before;
	size_t old; /* the first of those that has not been dealt with */
	int64_t seq;
	bool is_keyframe;
};

static struct roster_merge merge_begin(struct roster *roster, int64_t seq, bool is_keyframe)
{
	struct roster_merge merge = { roster->present, 0, seq, is_keyframe };
	roster->present = roster->spare;
	roster->present.count = 0;
	return merge;
}

static int merge_row(struct roster *roster, struct roster_merge *merge, sqlite3_stmt *row, struct error *err)
{
	const struct roster_member_list *before = &merge->before;
	int64_t id = sqlite3_column_int64(row, 0);
	while (merge->old < before->count && before->items[merge->old].subject->id < id)
		carry_over(roster, before->items[merge->old++], merge->seq, merge->is_keyframe);
	struct roster_member member;
	if (merge->old < before->count && before->items[merge->old].subject->id == id) {
		member = before->items[merge->old++];
	} else {
		int code = roster_load(roster, id, &member, err);
		if (code <= 0)
			return code;
		roster->membership_changed = true;
	}
	column_map_read(&roster->columns, row, member.values);
	if (roster->state_column)
		((struct process *)member.subject)->state =
			*text_or(sql_column_text(row, roster->state_column), "");
	carry_over(roster, member, merge->seq, false);
	return 0;
}

static void merge_finish(struct roster *roster, struct roster_merge *merge)
{
	while (merge->old < merge->before.count)
		carry_over(roster, merge->before.items[merge->old++], merge->seq, merge->is_keyframe);
	roster->spare = merge->before;
}

int roster_advance(struct roster *roster, int64_t seq, bool is_keyframe, struct error *err)
{
	struct roster_merge merge = merge_begin(roster, seq, is_keyframe);
	int code = 0;
	sqlite3_bind_int64(roster->values, 1, seq);
	while (code >= 0 && (code = sql_step(roster->values, err)) > 0)
		code = merge_row(roster, &merge, roster->values, err);
	merge_finish(roster, &merge);
	return code;
}

struct row_keys {
	struct row_key {
		int64_t seq, id;
	} * items; /* by id */
	size_t count, capacity;
};

/* The last row of each member. GROUP BY would sort all of the rows, though each frame is in order already. */
static int find_latest(sqlite3_stmt *keys, struct row_keys *latest, struct error *err)
{
	int code;
	size_t at = 0;
	while ((code = sql_step(keys, err)) > 0) {
		struct row_key key = { sqlite3_column_int64(keys, 0), sqlite3_column_int64(keys, 1) };
		if (at && latest->items[at].id > key.id)
			at = 0;
		while (at < latest->count && latest->items[at].id < key.id)
			at++;
		if (at == latest->count || latest->items[at].id != key.id) {
			*ARRAY_PUSH(latest) = key;
			memmove(latest->items + at + 1, latest->items + at,
			        (latest->count - at - 1) * sizeof key);
		}
		latest->items[at] = key;
	}
	return code;
}

int roster_leap(struct roster *roster, int64_t first_seq, int64_t seq, bool is_keyframe, struct error *err)
{
	if (first_seq == seq)
		return roster_advance(roster, seq, is_keyframe, err);
	struct row_keys latest = { 0 };
	sqlite3_bind_int64(roster->keys, 1, first_seq);
	sqlite3_bind_int64(roster->keys, 2, seq);
	int code = find_latest(roster->keys, &latest, err);
	struct roster_merge merge = merge_begin(roster, seq, is_keyframe);
	for (size_t i = 0; code >= 0 && i < latest.count; i++) {
		sqlite3_bind_int64(roster->one_row, 1, latest.items[i].seq);
		sqlite3_bind_int64(roster->one_row, 2, latest.items[i].id);
		code = sql_step(roster->one_row, err);
		if (code > 0)
			code = merge_row(roster, &merge, roster->one_row, err);
		sqlite3_reset(roster->one_row);
	}
	merge_finish(roster, &merge);
	free(latest.items);
	return code;
}

void roster_close(struct roster *roster)
{
	for (size_t i = 0; i < roster->present.count; i++)
		dismiss(roster, roster->present.items[i]);
	free(roster->present.items);
	free(roster->spare.items);
	statement_release(&roster->values);
	statement_release(&roster->keys);
	statement_release(&roster->one_row);
	statement_release(&roster->labels);
	*roster = (struct roster){ 0 };
}
