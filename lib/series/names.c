#include "lib/series/names.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"

#include <ctype.h>
#include <string.h>

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || (unsigned char)character >= 0x80;
}

/* At the capitals of camelCase, but not within MiB or kB. */
static bool starts_camel_word(const char *at)
{
	bool ends_unit = *at == 'B' && strchr("ik", at[-1]) && !islower((unsigned char)at[1]);
	return isupper((unsigned char)*at) && islower((unsigned char)at[-1]) && !ends_unit;
}

char *name_words(const char *name)
{
	struct buffer words = { 0 };
	for (const char *at = name; *at; at++) {
		if (!is_word_character(*at) && *at != '%')
			continue;
		if (words.length && (*at == '%' || !is_word_character(at[-1]) || starts_camel_word(at)))
			buffer_puts(&words, " ");
		buffer_append(&words, &(char){ (char)tolower((unsigned char)*at) }, 1);
	}
	return buffer_take(&words);
}

static bool in_vocabulary(const char *word, size_t length, const char *vocabulary)
{
	for (const char *at = vocabulary; *at; at += strspn(at, " ")) {
		size_t entry = strcspn(at, " ");
		if (entry == length && memcmp(at, word, length) == 0)
			return true;
		at += entry;
	}
	return false;
}

static bool has_word(const char *words, const char *vocabulary, bool known)
{
	for (const char *at = words; *at; at += strspn(at, " ")) {
		size_t length = strcspn(at, " ");
		if (in_vocabulary(at, length, vocabulary) == known)
			return true;
		at += length;
	}
	return false;
}

bool words_any(const char *words, const char *vocabulary)
{
	return has_word(words, vocabulary, true);
}

bool words_all(const char *words, const char *vocabulary)
{
	return *words && !has_word(words, vocabulary, false);
}

bool names_alike(const char *a, const char *b)
{
	for (;; a++, b++) {
		while (*a && !is_word_character(*a))
			a++;
		while (*b && !is_word_character(*b))
			b++;
		if (!*a || tolower((unsigned char)*a) != tolower((unsigned char)*b))
			return !*a && !*b;
	}
}

/* The last word that is a unit. One letter counts only where it closes the name as "(K)" or "_k" do, since
 * "server b" is no size. The caller frees it. */
static char *unit_word(const char *name, bool (*is_unit)(const char *))
{
	/* Prometheus labels say nothing about the unit. */
	SCOPED char *metric = allocated(strndup(name, strcspn(name, "{")));
	SCOPED char *words = name_words(metric);
	size_t length = strlen(metric);
	bool letter_counts =
		length > 2 && (strchr(")]", metric[length - 1]) || strchr("_/", metric[length - 2]));
	for (char *space = words; space; letter_counts = false) {
		space = strrchr(words, ' ');
		const char *word = space ? space + 1 : words;
		if (is_unit(word) && (word[1] || *word == '%' || letter_counts))
			return xstrdup(word);
		if (space)
			*space = '\0';
	}
	return xstrdup("");
}

static bool is_value_unit(const char *word)
{
	return value_unit_parse(word).factor > 0;
}

static bool is_time_unit(const char *word)
{
	return time_unit_parse(word) > 0;
}

struct value_unit name_value_unit(const char *name)
{
	SCOPED char *word = unit_word(name, is_value_unit);
	return value_unit_parse(word);
}

double name_time_unit_ms(const char *name)
{
	SCOPED char *word = unit_word(name, is_time_unit);
	return time_unit_parse(word);
}
