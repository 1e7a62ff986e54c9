/* A command is a constant in its own file and one line in commands.c. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/exit.h"
#include "lib/base/options.h"
#include "lib/config/config.h"

struct command {
	const char *name;
	const char *summary; /* one line, for the list of commands */
	const char *help;    /* usage, options and examples */
	/* argv[0] is the command's name. Gives the exit status. */
	int (*run)(int argc, char **argv);
};

extern const struct command *const commands[]; /* NULL-terminated */

/* What a parser of options gives, in place of an exit status, when the command should go on. */
enum { COMMAND_PARSED = -1 };

/* The `default:` of a command's option switch: prints the help for 'h'. Gives the exit status. */
int command_other_option(const struct command *command, int option);
/* Reports wrong usage and gives EXIT_USAGE. */
PRINTF_LIKE(2) int command_misused(const struct command *command, const char *format, ...);
/* Reports a failure and gives EXIT_FAILURE. */
int command_failed(const struct error *err);

/* A file is read only if it is named, so that a verdict does not depend on the machine that gives it. Reports
 * a failure, and gives the exit status. */
int command_build_config(struct config *config, const struct config_arguments *arguments);
