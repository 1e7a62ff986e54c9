/* A process for the agent to watch: subject BEHAVIOUR [AMOUNT [LIMIT]].
 * It prints "ready" once it is set up, and ends by itself after ten minutes. Amounts are KiB a second or
 * counts a second, and limits are MiB, unless a behaviour says otherwise. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
	TICKS_PER_SECOND = 20,
	LIFETIME_SECONDS = 600,
	BLOCK_BYTES = 1024,
	CHURN_SLOTS = 256,
	PAGE_BYTES = 4096,
	LARGE_BYTES = 132 << 20,
};

static size_t amount, limit_bytes;
static char **arguments;
static void *volatile sink;

static void *touched(void *memory, size_t size)
{
	if (!memory || memory == MAP_FAILED)
		exit(1);
	return sink = memset(memory, 1, size);
}

static void *mapped(size_t size, int kind)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, kind | MAP_ANONYMOUS, -1, 0);
}

static void ready(void)
{
	puts("ready");
	fflush(stdout);
}

static void *sleep_forever(void *unused)
{
	for (;;)
		pause();
	return NULL;
}

/* Calls `step` `per_second` times a second by the clock, so that a busy machine does not change the rate. */
static void repeat(void (*step)(size_t number), size_t per_second)
{
	struct timespec start, now;
	clock_gettime(CLOCK_MONOTONIC, &start);
	ready();
	for (size_t done = 0;; usleep(1000000 / TICKS_PER_SECOND)) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		double seconds =
			(double)(now.tv_sec - start.tv_sec) + (double)(now.tv_nsec - start.tv_nsec) / 1e9;
		while ((double)done < seconds * (double)per_second)
			step(done++);
	}
}

static void lose_block(size_t number)
{
	if (!limit_bytes || number * BLOCK_BYTES < limit_bytes)
		touched(malloc(BLOCK_BYTES), BLOCK_BYTES);
}

/* Up to the limit, if there is one, as a cache does. */
static void leak(void)
{
	repeat(lose_block, amount);
}

static void lose_block_or_exit(size_t number)
{
	if (number * BLOCK_BYTES >= limit_bytes)
		exit(1);
	lose_block(number);
}

static void leak_and_exit(void)
{
	repeat(lose_block_or_exit, amount);
}

static void replace_block(size_t number)
{
	static void *slots[CHURN_SLOTS];
	static unsigned seed = 1;
	size_t size = 16 + (size_t)rand_r(&seed) % (number % 16 ? 4096 : 512 * 1024);
	void **slot = &slots[rand_r(&seed) % CHURN_SLOTS];
	free(*slot);
	*slot = touched(malloc(size), size);
}

static void churn(void)
{
	for (size_t i = 0; i < (size_t)20 * CHURN_SLOTS; i++)
		replace_block(i);
	repeat(replace_block, 2000);
}

/* A host with proactive reclaim takes such pages within seconds, though it has room. The lock keeps them as
 * they are, where it is allowed. */
static void free_but_keep(void *memory, size_t size)
{
	madvise(memory, size, MADV_FREE);
	mlock2(memory, size, MLOCK_ONFAULT);
}

static void free_lazily(size_t number)
{
	madvise(touched(mapped(PAGE_BYTES, MAP_PRIVATE), PAGE_BYTES), PAGE_BYTES, MADV_FREE);
}

static void lazy(void)
{
	repeat(free_lazily, amount / 4);
}

static void leak_beside_lazy(void)
{
	size_t size = (size_t)64 << 20;
	free_but_keep(touched(mapped(size, MAP_PRIVATE), size), size);
	leak();
}

/* One mapping that is too large to be counted from smaps. */
static char *large_mapping(void)
{
	return touched(mapped(LARGE_BYTES, MAP_PRIVATE), LARGE_BYTES);
}

/* Each stays a mapping of its own, so they are larger than a page. */
static void free_and_keep_block(size_t number)
{
	size_t size = (size_t)16 * PAGE_BYTES;
	free_but_keep(touched(mapped(size, MAP_PRIVATE), size), size);
}

static void large_lazy(void)
{
	large_mapping();
	repeat(free_and_keep_block, amount / 64);
}

static void large_leak_beside_lazy(void)
{
	free_but_keep(large_mapping(), LARGE_BYTES);
	leak();
}

static void map_page(size_t number)
{
	touched(mapped(PAGE_BYTES, MAP_PRIVATE), PAGE_BYTES);
}

static void leak_mappings(void)
{
	repeat(map_page, amount / 4);
}

static void map_shared(size_t number)
{
	size_t size = (size_t)16 * PAGE_BYTES;
	touched(mapped(size, MAP_SHARED), size);
}

static void leak_shared(void)
{
	repeat(map_shared, amount / 64);
}

static char *segment;

static void touch_segment(size_t number)
{
	segment[number * PAGE_BYTES % limit_bytes] = 1;
}

/* As a database worker does with its buffers. */
static void touch_shared(void)
{
	segment = mapped(limit_bytes, MAP_SHARED);
	repeat(touch_segment, amount / 4);
}

/* Writes to one page of LIMIT after another, for AMOUNT seconds. */
static void thrash(void)
{
	alarm((unsigned)amount);
	char *memory = touched(mapped(limit_bytes, MAP_PRIVATE), limit_bytes);
	ready();
	for (size_t offset = 0;; offset += PAGE_BYTES)
		((volatile char *)memory)[offset % limit_bytes]++;
}

