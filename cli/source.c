#include "cli/source.h"

#include "cli/client.h"
#include "collectors/collector.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/store/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>

const char *source_store_path;

int source_check_range(int64_t begin_ms, int64_t end_ms, struct error *err)
{
	return begin_ms > end_ms ? error_set(err, -EINVAL, "the begin (-b) is after the end (-e)") : 0;
}

/* ./quickstart records beside the programs that it builds. */
static char *quickstart_store(void)
{
	char self[PATH_MAX];
	if (file_read_link(AT_FDCWD, "/proc/self/exe", self, sizeof self) <= 0)
		return NULL;
	SCOPED char *path = xasprintf("%s/store", dirname(self));
	SCOPED_FD fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? NULL : xstrdup(path);
}

int source_load_config(struct config *config)
{
	struct error err;
	config_init(config, collector_names);
	SCOPED char *beside = source_store_path || command_settings.path ? NULL : quickstart_store();
	const char *chosen = source_store_path ? source_store_path : beside;
	if (config_load(config, command_settings.path, &err) < 0 ||
	    (chosen && config_set(config, "store.path", chosen, &err) < 0)) {
		log_error("%s", err.message);
		return EXIT_USAGE;
	}
	return EXIT_SUCCESS;
}

int source_open(struct store *store)
{
	/* A store that is named needs no configuration, so a fault in one cannot keep it from being read. */
	SCOPED_CONFIG config = { 0 };
	int status = source_store_path ? EXIT_SUCCESS : source_load_config(&config);
	if (status != EXIT_SUCCESS)
		return status;
	struct error err;
	int code = store_open(store, source_store_path ? source_store_path : config.store_path, &err);
	if (code == -ENOENT && !source_store_path)
		error_set(&err, code,
		          "there is no store at %s; start memfloord, or name a store with --store",
		          config.store_path);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

bool source_open_if_there(struct store *store)
{
	SCOPED_CONFIG config = { 0 };
	struct error ignored;
	config_init(&config, collector_names);
	SCOPED char *beside = quickstart_store();
	return (beside || config_load(&config, NULL, &ignored) == 0) &&
	       store_open(store, beside ? beside : config.store_path, &ignored) == 0;
}

struct agent_status *source_ask_status(const struct store *store)
{
	struct agent_status *status = NULL;
	struct error no_agent;
	if (client_ask_status(store, &status, &no_agent) == 0) {
		if (status->stalled)
			log_warning("the agent has stalled; this is as of %s ago",
			            seconds_format(status->age_seconds).text);
		return status;
	}
	int64_t last_ms = recording_survey(store, false).last_ms;
	if (last_ms == UNKNOWN)
		log_warning("%s, and nothing has been recorded", no_agent.message);
	else
		log_warning("%s; this is as of %s, %s ago", no_agent.message, time_format(last_ms).text,
		            duration_format(clock_wall_ms() - last_ms).text);
	return NULL;
}

bool source_warn_if_thinned(const struct store *store, int64_t begin_ms, int64_t end_ms)
{
	struct recording range = recording_survey_range(store, begin_ms, end_ms);
	if (range.step_ms <= 0)
		return false;
	log_warning("the samples up to %s have been thinned, and are up to %s apart",
	            time_format(range.thinned_until_ms).text, duration_format(range.step_ms).text);
	return true;
}

void source_warn_of_empty_range(const struct store *store)
{
	struct recording recording = recording_survey(store, false);
	if (recording.samples)
		log_warning("nothing was recorded in that range; the recording runs from %s to %s",
		            time_format(recording.first_ms).text, time_format(recording.last_ms).text);
	else
		log_warning("nothing has been recorded yet");
}
