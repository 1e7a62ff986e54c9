#include "lib/store/parts.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <errno.h>
#include <inttypes.h>

static void add_segment(struct parts *parts, int64_t number)
{
	*ARRAY_PUSH(parts) = (struct part){ { number, number } };
}

static void add_thinned(struct parts *parts, int64_t first, int64_t last, struct segment_range file)
{
	if (first <= last)
		*ARRAY_PUSH(parts) = (struct part){ { first, last }, file };
}

struct parts parts_list(const struct store *store, enum part_choice choice)
{
	/* In this order, as a segment goes only after its thinned file has come. */
	struct segment_numbers segments = store_list_segments(store);
	struct segment_ranges thinned = store_list_thinned(store);
	struct parts parts = { 0 };
	size_t at = 0;
	for (size_t i = 0; i < thinned.count; i++) {
		struct segment_range file = thinned.items[i];
		int64_t next = file.first;
		for (; at < segments.count && segments.items[at] <= file.last; at++) {
			int64_t number = segments.items[at];
			if (number >= file.first && choice == PARTS_THINNED_FIRST)
				continue;
			add_thinned(&parts, next, number - 1, file);
			add_segment(&parts, number);
			next = number < next ? next : number + 1;
		}
		add_thinned(&parts, next, file.last, file);
	}
	while (at < segments.count)
		add_segment(&parts, segments.items[at++]);
	free(segments.items);
	free(thinned.items);
	return parts;
}

void parts_free(struct parts *parts)
{
	free(parts->items);
	*parts = (struct parts){ 0 };
}

char *part_path(const struct store *store, const struct part *part)
{
	return part->thinned.last ? store_thinned_path(store, part->thinned)
	                          : store_segment_path(store, part->segments.first);
}

static int open_file(const struct store *store, const struct part *part, sqlite3 **db, struct error *err)
{
	SCOPED char *path = part_path(store, part);
	int code = sql_open(path, false, db, err);
	if (code < 0 || !part->thinned.last ||
	    (part->segments.first == part->thinned.first && part->segments.last == part->thinned.last))
		return code;
	int64_t seqs[2];
	code = sql_numbers(*db, seqs, 2, err,
	                   "SELECT min(first_seq), max(last_seq) FROM segment WHERE number BETWEEN %" PRId64
	                   " AND %" PRId64,
	                   part->segments.first, part->segments.last);
	/* SQLite looks for a name among the temporary ones first. */
	return code < 0 ? code
	                : sql_run(*db, err,
	                          "CREATE TEMP VIEW sample AS SELECT * FROM main.sample WHERE +seq BETWEEN "
	                          "%" PRId64 " AND %" PRId64,
	                          seqs[0], seqs[1]);
}

int part_open(const struct store *store, struct part *part, sqlite3 **db, struct error *err)
{
	int code = open_file(store, part, db, err);
	if (code != -ENOENT || part->thinned.last)
		return code;
	struct segment_ranges thinned = store_list_thinned(store);
	for (size_t i = 0; i < thinned.count; i++)
		if (thinned.items[i].first <= part->segments.first &&
		    part->segments.last <= thinned.items[i].last)
			part->thinned = thinned.items[i];
	free(thinned.items);
	return part->thinned.last ? open_file(store, part, db, err) : code;
}

char *part_run(sqlite3 *db)
{
	struct error ignored;
	SCOPED_STATEMENT *row = NULL;
	if (sql_prepare(db, &row, &ignored, "SELECT boot_id || ' ' || run FROM origin") < 0 ||
	    sql_step(row, &ignored) <= 0)
		return NULL;
	return text_copy(sql_column_text(row, 0));
}
