/* The settings as values. A new key is a member here and a row in settings.c. */
#pragma once

#include "lib/model/verdict.h"

#include <sys/socket.h>

enum { CONFIG_MAX_COLLECTORS = 32 };

enum toggle { TOGGLE_AUTO, TOGGLE_ON, TOGGLE_OFF };
enum escalation_mode { ESCALATION_OFF, ESCALATION_PASSIVE, ESCALATION_PROBES };

struct listen_address {
	bool enabled;
	struct sockaddr_storage address;
};

/* What anybody may ask. Each includes those before it. */
enum http_public { PUBLIC_HEALTH, PUBLIC_METRICS, PUBLIC_ALL };

struct http_settings {
	enum http_public public;
	char *token_file, *cert_file, *key_file;
};

struct string_list {
	char **items; /* NULL follows the last, if there is any */
	size_t count;
};

/* The entries of a list, such as `services`: structs of one type, each starting with a key_set. */
struct entry_list {
	void *items;
	size_t count;
};
/* Bit N says that the key in row N of the record's table was given. */
typedef uint64_t key_set;

/* policy_equal() compares every member. */
struct policy {
	int64_t expected_bytes; /* growth up to this size is no leak; 0 if none was declared */
	int64_t min_duration_ms, min_growth_bytes;
	enum escalation_mode escalation;
	bool ignore, force_gc;
};

/* Globs, or NULL. */
struct rule_match {
	char *name, *executable, *unit, *cgroup, *user, *service;
};

struct rule {
	key_set given;
	struct rule_match match;
	struct policy overrides; /* only the given members count */
};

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

struct alert_settings {
	char *slack, *teams, *pagerduty, *pagerduty_url, *webhook, *ca_file;
	struct string_list headers, command;
	enum severity severity;
	int64_t timeout_ms, retry_for_ms;
};

/* Owns its strings and lists, and may be moved by assignment. */
struct config {
	int64_t interval_ms;
	double pressure_threshold; /* a fraction of the time */
	int64_t pressure_interval_ms;
	char *store_path;
	int64_t store_max_bytes, store_max_age_ms;
	struct listen_address http_listen;
	struct http_settings http;
	const char *const *collector_names;
	enum toggle collectors[CONFIG_MAX_COLLECTORS];
	struct string_list pmc_events;
	char *root, *proc_root, *sys_root;
	bool record_arguments;
	int64_t only_under_pid; /* 0: every process */
	int64_t process_refresh_ms;
	enum toggle process_bpf;
	int64_t min_duration_ms, min_growth_bytes;
	enum escalation_mode escalation_auto;
	bool escalation_force_gc;
	int64_t escalation_duration_ms;
	double escalation_budget;   /* a fraction of one core */
	struct entry_list services; /* of struct rule */
	struct alert_settings alerts;
	struct entry_list actions; /* of struct action */
};
