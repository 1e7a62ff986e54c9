/* The tables of keys, which drive the defaults, the file, --set, the errors and config_print. */
#pragma once

#include "lib/config/types.h"

struct setting;

enum setting_shape {
	SHAPE_WORD,    /* one value with a fixed form, such as a duration */
	SHAPE_TEXT,    /* a char * */
	SHAPE_STRINGS, /* a struct string_list */
	SHAPE_RECORDS, /* a struct entry_list */
};

/* How one type of value is read and written. */
struct setting_kind {
	enum setting_shape shape;
	size_t size;
	/* Replaces the member. The error says what was expected, also for "", and never repeats the text. */
	int (*parse)(const struct setting *setting, const char *text, void *member, struct error *err);
	/* For words: text that parses to the same value. The caller frees it. */
	char *(*format)(const struct setting *setting, const void *member);
	/* For strings: checks one item and adds it. */
	int (*append)(const struct setting *setting, const char *text, struct string_list *list,
	              struct error *err);
	/* For a text or strings that can hold a secret: what may be printed. The caller frees it. */
	char *(*conceal)(const char *text);
};

struct setting {
	const char *key; /* "name" or "section.name"; the rows of a section stay together */
	const struct setting_kind *kind;
	size_t offset;
	const char *initial;      /* the default, as it would be typed */
	int64_t low, high;        /* the range of a number; `high` also bounds the length of a list */
	const char *const *words; /* of a choice: NULL-terminated, in the order of its enum */
	const struct setting_table *table; /* of each record in a list */
};

struct setting_table {
	const struct setting *rows;
	size_t count;
	size_t record_size;
	/* What no single key can check. Optional. */
	int (*check)(const void *record, struct error *err);
};

extern const struct setting_kind duration_kind, size_kind, number_kind, share_kind, switch_kind, choice_kind,
	address_kind, path_kind, pattern_kind, strings_kind, records_kind;
extern const struct setting_kind url_kind, endpoint_kind, integration_key_kind, headers_kind, command_kind,
	signal_kind, cap_kind;
extern const struct setting_table rule_table;

/* The table of struct config, with a row for each collector. */
struct schema {
	struct setting_table table;
	struct setting rows[8 * sizeof(key_set) + CONFIG_MAX_COLLECTORS];
	char collector_keys[CONFIG_MAX_COLLECTORS][64];
};
void schema_init(struct schema *schema, const char *const *collector_names);

const struct setting *settings_find(const struct setting_table *table, const char *key);
/* The first row in the section, or NULL if there is no such section. */
const struct setting *settings_find_section(const struct setting_table *table, const char *section);
/* The key that was most likely meant. */
const char *settings_nearest(const struct setting_table *table, const char *key);
void settings_set_defaults(const struct setting_table *table, void *record);
void settings_release(const struct setting_table *table, void *record);

bool setting_is_list(const struct setting *setting);
void *setting_member(const struct setting *setting, const void *record);
/* Frees what the member owns and empties it. */
void setting_release(const struct setting *setting, void *member);
/* Adds a copy of the text, unless the list is full. `plural` names the items in the error. */
int strings_push(const struct setting *setting, const char *plural, const char *text,
                 struct string_list *list, struct error *err);
/* 1 or 0 for YAML's booleans, else -1. */
int boolean_parse(const char *text);
/* Whether the key, of this length, is one whose value --check-config conceals. */
bool settings_is_secret(const char *key, size_t length);
