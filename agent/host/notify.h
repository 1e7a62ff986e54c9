/* Tells systemd how the agent is doing, by the protocol of sd_notify(3). Started otherwise, it does nothing.
 */
#pragma once

#include "lib/base/error.h"

#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

struct notifier {
	int fd;
	struct sockaddr_un address;
	socklen_t address_length;
	int64_t watchdog_ms; /* 0 without a watchdog */
	int64_t fed_awake_ms;
};

/* Takes its variables out of the environment, so that no hook speaks for the agent. Call it before any thread
 * starts. */
void notifier_open(struct notifier *notifier);
void notifier_close(struct notifier *notifier);

/* After the start and after each reload. `refusal` is empty unless the reload was refused. */
void notify_ready(const struct notifier *notifier, const char *store_path, const struct error *refusal);
void notify_reloading(const struct notifier *notifier);
void notify_stopping(const struct notifier *notifier);

/* Call from the sampling thread whenever no sample is overdue. Returns the longest wait until the next call.
 */
int64_t notify_alive(struct notifier *notifier);
