#include "lib/config/config.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/config/apply.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define LARGEST_FILE (256 * KIB)

void config_init(struct config *config, const char *const *collector_names)
{
	*config = (struct config){ .collector_names = collector_names,
		                   .min_growth_bytes = DEFAULT_MIN_GROWTH_BYTES };
	struct schema schema;
	schema_init(&schema, collector_names);
	settings_set_defaults(&schema.table, config);
}

int config_load(struct config *config, const char *path, struct error *err)
{
	SCOPED_DOCUMENT document = { .source = path ? path : CONFIG_DEFAULT_PATH, .err = err };
	SCOPED_BUFFER text = { 0 };
	int code = file_read(AT_FDCWD, document.source, &text, LARGEST_FILE);
	if (code == -ENOENT && !path)
		return 0;
	if (code == -EFBIG)
		return error_set(err, code, "%s: expected a configuration of at most %s", document.source,
		                 size_format(LARGEST_FILE).text);
	if (code < 0)
		return error_system(err, code, "reading %s", document.source);
	code = document_parse(&document, text.data, text.length);
	if (code < 0)
		return code;
	struct schema schema;
	schema_init(&schema, config->collector_names);
	return apply_document(&document, &schema.table, config);
}

static int set_from_yaml(struct config *config, const struct setting *setting, const char *value,
                         struct error *err)
{
	SCOPED char *source = xasprintf("the value of %s", setting->key);
	SCOPED_DOCUMENT document = { .source = source, .err = err };
	int code = document_parse(&document, value, strlen(value));
	return code < 0 ? code : apply_document_to_key(&document, setting, config);
}

int config_set(struct config *config, const char *key, const char *value, struct error *err)
{
	struct schema schema;
	schema_init(&schema, config->collector_names);
	const struct setting *setting = settings_find(&schema.table, key);
	if (!setting)
		return error_set(err, -EINVAL, "unknown key '%.80s'; the nearest valid key is %s", key,
		                 settings_nearest(&schema.table, key));
	if (setting_is_list(setting) && value[strspn(value, " ")] == '[')
		return set_from_yaml(config, setting, value, err);
	int code = setting->kind->parse(setting, value, setting_member(setting, config), err);
	return code < 0 ? error_prefix(err, code, "%s", key) : 0;
}

int config_assign(struct config *config, const char *assignment, struct error *err)
{
	const char *equals = strchr(assignment, '=');
	if (!equals)
		return error_set(err, -EINVAL, "expected KEY=VALUE, such as interval=5s");
	SCOPED char *key = xstrndup(assignment, (size_t)(equals - assignment));
	return config_set(config, key, equals + 1, err);
}

void config_free(struct config *config)
{
	struct schema schema;
	schema_init(&schema, config->collector_names);
	settings_release(&schema.table, config);
}

enum toggle config_collector(const struct config *config, const char *name)
{
	for (size_t i = 0; config->collector_names && config->collector_names[i]; i++)
		if (text_equal(config->collector_names[i], name))
			return config->collectors[i];
	return TOGGLE_AUTO;
}

void config_arguments_add(struct config_arguments *arguments, const char *key, const char *text)
{
	*ARRAY_PUSH(arguments) = key ? xasprintf("%s=%s", key, text) : xstrdup(text);
}

int config_build(struct config *config, const char *const *collector_names,
                 const struct config_arguments *arguments, bool reads_default_file, struct error *err)
{
	config_init(config, collector_names);
	int code = arguments->path || reads_default_file ? config_load(config, arguments->path, err) : 0;
	for (size_t i = 0; code == 0 && i < arguments->count; i++)
		code = config_assign(config, arguments->items[i], err);
	return code;
}
