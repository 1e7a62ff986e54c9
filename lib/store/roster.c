#include "lib/store/roster.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <stdio.h>

/* Up to this many chosen ids are looked up one by one; with more, each frame is scanned. */
enum { FEW_CHOSEN = 32 };

void column_map_init(struct column_map *map, const struct field_table *fields, sqlite3_stmt *statement)
{
	int count = sqlite3_column_count(statement);
	*map = (struct column_map){ .fields = fields,
		                    .count = count < MAX_STORED_COLUMNS ? count : MAX_STORED_COLUMNS };
	for (int column = 0; column < map->count; column++) {
		map->field[column] = -1;
		for (size_t i = 0; i < fields->count; i++)
			if (text_equal(sqlite3_column_name(statement, column), fields->items[i].id))
				map->field[column] = (int)i;
	}
}

void column_map_read(const struct column_map *map, sqlite3_stmt *statement, int64_t *values)
{
	for (int column = 0; column < map->count; column++) {
		int field = map->field[column];
		if (field < 0)
			continue;
		int64_t divisor = field_divisor(&map->fields->items[field]);
		if (divisor == 1 || sqlite3_column_type(statement, column) == SQLITE_NULL)
			values[field] = sql_column_number(statement, column);
		else
			values[field] = llround(sqlite3_column_double(statement, column) * (double)divisor);
	}
}

/* Gives how many were chosen. */
static int choose(sqlite3 *db, bool of_cgroups, pid_t pid, const char *name, struct error *err)
{
	SCOPED_STATEMENT *insert = NULL;
	const char *table = of_cgroups ? "cgroup" : "process";
	const char *condition =
		of_cgroups ? "path GLOB ?2"
			   : "?1 IN (0, pid) AND (name GLOB ?2 OR program GLOB ?2 OR service GLOB ?2)";
	int code = sql_run(db, err, "CREATE TEMP TABLE chosen_%s (id INTEGER PRIMARY KEY)", table);
	if (code == 0)
		code = sql_prepare(db, &insert, err, "INSERT INTO chosen_%s SELECT id FROM %s WHERE %s",
		                   table, table, condition);
	if (code < 0)
		return code;
	sqlite3_bind_int(insert, 1, pid);
	sqlite3_bind_text(insert, 2, name ? name : "*", -1, SQLITE_STATIC);
	code = sql_step(insert, err);
	return code < 0 ? code : sqlite3_changes(db);
}

int roster_open(struct roster *roster, sqlite3 *db, bool of_cgroups, pid_t pid, const char *name,
                struct error *err)
{
	const char *table = of_cgroups ? "cgroup" : "process";
	roster->of_cgroups = of_cgroups;
	roster->membership_changed = true;
	char condition[64] = "";
	if (pid || name) {
		int chosen = choose(db, of_cgroups, pid, name, err);
		if (chosen < 0)
			return chosen;
		/* The plus keeps SQLite from using the index. */
		snprintf(condition, sizeof condition, "AND %sid IN chosen_%s", chosen > FEW_CHOSEN ? "+" : "",
		         table);
	}
	int code = sql_prepare(db, &roster->values, err,
	                       "SELECT id, * FROM %s_sample WHERE seq = ? %s ORDER BY id", table, condition);
	if (code == 0)
		code = sql_prepare(
			db, &roster->latest_values, err,
			"SELECT id, * FROM %s_sample WHERE (seq, id) IN (SELECT max(seq), id FROM %s_sample "
			"WHERE seq BETWEEN ?2 AND ?1 %s GROUP BY id) ORDER BY id",
			table, table, condition);
	if (code < 0)
		return code;
	column_map_init(&roster->columns, of_cgroups ? &cgroup_fields : &process_fields, roster->values);
#define AS_SELECTED(name) ", " #name
	const char *labels =
		of_cgroups ? "path"
			   : "name, pid, ppid, uid, start_ticks, started_ms" IDENTITY_TEXTS(AS_SELECTED);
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

int roster_load(struct roster *roster, int64_t id, struct member *out, struct error *err)
{
	sqlite3_stmt *row = roster->labels;
	sqlite3_bind_int64(row, 1, id);
	int code = sql_step(row, err);
	if (code <= 0)
		return code;
	const char *name = sql_column_text(row, 1) ? sql_column_text(row, 1) : "";
	if (roster->of_cgroups) {
		struct cgroup *cgroup = cgroup_new(id, name);
		*out = (struct member){ &cgroup->subject, cgroup->value };
	} else {
		struct process *process = read_process(id, name, row);
		*out = (struct member){ &process->subject, process->value };
	}
	out->last_seq = sql_column_number(row, 0) == UNKNOWN ? INT64_MAX : sql_column_number(row, 0);
	sqlite3_reset(row);
	return 1;
}

static void dismiss(struct roster *roster, struct member member)
{
	if (roster->of_cgroups)
		cgroup_release((struct cgroup *)member.subject);
	else
		process_free((struct process *)member.subject);
	roster->membership_changed = true;
}

/* A member without a row in this frame is unchanged, unless it has left. A keyframe has a row for all. */
static void carry_over(struct roster *roster, struct member member, int64_t seq, bool is_keyframe)
{
	if (is_keyframe || member.last_seq < seq)
		dismiss(roster, member);
	else
		*ARRAY_PUSH(&roster->present) = member;
}

int roster_leap(struct roster *roster, int64_t first_seq, int64_t seq, bool is_keyframe, struct error *err)
{
	sqlite3_stmt *rows = first_seq < seq ? roster->latest_values : roster->values;
	if (first_seq < seq)
		sqlite3_bind_int64(rows, 2, first_seq);
	struct member_list before = roster->present;
	roster->present = roster->spare;
	roster->present.count = 0;
	size_t old = 0;
	int code;
	sqlite3_bind_int64(rows, 1, seq);
	while ((code = sql_step(rows, err)) > 0) {
		int64_t id = sqlite3_column_int64(rows, 0);
		while (old < before.count && before.items[old].subject->id < id)
			carry_over(roster, before.items[old++], seq, is_keyframe);
		struct member member;
		if (old < before.count && before.items[old].subject->id == id) {
			member = before.items[old++];
		} else {
			code = roster_load(roster, id, &member, err);
			if (code < 0)
				break;
			if (code == 0)
				continue;
			roster->membership_changed = true;
		}
		column_map_read(&roster->columns, rows, member.values);
		carry_over(roster, member, seq, false);
	}
	while (old < before.count)
		carry_over(roster, before.items[old++], seq, is_keyframe);
	roster->spare = before;
	return code;
}

int roster_advance(struct roster *roster, int64_t seq, bool is_keyframe, struct error *err)
{
	return roster_leap(roster, seq, seq, is_keyframe, err);
}

void roster_close(struct roster *roster)
{
	for (size_t i = 0; i < roster->present.count; i++)
		dismiss(roster, roster->present.items[i]);
	free(roster->present.items);
	free(roster->spare.items);
	statement_release(&roster->values);
	statement_release(&roster->latest_values);
	statement_release(&roster->labels);
	*roster = (struct roster){ 0 };
}
