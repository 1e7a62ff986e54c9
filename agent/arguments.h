/* The command line of memfloord. It is kept, because it overrides the file on every reload too. */
#pragma once

#include "lib/config/config.h"

struct arguments {
	struct config_arguments settings;
	bool checks_config;
};

enum { ARGUMENTS_RUN = -1 };

/* ARGUMENTS_RUN, or the status to exit with after help, the version or wrong usage. */
int arguments_parse(struct arguments *arguments, int argc, char **argv);
/* The defaults, the file, then the command line. On failure there is nothing to free. */
int arguments_load_config(const struct arguments *arguments, struct config *config, struct error *err);
