/* Settings: the defaults, then a YAML file, then --set. A new key is a member here and a row in settings.c.
 */
#pragma once

#include "lib/base/error.h"
#include "lib/model/verdict.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/socket.h>

#define CONFIG_DEFAULT_PATH SYSCONFDIR "/memfloor/memfloor.yaml"

enum { CONFIG_MAX_COLLECTORS = 32 };

enum toggle { TOGGLE_AUTO, TOGGLE_ON, TOGGLE_OFF };
enum escalation_mode { ESCALATION_OFF, ESCALATION_PASSIVE, ESCALATION_PROBES };

struct listen_address {
	bool enabled;
	struct sockaddr_storage address;
};

/* ADDRESS:PORT, or off. The caller frees it. */
char *listen_address_format(const struct listen_address *listen);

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

/* Structs of one type, each starting with a key_set. */
struct record_list {
	void *items;
	size_t count;
};
/* Bit N says that the key in row N of the record's table was given. */
typedef uint64_t key_set;

struct alert_settings {
	char *webhook, *ca_file;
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
	int64_t escalation_duration_ms;
	double escalation_budget;    /* a fraction of one core */
	struct record_list services; /* of struct rule */
	struct alert_settings alerts;
	struct record_list actions; /* of struct action */
};

/* Sets the defaults. The names are NULL-terminated and must outlive the configuration. */
void config_init(struct config *config, const char *const *collector_names);
/* A command line's --config and --set. Start from { 0 }. */
struct config_arguments {
	const char *path;
	char **items; /* KEY=VALUE */
	size_t count, capacity;
};
/* A NULL key takes the text as KEY=VALUE. */
void config_arguments_add(struct config_arguments *arguments, const char *key, const char *text);
void config_arguments_free(struct config_arguments *arguments);
/* The defaults, the file, then the assignments. Without a path, CONFIG_DEFAULT_PATH is read only if
 * `reads_default_file`. Call config_free() whatever the result. */
int config_build(struct config *config, const char *const *collector_names,
                 const struct config_arguments *arguments, bool reads_default_file, struct error *err);
/* A NULL path reads CONFIG_DEFAULT_PATH if it exists. Errors never repeat the file's text. A failure leaves
 * some keys set, so a reload goes into a fresh struct. */
int config_load(struct config *config, const char *path, struct error *err);
/* A scalar as typed; a list as "a,b" or in YAML's flow style. */
int config_set(struct config *config, const char *key, const char *value, struct error *err);
/* As config_set, from "KEY=VALUE". */
int config_assign(struct config *config, const char *assignment, struct error *err);
/* Every setting, as YAML that loads again unless it had secrets, which are left out. */
void config_print(const struct config *config, FILE *out);
/* Also accepts { 0 }. */
void config_free(struct config *config);

enum toggle config_collector(const struct config *config, const char *name);

#define SCOPED_CONFIG __attribute__((cleanup(config_free))) struct config
