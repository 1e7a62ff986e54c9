#include "lib/render/record_json.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <math.h>

static json_t *json_of_value(const struct record_member *member, const void *record);

static void add_members(json_t *object, const struct record_type *type, size_t first, const void *record)
{
	for (const struct record_member *member = type->members + first; member < type->members + type->count;
	     member++) {
		if (member->kind == MEMBER_INLINE) {
			add_members(object, member->type(), 0, (const char *)record + member->offset);
			continue;
		}
		json_t *value = json_of_value(member, record);
		if (!member->is_left_out || !json_is_null(value))
			json_object_set_new_nocheck(object, member->key, value);
	}
}

static json_t *json_of_members_from(const struct record_type *type, size_t first, const void *record)
{
	json_t *object = json_object();
	add_members(object, type, first, record);
	return object;
}

json_t *json_of_members(const struct record_type *type, const void *record)
{
	return json_of_members_from(type, 0, record);
}

json_t *json_of_record(const void *record)
{
	return record ? json_of_members(record_type_of(record), record) : json_null();
}

json_t *json_of_list(const void *list)
{
	const struct record_list *records = list;
	json_t *array = json_array();
	for (size_t i = 0; i < records->count; i++)
		json_array_append_new(array, json_of_record(records->items[i]));
	return array;
}

/* Where there is only one member beside the key, it is the value itself. */
static bool has_plain_values(const struct record_type *type)
{
	return type->count == 2;
}

static json_t *json_of_map(const struct record_type *type, const struct record_list *map)
{
	json_t *object = json_object();
	for (size_t i = 0; i < map->count; i++)
		json_object_set_new(object, *(char **)map->items[i],
		                    has_plain_values(type) ? json_of_value(&type->members[1], map->items[i])
		                                           : json_of_members_from(type, 1, map->items[i]));
	return object;
}

json_t *json_of_texts(const struct text_list *texts)
{
	json_t *array = json_array();
	for (size_t i = 0; i < texts->count; i++)
		json_array_append_new(array, json_text(texts->items[i]));
	return array;
}

static json_t *json_of_integers(const struct integer_list *integers)
{
	json_t *array = json_array();
	for (size_t i = 0; i < integers->count; i++)
		json_array_append_new(array, json_integer(integers->items[i]));
	return array;
}

static json_t *json_of_value(const struct record_member *member, const void *record)
{
	const void *value = (const char *)record + member->offset;
	const struct record_list *list = value;
	switch (member->kind) {
	case MEMBER_TEXT:
		return json_text(*(char *const *)value);
	case MEMBER_INTEGER:
		return json_known(*(const int64_t *)value);
	case MEMBER_NUMBER:
		return json_measure(*(const double *)value);
	case MEMBER_WHOLE:
		return json_whole(*(const double *)value);
	case MEMBER_TIME:
		return json_seconds(*(const int64_t *)value);
	case MEMBER_FLAG:
		return json_boolean(*(const bool *)value);
	case MEMBER_TEXTS:
		return json_of_texts(value);
	case MEMBER_INTEGERS:
		return json_of_integers(value);
	case MEMBER_CHOICE:
		return json_text(choice_name(member->names, *(const int *)value));
	case MEMBER_RECORD:
		return json_of_record(*(void *const *)value);
	default:
		if (member->is_optional && !list->count && !list->is_known)
			return json_null();
		return member->kind == MEMBER_MAP ? json_of_map(member->type(), list) : json_of_list(list);
	}
}

void record_print_json(FILE *out, const void *record)
{
	SCOPED_JSON *json = json_of_record(record);
	json_print_line(out, json);
}

static void read_value(const struct record_member *member, void *record, const json_t *json);

static void read_members(const struct record_type *type, size_t first, void *record, const json_t *object)
{
	for (const struct record_member *member = type->members + first; member < type->members + type->count;
	     member++)
		read_value(member, record,
		           member->kind == MEMBER_INLINE ? object : json_object_get(object, member->key));
}

void *record_of_json(const struct record_type *type, const json_t *json)
{
	if (!json_is_object(json))
		return NULL;
	void *record = record_new(type);
	read_members(type, 0, record, json);
	return record;
}

void records_add_json(void *list, const struct record_type *type, const json_t *array)
{
	struct record_list *records = list;
	records->is_known = json_is_array(array);
	for (size_t i = 0; i < json_array_size(array); i++)
		if (json_is_object(json_array_get(array, i)))
			*ARRAY_PUSH(records) = record_of_json(type, json_array_get(array, i));
}

static void read_map(struct record_list *map, const struct record_type *type, const json_t *object)
{
	const char *key;
	json_t *value;
	map->is_known = json_is_object(object);
	json_object_foreach((json_t *)object, key, value) {
		void *record = *ARRAY_PUSH(map) = record_new(type);
		*(char **)record = xstrdup(key);
		if (has_plain_values(type))
			read_value(&type->members[1], record, value);
		else
			read_members(type, 1, record, value);
	}
}

static void read_value(const struct record_member *member, void *record, const json_t *json)
{
	void *value = (char *)record + member->offset;
	switch (member->kind) {
	case MEMBER_TEXT:
		*(char **)value = text_copy(json_string_value(json));
		break;
	case MEMBER_INTEGER:
		*(int64_t *)value = json_is_integer(json) ? json_integer_value(json) : UNKNOWN;
		break;
	case MEMBER_NUMBER:
	case MEMBER_WHOLE:
		*(double *)value = json_is_number(json) ? json_number_value(json) : NAN;
		break;
	case MEMBER_TIME:
		*(int64_t *)value = json_is_number(json) ? seconds_to_ms(json_number_value(json)) : NEVER;
		break;
	case MEMBER_FLAG:
		*(bool *)value = json_is_true(json);
		break;
	case MEMBER_TEXTS:
		for (size_t i = 0; i < json_array_size(json); i++)
			if (json_is_string(json_array_get(json, i)))
				*ARRAY_PUSH((struct text_list *)value) =
					xstrdup(json_string_value(json_array_get(json, i)));
		break;
	case MEMBER_INTEGERS:
		for (size_t i = 0; i < json_array_size(json); i++)
			*ARRAY_PUSH((struct integer_list *)value) =
				json_integer_value(json_array_get(json, i));
		break;
	case MEMBER_CHOICE:
		*(int *)value = choice_named(member->names, json_string_value(json));
		break;
	case MEMBER_RECORD:
		*(void **)value = record_of_json(member->type(), json);
		break;
	case MEMBER_INLINE:
		read_members(member->type(), 0, value, json);
		break;
	case MEMBER_LIST:
		records_add_json(value, member->type(), json);
		break;
	case MEMBER_MAP:
		read_map(value, member->type(), json);
		break;
	}
}
