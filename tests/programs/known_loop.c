/* Runs a known number of arm64 instructions. "known_loop run MILLIONS" runs that many for each line of
 * input, and then prints a line. "known_loop leak MILLIONS IDLE" leaks, and runs that many a second in a
 * thread that starts after IDLE others. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum { TICKS_PER_SECOND = 20, LIFETIME_SECONDS = 600, LEAKED_BYTES = 32 << 10 };

static uint64_t instructions;
static void *volatile sink;

static void execute(uint64_t count)
{
#ifdef __aarch64__
	uint64_t rounds = count / 4;
	__asm__ volatile("1: nop; nop; subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#endif
}

static void *rest(void *unused)
{
	pause();
	return NULL;
}

static void *work(void *unused)
{
	struct timespec tick = { 0, 1000000000 / TICKS_PER_SECOND };
	int timer = timerfd_create(CLOCK_MONOTONIC, 0);
	timerfd_settime(timer, 0, &(struct itimerspec){ tick, tick }, NULL);
	for (uint64_t ticks; read(timer, &ticks, sizeof ticks) > 0;) {
		execute(ticks * instructions / TICKS_PER_SECOND);
		if ((sink = malloc(ticks * LEAKED_BYTES)))
			memset(sink, 1, ticks * LEAKED_BYTES);
	}
	return NULL;
}

int main(int count, char **arguments)
{
	if (count < 3)
		return 2;
	alarm(LIFETIME_SECONDS);
	setlinebuf(stdout);
	instructions = 1000000 * strtoull(arguments[2], NULL, 10);
	pthread_t thread;
	if (strcmp(arguments[1], "leak") == 0 && count > 3)
		for (long idle = strtol(arguments[3], NULL, 10); idle >= 0; idle--)
			pthread_create(&thread, NULL, idle ? rest : work, NULL);
	puts("ready");
	for (char line[8]; fgets(line, sizeof line, stdin); puts("done"))
		execute(instructions);
	return 0;
}
