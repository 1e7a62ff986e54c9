#include "collectors/pmc/perf.h"

#include "collectors/pmc/event_names.h"
#include "collectors/pmc/hypervisor.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel times its counters by another clock than ours. */
#define CLOCKS_AGREE 0.99
enum { CLOCK_ROUNDING_MS = 2 };

/* The answer is cached, because a collector that failed is opened again and again. */
static bool leaves_hardware_off(const struct host *host)
{
	static enum { NOT_ASKED, BARE_METAL, GUEST } machine;
	if (config_collector(host->config, "pmc") != TOGGLE_AUTO)
		return false;
	if (machine == NOT_ASKED)
		machine = hypervisor_is_present(host->proc_fd, host->sys_fd) ? GUEST : BARE_METAL;
	return machine == GUEST;
}

static void set_common_attributes(struct perf_event_attr *event)
{
	event->size = sizeof *event;
	event->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	event->pinned = event->exclusive = 0;
}

struct perf_event_attr perf_page_faults(void)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_PAGE_FAULTS };
	set_common_attributes(&event);
	return event;
}

static int refuse(const char *event, struct error *err)
{
	return error_set(
		err, -EOPNOTSUPP,
		"hardware events such as %s are left off under a hypervisor, where they slow the guest",
		event);
}

int perf_encode(const struct host *host, const char *event, struct perf_event_attr *out, struct error *err)
{
	/* With the default events, a guest never loads libpfm4. */
	if (event_is_basic(event) && leaves_hardware_off(host))
		return refuse(event, err);
	int code = event_name_encode(event, out, err);
	if (code < 0)
		return code;
	set_common_attributes(out);
	return out->type != PERF_TYPE_SOFTWARE && leaves_hardware_off(host) ? refuse(event, err) : 0;
}

int perf_open(const struct perf_event_attr *event, pid_t thread, int cpu)
{
	int fd = (int)syscall(SYS_perf_event_open, event, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool perf_read(int fd, struct perf_reading *out)
{
	return read(fd, out, sizeof *out) == sizeof *out;
}

int perf_counter_open(struct perf_counter *counter, const struct perf_event_attr *event, int cpu)
{
	*counter = (struct perf_counter){ .fd = perf_open(event, -1, cpu), .total = counter->total };
	return MIN(counter->fd, 0);
}

enum counter_progress perf_counter_update(struct perf_counter *counter, int64_t passed_ms)
{
	struct perf_reading now, *last = &counter->last;
	if (!perf_read(counter->fd, &now))
		return COUNTER_STOPPED;
	double enabled_ms = (double)(now.enabled_ns - counter->seen_enabled_ns) / 1e6;
	counter->seen_enabled_ns = now.enabled_ns;
	bool ran = now.running_ns > last->running_ns;
	if (ran) {
		/* Each interval is scaled by its own share, so that the total never steps back. */
		double share = (double)(now.running_ns - last->running_ns) /
		               (double)(now.enabled_ns - last->enabled_ns);
		counter->total += llround((double)(now.count - last->count) / share);
		*last = now;
	}
	if (enabled_ms < CLOCKS_AGREE * (double)passed_ms - CLOCK_ROUNDING_MS)
		return COUNTER_STOPPED;
	return ran ? COUNTER_RAN : COUNTER_WAITED;
}