static void open_file(size_t number)
{
	open("/dev/null", O_RDONLY);
}

static void leak_descriptors(void)
{
	repeat(open_file, amount);
}

static void start_thread(void *(*run)(void *))
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, (size_t)128 * 1024);
	pthread_create(&(pthread_t){ 0 }, &attributes, run, NULL);
}

static void lose_thread(size_t number)
{
	start_thread(sleep_forever);
}

static void leak_threads(void)
{
	repeat(lose_thread, amount);
}

static pthread_barrier_t all_set;

static void *hold_share(void *unused)
{
	touched(mapped(limit_bytes, MAP_PRIVATE), limit_bytes);
	pthread_barrier_wait(&all_set);
	return sleep_forever(NULL);
}

/* AMOUNT further threads hold LIMIT each, and so does the main one. */
static void hold(void)
{
	pthread_barrier_init(&all_set, NULL, (unsigned)amount + 1);
	for (size_t i = 0; i < amount; i++)
		start_thread(hold_share);
	touched(mapped(limit_bytes, MAP_PRIVATE), limit_bytes);
	pthread_barrier_wait(&all_set);
	ready();
}

static void hold_without_main(void)
{
	hold();
	pthread_exit(NULL);
}

/* Each line of input becomes its name and its title. */
static void retitle(void)
{
	size_t room = strlen(arguments[0]);
	ready();
	for (char line[64]; fgets(line, sizeof line, stdin); ready()) {
		line[strcspn(line, "\n")] = '\0';
		prctl(PR_SET_NAME, line);
		strncpy(arguments[0], line, room);
	}
}

/* The kernel keeps each message in a kmalloc cache, of 256 bytes. */
static struct {
	long type;
	char text[200];
} message = { 1 };
static int queue;

/* It outlives the process, so this is for the guest. */
static void open_queue(void)
{
	struct msqid_ds limits;
	queue = msgget(IPC_PRIVATE, 0600);
	msgctl(queue, IPC_STAT, &limits);
	limits.msg_qbytes = 1 << 30;
	if (msgctl(queue, IPC_SET, &limits) < 0)
		exit(1);
}

static void send_message(size_t number)
{
	msgsnd(queue, &message, sizeof message.text, 0);
	if (limit_bytes && number >= (limit_bytes >> 20) * amount)
		msgrcv(queue, &message, sizeof message.text, 0, 0);
}

/* Each is taken from the queue after LIMIT seconds, or without that never. */
static void send_messages(void)
{
	open_queue();
	repeat(send_message, amount);
}

static void send_from_child(size_t number)
{
	if (fork() == 0) {
		for (size_t i = 0; i < amount / TICKS_PER_SECOND; i++)
			send_message(i);
		_exit(0);
	}
	wait(NULL);
}

static void send_from_children(void)
{
	open_queue();
	repeat(send_from_child, TICKS_PER_SECOND);
}

/* Its object is of a message's size, and is freed by RCU, which fires no tracepoint. */
static void use_timer_descriptor(size_t number)
{
	close(timerfd_create(CLOCK_MONOTONIC, 0));
}

static void churn_kernel(void)
{
	repeat(use_timer_descriptor, amount);
}

static void lose_timer(size_t number)
{
	timer_create(CLOCK_MONOTONIC, &(struct sigevent){ .sigev_notify = SIGEV_NONE }, &(timer_t){ 0 });
}

static void leak_timers(void)
{
	setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	repeat(lose_timer, amount);
}

static int pipe_ends[2];

static void fill_page(size_t number)
{
	static const char page[PAGE_BYTES];
	if (number * PAGE_BYTES < limit_bytes && write(pipe_ends[1], page, sizeof page) < 0)
		exit(1);
}

static void fill_pipe(void)
{
	if (pipe(pipe_ends) < 0 || fcntl(pipe_ends[1], F_SETPIPE_SZ, (int)limit_bytes) < 0)
		exit(1);
	repeat(fill_page, amount / 4);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} behaviours[] = {
		{ "leak", leak },
		{ "leak-and-exit", leak_and_exit },
		{ "leak-beside-lazy", leak_beside_lazy },
		{ "leak-mappings", leak_mappings },
		{ "leak-shared", leak_shared },
		{ "leak-descriptors", leak_descriptors },
		{ "leak-threads", leak_threads },
		{ "churn", churn },
		{ "lazy", lazy },
		{ "large-lazy", large_lazy },
		{ "large-leak-beside-lazy", large_leak_beside_lazy },
		{ "thrash", thrash },
		{ "touch-shared", touch_shared },
		{ "hold", hold },
		{ "hold-without-main", hold_without_main },
		{ "retitle", retitle },
		{ "send-messages", send_messages },
		{ "send-from-children", send_from_children },
		{ "churn-kernel", churn_kernel },
		{ "leak-timers", leak_timers },
		{ "fill-pipe", fill_pipe },
	};
	arguments = argv;
	amount = argc > 2 ? strtoul(argv[2], NULL, 10) : 0;
	limit_bytes = argc > 3 ? strtoul(argv[3], NULL, 10) << 20 : 0;
	alarm(LIFETIME_SECONDS);
	for (size_t i = 0; argc > 1 && i < sizeof behaviours / sizeof behaviours[0]; i++)
		if (strcmp(argv[1], behaviours[i].name) == 0) {
			behaviours[i].run();
			sleep_forever(NULL);
		}
	fputs("usage: subject BEHAVIOUR [AMOUNT [LIMIT]]\n", stderr);
	return 2;
}
