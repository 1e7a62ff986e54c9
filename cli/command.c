#include "cli/command.h"

#include "collectors/collector.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <limits.h>

struct config_arguments command_settings;

const char *command_name(const struct command *command)
{
	return text_after(command->usage->name, "memfloor ");
}

int command_failed(const struct error *err)
{
	log_error("%s", err->message);
	return EXIT_FAILURE;
}

int command_parse_budget(const char *text, double *share, struct error *err)
{
	char *end;
	double percent = strtod(text, &end);
	if (!text_equal(end, "%") || !(percent >= 0.01 && percent <= 100))
		return error_set(err, -EINVAL,
		                 "--budget: expected a percentage from 0.01%% to 100%%, such as 5%%");
	*share = percent / 100;
	return 0;
}

int command_parse_pid(const char *text, pid_t *pid, struct error *err)
{
	int64_t number;
	if (number_parse(text, 1, INT_MAX, &number, err) < 0)
		return error_prefix(err, -EINVAL, "PID");
	*pid = (pid_t)number;
	return 0;
}

int command_take_setting(const char *assignment, struct error *err)
{
	config_arguments_add(&command_settings, NULL, assignment);
	return 0;
}

int command_build_config(struct config *config)
{
	struct error err;
	int code = config_build(config, collector_names, &command_settings, false, &err);
	if (code < 0)
		log_error("%s", err.message);
	return code < 0 ? EXIT_USAGE : EXIT_SUCCESS;
}
