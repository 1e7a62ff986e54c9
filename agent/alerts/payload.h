/* A message in the form that each receiver of posts expects, and within its limits. */
#pragma once

#include "agent/alerts/message.h"
#include "lib/config/config.h"

#include <jansson.h>

typedef json_t *payload_maker(const struct message *message, const struct alert_settings *settings);

/* The message as it is. */
payload_maker payload_for_webhook;
/* Block Kit, for an incoming webhook. */
payload_maker payload_for_slack;
/* An Adaptive Card, for a workflow's webhook or a connector's. */
payload_maker payload_for_teams;
/* Events API v2: `closed` resolves, and all else triggers. It holds the integration key. */
payload_maker payload_for_pagerduty;
