#include "lib/model/record.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

struct allocation {
	const struct record_type *type;
	atomic_int references;
	int64_t record[];
};

static struct allocation *allocation_of(const void *record)
{
	return (struct allocation *)((char *)record - offsetof(struct allocation, record));
}

void record_init(const struct record_type *type, void *record)
{
	memset(record, 0, type->size);
	for (const struct record_member *member = type->members; member < type->members + type->count;
	     member++) {
		void *value = (char *)record + member->offset;
		if (member->kind == MEMBER_INTEGER || member->kind == MEMBER_TIME)
			*(int64_t *)value = member->kind == MEMBER_TIME ? NEVER : UNKNOWN;
		else if (member->kind == MEMBER_NUMBER || member->kind == MEMBER_WHOLE)
			*(double *)value = NAN;
		else if (member->kind == MEMBER_CHOICE)
			*(int *)value = NO_CHOICE;
		else if (member->kind == MEMBER_INLINE)
			record_init(member->type(), value);
	}
}

void *record_new(const struct record_type *type)
{
	struct allocation *allocation = xcalloc(1, sizeof *allocation + type->size);
	allocation->type = type;
	allocation->references = 1;
	record_init(type, allocation->record);
	return allocation->record;
}

const struct record_type *record_type_of(const void *record)
{
	return allocation_of(record)->type;
}

void *record_retain(const void *record)
{
	if (record)
		allocation_of(record)->references++;
	return (void *)record;
}

void texts_free(struct text_list *texts)
{
	for (size_t i = 0; i < texts->count; i++)
		free(texts->items[i]);
	free(texts->items);
	*texts = (struct text_list){ 0 };
}

void records_remove(void *list, size_t index, size_t count)
{
	struct record_list *records = list;
	if (!count)
		return;
	for (size_t i = index; i < index + count; i++)
		record_release(records->items[i]);
	records->count -= count;
	memmove(records->items + index, records->items + index + count,
	        (records->count - index) * sizeof(void *));
}

void records_free(void *list)
{
	struct record_list *records = list;
	records_remove(records, 0, records->count);
	free(records->items);
	*records = (struct record_list){ 0 };
}

void record_clear(const struct record_type *type, void *record)
{
	for (const struct record_member *member = type->members; member < type->members + type->count;
	     member++) {
		void *value = (char *)record + member->offset;
		if (member->kind == MEMBER_TEXT)
			free(*(char **)value);
		else if (member->kind == MEMBER_TEXTS)
			texts_free(value);
		else if (member->kind == MEMBER_INTEGERS)
			free(((struct integer_list *)value)->items);
		else if (member->kind == MEMBER_RECORD)
			record_release(*(void **)value);
		else if (member->kind == MEMBER_INLINE)
			record_clear(member->type(), value);
		else if (member->kind == MEMBER_LIST || member->kind == MEMBER_MAP)
			records_free(value);
	}
}

void record_release(const void *record)
{
	struct allocation *allocation = record ? allocation_of(record) : NULL;
	if (!allocation || --allocation->references > 0)
		return;
	record_clear(allocation->type, allocation->record);
	free(allocation);
}

void record_replace(void *address_of_record, void *record)
{
	record_release(*(void **)address_of_record);
	*(void **)address_of_record = record;
}

static void own_items(struct record_list *list, bool of_texts)
{
	list->items = list->count ? xmemdup(list->items, list->count * sizeof(void *)) : NULL;
	list->capacity = list->count;
	for (size_t i = 0; i < list->count; i++)
		list->items[i] = of_texts ? xstrdup(list->items[i]) : record_retain(list->items[i]);
}

static void own_integers(struct integer_list *list)
{
	list->items = list->count ? xmemdup(list->items, list->count * sizeof *list->items) : NULL;
	list->capacity = list->count;
}

/* After its bytes were copied from another. */
static void own_members(const struct record_type *type, void *record)
{
	for (const struct record_member *member = type->members; member < type->members + type->count;
	     member++) {
		void *value = (char *)record + member->offset;
		if (member->kind == MEMBER_TEXT)
			*(char **)value = text_copy(*(char **)value);
		else if (member->kind == MEMBER_RECORD)
			record_retain(*(void **)value);
		else if (member->kind == MEMBER_INLINE)
			own_members(member->type(), value);
		else if (member->kind == MEMBER_INTEGERS)
			own_integers(value);
		else if (member->kind == MEMBER_TEXTS || member->kind == MEMBER_LIST ||
		         member->kind == MEMBER_MAP)
			own_items(value, member->kind == MEMBER_TEXTS);
	}
}

void record_assign(const struct record_type *type, void *record, const void *original)
{
	record_clear(type, record);
	memcpy(record, original, type->size);
	own_members(type, record);
}

void *record_copy(const void *record)
{
	void *copy = record_new(record_type_of(record));
	record_assign(record_type_of(record), copy, record);
	return copy;
}

void *record_unshare(void *record)
{
	if (allocation_of(record)->references == 1)
		return record;
	void *copy = record_copy(record);
	record_release(record);
	return copy;
}

const char *choice_name(const char *const *names, int choice)
{
	return choice == NO_CHOICE ? NULL : names[choice];
}

int choice_named(const char *const *names, const char *name)
{
	for (int choice = 0; names[choice]; choice++)
		if (text_equal(names[choice], name))
			return choice;
	return NO_CHOICE;
}
