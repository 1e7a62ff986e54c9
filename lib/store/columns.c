#include "lib/store/columns.h"

#include "lib/base/text.h"

#include <math.h>

void column_define(struct buffer *sql, const struct field *field)
{
	buffer_printf(sql, ", %s %s", field->id, field_divisor(field) == 1 ? "INTEGER" : "REAL");
}

void column_map_init(struct column_map *map, const struct field_table *fields, sqlite3_stmt *statement)
{
	int count = sqlite3_column_count(statement);
	*map = (struct column_map){ .fields = fields,
		                    .count = count < MAX_STORED_COLUMNS ? count : MAX_STORED_COLUMNS };
	for (int column = 0; column < map->count; column++) {
		map->field[column] = -1;
		for (size_t i = 0; i < fields->count; i++)
			if (text_equal(sqlite3_column_name(statement, column), fields->items[i].id))
				map->field[column] = (short)i;
		map->divisor[column] =
			map->field[column] < 0 ? 1 : (int)field_divisor(&fields->items[map->field[column]]);
	}
}

void column_map_read(const struct column_map *map, sqlite3_stmt *statement, int64_t *values)
{
	for (int column = 0; column < map->count; column++) {
		int field = map->field[column];
		if (field < 0)
			continue;
		sqlite3_value *value = sqlite3_column_value(statement, column);
		int64_t divisor = map->divisor[column];
		values[field] = sqlite3_value_type(value) == SQLITE_NULL ? UNKNOWN
		                : divisor == 1                           ? sqlite3_value_int64(value)
		                               : llround(sqlite3_value_double(value) * (double)divisor);
	}
}

static void read_member(const struct record_member *member, void *value, sqlite3_stmt *row, int column)
{
	if (member->kind == MEMBER_TEXT)
		*(char **)value = text_copy(sql_column_text(row, column));
	else if (member->kind == MEMBER_CHOICE)
		*(int *)value = choice_named(member->names, sql_column_text(row, column));
	else if (member->kind == MEMBER_INTEGER || member->kind == MEMBER_TIME)
		*(int64_t *)value = sqlite3_column_int64(row, column);
}

void columns_read_record(const struct record_type *type, void *record, sqlite3_stmt *row)
{
	for (int column = 0; column < sqlite3_column_count(row); column++)
		for (size_t i = 0; sqlite3_column_type(row, column) != SQLITE_NULL && i < type->count; i++)
			if (text_equal(sqlite3_column_name(row, column), type->members[i].key))
				read_member(&type->members[i], (char *)record + type->members[i].offset, row,
				            column);
}
