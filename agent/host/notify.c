/* libsystemd would bring its compression and crypto libraries into the resident process, for one datagram. */
#include "agent/host/notify.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

/* A change of state is sent only once, so it waits for room in the manager's queue. */
enum { SEND_TIMEOUT_S = 5 };

static int64_t number_in_environment(const char *name)
{
	const char *text = getenv(name);
	int64_t number;
	return text && number_parse(text, 0, INT64_MAX, &number, &(struct error){ 0 }) == 0 ? number : 0;
}

static int open_socket(struct notifier *notifier, const char *name)
{
	size_t length = strlen(name);
	if ((*name != '/' && *name != '@') || length >= sizeof notifier->address.sun_path)
		return -EAFNOSUPPORT;
	notifier->address.sun_family = AF_UNIX;
	memcpy(notifier->address.sun_path, name, length);
	if (*name == '@')
		notifier->address.sun_path[0] = '\0';
	notifier->address_length = offsetof(struct sockaddr_un, sun_path) + length;
	notifier->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct timeval timeout = { SEND_TIMEOUT_S };
	if (notifier->fd < 0 ||
	    setsockopt(notifier->fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) < 0)
		return -errno;
	return 0;
}

void notifier_open(struct notifier *notifier)
{
	*notifier = (struct notifier){ .fd = -1 };
	const char *name = getenv("NOTIFY_SOCKET");
	int code = name && *name ? open_socket(notifier, name) : 0;
	if (code < 0)
		log_warning("cannot use NOTIFY_SOCKET: %s", strerror(-code));
	int64_t watched_pid = number_in_environment("WATCHDOG_PID");
	if (notifier->fd >= 0 && (!watched_pid || watched_pid == getpid()))
		notifier->watchdog_ms = number_in_environment("WATCHDOG_USEC") / 1000;
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_PID");
	unsetenv("WATCHDOG_USEC");
}

void notifier_close(struct notifier *notifier)
{
	fd_release(&notifier->fd);
}

static bool send_message(const struct notifier *notifier, const char *message, int flags)
{
	return sendto(notifier->fd, message, strlen(message), MSG_NOSIGNAL | flags,
	              (const struct sockaddr *)&notifier->address, notifier->address_length) >= 0;
}

static void send_state(const struct notifier *notifier, const char *message)
{
	if (notifier->fd >= 0 && !send_message(notifier, message, 0))
		log_warning("cannot reach the service manager: %s", strerror(errno));
}

void notify_ready(const struct notifier *notifier, const char *store_path, const struct error *refusal)
{
	SCOPED char *status =
		xasprintf("Recording to %s%s%s", store_path,
	                  refusal->message[0] ? ", on the old settings: " : "", refusal->message);
	SCOPED char *line = text_printable(status);
	SCOPED char *message = xasprintf("READY=1\nSTATUS=%s", line);
	send_state(notifier, message);
}

void notify_reloading(const struct notifier *notifier)
{
	/* Type=notify-reload compares this with the time of its signal, so milliseconds will not do. */
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	SCOPED char *message = xasprintf("RELOADING=1\nMONOTONIC_USEC=%" PRId64,
	                                 (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000);
	send_state(notifier, message);
}

void notify_stopping(const struct notifier *notifier)
{
	send_state(notifier, "STOPPING=1\nSTATUS=Sealing the store");
}

/* Feeding is allowed after a quarter of the period and due after half of it, so that it mostly rides on a
 * sample and costs no wake-up. A message that found no room is tried again in the same way. */
int64_t notify_alive(struct notifier *notifier)
{
	if (!notifier->watchdog_ms)
		return INT64_MAX;
	int64_t now_ms = clock_awake_ms(), quarter_ms = MAX(notifier->watchdog_ms / 4, 1);
	if (now_ms - notifier->fed_awake_ms >= quarter_ms &&
	    send_message(notifier, "WATCHDOG=1", MSG_DONTWAIT))
		notifier->fed_awake_ms = now_ms;
	return MAX(notifier->fed_awake_ms + 2 * quarter_ms - now_ms, quarter_ms / 2 + 1);
}
