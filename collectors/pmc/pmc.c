/* The events of pmc.events, counted on every CPU. */
#include "collectors/pmc/online.h"
#include "collectors/pmc/perf.h"
#include "collectors/pmc/pmus.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <errno.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Counters may take this share of the descriptors that the process is allowed. */
enum { DESCRIPTOR_SHARE = 4 };

/* AMD's cores and many of Arm's cannot count the first. */
#define LAST_LEVEL_MISSES "LLC-load-misses"
#define NEARER_MISSES "cache-misses"

struct counted_event {
	char name[PMC_NAME_SIZE];
	struct perf_event_attr encoded;
	struct perf_counter *items; /* by CPU, with a negative fd where that is offline or lacks the event */
	size_t count, capacity;
};

struct counters {
	struct counted_event events[MAX_PMCS];
	size_t event_count;
	struct online_cpus online;
	bool must_open;  /* a CPU may be online without its counters */
	int64_t read_ms; /* when the last reading ended; 0 before the first */
	struct basic_counts before;

	struct buffer lacking; /* the events that the machine has no counter for */
	int failure;           /* of the first event that is not counted for another reason */
	struct error reason;
};

static void event_close(struct counted_event *event)
{
	while (event->count)
		fd_release(&event->items[--event->count].fd);
	free(event->items);
	*event = (struct counted_event){ 0 };
}

/* x86 gives EINVAL for some generic events that a model lacks. */
static bool means_no_counter(int code)
{
	return code == -ENOENT || code == -EOPNOTSUPP || code == -ENOSYS || code == -EINVAL;
}

/* Opens the counters that are not open. -ENOENT if the machine lacks the event, which an offline CPU can seem
 * to do as well. */
static int event_open(struct counters *counters, struct counted_event *event)
{
	int opened = 0, lacking = 0;
	for (size_t i = 0; i < counters->online.count; i++) {
		int cpu = counters->online.items[i];
		while (event->count <= (size_t)cpu)
			*ARRAY_PUSH(event) = (struct perf_counter){ .fd = -1 };
		struct perf_counter *counter = &event->items[cpu];
		int code = counter->fd < 0 ? perf_counter_open(counter, &event->encoded, cpu) : 0;
		if (code < 0 && code != -ENODEV && !means_no_counter(code))
			return code;
		/* It is on its way up or down. */
		counters->must_open |= code == -ENODEV;
		opened += code == 0;
		lacking += means_no_counter(code);
	}
	/* One kind of core may lack an event, but the two sides of a ratio must cover the same cores. */
	return !opened || (lacking && event_is_basic(event->name)) ? -ENOENT : 0;
}

static size_t max_events(const struct counters *counters)
{
	struct rlimit limit;
	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(limit.rlim_cur / DESCRIPTOR_SHARE / counters->online.count, (rlim_t)MAX_PMCS);
}

/* -ENODEV, with no message, if the machine lacks the event. */
static int add_event(struct counters *counters, const struct host *host, const char *name, struct error *err)
{
	if (counters->event_count >= max_events(counters))
		return error_set(err, -EMFILE, "too few descriptors to count %s on all CPUs", name);
	struct counted_event *event = &counters->events[counters->event_count];
	int code = perf_encode(host, name, &event->encoded, err);
	if (code < 0)
		return code;
	/* Each CPU that shares the PMU would give the same count, and the sum would be far too high. */
	if (pmus_event_is_uncore(host->sys_fd, &event->encoded))
		return error_set(err, -EOPNOTSUPP,
		                 "%s is an uncore event, and pmc.events takes only core events", name);
	snprintf(event->name, sizeof event->name, "%s", name);
	code = event_open(counters, event);
	if (code == 0) {
		counters->event_count++;
		return 0;
	}
	event_close(event);
	return code == -ENOENT ? -ENODEV : error_system(err, code, "counting %s on all CPUs", name);
}

static bool is_listed(const struct string_list *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (strcasecmp(names->items[i], name) == 0)
			return true;
	return false;
}

static void add_configured(struct counters *counters, const struct host *host, const char *name)
{
	struct error err;
	int code = add_event(counters, host, name, &err);
	if (code == -ENODEV && strcasecmp(name, LAST_LEVEL_MISSES) == 0 &&
	    !is_listed(&host->config->pmc_events, NEARER_MISSES) &&
	    add_event(counters, host, NEARER_MISSES, &err) == 0)
		return;
	if (code == -ENODEV) {
		buffer_printf(&counters->lacking, "%s%s", counters->lacking.length ? ", " : "", name);
	} else if (code < 0 && !counters->failure) {
		counters->failure = code;
		counters->reason = err;
	}
}

