/* A record is a C struct whose members are declared once, in a table of rows X(kind, name) or
 * X(kind, name, detail). The name is both the member and the JSON key. Making, copying, freeing and JSON
 * follow from the table.
 *
 *	kind      member                    unknown    detail
 *	TEXT      char *                    NULL
 *	INTEGER   int64_t                   UNKNOWN
 *	NUMBER    double                    NaN
 *	WHOLE     double, printed rounded   NaN
 *	TIME      int64_t name_ms           NEVER
 *	FLAG      bool
 *	TEXTS     struct text_list
 *	INTEGERS  struct integer_list
 *	CHOICE    enum detail               NO_CHOICE  the enum, whose names are in detail_names
 *	RECORD    struct detail *           NULL       a record
 *	INLINE    struct detail                        a record, whose keys stand among this one's
 *	LIST      struct detail_list                   a record
 *	MAP       struct detail_list                   a record, whose first member is the key
 *
 * Until they are known, an OPTIONAL_LIST or OPTIONAL_MAP is null, and a REQUESTED_RECORD or REQUESTED_LIST
 * has no key at all.
 *
 * A record counts its references, and any thread may hold one. Once it is shared it must not change. */
#pragma once

#include "lib/model/field.h"

#include <stdbool.h>

#define NEVER INT64_MAX
enum { NO_CHOICE = -1 };

enum member_kind {
	MEMBER_TEXT,
	MEMBER_INTEGER,
	MEMBER_NUMBER,
	MEMBER_WHOLE,
	MEMBER_TIME,
	MEMBER_FLAG,
	MEMBER_TEXTS,
	MEMBER_INTEGERS,
	MEMBER_CHOICE,
	MEMBER_RECORD,
	MEMBER_INLINE,
	MEMBER_LIST,
	MEMBER_MAP,
};

struct record_member {
	const char *key;
	size_t offset;
	const char *const *names; /* NULL ends them */
	const struct record_type *(*type)(void);
	enum member_kind kind;
	bool is_optional, is_left_out; /* while it is unknown: null rather than empty; and not even null */
};

struct record_type {
	size_t size;
	const struct record_member *members;
	size_t count;
};

/* Start from { 0 }, and add with ARRAY_PUSH. The list owns a reference to each item. */
// NOLINTBEGIN(bugprone-macro-parentheses): it is a type
#define LIST_OF(item) \
	{ \
		item *items; \
		size_t count, capacity; \
		bool is_known; /* although it is empty */ \
	}
// NOLINTEND(bugprone-macro-parentheses)
struct text_list LIST_OF(char *);
struct integer_list LIST_OF(int64_t);
struct __attribute__((may_alias)) record_list LIST_OF(void *);

// clang-format off
#define DECLARE_TEXT(name)                        char *name;
#define DECLARE_INTEGER(name)                     int64_t name;
#define DECLARE_NUMBER(name)                      double name;
#define DECLARE_WHOLE(name)                       double name;
#define DECLARE_TIME(name)                        int64_t name##_ms;
#define DECLARE_FLAG(name)                        bool name;
#define DECLARE_TEXTS(name)                       struct text_list name;
#define DECLARE_INTEGERS(name)                    struct integer_list name;
#define DECLARE_CHOICE(name, detail)              enum detail name;
#define DECLARE_RECORD(name, detail)              struct detail *name;
#define DECLARE_INLINE(name, detail)              struct detail name;
#define DECLARE_LIST(name, detail)                struct detail##_list name;
#define DECLARE_OPTIONAL_LIST                     DECLARE_LIST
#define DECLARE_REQUESTED_RECORD                  DECLARE_RECORD
#define DECLARE_REQUESTED_LIST                    DECLARE_LIST
#define DECLARE_MAP                               DECLARE_LIST
#define DECLARE_OPTIONAL_MAP                      DECLARE_LIST

