#include "lib/render/sample_rows.h"

#include "lib/base/alloc.h"
#include "lib/render/record_json.h"

#include <ctype.h>

enum { TIME_WIDTH = 19, PID_WIDTH = 7, NAME_WIDTH = 15, VALUE_WIDTH = 8 };

struct pmc_key pmc_key(const char *event)
{
	struct pmc_key key;
	snprintf(key.text, sizeof key.text, "pmc_%s", event);
	for (char *at = key.text; *at; at++)
		*at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
	return key;
}

static void set(json_t *row, const char *key, json_t *value)
{
	json_object_set_new_nocheck(row, key, value);
}

static json_t *begin_row(const struct sample *sample)
{
	json_t *row = json_object();
	set(row, "time", json_seconds(sample->time_ms));
	return row;
}

static void set_fields(json_t *row, const struct field_table *fields, const int64_t *values)
{
	for (size_t i = 0; i < fields->count; i++) {
		int64_t divisor = field_divisor(&fields->items[i]);
		bool is_whole = divisor == 1 || values[i] == UNKNOWN;
		set(row, fields->items[i].id,
		    is_whole ? json_known(values[i]) : json_real((double)values[i] / (double)divisor));
	}
}

json_t *host_row(const struct sample *sample)
{
	json_t *row = begin_row(sample);
	set_fields(row, &host_fields, sample->host);
	for (size_t i = 0; i < sample->pmc_count; i++)
		set(row, pmc_key(sample->pmcs[i].event).text, json_known(sample->pmcs[i].count));
	return row;
}

json_t *process_row(const struct sample *sample, const struct process *process)
{
	json_t *row = begin_row(sample);
	set(row, "pid", json_integer(process->pid));
	set(row, "name", json_text(process->name));
	set_fields(row, &process_fields, process->value);
	set(row, "ppid", json_integer(process->ppid));
	set(row, "uid", json_integer(process->uid));
	set(row, "started", json_seconds(process->started_ms));
	set(row, "start_ticks", json_integer(process->start_ticks));
#define SET_TEXT(name) set(row, #name, json_text(process->identity ? process->identity->name : NULL));
	IDENTITY_TEXTS(SET_TEXT)
	set(row, "state", json_text(process->state ? (char[]){ process->state, '\0' } : NULL));
	return row;
}

json_t *cgroup_row(const struct sample *sample, const struct cgroup *cgroup)
{
	json_t *row = begin_row(sample);
	set_fields(row, &cgroup_fields, cgroup->value);
	set(row, "path", json_text(cgroup->path));
	return row;
}

json_t *device_row(const struct sample *sample, const struct device *device)
{
	json_t *row = begin_row(sample);
	set(row, "name", json_text(device->name));
	set_fields(row, &device_classes[device->kind].fields, device_values(device));
	set(row, "type", json_text(device->type));
	set(row, "label", json_text(device->label));
	return row;
}

json_t *event_row(const struct sample *sample, const struct event *event)
{
	const struct process *process = event->process;
	json_t *row = begin_row(sample);
	set(row, "kind", json_null()); /* takes its place ahead of the names */
	set(row, "pid", json_known(process ? process->pid : UNKNOWN));
	set(row, "name", json_text(process ? process->name : NULL));
	set(row, "service", json_text(process && process->identity ? process->identity->service : NULL));
	SCOPED_JSON *own = json_of_members(event_type(), event);
	json_object_update(row, own);
	int64_t none[EXIT_FIELD_COUNT];
	values_forget(none, EXIT_FIELD_COUNT);
	set_fields(row, &exit_fields, event_exit_values(event) ? event_exit_values(event) : none);
	return row;
}

static void add(struct columns *columns, const char *key, const char *title, enum cell_style style, int width)
{
	*ARRAY_PUSH(columns) = (struct column){ key, title, style, width };
}

static struct columns begin_columns(void)
{
	struct columns columns = { 0 };
	add(&columns, "time", "TIME", CELL_TIME, TIME_WIDTH);
	return columns;
}

static void add_fields(struct columns *columns, const struct field_table *fields)
{
	for (const struct field *field = fields->items; field < fields->items + fields->count; field++)
		add(columns, field->id, field->title, field->unit == UNIT_BYTES ? CELL_BYTES : CELL_NUMBER,
		    field->unit == UNIT_BYTES || field->kind == KIND_COUNTER ? VALUE_WIDTH : 4);
}

struct columns host_columns(void)
{
	struct columns columns = begin_columns();
	add_fields(&columns, &host_fields);
	return columns;
}

struct columns process_columns(void)
{
	struct columns columns = begin_columns();
	add(&columns, "pid", "PID", CELL_NUMBER, PID_WIDTH);
	add(&columns, "name", "NAME", CELL_TEXT, NAME_WIDTH);
	add_fields(&columns, &process_fields);
	static const char *const labels[] = {
#define AS_KEY(name) #name,
		"ppid", "uid", "started", "start_ticks", IDENTITY_TEXTS(AS_KEY)
	};
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		add(&columns, labels[i], NULL, CELL_TEXT, 0);
	add(&columns, "state", "S", CELL_TEXT, 0);
	return columns;
}

struct columns cgroup_columns(void)
{
	struct columns columns = begin_columns();
	add_fields(&columns, &cgroup_fields);
	add(&columns, "path", "PATH", CELL_TEXT, 0);
	return columns;
}

struct columns device_columns(enum device_kind kind)
{
	struct columns columns = begin_columns();
	add(&columns, "name", "NAME", CELL_TEXT, kind == DEVICE_FILESYSTEM ? 2 * NAME_WIDTH : NAME_WIDTH);
	add_fields(&columns, &device_classes[kind].fields);
	add(&columns, "type", kind == DEVICE_NETNS ? NULL : "TYPE", CELL_TEXT, VALUE_WIDTH);
	add(&columns, "label", kind == DEVICE_INTERFACE ? NULL : "LABEL", CELL_TEXT, 0);
	return columns;
}

struct columns event_columns(void)
{
	struct columns columns = begin_columns();
	add(&columns, "kind", "KIND", CELL_TEXT, 11);
	add(&columns, "pid", "PID", CELL_NUMBER, PID_WIDTH);
	add(&columns, "name", "NAME", CELL_TEXT, NAME_WIDTH);
	add(&columns, "service", NULL, CELL_TEXT, 0);
	add(&columns, "detail", "DETAIL", CELL_TEXT, 0);
	add_fields(&columns,
	           &(struct field_table){ .items = exit_fields.items, .count = EXIT_cpu_wait_seconds });
	/* Last, for those who read the CSV by position. */
	add(&columns, "summary", NULL, CELL_TEXT, 0);
	add(&columns, "incident", NULL, CELL_NUMBER, 0);
	add(&columns, "state", NULL, CELL_TEXT, 0);
	add(&columns, "severity", NULL, CELL_TEXT, 0);
	for (size_t i = EXIT_cpu_wait_seconds; i < EXIT_FIELD_COUNT; i++)
		add(&columns, exit_fields.items[i].id, NULL, CELL_NUMBER, 0);
	return columns;
}
