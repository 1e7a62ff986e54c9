/* The collector on CPUs that QEMU does not emulate. A file of readings stands in for each counter. */
#include "collectors/pmc/perf.h"
#include "lib/base/file.h"
#include "tests/unit/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READINGS = 3 };
#define STEP_NS UINT64_C(1000000000000)

extern const struct collector pmc_collector;
static int last_level_errno;

/* What a counter gains between two readings. */
static uint64_t step_of(const struct perf_event_attr *event)
{
	if (event->type == PERF_TYPE_HW_CACHE)
		return (event->config & 0xff) == PERF_COUNT_HW_CACHE_LL ? 6000 : 1500;
	return event->config == PERF_COUNT_HW_CPU_CYCLES     ? 4000000
	       : event->config == PERF_COUNT_HW_INSTRUCTIONS ? 3000000
	                                                     : 45000;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
long __wrap_syscall(long number, ...);
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
long __wrap_syscall(long number, ...)
{
	va_list arguments;
	va_start(arguments, number);
	const struct perf_event_attr *event = va_arg(arguments, struct perf_event_attr *);
	va_end(arguments);
	if (last_level_errno && event->type == PERF_TYPE_HW_CACHE &&
	    (event->config & 0xff) == PERF_COUNT_HW_CACHE_LL) {
		errno = last_level_errno;
		return -1;
	}
	int fd = memfd_create("counter", MFD_CLOEXEC);
	for (uint64_t i = 1; i <= READINGS; i++) {
		struct perf_reading reading = { i * step_of(event), i * STEP_NS, i * STEP_NS };
		assert_int_equal(file_write_all(fd, &reading, sizeof reading), 0);
	}
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static void read_twice(struct sample *sample)
{
	SCOPED_CONFIG config;
	struct error err;
	static const char *const names[] = { "pmc", NULL };
	config_init(&config, names);
	assert_int_equal(config_set(&config, "collectors.pmc", "on", &err), 0);
	struct host host = { .config = &config, .proc_fd = -1, .sys_fd = -1 };
	void *counters;
	assert_int_equal(pmc_collector.open(&host, &counters, &err), 0);
	for (int i = 0; i < 2; i++) {
		sample->pmc_count = 0;
		assert_int_equal(pmc_collector.read(&host, counters, sample, &err), 0);
		assert_true((sample->host[HOST_instructions_per_cycle] == UNKNOWN) == (i == 0));
	}
	pmc_collector.close(counters);
}

static void the_default_events_give_all_three_ratios(void **state)
{
	struct sample sample = { 0 };
	last_level_errno = 0;
	read_twice(&sample);
	assert_int_equal(sample.host[HOST_instructions_per_cycle], 75);
	assert_int_equal(sample.host[HOST_cache_mpki], 200);
	assert_int_equal(sample.host[HOST_tlb_mpki], 50);
}

static void a_nearer_cache_stands_in_for_the_last_level(void **state)
{
	for (int i = 0; i < 2; i++) {
		struct sample sample = { 0 };
		last_level_errno = i ? EINVAL : ENOENT;
		read_twice(&sample);
		assert_string_equal(sample.pmcs[2].event, "cache-misses");
		assert_int_equal(sample.host[HOST_cache_mpki], 1500);
	}
}

/* libpfm4 encodes uncore events only on a machine that has them, so the cache events' type is given a PMU. */
static void an_uncore_event_is_refused_and_the_others_are_counted(void **state)
{
	SCOPED_FD sys_fd = directory_open(AT_FDCWD, *state);
	SCOPED char *type = xasprintf("%d\n", PERF_TYPE_HW_CACHE);
	put_text(sys_fd, "bus/event_source/devices/uncore_imc_0/type", type);
	put_text(sys_fd, "bus/event_source/devices/uncore_imc_0/cpumask", "0\n");

	SCOPED_CONFIG config;
	struct error err;
	static const char *const names[] = { "pmc", NULL };
	config_init(&config, names);
	assert_int_equal(config_set(&config, "collectors.pmc", "on", &err), 0);
	assert_int_equal(config_set(&config, "pmc.events", "dTLB-load-misses,cycles", &err), 0);
	struct host host = { .config = &config, .proc_fd = -1, .sys_fd = sys_fd };
	struct sample sample = { 0 };
	void *counters;
	assert_int_equal(pmc_collector.open(&host, &counters, &err), 0);
	assert_int_equal(pmc_collector.read(&host, counters, &sample, &err), COLLECTOR_PARTIAL);
	assert_contains(err.message, "dTLB-load-misses is an uncore event");
	assert_int_equal(sample.pmc_count, 1);
	assert_string_equal(sample.pmcs[0].event, "cycles");
	pmc_collector.close(counters);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_events_give_all_three_ratios),
		cmocka_unit_test(a_nearer_cache_stands_in_for_the_last_level),
		scratch_test(an_uncore_event_is_refused_and_the_others_are_counted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
