#include "lib/store/columns.h"

#include "lib/base/text.h"

#include <math.h>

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
