/* A command line, declared once. The parser, --help, completion and the manual pages all read this. */
#pragma once

#include "lib/base/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

enum completion { COMPLETE_WORDS, COMPLETE_FILES, COMPLETE_PIDS, COMPLETE_COMMAND, COMPLETE_SETTINGS };

struct usage_option {
	const char *name;
	const char *value; /* what the help calls it; NULL if the option takes none */
	const char *help;

	/* Where the value goes, and so how it is checked. */
	bool *flag;
	const char **text; /* one of `words`, if there are any */
	int64_t *time_ms;
	int64_t *id; /* from 1 to INT32_MAX */
	/* For any other kind. Gives 0, a negative errno, or OPTION_ANSWERED. */
	int (*parse)(const char *text, struct error *err);
	const char *takes; /* words the error as "--NAME takes ...", in place of the kind's own */

	const char *const *words; /* the choices for `text`; otherwise only offered */
	enum completion completion;
	char letter;     /* 0 for none */
	bool ends_range; /* its time ends the range that the command's other time begins */
};

/* The option has done all there is to do, and the program exits. */
enum { OPTION_ANSWERED = 1 };
enum { ANY_OPERANDS = INT32_MAX };

/* Prose is wrapped on output. */
struct usage {
	const char *name;     /* as it is typed: "memfloor dump" */
	const char *synopsis; /* what follows the name */
	const char *description;
	const struct usage_option *options; /* ends with { 0 }; --help is implied */
	const char *notes;                  /* optional prose after the options */
	const char *verbatim;               /* optional lines that are laid out already */
	const char *const *examples;

	int most_operands;
	bool options_come_first; /* the first operand ends them */
	enum completion operand_completion;
	const char *const *operand_words;
	/* Optional: refuses operands, or options that do not go together. */
	int (*check)(char **operands, struct error *err);
};

#define FOR_OPTIONS(option, usage) \
	for (const struct usage_option *(option) = (usage)->options; (option)->name; (option)++)

void usage_print_help(const struct usage *usage);
/* The option's help, with its choices. The caller frees it. */
char *usage_describe(const struct usage_option *option);
/* "a, b or c". The caller frees it. */
char *usage_list_words(const char *const *words);
