/* The help of memfloord. Its manual page and its completion are made from this. */
#pragma once

#include "lib/config/config.h"

#define AGENT_HELP \
	"Usage: memfloord [OPTION]...\n" \
	"Record this host's memory and flag what leaks. It stays in the foreground; SIGHUP reloads the\n" \
	"configuration, and SIGTERM or SIGINT seals the store and stops it.\n" \
	"\n" \
	"  --config FILE           settings in YAML (default: " CONFIG_DEFAULT_PATH ", if it exists)\n" \
	"  --store DIR             where to record (store.path)\n" \
	"  --listen ADDR:PORT|off  where to serve HTTP (http.listen)\n" \
	"  --interval DURATION     time between samples (interval)\n" \
	"  --set KEY=VALUE         any setting, by its dotted name; may be repeated\n" \
	"  --check-config          print the settings that would apply, and exit\n" \
	"  --version, --help\n" \
	"\n" \
	"Examples:\n" \
	"  memfloord --store ./store --interval 1s\n" \
	"  memfloord --set store.max_size=200MiB --set collectors.pmc=off\n" \
	"  memfloord --config memfloor.yaml --check-config\n"
