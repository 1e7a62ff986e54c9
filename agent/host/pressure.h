/* Whether tasks are waiting for memory. While they are, the agent samples faster and syncs the store. */
#pragma once

#include "collectors/collector.h"

/* Start from PRESSURE_UNWATCHED. */
struct pressure_watch {
	int trigger_fd; /* has POLLPRI when pressure sets in; negative where the kernel gives no trigger */
	bool under_pressure;
	int64_t stalled_boot_ms;
	int64_t last_boot_ms, last_stalled_us;
};
#define PRESSURE_UNWATCHED ((struct pressure_watch){ .trigger_fd = -1 })

/* Also after a change of the settings. Without a trigger, pressure is noticed at the next sample. */
void pressure_watch_arm(struct pressure_watch *watch, const struct host *host);
void pressure_watch_close(struct pressure_watch *watch);

/* The trigger's descriptor had these events. */
void pressure_watch_fired(struct pressure_watch *watch, short events, int64_t boot_ms);
/* Call for each sample. It gets an event when pressure begins or ends. */
void pressure_watch_update(struct pressure_watch *watch, const struct config *config, struct sample *sample,
                           int64_t boot_ms);
