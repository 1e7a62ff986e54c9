/* JSON to a grid: a row for each object, under a header of every key that occurs. */
#include "lib/base/units.h"
#include "lib/series/sheet.h"

#include <sys/param.h>

/* jansson's tree takes many times the size of its text, so an array is read one item at a time. */
#define LARGEST_VALUE (32 * MIB)

int grid_add_record(struct grid *grid, json_t *record, size_t line, struct error *err)
{
	const char *key;
	json_t *value;
	grid->keys = grid->keys ? grid->keys : json_object();
	json_object_foreach(record, key, value)
		json_object_set_new_nocheck(grid->keys, key, json_null());
	grid_begin_row(grid, line);
	json_object_foreach(grid->keys, key, value) {
		char number[32] = "";
		value = json_object_get(record, key);
		/* With an exponent, 1.234 cannot be taken for a thousand and more. */
		if (json_is_integer(value))
			snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
		else if (json_is_real(value))
			snprintf(number, sizeof number, "%.16e", json_real_value(value));
		const char *text = text_or(json_string_value(value), number);
		grid_add_cell(grid, text, strlen(text));
	}
	return grid_end_row(grid, err);
}

void sheet_end_records(struct sheet *sheet)
{
	struct grid *grid = &sheet->grid;
	const char *key;
	json_t *value;
	grid_begin_row(grid, 1);
	json_object_foreach(grid->keys, key, value)
		grid_add_cell(grid, key, strlen(key));
	grid->header = grid->items[--grid->count];
	sheet->width = grid->header.count;
	sheet->lacks_time = false;
	if (!sheet->tool)
		sheet_find_tool(sheet);
}

/* One series of a Prometheus answer, as NAME{label="value",...}. */
static int add_metric(struct sheet *sheet, json_t *metric, size_t line)
{
	json_t *labels = json_object_get(metric, "metric"), *pairs = json_object_get(metric, "values"),
	       *value;
	const char *key, *before = "{";
	SCOPED_BUFFER name = { 0 };
	buffer_puts(&name, json_text_at(labels, "__name__", ""));
	const char *column = strstr(name.data, "_bytes") ? "bytes" : "value";
	json_object_foreach(labels, key, value)
		if (!text_equal(key, "__name__")) {
			buffer_printf(&name, "%s%s=\"%s\"", before, key, json_text_at(labels, key, ""));
			before = ",";
		}
	buffer_puts(&name, *before == ',' ? "}" : "");
	int code = pairs ? 0 : sheet_refuse(sheet, "expected the answer to a range query (query_range)");
	for (size_t i = 0; code == 0 && i < json_array_size(pairs); i++) {
		json_t *pair = json_array_get(pairs, i);
		SCOPED_JSON *row = json_pack("{sO? ss sO?}", "time", json_array_get(pair, 0), "series",
		                             name.data, column, json_array_get(pair, 1));
		code = grid_add_record(&sheet->grid, row, line, sheet->err);
	}
	return code;
}

static int add_object(struct sheet *sheet, json_t *object, size_t line)
{
	if (!json_is_object(object))
		return sheet_refuse(sheet, "line %zu: expected JSON objects", line);
	if (json_object_get(object, "metric") && json_is_array(json_object_get(object, "values")))
		return add_metric(sheet, object, line);
	json_t *metrics = json_object_get(json_object_get(object, "data"), "result");
	int code = metrics ? 0 : grid_add_record(&sheet->grid, object, line, sheet->err);
	for (size_t i = 0; code == 0 && i < json_array_size(metrics); i++)
		code = add_metric(sheet, json_array_get(metrics, i), line);
	return code;
}

static const char *skip_between(const char *at, const char *end)
{
	const struct match *between = pattern_find("^" JSON_BETWEEN, at, (size_t)(end - at));
	return between ? between->end : at;
}

int sheet_read_json(struct sheet *sheet, const struct buffer *text)
{
	const char *counted = text->data, *end = text->data + text->length;
	size_t line = 1;
	int code = 0;
	json_error_t problem;
	for (const char *at = skip_between(counted, end); at < end && code == 0;
	     at = skip_between(at + problem.position, end)) {
		while (counted < at)
			line += *counted++ == '\n';
		errno = 0;
		SCOPED_JSON *object = json_loadb(at, MIN((size_t)(end - at), LARGEST_VALUE),
		                                 JSON_DISABLE_EOF_CHECK, &problem);
		if (object)
			code = add_object(sheet, object, line);
		else if (errno == ENOMEM || (size_t)problem.position >= LARGEST_VALUE)
			code = sheet_refuse(sheet,
			                    "line %zu: one JSON object is too large to hold; export a "
			                    "shorter time, or use CSV",
			                    line);
		else if (sheet->grid.count && at + problem.position >= end)
			sheet_note(sheet, "Skipped the object on line %zu, which is cut off.", line);
		else
			code = sheet_refuse(sheet, "line %zu: not valid JSON: %s",
			                    line + (size_t)MAX(problem.line, 1) - 1, problem.text);
	}
	sheet_end_records(sheet);
	return code;
}
