/* Everything is read from the help and the table of settings, so a new option or key needs no edit here. */
#include "cli/complete.h"

#include "agent/usage.h"
#include "cli/command.h"
#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/config/settings.h"

#include <ctype.h>
#include <string.h>

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"

/* The word being typed. Of "--format=cs", the stem is "--format=" and the rest is "cs". */
struct typed {
	const char *stem, *rest;
};

struct help_option {
	char name[32];
	char value[32];   /* as the help calls it; empty if it takes none */
	const char *text; /* the description, in the help */
};

struct help_options {
	struct help_option *items;
	size_t count, capacity;
};

static void offer(struct typed typed, const char *word)
{
	if (text_after(word, typed.rest))
		printf("%s%s\n", typed.stem, word);
}

/* Reads a line such as "  -b, --begin TIME, -e, --end TIME  description". */
static void read_option_line(const char *line, struct help_options *options)
{
	SCOPED char *names = xstrndup(line, strcspn(line, "\n"));
	char *gap = strstr(names, "  "), *cursor = names;
	if (gap)
		*gap = '\0';
	const char *text = line + strlen(names);
	size_t without_value = options->count;
	for (char *word; (word = strtok_r(cursor, ", ", &cursor));) {
		if (*word == '-') {
			struct help_option *option = ARRAY_PUSH(options);
			*option = (struct help_option){ .text = text + strspn(text, " \n") };
			snprintf(option->name, sizeof option->name, "%s", word);
			continue;
		}
		for (; without_value < options->count; without_value++)
			snprintf(options->items[without_value].value, sizeof options->items->value, "%s",
			         word);
	}
}

static struct help_options read_options(const char *help)
{
	enum { DEEPEST_INDENT = 6 };
	struct help_options options = { 0 };
	for (const char *line = help; (line = strchr(line, '\n')) && *++line;) {
		size_t indent = strspn(line, " ");
		if (indent && indent <= DEEPEST_INDENT && line[indent] == '-')
			read_option_line(line + indent, &options);
	}
	if (!strstr(help, " --help\n"))
		read_option_line("--help", &options);
	return options;
}

static const struct help_option *option_with_value(const struct help_options *options, const char *name)
{
	for (size_t i = 0; i < options->count; i++)
		if (text_equal(options->items[i].name, name) && options->items[i].value[0])
			return &options->items[i];
	return NULL;
}

/* Of "ADDR:PORT|off", only the word in lower case is meant literally. */
static void offer_literals(struct typed typed, const char *text, size_t length, const char *separators)
{
	SCOPED char *copy = xstrndup(text, length);
	char *cursor = copy;
	for (char *word; (word = strtok_r(cursor, separators, &cursor));)
		if (islower((unsigned char)*word) && !text_equal(word, "or"))
			offer(typed, word);
}

/* The length of "text, csv or json", if the description starts like that. */
static size_t choices_length(const char *text)
{
	const char *end = text + strspn(text, LOWER_CASE);
	while (text_after(end, ", "))
		end += 2 + strspn(end + 2, LOWER_CASE);
	const char *last = text_after(end, " or ");
	return last ? (size_t)(last - text) + strspn(last, LOWER_CASE) : 0;
}

static void offer_settings(struct typed typed)
{
	static const char *const switches[] = { "on", "off", NULL };
	struct schema schema;
	schema_init(&schema, collector_names);
	for (const struct setting *row = schema.rows; row < schema.rows + schema.table.count; row++) {
		SCOPED char *key = xasprintf("%s=", row->key);
		if (!text_after(typed.rest, key)) {
			offer(typed, key);
			continue;
		}
		for (const char *const *word = row->kind == &switch_kind ? switches : row->words;
		     word && *word; word++) {
			SCOPED char *assignment = xasprintf("%s%s", key, *word);
			offer(typed, assignment);
		}
	}
}

static void offer_value(struct typed typed, const struct help_option *option)
{
	const char *value = option->value;
	if (text_equal(value, "FILE") || text_equal(value, "DIR") || text_equal(value, "PATH"))
		puts(":files");
	else if (text_equal(value, "KEY=VALUE"))
		offer_settings(typed);
	else if (text_equal(option->name, "--pid"))
		puts(":pids");
	else if (strchr(value, '|'))
		offer_literals(typed, value, strlen(value), "|");
	else
		offer_literals(typed, option->text, choices_length(option->text), ", ");
}

/* `usage` is what follows the command's name in the first line of its help. */
static void offer_operand(struct typed typed, const char *usage, int operands_before)
{
	if (strstr(usage, " COMMAND"))
		puts(operands_before ? ":files" : ":commands");
	else if (strstr(usage, " FILE..."))
		puts(":files");
	else if (!operands_before && text_after(usage, " PID"))
		puts(":pids");
	else if (!operands_before && *usage)
		offer_literals(typed, usage + 1, strcspn(usage + 1, " "), "|");
}

/* `words` are those after the command's name, and the last is being typed. */
static void complete_arguments(const char *help, const char *name, int count, char **words)
{
	struct help_options options = read_options(help);
	const struct help_option *awaiting = NULL;
	int operands = 0;
	bool options_ended = false;
	for (int i = 0; i < count - 1; i++) {
		if (awaiting)
			awaiting = NULL;
		else if (options_ended || words[i][0] != '-' || !words[i][1])
			operands++;
		else if (text_equal(words[i], "--"))
			options_ended = true;
		else
			awaiting = option_with_value(&options, words[i]);
	}
	struct typed typed = { "", words[count - 1] };
	if (awaiting) {
		offer_value(typed, awaiting);
	} else if (options_ended || typed.rest[0] != '-') {
		const char *after_name = strstr(help, name) + strlen(name);
		SCOPED char *usage = xstrndup(after_name, strcspn(after_name, "\n"));
		offer_operand(typed, usage, operands);
	} else {
		for (const struct help_option *option = options.items; option < options.items + options.count;
		     option++) {
			SCOPED char *stem = xasprintf("%s=", option->name);
			const char *rest = text_after(typed.rest, stem);
			if (rest && option->value[0])
				offer_value((struct typed){ stem, rest }, option);
			else
				offer(typed, option->name);
		}
	}
	free(options.items);
}

int complete(int count, char **words)
{
	if (count < 2) {
		log_error("--complete takes a command line, up to the word being typed");
		return EXIT_USAGE;
	}
	struct typed typed = { "", words[count - 1] };
	if (text_equal(path_base(words[0]), "memfloord")) {
		complete_arguments(AGENT_HELP, "memfloord", count - 1, words + 1);
	} else if (count == 2 && typed.rest[0] == '-') {
		offer(typed, "--help");
		offer(typed, "--version");
	} else {
		for (const struct command *const *command = commands; *command; command++)
			if (count == 2 || (count == 3 && text_equal(words[1], "help")))
				offer(typed, (*command)->name);
			else if (text_equal(words[1], (*command)->name))
				complete_arguments((*command)->help, words[1], count - 2, words + 2);
	}
	return EXIT_SUCCESS;
}
