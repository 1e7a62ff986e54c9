#include "lib/history/tally_services.h"

#include "lib/base/alloc.h"
#include "lib/history/thinned_sightings.h"

#include <sys/param.h>

enum { SERVICE_PRIVATE = 2, SERVICE_PROCESSES = 5 };

struct service_reader {
	struct tally_reader *tally;
	sqlite3_stmt *row, *running;
	struct column_map columns;
};

struct service_row {
	int64_t bytes, processes; /* UNKNOWN while it has no process */
	int64_t values[PROCESS_FIELD_COUNT];
};

/* All is UNKNOWN if there is no such row. */
static int read_row(struct service_reader *reader, int64_t id, int64_t seq, struct service_row *out,
                    struct error *err)
{
	out->bytes = out->processes = UNKNOWN;
	values_forget(out->values, PROCESS_FIELD_COUNT);
	sqlite3_bind_int64(reader->row, 1, seq);
	sqlite3_bind_int64(reader->row, 2, id);
	int code = sql_step(reader->row, err);
	if (code > 0) {
		out->bytes = sql_column_number(reader->row, SERVICE_PRIVATE);
		out->processes = sql_column_number(reader->row, SERVICE_PROCESSES);
		column_map_read(&reader->columns, reader->row, out->values);
	}
	sqlite3_reset(reader->row);
	return MIN(code, 0);
}

/* Its first and last row with processes, from the kept sample before `seq` up to `seq`. UNKNOWN if there is
 * none. */
static int find_running(struct service_reader *reader, int64_t id, int64_t seq, int64_t out[2],
                        struct error *err)
{
	sqlite3_bind_int64(reader->running, 1, seq);
	sqlite3_bind_int64(reader->running, 2, id);
	int code = sql_step(reader->running, err);
	for (int i = 0; i < 2; i++)
		out[i] = code > 0 ? sql_column_number(reader->running, i) : UNKNOWN;
	sqlite3_reset(reader->running);
	return MIN(code, 0);
}

static int take_start(struct service_reader *reader, struct ranked *subject, const struct sighting *within,
                      struct error *err)
{
	int64_t running[2] = { UNKNOWN };
	int code = within && subject->is_new
	                   ? find_running(reader, within->id, within->first_seq, running, err)
	                   : 0;
	int64_t seq = running[0] == UNKNOWN ? reader->tally->stretch->span.first_seq : running[0];
	return code < 0 ? code : tally_find_time(reader->tally, seq, &subject->first_ms, err);
}

static int take_last_seen(struct service_reader *reader, struct ranked *subject,
                          const struct service_row *row, int64_t seq, struct error *err)
{
	subject->last_bytes = row->bytes;
	subject->members = (int)row->processes;
	return tally_find_time(reader->tally, seq, &subject->last_ms, err);
}

/* Of one that has no process at the end of the stretch. */
static int take_end(struct service_reader *reader, struct ranked *subject, const struct sighting *within,
                    struct error *err)
{
	int64_t running[2];
	struct service_row row;
	int code = find_running(reader, within->id, within->row_seq, running, err);
	if (code < 0 || running[1] == UNKNOWN)
		return code;
	code = read_row(reader, within->id, running[1], &row, err);
	return code < 0 ? code : take_last_seen(reader, subject, &row, running[1], err);
}

/* `before` is NULL unless the range begins in this stretch, and `within` is NULL for one that did not change.
 */
