#include "lib/store/sql.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/model/field.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/stat.h>

#ifndef SQLITE_OPEN_NOFOLLOW
#define SQLITE_OPEN_NOFOLLOW 0 /* before SQLite 3.31; lstat() has refused a link already */
#endif

enum {
	APPLICATION_ID = 0x6d666c72, /* "mflr" */
	READER_PATIENCE_MS = 5000,
	WRITER_PATIENCE_MS = 500,
	WRITER_CACHE_KIB = 48,
};

/* Outside WAL mode only a file's header is ever changed, which takes one write. A rollback journal on disk
 * would add nothing, and one that a kill left behind would shut out every reader. */
#define NO_JOURNAL_FILE "journal_mode = MEMORY"

static int sql_failure(sqlite3 *db, struct error *err)
{
	int system = sqlite3_system_errno(db);
	switch (sqlite3_errcode(db)) {
	case SQLITE_FULL:
		return error_set(err, -ENOSPC, "the disk is full");
	case SQLITE_ERROR:
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return error_set(err, -EBADMSG, "it is damaged (%s)", sqlite3_errmsg(db));
	case SQLITE_CANTOPEN:
	case SQLITE_IOERR:
		return error_system(err, system ? -system : -EIO, "%s", sqlite3_errmsg(db));
	default:
		return error_set(err, -EIO, "%s", sqlite3_errmsg(db));
	}
}

#define COMPOSE(name, format) \
	va_list args; \
	va_start(args, format); \
	SCOPED char *(name) = xvasprintf(format, args); \
	va_end(args)

int sql_run(sqlite3 *db, struct error *err, const char *format, ...)
{
	COMPOSE(text, format);
	return sqlite3_exec(db, text, NULL, NULL, NULL) == SQLITE_OK ? 0 : sql_failure(db, err);
}

int sql_prepare(sqlite3 *db, sqlite3_stmt **out, struct error *err, const char *format, ...)
{
	COMPOSE(text, format);
	return sqlite3_prepare_v2(db, text, -1, out, NULL) == SQLITE_OK ? 0 : sql_failure(db, err);
}

int sql_step(sqlite3_stmt *statement, struct error *err)
{
	int status = sqlite3_step(statement);
	if (status == SQLITE_ROW)
		return 1;
	int code = status == SQLITE_DONE ? 0 : sql_failure(sqlite3_db_handle(statement), err);
	sqlite3_reset(statement);
	return code;
}

int sql_numbers(sqlite3 *db, int64_t *out, int count, struct error *err, const char *format, ...)
{
	COMPOSE(text, format);
	SCOPED_STATEMENT *statement = NULL;
	int code = sql_prepare(db, &statement, err, "%s", text);
	if (code == 0)
		code = sql_step(statement, err);
	for (int i = 0; i < count; i++)
		out[i] = code > 0 ? sql_column_number(statement, i) : UNKNOWN;
	return code < 0 ? code : 0;
}

int64_t sql_column_number(sqlite3_stmt *statement, int column)
{
	return sqlite3_column_type(statement, column) == SQLITE_NULL
	               ? UNKNOWN
	               : sqlite3_column_int64(statement, column);
}

const char *sql_column_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column);
}

static int open_file(const char *path, bool writable, sqlite3 **out, struct error *err)
{
	struct stat info;
	if (lstat(path, &info) != 0)
		return error_system(err, -errno, "opening it");
	if (!S_ISREG(info.st_mode))
		return error_set(err, -EBADMSG, "it is not a regular file");
	int flags = (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX |
	            SQLITE_OPEN_NOFOLLOW;
	if (sqlite3_open_v2(path, out, flags, NULL) != SQLITE_OK)
		return sql_failure(*out, err);
	if (writable)
		sqlite3_db_config(*out, SQLITE_DBCONFIG_LOOKASIDE, NULL, 0, 0);
	sqlite3_busy_timeout(*out, writable ? WRITER_PATIENCE_MS : READER_PATIENCE_MS);
	return sql_run(*out, err, "PRAGMA trusted_schema = OFF; PRAGMA temp_store = MEMORY");
}

static int check_format(sqlite3 *db, struct error *err)
{
	int64_t header[2];
	int code =
		sql_numbers(db, header, 2, err, "SELECT * FROM pragma_application_id, pragma_user_version");
	if (code < 0)
		return code;
	if (header[0] == 0 && header[1] == 0)
		return error_set(err, -ENODATA, "it holds no recording");
	if (header[0] != APPLICATION_ID)
		return error_set(err, -EBADMSG, "it is not a memfloor file");
	if (header[1] > STORE_FORMAT)
		return error_set(err, -EPROTO,
		                 "it has format %" PRId64
		                 " and this memfloor reads up to %d; upgrade memfloor",
		                 header[1], STORE_FORMAT);
	return 0;
}

/* A commit then survives a crash of the agent, and costs no fsync. */
static int start_logging(sqlite3 *db, struct error *err)
{
	int code = sql_is_unsealed(db) ? 0 : sql_run(db, err, "PRAGMA " NO_JOURNAL_FILE);
	return code < 0 ? code
	                : sql_run(db, err,
	                          "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size "
	                          "= -%d",
	                          WRITER_CACHE_KIB);
}

int sql_open(const char *path, bool writable, sqlite3 **out, struct error *err)
{
	*out = NULL;
	int code = open_file(path, writable, out, err);
	if (code == 0)
		code = check_format(*out, err);
	if (code == 0 && writable)
		code = start_logging(*out, err);
	if (code < 0)
		sql_release(out);
	return code;
}

int sql_create(const char *path, const char *layout, sqlite3 **out, struct error *err)
{
	*out = NULL;
	/* SQLite gives the log and its index the same mode. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	if (fd < 0)
		return error_system(err, -errno, "creating it");
	fd_release(&fd);
	int code = open_file(path, true, out, err);
	if (code == 0)
		code = sql_run(*out, err, "PRAGMA " NO_JOURNAL_FILE "; PRAGMA %s", layout);
	if (code == 0)
		code = start_logging(*out, err);
	if (code == 0)
		code = sql_run(*out, err, "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
		               APPLICATION_ID, FORMAT_PLAIN);
	if (code < 0)
		sql_release(out);
	return code;
}

static bool has_journal_mode(sqlite3 *db, const char *pragma, const char *mode)
{
	struct error ignored;
	SCOPED_STATEMENT *statement = NULL;
	return sql_prepare(db, &statement, &ignored, "PRAGMA %s", pragma) == 0 &&
	       sql_step(statement, &ignored) > 0 && text_equal(sql_column_text(statement, 0), mode);
}

bool sql_seal(sqlite3 *db)
{
	/* Sealing deletes the log by its name, which may be another file's by now. */
	int has_moved = 0;
	sqlite3_file_control(db, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
	return !has_moved && has_journal_mode(db, NO_JOURNAL_FILE, "memory");
}

bool sql_is_unsealed(sqlite3 *db)
{
	return has_journal_mode(db, "journal_mode", "wal");
}

void sql_release(sqlite3 **db)
{
	sqlite3_close_v2(*db);
	*db = NULL;
}

void statement_release(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
	*statement = NULL;
}
