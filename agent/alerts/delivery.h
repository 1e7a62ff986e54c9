/* Hands a message to a child process, which delivers it. */
#pragma once

#include "agent/alerts/message.h"
#include "lib/config/config.h"

#include <jansson.h>

/* Starts the command with the message as its input, and the main keys in its environment. */
struct subprocess *message_run_command(const struct message *message, const struct string_list *command,
                                       int64_t timeout_ms);

struct post {
	const char *url;
	const json_t *body;
	struct string_list headers;
	const char *ca_file; /* NULL for the system's certificates */
};

/* subprocess_collect() returns -ECANCELED if the server has certainly not taken it. */
struct subprocess *post_start(const struct post *post, int64_t timeout_ms);
/* Once it has ended: for how long the server wants no more, or 0. */
int64_t post_pause_ms(const struct subprocess *child);
