#include "lib/store/rows.h"

#include "lib/base/alloc.h"
#include "lib/store/directory.h"
#include "lib/store/packing.h"

#include <inttypes.h>
#include <string.h>

/* A commit writes each page that it touched to the log, whole, and a sample touches a dozen. */
enum { SEGMENT_PAGE_BYTES = 1024 };

/* Each is followed by its payload: a table's number, a value, or a length and that many bytes. */
enum tag { TAG_ROW, TAG_CLEAR, TAG_NULL, TAG_NUMBER, TAG_REAL, TAG_TEXT, TAG_BLOB };

static void put(struct buffer *rows, enum tag tag, const void *payload, size_t size)
{
	char tagged[1 + sizeof(int64_t)] = { (char)tag };
	memcpy(tagged + 1, payload, size);
	buffer_append(rows, tagged, 1 + size);
}

void rows_begin(struct buffer *rows, enum table table)
{
	put(rows, TAG_ROW, &(char){ (char)table }, 1);
}

void rows_record(struct buffer *rows, const struct record_type *type, const void *record)
{
	for (const struct record_member *member = type->members; member < type->members + type->count;
	     member++) {
		const void *value = (const char *)record + member->offset;
		if (member->kind == MEMBER_TEXT)
			rows_text(rows, *(char *const *)value);
		else if (member->kind == MEMBER_CHOICE)
			rows_text(rows, choice_name(member->names, *(const int *)value));
		else
			rows_number(rows, *(const int64_t *)value);
	}
}

void rows_clear(struct buffer *rows, enum table table)
{
	put(rows, TAG_CLEAR, &(char){ (char)table }, 1);
}

void rows_number(struct buffer *rows, int64_t number)
{
	put(rows, number == UNKNOWN ? TAG_NULL : TAG_NUMBER, &number, number == UNKNOWN ? 0 : sizeof number);
}

static void put_bytes(struct buffer *rows, enum tag tag, const char *bytes, size_t length)
{
	put(rows, tag, &(int){ (int)length }, sizeof(int));
	buffer_append(rows, bytes, length);
}

void rows_text(struct buffer *rows, const char *text)
{
	if (text)
		put_bytes(rows, TAG_TEXT, text, strlen(text));
	else
		rows_number(rows, UNKNOWN);
}

void rows_blob(struct buffer *rows, const struct buffer *bytes)
{
	put_bytes(rows, TAG_BLOB, bytes->data, bytes->length);
}

void rows_quotient(struct buffer *rows, int64_t number, int64_t divisor)
{
	if (divisor == 1 || number == UNKNOWN)
		rows_number(rows, number);
	else if (number % divisor == 0)
		rows_number(rows, number / divisor);
	else
		put(rows, TAG_REAL, &(double){ (double)number / (double)divisor }, sizeof(double));
}

void rows_fields(struct buffer *rows, const struct field_table *fields, const int64_t *values)
{
	for (size_t i = 0; i < fields->count; i++)
		rows_quotient(rows, values[i], field_divisor(&fields->items[i]));
}

/* A word at a time, as it runs for each changed process in the sampling thread. */
static uint64_t hash_rest(const int64_t *values)
{
	uint64_t hash = 0;
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++) {
		if (packing_step(i))
			continue;
		hash = (hash ^ (uint64_t)values[i]) * UINT64_C(0x9e3779b97f4a7c15);
		hash ^= hash >> 29;
	}
	return hash;
}

void rows_process(struct buffer *rows, int64_t seq, int64_t id, char state, const int64_t *values,
                  struct stored_rest *rest, int64_t *last_number)
{
	uint64_t hash = hash_rest(values);
	if (!rest->number || rest->hash != hash) {
		*rest = (struct stored_rest){ ++*last_number, hash };
		rows_begin(rows, TABLE_PROCESS_REST);
		rows_number(rows, rest->number);
		for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++)
			if (!packing_step(i))
				rows_quotient(rows, values[i], field_divisor(&process_fields.items[i]));
	}
	rows_begin(rows, TABLE_PROCESS_CHANGE);
	rows_number(rows, seq);
	rows_number(rows, id);
	rows_text(rows, state ? (char[]){ state, '\0' } : NULL);
	rows_number(rows, rest->number);
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (packing_step(i))
			rows_quotient(rows, values[i], packing_step(i));
}