/* Gives `code` if some event is not counted. */
static int explain(const struct counters *counters, int code, struct error *err)
{
	if (!counters->lacking.length)
		return counters->failure ? error_set(err, code, "%s", counters->reason.message) : 0;
	return error_set(err, code, "%s%sthis machine has no counter for %s", counters->reason.message,
	                 counters->failure ? "; " : "", counters->lacking.data);
}

static void pmc_close(void *state)
{
	struct counters *counters = state;
	while (counters->event_count)
		event_close(&counters->events[--counters->event_count]);
	online_cpus_free(&counters->online);
	buffer_free(&counters->lacking);
	free(counters);
}

static int pmc_open(const struct host *host, void **state, struct error *err)
{
	const struct string_list *names = &host->config->pmc_events;
	if (!names->count)
		return error_set(err, -EOPNOTSUPP, "pmc.events is empty");
	struct counters *counters = xcalloc(1, sizeof *counters);
	online_cpus_update(&counters->online, host->sys_fd);
	values_forget(counters->before.of, BASIC_EVENT_COUNT);
	for (size_t i = 0; i < names->count; i++)
		add_configured(counters, host, names->items[i]);
	if (counters->event_count) {
		*state = counters;
		return 0;
	}
	int code = explain(counters, counters->failure ? counters->failure : -ENOENT, err);
	pmc_close(counters);
	return code;
}

/* The kernel stops a CPU's counters for good when it goes offline, as all but one do in a suspend. Such a
 * counter has been enabled for less time than has passed, and is closed. */
static int64_t event_read(struct counted_event *event, int64_t passed_ms, bool *has_stopped)
{
	bool is_known = true;
	int64_t total = 0;
	for (struct perf_counter *counter = event->items; counter < event->items + event->count; counter++) {
		enum counter_progress progress =
			counter->fd < 0 ? COUNTER_RAN : perf_counter_update(counter, passed_ms);
		if (progress == COUNTER_STOPPED) {
			fd_release(&counter->fd);
			*has_stopped = true;
		}
		is_known &= progress != COUNTER_WAITED;
		total += counter->total;
	}
	return is_known ? total : UNKNOWN;
}

static int64_t hundredths(double ratio)
{
	return isnan(ratio) ? UNKNOWN : llround(100 * ratio);
}

static void set_efficiency(struct counters *counters, struct sample *sample)
{
	struct basic_counts now = basic_counts_of(sample->pmcs, sample->pmc_count);
	struct efficiency_sums sums = { 0 };
	efficiency_add(&sums, counters->before, now);
	counters->before = now;
	struct efficiency efficiency = efficiency_of(&sums);
	sample->host[HOST_instructions_per_cycle] = hundredths(efficiency.instructions_per_cycle);
	sample->host[HOST_cache_mpki] = hundredths(efficiency.cache_mpki);
	sample->host[HOST_tlb_mpki] = hundredths(efficiency.tlb_mpki);
}

static int pmc_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct counters *counters = state;
	int64_t passed_ms = counters->read_ms ? clock_awake_ms() - counters->read_ms : 0;
	bool must_open = online_cpus_update(&counters->online, host->sys_fd) || counters->must_open;
	counters->must_open = false;
	const char *starved = NULL;
	for (size_t i = 0; i < counters->event_count; i++) {
		struct counted_event *event = &counters->events[i];
		struct pmc *pmc = &sample->pmcs[sample->pmc_count++];
		snprintf(pmc->event, sizeof pmc->event, "%s", event->name);
		pmc->count = event_read(event, passed_ms, &must_open);
		starved = pmc->count == UNKNOWN && counters->read_ms ? event->name : starved;
	}
	/* After a failure all are opened anew, and that says what is wrong. */
	for (size_t i = 0; must_open && i < counters->event_count; i++) {
		int code = event_open(counters, &counters->events[i]);
		if (code < 0)
			return error_system(err, code, "counting %s on a CPU that has come online",
			                    counters->events[i].name);
	}
	counters->read_ms = clock_awake_ms();
	set_efficiency(counters, sample);
	if (starved)
		return error_set(err, COLLECTOR_PARTIAL, "other events have left no counter for %s", starved);
	return explain(counters, COLLECTOR_PARTIAL, err);
}

const struct collector pmc_collector = {
	.name = "pmc",
	.remedy = "Counters need root or CAP_PERFMON, and a PMU. In a virtual machine that has one, set "
		  "collectors.pmc: on. Software events such as page-faults work everywhere (pmc.events).",
	.is_only_context = true,
	.open = pmc_open,
	.read = pmc_read,
	.close = pmc_close,
};
