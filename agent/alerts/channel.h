/* One receiver of alerts. It gets one message at a time, from a child process. */
#pragma once

#include "agent/alerts/outbox.h"
#include "lib/config/config.h"
#include "lib/model/sample.h"
#include "lib/model/status.h"

enum channel_kind {
	CHANNEL_WEBHOOK,
	CHANNEL_COMMAND,
	CHANNEL_SLACK,
	CHANNEL_TEAMS,
	CHANNEL_PAGERDUTY,
	CHANNEL_COUNT
};
const char *channel_name(enum channel_kind kind);

/* Start from { .kind }. */
struct channel {
	enum channel_kind kind;
	struct outbox outbox;
	struct subprocess *delivery;
	int64_t delivery_began_ms;
	struct error failure; /* empty unless the last attempt failed */
	/* A test message bypasses the outbox, and is not retried. */
	struct subprocess *test;
	struct channel_test *last_test;
};

bool channel_is_on(const struct channel *channel, const struct alert_settings *settings);
/* `is_in_table`: the alert that a message belongs to has not been closed before. */
bool channel_takes(const struct channel *channel, bool is_in_table);
void channel_post(struct channel *channel, struct message *message, struct sample *sample, int64_t now_ms);
void channel_test(struct channel *channel, const struct alert_settings *settings);
/* Collects what has ended and starts what is due. Returns whether /status should be updated, which for a
 * backlog is only at its end. */
bool channel_work(struct channel *channel, const struct alert_settings *settings, struct sample *sample,
                  int64_t now_ms);
/* Waits until the deadline for the delivery that is under way, which the next run would repeat. */
void channel_finish(struct channel *channel, const struct alert_settings *settings, struct sample *sample,
                    int64_t deadline_ms);
/* When there is next work to do; INT64_MAX if never. */
int64_t channel_due_ms(const struct channel *channel, int64_t now_ms);
/* For /status; NULL if it is off. */
struct channel_status *channel_describe(const struct channel *channel, const struct alert_settings *settings);
/* Ends its children and forgets what waits. It can be used again. */
void channel_clear(struct channel *channel);
