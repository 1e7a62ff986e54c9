#include "lib/store/copy.h"

#include "lib/base/text.h"
#include "lib/store/columns.h"

#include <errno.h>
#include <sys/param.h>

enum change { DROP, KEEP, MOVE_SEQ, MOVE_LAST_SEQ, MOVE_ID };

static enum change change_for(enum table table, const char *column, sqlite3_stmt *target)
{
	bool is_known = false;
	for (int i = 0; i < sqlite3_column_count(target); i++)
		is_known |= text_equal(sqlite3_column_name(target, i), column);
	if (!is_known || table >= TABLE_INCIDENT)
		return is_known ? KEEP : DROP;
	if (text_equal(column, "id") || text_equal(column, "process"))
		return MOVE_ID;
	return text_equal(column, "seq") ? MOVE_SEQ : text_equal(column, "last_seq") ? MOVE_LAST_SEQ : KEEP;
}

/* The rows between the keyframe and the first sample land on that sample, one over the other. That makes it a
 * keyframe. */
static void bind_changed(const struct copy *copy, enum change change, sqlite3_stmt *insert, int place,
                         sqlite3_value *value)
{
	int64_t number = change == KEEP ? 0 : sqlite3_value_int64(value);
	if (change == KEEP || sqlite3_value_type(value) == SQLITE_NULL)
		sqlite3_bind_value(insert, place, value);
	else if (change == MOVE_ID) /* the host's is 0, and those of services are negative */
		sqlite3_bind_int64(insert, place, number + ((number > 0) - (number < 0)) * copy->id_offset);
	else if (change == MOVE_SEQ)
		sqlite3_bind_int64(insert, place, MAX(number, copy->first_seq) + copy->seq_offset);
	else if (number < copy->last_seq)
		sqlite3_bind_int64(insert, place, number + copy->seq_offset);
	else
		sqlite3_bind_null(insert, place);
}

static int prepare_insert(const struct copy *copy, enum table table, sqlite3_stmt *rows, enum change *changes,
                          sqlite3_stmt **insert, struct error *err)
{
	SCOPED_STATEMENT *target = NULL;
	SCOPED_BUFFER names = { 0 };
	SCOPED_BUFFER places = { 0 };
	int code = sql_prepare(copy->to, &target, err, "SELECT * FROM %s", schema_table_name(table));
	for (int i = 0; code == 0 && i < MIN(sqlite3_column_count(rows), MAX_STORED_COLUMNS); i++) {
		changes[i] = change_for(table, sqlite3_column_name(rows, i), target);
		if (changes[i] == DROP)
			continue;
		buffer_printf(&names, "%s%s", names.length ? ", " : "", sqlite3_column_name(rows, i));
		buffer_printf(&places, "%s?%d", places.length ? ", " : "", i + 1);
	}
	if (code < 0 || !names.length)
		return code < 0 ? code
		                : error_set(err, -EBADMSG, "it is damaged (a table has no known column)");
	return sql_prepare(copy->to, insert, err, "INSERT OR REPLACE INTO %s (%s) VALUES (%s)",
	                   schema_table_name(table), names.data, places.data);
}

int copy_rows(const struct copy *copy, enum table table, const char *condition, int64_t low, int64_t high,
              struct error *err)
{
	if (table != TABLE_PROCESS_SAMPLE && !schema_has_table(copy->from, table))
		return 0;
	SCOPED_STATEMENT *rows = NULL;
	SCOPED_STATEMENT *insert = NULL;
	enum change changes[MAX_STORED_COLUMNS] = { DROP };
	int code = sql_prepare(copy->from, &rows, err, "SELECT * FROM %s WHERE %s", schema_table_name(table),
	                       condition);
	if (code == 0)
		code = prepare_insert(copy, table, rows, changes, &insert, err);
	if (code < 0)
		return code;
	sqlite3_bind_int64(rows, 1, low);
	sqlite3_bind_int64(rows, 2, high);
	while (code == 0 && (code = sql_step(rows, err)) > 0) {
		for (int i = 0; i < MIN(sqlite3_column_count(rows), MAX_STORED_COLUMNS); i++)
			if (changes[i] != DROP)
				bind_changed(copy, changes[i], insert, i + 1, sqlite3_column_value(rows, i));
		code = sql_step(insert, err);
	}
	return code;
}
