#include "lib/base/clock.h"

#include <sys/resource.h>
#include <sys/time.h>

static int64_t read_ms(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
	return read_ms(CLOCK_REALTIME);
}

int64_t clock_boot_ms(void)
{
	return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_awake_ms(void)
{
	return read_ms(CLOCK_MONOTONIC);
}

double clock_seconds(clockid_t clock)
{
	struct timespec now;
	return clock_gettime(clock, &now) < 0 ? -1 : (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_family_cpu_s(void)
{
	struct rusage children = { 0 };
	struct timeval sum;
	getrusage(RUSAGE_CHILDREN, &children);
	timeradd(&children.ru_utime, &children.ru_stime, &sum);
	return clock_seconds(CLOCK_PROCESS_CPUTIME_ID) + (double)sum.tv_sec + (double)sum.tv_usec / 1e6;
}

double clock_thread_cpu_s(void)
{
	return clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

struct time_text time_format(int64_t wall_ms)
{
	struct time_text out = { "?" };
	time_t seconds = (time_t)(wall_ms / SECOND_MS);
	struct tm local;
	if (localtime_r(&seconds, &local))
		strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S", &local);
	return out;
}