#define DESCRIBE(name, member, what, ...)         { #name, offsetof(self, member), .kind = MEMBER_##what, __VA_ARGS__ },
#define DESCRIBE_TEXT(name)                       DESCRIBE(name, name, TEXT, .names = NULL)
#define DESCRIBE_INTEGER(name)                    DESCRIBE(name, name, INTEGER, .names = NULL)
#define DESCRIBE_NUMBER(name)                     DESCRIBE(name, name, NUMBER, .names = NULL)
#define DESCRIBE_WHOLE(name)                      DESCRIBE(name, name, WHOLE, .names = NULL)
#define DESCRIBE_TIME(name)                       DESCRIBE(name, name##_ms, TIME, .names = NULL)
#define DESCRIBE_FLAG(name)                       DESCRIBE(name, name, FLAG, .names = NULL)
#define DESCRIBE_TEXTS(name)                      DESCRIBE(name, name, TEXTS, .names = NULL)
#define DESCRIBE_INTEGERS(name)                   DESCRIBE(name, name, INTEGERS, .names = NULL)
#define DESCRIBE_CHOICE(name, detail)             DESCRIBE(name, name, CHOICE, .names = detail##_names)
#define DESCRIBE_RECORD(name, detail)             DESCRIBE(name, name, RECORD, .type = detail##_type)
#define DESCRIBE_INLINE(name, detail)             DESCRIBE(name, name, INLINE, .type = detail##_type)
#define DESCRIBE_LIST(name, detail)               DESCRIBE(name, name, LIST, .type = detail##_type)
#define DESCRIBE_OPTIONAL_LIST(name, detail)      DESCRIBE(name, name, LIST, .type = detail##_type, .is_optional = true)
#define DESCRIBE_REQUESTED_RECORD(name, detail)   DESCRIBE(name, name, RECORD, .type = detail##_type, .is_optional = true, .is_left_out = true)
#define DESCRIBE_REQUESTED_LIST(name, detail)     DESCRIBE(name, name, LIST, .type = detail##_type, .is_optional = true, .is_left_out = true)
#define DESCRIBE_MAP(name, detail)                DESCRIBE(name, name, MAP, .type = detail##_type)
#define DESCRIBE_OPTIONAL_MAP(name, detail)       DESCRIBE(name, name, MAP, .type = detail##_type, .is_optional = true)
// clang-format on

#define AS_DECLARATION(kind, ...) DECLARE_##kind(__VA_ARGS__)
#define AS_DESCRIPTION(kind, ...) DESCRIBE_##kind(__VA_ARGS__)

/* In a header: gives struct name, struct name_list and name_type(). */
#define RECORD(name, TABLE) \
	struct name { \
		TABLE(AS_DECLARATION) \
	}; \
	struct name##_list LIST_OF(struct name *); \
	const struct record_type *name##_type(void)

/* In one source file. */
#define RECORD_TYPE(name, TABLE) \
	const struct record_type *name##_type(void) \
	{ \
		typedef struct name self; \
		static const struct record_member members[] = { TABLE(AS_DESCRIPTION) }; \
		static const struct record_type type = { sizeof(self), members, \
			                                 sizeof members / sizeof *members }; \
		return &type; \
	}

/* Everything in it is unknown. */
#define RECORD_NEW(name) ((struct name *)record_new(name##_type()))
/* Adds a new record to a list, and gives it. */
#define LIST_ADD(list, name) (*ARRAY_PUSH(list) = RECORD_NEW(name))
/* NULL past the end. */
#define LIST_AT(list, index) ((size_t)(index) < (list)->count ? (list)->items[index] : NULL)

void *record_new(const struct record_type *type);
const struct record_type *record_type_of(const void *record);
/* These accept NULL. */
void *record_retain(const void *record);
void record_release(const void *record);
/* A record that may be changed. It shares the records within it with the original. */
void *record_copy(const void *record);
/* Takes the reference, and gives a record that nobody else holds: the same one, or a copy. */
void *record_unshare(void *record);
/* Replaces the record at that address, taking the reference to the new one. */
void record_replace(void *address_of_record, void *record);

/* For a record that is embedded in another struct, and so has no reference count. */
void record_init(const struct record_type *type, void *record);
void record_assign(const struct record_type *type, void *record, const void *original);
void record_clear(const struct record_type *type, void *record);

/* For any list of records. */
void records_remove(void *list, size_t index, size_t count);
void records_free(void *list);
void texts_free(struct text_list *texts);

/* NULL for NO_CHOICE. */
const char *choice_name(const char *const *names, int choice);
/* NO_CHOICE for NULL, and for a name that is not there. */
int choice_named(const char *const *names, const char *name);

static inline void record_release_at(void *address_of_record)
{
	record_replace(address_of_record, NULL);
}
#define SCOPED_RECORD __attribute__((cleanup(record_release_at)))
#define SCOPED_LIST __attribute__((cleanup(records_free)))