static int take_service(struct service_reader *reader, int64_t id, const char *name,
                        const struct sighting *before, const struct sighting *within, struct error *err)
{
	struct members *members = reader->tally->members;
	struct service_row base, last;
	int code = read_row(reader, id, before ? before->row_seq : 0, &base, err);
	last = base;
	if (code == 0 && within)
		code = read_row(reader, id, within->row_seq, &last, err);
	struct ranked *subject =
		code == 0 && (within || base.processes != UNKNOWN) ? members_service(members, name) : NULL;
	if (!subject)
		return code;
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_COUNTER && last.values[i] != UNKNOWN)
			subject->values[i] = or_zero(subject->values[i]) +
			                     or_zero(difference(last.values[i], or_zero(base.values[i])));
	if (base.processes != UNKNOWN) {
		subject->first_bytes = subject->peak_bytes = base.bytes;
		subject->is_new = false;
	}
	subject->peak_bytes = MAX(subject->peak_bytes, within ? within->peak_bytes : UNKNOWN);
	if (subject->first_ms == UNKNOWN && (code = take_start(reader, subject, within, err)) < 0)
		return code;
	if (within && last.processes == UNKNOWN)
		return take_end(reader, subject, within, err);
	subject->frame = members->frame;
	return take_last_seen(reader, subject, &last, reader->tally->stretch->span.last_seq, err);
}

static int take_services(struct service_reader *reader, struct error *err)
{
	struct tally_reader *tally = reader->tally;
	struct members *members = tally->members;
	SCOPED_SIGHTINGS bases = { 0 };
	SCOPED_SIGHTINGS withins = { 0 };
	SCOPED_STATEMENT *names = NULL;
	bool has_base = members->phase == PHASE_BEFORE;
	int64_t keyframe, first_seq = tally->stretch->span.first_seq;
	int code = thinned_find_keyframe(tally, &keyframe, err);
	if (code == 0 && has_base)
		code = thinned_scan(tally, HISTORY_SERVICE, or_zero(keyframe), first_seq, &bases, err);
	if (code == 0)
		code = thinned_list(tally, HISTORY_SERVICE, first_seq + has_base, true, &withins, err);
	if (code == 0)
		code = sql_prepare(tally->db, &names, err,
		                   "SELECT id, name FROM service WHERE whole AND name NOT NULL");
	members->frame++;
	members->phase = PHASE_WITHIN;
	while (code >= 0 && (code = sql_step(names, err)) > 0) {
		int64_t id = sqlite3_column_int64(names, 0);
		code = take_service(reader, id, sql_column_text(names, 1), sightings_find(&bases, id),
		                    sightings_find(&withins, id), err);
	}
	return code;
}

/* Where samples are not thinned, a service is added up from its processes. They count from here. */
static int hand_over(struct tally_reader *reader, struct error *err)
{
	struct members *members = reader->members;
	SCOPED_SIGHTINGS sightings = { 0 };
	int64_t keyframe;
	int code = thinned_find_keyframe(reader, &keyframe, err);
	if (code == 0)
		code = thinned_list(reader, HISTORY_PROCESS, or_zero(keyframe), true, &sightings, err);
	members->phase = PHASE_BEFORE;
	if (code == 0)
		code = tally_take_latest(reader, &sightings, reader->stretch->span.last_seq, err);
	members->phase = PHASE_WITHIN;
	return code < 0 ? code
	                : tally_find_time(reader, reader->stretch->span.last_seq, &members->base_ms, err);
}

int tally_thinned_services(struct tally_reader *tally, struct error *err)
{
	struct service_reader reader = { tally };
	tally->skipped_seq = INT64_MAX;
	member_list_clear(&tally->members->present);
	member_list_clear(&tally->members->departed);
	int code = sql_prepare(tally->db, &reader.row, err,
	                       "SELECT * FROM service_sample WHERE seq = ? AND id = ?");
	if (code == 0)
		code = sql_prepare(
			tally->db, &reader.running, err,
			"SELECT min(seq), max(seq) FROM main.sample CROSS JOIN service_sample USING (seq) "
			"WHERE id = ?2 AND processes NOT NULL AND sample.seq BETWEEN "
			"(SELECT ifnull(max(seq), 0) FROM kept WHERE seq < ?1) AND ?1");
	if (code == 0) {
		column_map_init(&reader.columns, &process_fields, reader.row);
		code = take_services(&reader, err);
	}
	if (code == 0 && tally->stretch->precedes_unthinned)
		code = hand_over(tally, err);
	statement_release(&reader.row);
	statement_release(&reader.running);
	return code;
}
