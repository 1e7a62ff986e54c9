#include "agent/arguments.h"

#include "collectors/collector.h"
#include "lib/config/settings.h"

#include <string.h>

static struct config_arguments settings;
bool arguments_check_config;

static int take_store(const char *text, struct error *err)
{
	config_arguments_add(&settings, "store.path", text);
	return 0;
}

static int take_listen(const char *text, struct error *err)
{
	config_arguments_add(&settings, "http.listen", text);
	return 0;
}

static int take_interval(const char *text, struct error *err)
{
	config_arguments_add(&settings, "interval", text);
	return 0;
}

/* A secret is blanked in argv: anyone can read a command line, and process.record_arguments would store the
 * agent's own. */
static int take_setting(const char *assignment, struct error *err)
{
	config_arguments_add(&settings, NULL, assignment);
	char *equals = strchr((char *)assignment, '=');
	if (equals && settings_is_secret(assignment, (size_t)(equals - assignment)))
		memset(equals + 1, '*', strlen(equals + 1));
	return 0;
}

static int print_version(const char *text, struct error *err)
{
	puts("memfloord " PACKAGE_VERSION);
	return OPTION_ANSWERED;
}

static const struct usage_option options[] = {
	{ "config", "FILE", "settings in YAML (default: " CONFIG_DEFAULT_PATH ", if it exists)",
	  .text = &settings.path, .completion = COMPLETE_FILES },
	{ "store", "DIR", "where to record (store.path)", .parse = take_store, .completion = COMPLETE_FILES },
	{ "listen", "ADDR:PORT|off", "where to serve HTTP (http.listen)", .parse = take_listen,
	  .words = WORDS("off") },
	{ "interval", "DURATION", "time between samples (interval)", .parse = take_interval },
	{ "set", "KEY=VALUE", "any setting, by its dotted name; may be repeated", .parse = take_setting,
	  .completion = COMPLETE_SETTINGS },
	{ "check-config", NULL, "print the settings that would apply, and exit",
	  .flag = &arguments_check_config },
	{ "version", NULL, "print the version", .parse = print_version },
	{ 0 },
};

const struct usage agent_usage = {
	.name = "memfloord",
	.synopsis = "[OPTION]...",
	.description = "Record this host's memory and flag what leaks. It stays in the foreground; SIGHUP "
		       "reloads the configuration, and SIGTERM or SIGINT seals the store and stops it.",
	.options = options,
	.examples = WORDS("memfloord --store ./store --interval 1s",
	                  "memfloord --set store.max_size=200MiB --set collectors.pmc=off",
	                  "memfloord --config memfloor.yaml --check-config"),
};

int arguments_load_config(struct config *config, struct error *err)
{
	int code = config_build(config, collector_names, &settings, true, err);
	if (code < 0)
		config_free(config);
	return code;
}
