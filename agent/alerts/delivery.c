#include "agent/alerts/delivery.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/helper/subprocess.h"
#include "lib/render/record_json.h"

#include <ctype.h>
#include <string.h>

static char *variable_of(const json_t *message, const char *key)
{
	const json_t *value = json_object_get(message, key);
	char *variable = json_is_integer(value)
	                         ? xasprintf("MEMFLOOR_%s=%lld", key, (long long)json_integer_value(value))
	                         : xasprintf("MEMFLOOR_%s=%s", key, json_text_at(message, key, ""));
	for (char *at = variable; *at != '='; at++)
		*at = (char)toupper((unsigned char)*at);
	return variable;
}

struct subprocess *message_run_command(const struct message *message, const struct string_list *command,
                                       int64_t timeout_ms)
{
	static const char *const keys[] = { "event", "severity", "service", "name", "pid", "id", "text" };
	char *variables[ARRAY_SIZE(keys) + 1] = { NULL };
	SCOPED_JSON *object = json_of_record(message);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		variables[i] = variable_of(object, keys[i]);
	SCOPED char *json = json_format(object);
	SCOPED char *line = xasprintf("%s\n", json);
	struct subprocess *child = subprocess_start(&(struct subprocess_options){
		command->items, timeout_ms, .input = line, .variables = variables });
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		free(variables[i]);
	return child;
}

/* Anyone can read a command line, so the URL and the headers go in the input. */
struct subprocess *post_start(const struct post *post, int64_t timeout_ms)
{
	json_t *headers = json_array();
	for (size_t i = 0; i < post->headers.count; i++)
		json_array_append_new(headers, json_text(post->headers.items[i]));
	SCOPED char *body = json_format(post->body);
	SCOPED_JSON *request = json_pack("{ss so so ss}", "url", post->url, "headers", headers, "ca_file",
	                                 json_text(post->ca_file), "body", body);
	SCOPED char *input = json_format(request);
	return subprocess_start(&(struct subprocess_options){
		(char *[]){ "memfloor-webhook", NULL }, timeout_ms, .is_helper = true, .input = input });
}

int64_t post_pause_ms(const struct subprocess *child)
{
	const char *second_line = child->output.length ? strchr(child->output.data, '\n') : NULL;
	return second_line ? strtol(second_line + 1, NULL, 10) * SECOND_MS : 0;
}
