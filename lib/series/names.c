#include "lib/series/names.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"

#include <ctype.h>

#define LETTER "[a-z0-9\\x80-\\xff]"
#define PART \
	"(?:available|buffers|bytes|cached|cpu|current|elapsed|free|heap|ki?b|mi?b|memory|mem|min|ms|" \
	"partition|" \
	"percentage|percent|rss|sec|swap|time|total|usage|used)"
/* A part of "usedmemory", or else letters up to a capital of camelCase that is not in MiB or kB. */
#define WORD \
	"%|" PART "(?=" PART "{0,4}(?!" LETTER "))|" LETTER "(?-i:" LETTER \
	"|(?<![a-z])[A-Z]|(?<=[ik])B(?![a-z])){0,63}"

char *name_words(const char *name)
{
	struct buffer words = { 0 };
	const char *end = name + strlen(name);
	for (const struct match *word; (word = pattern_find(WORD, name, (size_t)(end - name)));
	     name = word->end)
		buffer_printf(&words, "%s%.*s", words.length ? " " : "", (int)(word->end - word->start),
		              word->start);
	for (size_t i = 0; i < words.length; i++)
		words.data[i] = (char)tolower((unsigned char)words.data[i]);
	return buffer_take(&words);
}

bool name_matches(const char *name, const char *pattern)
{
	SCOPED char *words = name_words(name);
	return matches(pattern, words);
}

static const char *next_letter(const char *at)
{
	while ((signed char)*at > 0 && !isalnum((unsigned char)*at))
		at++;
	return at;
}

bool names_alike(const char *a, const char *b)
{
	for (a = next_letter(a), b = next_letter(b); *a && strncasecmp(a, b, 1) == 0; b = next_letter(b + 1))
		a = next_letter(a + 1);
	return !*a && !*b;
}

/* One letter counts only where it closes the name as "(K)" or "_k" do, since "server b" is no size. */
char *name_unit(const char *name, bool (*is_unit)(const char *))
{
	/* Prometheus labels say nothing about the unit. */
	SCOPED char *metric = xstrndup(name, strcspn(name, "{"));
	SCOPED char *words = name_words(metric);
	size_t length = strlen(metric);
	bool letter_counts =
		length > 2 && (strchr(")]", metric[length - 1]) || strchr("_/", metric[length - 2]));
	for (char *space = words; space; letter_counts = false) {
		space = strrchr(words, ' ');
		const char *word = space ? space + 1 : words;
		if (space)
			*space = '\0';
		if (!is_unit(word) || !(word[1] || *word == '%' || letter_counts))
			continue;
		/* "K bytes" and "Mi B" are no bytes. */
		const char *before = strrchr(words, ' ');
		SCOPED char *joined = xasprintf("%s%s", !space ? "" : before ? before + 1 : words, word);
		return xstrdup(is_unit(joined) ? joined : word);
	}
	return xstrdup("");
}
