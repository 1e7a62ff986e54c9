/* Names and paths are untrusted and may be any bytes. They are stored as they are and made safe on
 * output. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

/* Valid UTF-8, for JSON and metrics: each stray byte becomes U+FFFD. The caller frees it. */
char *text_repaired(const char *text);
/* One harmless line for a terminal or a log: stray bytes and control characters become \xNN. The caller frees
 * it. */
char *text_printable(const char *text);
/* Writes text_printable(text). */
void text_print(FILE *out, const char *text);
/* Writes printable text, indented, and ends the line. On a terminal it is wrapped at spaces. */
PRINTF_LIKE(3) void text_paragraph(FILE *out, int indent, const char *format, ...);
/* Terminal columns that printable text takes in the current locale. */
size_t text_width(const char *printable);

/* What follows `prefix`, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* Whether `word` is an item of the list, which stops at the character `end` or at its NUL. */
bool text_lists(const char *list, char separator, char end, const char *word);
/* Whether each of the words, which blanks separate, is somewhere in the text, in any case. */
bool text_has_words(const char *text, const char *words);
/* As strcmp() == 0, but either may be NULL. */
bool text_equal(const char *a, const char *b);
/* NULL gives NULL. The caller frees it. */
char *text_copy(const char *text);
/* Frees the text at `place`, and puts a copy of the new one there. */
void text_replace(char **place, const char *text);
static inline const char *text_or(const char *text, const char *fallback)
{
	return text ? text : fallback;
}
/* What follows the last slash. */
const char *path_base(const char *path);
