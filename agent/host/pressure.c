#include "agent/host/pressure.h"

#include "lib/base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

enum {
	WINDOW_US = 2000000, /* the shortest that needs no privilege */
	CALM_MS = 10000,     /* this long without pressure ends it */
};

void pressure_watch_arm(struct pressure_watch *watch, const struct host *host)
{
	pressure_watch_close(watch);
	if (!host->is_procfs || config_collector(host->config, "psi") == TOGGLE_OFF ||
	    host->config->pressure_threshold >= 1)
		return;
	char trigger[64];
	int length = snprintf(trigger, sizeof trigger, "some %.0f %d",
	                      host->config->pressure_threshold * WINDOW_US + 1, WINDOW_US);
	watch->trigger_fd = openat(host->proc_fd, "pressure/memory", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	/* The kernel overwrites the last byte, so the NUL goes along. */
	if (watch->trigger_fd >= 0 && write(watch->trigger_fd, trigger, (size_t)length + 1) < 0)
		pressure_watch_close(watch);
}

void pressure_watch_close(struct pressure_watch *watch)
{
	fd_release(&watch->trigger_fd);
}

void pressure_watch_fired(struct pressure_watch *watch, short events, int64_t boot_ms)
{
	if (events & (POLLERR | POLLNVAL))
		pressure_watch_close(watch);
	else
		watch->stalled_boot_ms = boot_ms;
}

void pressure_watch_update(struct pressure_watch *watch, const struct config *config, struct sample *sample,
                           int64_t boot_ms)
{
	int64_t total_us = sample->host[HOST_psi_memory_some_seconds];
	int64_t elapsed_us = (boot_ms - watch->last_boot_ms) * 1000;
	if (!watch->last_boot_ms || elapsed_us >= WINDOW_US) {
		int64_t stalled_us =
			watch->last_boot_ms ? or_zero(difference(total_us, watch->last_stalled_us)) : 0;
		if ((double)stalled_us > config->pressure_threshold * (double)elapsed_us)
			watch->stalled_boot_ms = boot_ms;
		watch->last_boot_ms = boot_ms;
		watch->last_stalled_us = total_us;
	}
	bool under_pressure = watch->stalled_boot_ms && boot_ms - watch->stalled_boot_ms < CALM_MS;
	if (under_pressure != watch->under_pressure)
		sample_add_event(sample, under_pressure ? EVENT_PRESSURE : EVENT_CALM, NULL,
		                 under_pressure ? "tasks are waiting for memory"
		                                : "memory pressure has ended");
	watch->under_pressure = under_pressure;
}
