#include "lib/store/packing.h"

#include "lib/store/columns.h"

/* Each is stored as a multiple of its usual step, which takes a byte or two. Any other value is a fraction.
 */
static const struct {
	const char *column;
	int64_t step;
} frequent[PROCESS_FIELD_COUNT] = {
	[PROCESS_anon_bytes] = { "anon_4kib", 4096 },
	[PROCESS_minor_faults] = { "minor_faults", 1 },
	[PROCESS_cpu_seconds] = { "cpu_10ms", 10000 },
	[PROCESS_cpu_wait_seconds] = { "cpu_wait_10ms", 10000 },
};

void packing_define_change(struct buffer *sql)
{
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (frequent[i].column)
			buffer_printf(sql, ", %s INTEGER", frequent[i].column);
}

void packing_define_rest(struct buffer *sql)
{
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (!frequent[i].column)
			column_define(sql, &process_fields.items[i]);
}

void packing_define_view(struct buffer *sql)
{
	buffer_puts(sql, "CREATE VIEW process_sample AS SELECT seq, id, state");
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++) {
		const struct field *field = &process_fields.items[i];
		int step = (int)frequent[i].step, divisor = (int)field_divisor(field);
		if (step <= 1)
			buffer_printf(sql, ", %s", field->id);
		else if (divisor == 1)
			buffer_printf(sql, ", CAST(%s * %d AS INTEGER) AS %s", frequent[i].column, step,
			              field->id);
		else
			buffer_printf(sql, ", %s / %d.0 AS %s", frequent[i].column, divisor / step,
			              field->id);
	}
	buffer_puts(sql, " FROM process_change LEFT JOIN process_rest USING (rest)");
}

int64_t packing_step(enum process_field field)
{
	return frequent[field].step;
}
