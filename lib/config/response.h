/* The settings of alerts and actions. */
#pragma once

#include "lib/config/rules.h"

enum action_kind { ACTION_CAP, ACTION_SIGNAL, ACTION_COMMAND };

struct cap {
	int64_t bytes;
	bool is_relative; /* on top of what the cgroup uses */
};

/* One of `actions`. It has exactly one of a cap, a signal and a command. */
struct action {
	key_set given;
	struct rule_match match;
	enum severity severity;
	struct cap cap;
	int signal;
	struct string_list command;
	bool is_dry_run;
	int64_t sample_first_ms, cooldown_ms, timeout_ms;
};

static inline enum action_kind action_kind(const struct action *action)
{
	return action->signal ? ACTION_SIGNAL : action->command.count ? ACTION_COMMAND : ACTION_CAP;
}

/* Without "SIG". NULL for one that an action cannot send. */
const char *signal_name(int number);
/* The scheme, host and port of a webhook: all of it that is no secret. The caller frees it. */
char *url_origin(const char *url);
