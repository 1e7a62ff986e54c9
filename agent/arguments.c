#include "agent/arguments.h"

#include "collectors/collector.h"
#include "lib/base/exit.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"

#include <string.h>

static const char help[] =
	"Usage: memfloord [OPTION]...\n"
	"Record this host's memory and flag what leaks. It stays in the foreground; SIGHUP reloads the\n"
	"configuration, and SIGTERM or SIGINT seals the store and stops it.\n"
	"\n"
	"  --config FILE           settings in YAML (default: " CONFIG_DEFAULT_PATH ", if it exists)\n"
	"  --store DIR             where to record (store.path)\n"
	"  --listen ADDR:PORT|off  where to serve HTTP (http.listen)\n"
	"  --interval DURATION     time between samples (interval)\n"
	"  --set KEY=VALUE         any setting, by its dotted name; may be repeated\n"
	"  --check-config          print the settings that would apply, and exit\n"
	"  --version, --help\n"
	"\n"
	"Examples:\n"
	"  memfloord --store ./store --interval 1s\n"
	"  memfloord --set store.max_size=200MiB --set collectors.pmc=off\n"
	"  memfloord --config memfloor.yaml --check-config\n";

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
			fputs(option == 'h' ? help : "memfloord " PACKAGE_VERSION "\n", stdout);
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
