/* What the recorders look at. It prints a line when it is set up, and ends when its input does.
 *   load processes COUNT ACTIVE_PERCENT   the active ones change their memory about once a second
 *   load threads COUNT                    one process, in which one thread is active
 *   load forks PER_SECOND                 children that live for 20 ms on average
 *   load leak KIB_PER_SECOND              loses blocks, ten times a second */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum {
	PAGE_BYTES = 4096,
	AREA_PAGES = 64,
	PROGRAM_NAMES = 50,
	THREAD_STACK_BYTES = 65536,
	LEAKS_PER_SECOND = 10
};

/* Waits, and ends the process if the input has closed. */
static void rest(int milliseconds)
{
	if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, milliseconds) != 0)
		_exit(0);
}

static _Noreturn void work(int is_active)
{
	for (char *area = NULL;; rest(is_active ? 850 + (int)(random() % 150) : -1)) {
		size_t bytes = (size_t)(1 + random() % AREA_PAGES) * PAGE_BYTES;
		if (area)
			munmap(area, (size_t)AREA_PAGES * PAGE_BYTES);
		area = mmap(NULL, (size_t)AREA_PAGES * PAGE_BYTES, PROT_READ | PROT_WRITE,
		            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		if (area == MAP_FAILED)
			_exit(1);
		memset(area, 1, bytes);
	}
}

static void start_process(long index, long active_percent)
{
	pid_t child = fork();
	if (child < 0)
		exit(1);
	if (child > 0)
		return;
	char name[16];
	snprintf(name, sizeof name, "load-%ld", index % PROGRAM_NAMES);
	prctl(PR_SET_NAME, name);
	close(STDOUT_FILENO);
	srandom((unsigned)index);
	rest((int)(random() % 1000));
	work(index % 100 < active_percent);
}

static void *idle(void *unused)
{
	rest(-1);
	return NULL;
}

static void start_thread(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	if (pthread_create(&thread, &attributes, idle, NULL) != 0)
		exit(1);
}

static _Noreturn void keep_forking(long per_second)
{
	struct timespec next;
	for (clock_gettime(CLOCK_MONOTONIC, &next);; rest(0)) {
		int life_ms = (int)(random() % 40);
		if (fork() == 0) {
			rest(life_ms);
			_exit(0);
		}
		next.tv_nsec += 1000000000 / per_second;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}

static _Noreturn void keep_leaking(long kib_per_second)
{
	static void *volatile block;
	for (long owed = 0;; rest(1000 / LEAKS_PER_SECOND))
		for (owed += kib_per_second; owed >= LEAKS_PER_SECOND; owed -= LEAKS_PER_SECOND) {
			if (!(block = malloc(1024)))
				exit(1);
			memset(block, 1, 1024);
		}
}

int main(int argc, char **argv)
{
	long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (count <= 0)
		return 2;
	signal(SIGCHLD, SIG_IGN);
	for (long i = 0; i < count; i++)
		if (strcmp(argv[1], "processes") == 0)
			start_process(i, argc > 3 ? strtol(argv[3], NULL, 10) : 0);
		else if (strcmp(argv[1], "threads") == 0)
			start_thread();
	puts("ready");
	fflush(stdout);
	if (strcmp(argv[1], "forks") == 0)
		keep_forking(count);
	if (strcmp(argv[1], "leak") == 0)
		keep_leaking(count);
	work(strcmp(argv[1], "threads") == 0);
}
