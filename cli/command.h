/* A command is a constant in its own file and one line in commands.c. Its options store their values in that
 * file's variables. */
#pragma once

#include "lib/base/exit.h"
#include "lib/base/usage.h"
#include "lib/config/config.h"
#include "lib/store/directory.h"

struct command {
	const char *summary; /* one line, for the list of commands */
	const struct usage *usage;
	/* One of these two, which give the exit status. The second goes with SOURCE_OPTIONS. */
	int (*run)(char **operands);
	int (*run_on_store)(const struct store *store, char **operands);
};

extern const struct command *const commands[]; /* NULL-terminated */

/* The word after "memfloor". */
const char *command_name(const struct command *command);
/* Reports a failure and gives EXIT_FAILURE. */
int command_failed(const struct error *err);
int command_parse_pid(const char *text, pid_t *pid, struct error *err);
/* The value of --budget, as a share. */
int command_parse_budget(const char *text, double *share, struct error *err);

/* The options --config and --set, each with the command's own help. */
#define CONFIG_OPTION(help) \
	{ \
		"config", "FILE", help, .text = &command_settings.path, .completion = COMPLETE_FILES \
	}
#define SET_OPTION(help) \
	{ \
		"set", "KEY=VALUE", help, .parse = command_take_setting, .completion = COMPLETE_SETTINGS \
	}
extern struct config_arguments command_settings;
int command_take_setting(const char *assignment, struct error *err);
/* From those options. A file is read only if it is named, so that a verdict does not depend on the machine
 * that gives it. Reports a failure, and gives the exit status. */
int command_build_config(struct config *config);
