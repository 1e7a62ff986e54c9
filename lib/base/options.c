#include "lib/base/options.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/exit.h"
#include "lib/base/log.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>

/* Each end of a range can depend on the other, so the times are read last. */
struct given_times {
	const char *texts[RANGE_ENDS];
	int64_t *places[RANGE_ENDS];
};

static int check_choice(const char *const *words, const char *text, struct error *err)
{
	for (const char *const *word = words; *word; word++)
		if (text_equal(*word, text))
			return 0;
	SCOPED char *choices = usage_list_words(words);
	return error_set(err, -EINVAL, "expected %s", choices);
}

static int store_value(const struct usage_option *option, const char *text, struct error *err)
{
	if (option->parse)
		return option->parse(text, err);
	if (option->flag)
		*option->flag = true;
	if (option->text)
		*option->text = text;
	if (option->id)
		return number_parse(text, 1, INT32_MAX, option->id, err);
	return option->words ? check_choice(option->words, text, err) : 0;
}

/* Each of these gives OPTIONS_PARSED to go on, or the status to exit with. */

static int take_times(const struct given_times *times)
{
	struct error err;
	int64_t range_ms[RANGE_ENDS];
	enum range_end wrong;
	if (range_parse(times->texts, clock_wall_ms(), range_ms, &wrong, &err) < 0) {
		log_error("'%s': %s", times->texts[wrong], err.message);
		return EXIT_USAGE;
	}
	for (enum range_end end = RANGE_BEGIN; end < RANGE_ENDS; end++)
		if (times->places[end])
			*times->places[end] = range_ms[end];
	return OPTIONS_PARSED;
}

static int take_option(const struct usage_option *option, const char *text, struct given_times *times)
{
	struct error err;
	if (option->time_ms) {
		enum range_end end = option->ends_range ? RANGE_END : RANGE_BEGIN;
		times->texts[end] = text;
		times->places[end] = option->time_ms;
	}
	int code = store_value(option, text, &err);
	if (code >= 0)
		return code == OPTION_ANSWERED ? EXIT_SUCCESS : OPTIONS_PARSED;
	if (option->takes)
		log_error("--%s takes %s", option->name, option->takes);
	else if (option->parse)
		log_error("%s", err.message);
	else
		log_error("'%s': %s", text, err.message);
	return EXIT_USAGE;
}

/* What getopt_long gives for the option. */
static int key_of(const struct usage *usage, const struct usage_option *option)
{
	return option->letter ? option->letter : UCHAR_MAX + 1 + (int)(option - usage->options);
}

static int take_key(const struct usage *usage, int key, char **argv, struct given_times *times)
{
	FOR_OPTIONS(option, usage)
		if (key == key_of(usage, option))
			return take_option(option, optarg, times);
	if (key == 'h') {
		usage_print_help(usage);
		return EXIT_SUCCESS;
	}
	if (key == ':')
		log_error("option %s needs a value", argv[optind - 1]);
	else if (optopt && !text_after(argv[optind - 1], "--"))
		log_error("unknown option -%c", optopt);
	else
		log_error("unknown option %s", argv[optind - 1]);
	return EXIT_USAGE;
}

static int take_options(const struct usage *usage, int argc, char **argv)
{
	size_t count = 0;
	while (usage->options[count].name)
		count++;
	SCOPED struct option *names = xcalloc(count + 2, sizeof *names);
	names[count] = (struct option){ "help", no_argument, NULL, 'h' };
	/* The colon silences getopt, whose messages would not be safe text. */
	SCOPED_BUFFER letters = { 0 };
	buffer_puts(&letters, usage->options_come_first ? "+:h" : ":h");
	FOR_OPTIONS(option, usage) {
		names[option - usage->options] =
			(struct option){ option->name, option->value ? required_argument : no_argument, NULL,
			                 key_of(usage, option) };
		if (option->letter)
			buffer_printf(&letters, "%c%s", option->letter, option->value ? ":" : "");
	}
	struct given_times times = { 0 };
	int status = OPTIONS_PARSED;
	for (int key;
	     status == OPTIONS_PARSED && (key = getopt_long(argc, argv, letters.data, names, NULL)) != -1;)
		status = take_key(usage, key, argv, &times);
	return status == OPTIONS_PARSED ? take_times(&times) : status;
}

static int check_operands(const struct usage *usage, int count, char **operands)
{
	struct error err;
	if (count > usage->most_operands)
		log_error("unexpected argument '%s'", operands[usage->most_operands]);
	else if (usage->check && usage->check(operands, &err) < 0)
		log_error("%s", err.message);
	else
		return OPTIONS_PARSED;
	return EXIT_USAGE;
}

int options_parse(const struct usage *usage, int argc, char **argv, char ***operands)
{
	int status = take_options(usage, argc, argv);
	*operands = argv + optind;
	if (status == OPTIONS_PARSED)
		status = check_operands(usage, argc - optind, *operands);
	if (status == EXIT_USAGE)
		fprintf(stderr, "Try '%s --help'.\n", usage->name);
	return status;
}
