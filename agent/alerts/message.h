/* What a webhook or a command is given: the incident's record with a few more keys. */
#pragma once

#include "agent/alerts/book.h"
#include "lib/config/config.h"

/* `event` says why it is sent, and `news` says so in words that follow the service's name. */
json_t *message_new(const json_t *record, const char *event, const char *news, int64_t wall_ms);
json_t *message_of_alert(const struct alert *alert, enum alert_event event, int64_t wall_ms);
json_t *message_of_test(int64_t wall_ms);

/* Starts the command with the message as its input, and the main keys in its environment. */
struct errand *message_hand_over(const json_t *message, const struct string_list *command,
                                 int64_t timeout_ms);
struct errand *message_post(const json_t *message, const struct alert_settings *settings);