static void take(const char **cursor, void *out, size_t size)
{
	memcpy(out, *cursor, size);
	*cursor += size;
}

static void bind_next(sqlite3_stmt *insert, int column, const char **cursor)
{
	enum tag tag = (enum tag) * (*cursor)++;
	int64_t number;
	double real;
	int length;
	if (tag == TAG_NUMBER) {
		take(cursor, &number, sizeof number);
		sqlite3_bind_int64(insert, column, number);
	} else if (tag == TAG_REAL) {
		take(cursor, &real, sizeof real);
		sqlite3_bind_double(insert, column, real);
	} else if (tag == TAG_NULL) {
		sqlite3_bind_null(insert, column);
	} else {
		take(cursor, &length, sizeof length);
		if (tag == TAG_TEXT)
			sqlite3_bind_text(insert, column, *cursor, length, SQLITE_STATIC);
		else
			sqlite3_bind_blob(insert, column, *cursor, length, SQLITE_STATIC);
		*cursor += length;
	}
}

static int write_next(struct database *database, const char **cursor, struct error *err)
{
	enum tag tag = (enum tag)(*cursor)[0];
	enum table table = (enum table)(*cursor)[1];
	*cursor += 2;
	if (tag == TAG_CLEAR)
		return sql_run(database->db, err, "DELETE FROM %s", schema_table_name(table));
	sqlite3_stmt **insert = &database->insert[table];
	int code = *insert ? 0 : schema_prepare_insert(database->db, table, insert, err);
	if (code < 0)
		return code;
	for (int column = 1, count = sqlite3_bind_parameter_count(*insert); column <= count; column++)
		bind_next(*insert, column, cursor);
	return sql_step(*insert, err);
}

static int run_prepared(sqlite3 *db, sqlite3_stmt **statement, const char *text, struct error *err)
{
	int code = *statement ? 0 : sql_prepare(db, statement, err, "%s", text);
	return code < 0 ? code : sql_step(*statement, err);
}

int database_write(struct database *database, const struct buffer *rows, struct error *err)
{
	int code = run_prepared(database->db, &database->begin, "BEGIN IMMEDIATE", err);
	for (const char *cursor = rows->data; code == 0 && cursor && cursor < rows->data + rows->length;)
		code = write_next(database, &cursor, err);
	if (code == 0)
		code = run_prepared(database->db, &database->commit, "COMMIT", err);
	if (code < 0 && !sqlite3_get_autocommit(database->db))
		sql_run(database->db, &(struct error){ 0 }, "ROLLBACK");
	return code;
}

int database_create(struct database *database, const char *path, enum file_kind kind, struct error *err)
{
	store_file_remove(path);
	SCOPED char *layout =
		kind == FILE_LEDGER ? xstrdup("auto_vacuum = INCREMENTAL")
				    : xasprintf("page_size = %d", kind == FILE_SEGMENT ? SEGMENT_PAGE_BYTES
	                                                                               : THINNED_PAGE_BYTES);
	int code = sql_create(path, layout, &database->db, err);
	if (code == 0)
		code = schema_create(database->db, kind, err);
	if (code == 0)
		code = sql_run(database->db, err, "COMMIT");
	if (code < 0) {
		sql_release(&database->db);
		store_file_remove(path);
	}
	return code;
}

void database_limit_log(struct database *database, int64_t bytes)
{
	sql_run(database->db, &(struct error){ 0 },
	        "PRAGMA wal_autocheckpoint = %" PRId64 "; PRAGMA journal_size_limit = %" PRId64,
	        1 + bytes / SEGMENT_PAGE_BYTES, bytes);
}

void database_sync(struct database *database)
{
	sqlite3_file *log = NULL;
	sqlite3_file_control(database->db, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
	if (log && log->pMethods)
		log->pMethods->xSync(log, SQLITE_SYNC_NORMAL);
}

bool database_close(struct database *database)
{
	statement_release(&database->begin);
	statement_release(&database->commit);
	for (size_t i = 0; i < TABLE_COUNT; i++)
		statement_release(&database->insert[i]);
	bool sealed = database->db && sql_seal(database->db);
	sql_release(&database->db);
	return sealed;
}
