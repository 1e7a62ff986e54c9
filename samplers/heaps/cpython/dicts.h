/* The tables of dicts, and of the attributes of instances. */
#pragma once

#include "samplers/heaps/cpython/values.h"

struct dict_table {
	uint64_t entries, count; /* with the deleted ones */
	unsigned entry_words;    /* the last two are the key and the value */
	uint64_t values;         /* where they lie apart from keys that are shared; else 0 */
	uint64_t slots;
	uint64_t bytes; /* that it does not share */
};

/* Gives whether to go on. */
typedef bool pair_visitor(void *context, uint64_t key, uint64_t value);

/* Both give an empty table if there is none. */
struct dict_table dict_table_of(struct python *python, uint64_t dict);
struct dict_table dict_attributes_of(struct python *python, const struct python_class *class,
                                     uint64_t object);
void dict_visit(struct python *python, const struct dict_table *table, pair_visitor *visit, void *context);
/* The value of a str key among the first few thousand entries, or 0. */
uint64_t dict_get(struct python *python, struct dict_table table, const char *key);
/* The same among the first `limit` entries. */
uint64_t dict_get_within(struct python *python, struct dict_table table, size_t limit, const char *key);
/* Its items and digits, as its type counts them. */
uint64_t python_item_count(struct python *python, const struct python_class *class, uint64_t object);
