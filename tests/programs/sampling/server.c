#include "server.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { LIFETIME_S = 900, BATCHES_PER_SECOND = 50, RECENT_REPLIES = 64, SYSCALL_URETPROBE = 335 };
enum { FLAT_OUT_RATE = 1000000 }; /* about what one core serves; it sets how often the scenario acts */

static const struct scenario *scenario;
static long threads, rate;
static double started;
static atomic_ulong unshared_count, *served = &unshared_count;
static pthread_mutex_t acting = PTHREAD_MUTEX_INITIALIZER;

unsigned server_random(void)
{
	static _Thread_local unsigned long state;
	state = (state ? state : (unsigned long)&state) * 6364136223846793005UL + 1442695040888963407UL;
	return state >> 33;
}

double server_uptime(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9 - started;
}

void server_use(void *block)
{
	__asm__ volatile("" : : "r"(block) : "memory");
}

static NAMED char *read_field(size_t bytes)
{
	char *field = malloc(bytes);
	memset(field, 'f', bytes);
	server_use(field);
	return field;
}

/* The sizes include those that the scenarios leak. */
static NAMED void parse_request(void)
{
	static const size_t sizes[] = { 24, 24, 48, 96, 200, 200, 700 };
	char *fields[sizeof sizes / sizeof *sizes];
	for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
		fields[i] = read_field(sizes[i]);
	char *line = calloc(1, 16 + server_random() % 400);
	server_use(line);
	line = realloc(line, 500 + server_random() % 3000);
	server_use(line);
	free(line);
	for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
		free(fields[i]);
}

static NAMED void queue_reply(char **recent)
{
	char **slot = &recent[server_random() % RECENT_REPLIES];
	free(*slot);
	*slot = malloc(200);
	snprintf(*slot, 200, "%u", server_random());
}

static NAMED void handle_request(char **recent, double *due)
{
	parse_request();
	/* Evenly on the whole, but at no fixed place in a batch. */
	*due += scenario->per_second / (double)(rate ? rate : FLAT_OUT_RATE * threads) *
	        (server_random() % 201) / 100;
	for (; *due >= 1; --*due) {
		pthread_mutex_lock(&acting);
		scenario->act();
		pthread_mutex_unlock(&acting);
	}
	queue_reply(recent);
}

static void *serve(void *unused)
{
	char *recent[RECENT_REPLIES] = { 0 };
	long batch = rate ? rate / threads / BATCHES_PER_SECOND : 1000;
	double due = 0;
	for (long batches = 1;; batches++) {
		for (long i = 0; i < batch; i++)
			handle_request(recent, &due);
		*served += (unsigned long)batch;
		double ahead = rate ? (double)batches / BATCHES_PER_SECOND - server_uptime() : 0;
		if (ahead > 0)
			usleep((useconds_t)(ahead * 1e6));
	}
	return NULL;
}

/* As an allow-list would that was written before that system call existed. */
static void forbid_uretprobe(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) < 0)
		abort();
}

/* A benchmark reads the count of requests from this file. */
static void share_count(const char *path)
{
	int fd = open(path, O_RDWR);
	served = mmap(NULL, sizeof *served, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (served == MAP_FAILED)
		abort();
}

int server_main(int argc, char **argv, const struct scenario *scenarios)
{
	for (scenario = scenarios; argc >= 4 && scenario->name && strcmp(scenario->name, argv[1]) != 0;)
		scenario++;
	if (argc < 4 || !scenario->name)
		return 2;
	const char *twist = argc > 4 ? argv[4] : "", *count_path = getenv("SERVER_COUNT_FILE");
	threads = strtol(argv[2], NULL, 10);
	rate = strtol(argv[3], NULL, 10);
	started = server_uptime();
	alarm(LIFETIME_S);
	if (count_path)
		share_count(count_path);
	if (strcmp(twist, "seccomp") == 0)
		forbid_uretprobe();
	pthread_t thread;
	for (long i = 1; i < threads; i++)
		pthread_create(&thread, NULL, serve, NULL);
	puts("ready");
	fflush(stdout);
	if (strcmp(twist, "headless") == 0)
		pthread_exit(NULL);
	serve(NULL);
	return 0;
}
