#pragma once

#include <stdint.h>
#include <time.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

/* Since the epoch. It can be stepped: use it to label, never to measure. */
int64_t clock_wall_ms(void);
/* Since boot, suspend included. */
int64_t clock_boot_ms(void);
/* Since boot, suspend left out. */
int64_t clock_awake_ms(void);
/* Negative if the clock is gone, as a process's CPU clock is once it was reaped. */
double clock_seconds(clockid_t clock);
/* The CPU time that the calling thread has used. */
double clock_thread_cpu_s(void);
/* That of the whole process, and of the children that it has reaped. */
double clock_family_cpu_s(void);

static inline double hours_of_ms(int64_t ms)
{
	return (double)ms / HOUR_MS;
}

static inline struct timespec timespec_of_ms(int64_t ms)
{
	return (struct timespec){ ms / SECOND_MS, ms % SECOND_MS * 1000000 };
}

struct time_text {
	char text[32];
};
/* Local time, as 2026-12-25 13:30:00. */
struct time_text time_format(int64_t wall_ms);
