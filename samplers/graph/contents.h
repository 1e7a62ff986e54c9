/* The text in growing blocks. It is the target's own data, so only a person may ask for it. */
#pragma once

#include "lib/model/diagnosis.h"
#include "samplers/graph/graph.h"

/* Start from { 0 }. */
struct strings {
	struct string *items;
	size_t count, capacity;
	struct hash_table by_text;
	size_t examples;
};

/* The bytes of one example. */
void strings_add(struct strings *strings, const char *bytes, size_t length);
/* The printable strings that most examples hold, with "#" for each run of digits. It frees `strings`. */
struct common_string_list strings_finish(struct strings *strings);
/* Does both of the above, with those nodes as the examples. */
struct common_string_list contents_strings(const struct graph *graph, const uint32_t *nodes, size_t count);
