#include "cli/command.h"

#include "collectors/collector.h"
#include "lib/base/log.h"

#include <stdarg.h>
#include <stdio.h>

int command_other_option(const struct command *command, int option)
{
	if (option == 'h') {
		fputs(command->help, stdout);
		return EXIT_SUCCESS;
	}
	fprintf(stderr, "Try 'memfloor %s --help'.\n", command->name);
	return EXIT_USAGE;
}

int command_misused(const struct command *command, const char *format, ...)
{
	char message[1024];
	va_list args;
	va_start(args, format);
	vsnprintf(message, sizeof message, format, args);
	va_end(args);
	log_error("%s", message);
	return command_other_option(command, '?');
}

int command_failed(const struct error *err)
{
	log_error("%s", err->message);
	return EXIT_FAILURE;
}

int command_build_config(struct config *config, const struct config_arguments *arguments)
{
	struct error err;
	int code = config_build(config, collector_names, arguments, false, &err);
	if (code < 0)
		log_error("%s", err.message);
	return code < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}
