#include "agent/arguments.h"

#include "agent/usage.h"
#include "collectors/collector.h"
#include "lib/base/exit.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

#include <string.h>

static int misused(void)
{
	fputs("Try 'memfloord --help'.\n", stderr);
	return EXIT_USAGE;
}

/* Anyone can read a command line, and process.record_arguments would store the agent's own. */
static void hide_secret(char *assignment)
{
	if (!text_after(assignment, "alerts.webhook=") && !text_after(assignment, "alerts.headers="))
		return;
	char *value = strchr(assignment, '=') + 1;
	memset(value, '*', strlen(value));
}

int arguments_parse(struct arguments *arguments, int argc, char **argv)
{
	static const struct option options[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "store", required_argument, NULL, 's' },
		{ "listen", required_argument, NULL, 'l' },
		{ "interval", required_argument, NULL, 'i' },
		{ "set", required_argument, NULL, 'S' },
		{ "check-config", no_argument, NULL, 'C' },
		{ "version", no_argument, NULL, 'V' },
		{ "help", no_argument, NULL, 'h' },
		{ NULL, 0, NULL, 0 },
	};
	for (int option; (option = option_next(argc, argv, "", options)) != -1;) {
		switch (option) {
		case 's':
			config_arguments_add(&arguments->settings, "store.path", optarg);
			break;
		case 'l':
			config_arguments_add(&arguments->settings, "http.listen", optarg);
			break;
		case 'i':
			config_arguments_add(&arguments->settings, "interval", optarg);
			break;
		case 'S':
			config_arguments_add(&arguments->settings, NULL, optarg);
			hide_secret(optarg);
			break;
		case 'c':
			arguments->settings.path = optarg;
			break;
		case 'C':
			arguments->checks_config = true;
			break;
		case 'V':
		case 'h':
			fputs(option == 'h' ? AGENT_HELP : "memfloord " PACKAGE_VERSION "\n", stdout);
			return EXIT_SUCCESS;
		default:
			return misused();
		}
	}
	if (optind == argc)
		return ARGUMENTS_RUN;
	log_error("unexpected argument '%s'", argv[optind]);
	return misused();
}

int arguments_load_config(const struct arguments *arguments, struct config *config, struct error *err)
{
	int code = config_build(config, collector_names, &arguments->settings, true, err);
	if (code < 0)
		config_free(config);
	return code;
}
