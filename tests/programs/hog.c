/* A process that loads the host at an even pace: hog disk|network|cpu|memory AMOUNT [FILE]. The amount is in
 * MiB, or in milliseconds of CPU time. It prints "ready", works for three seconds once it is given a line,
 * prints "done", and exits at the end of its input. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STEPS = 32, STEP_US = 3000000 / STEPS, BLOCK_BYTES = 32 << 10, LIFETIME_SECONDS = 600 };

static char block[BLOCK_BYTES];
static const char *path;
static void *volatile sink;

static long must(long result)
{
	if (result < 0) {
		perror("hog");
		exit(1);
	}
	return result;
}

/* It reads back what it has written, from the disk. */
static void load_disk(size_t bytes, int step)
{
	int fd = (int)must(open(path, O_RDWR | O_CREAT | O_TRUNC, 0600));
	for (size_t done = 0; done < bytes; done += BLOCK_BYTES)
		must(write(fd, block, BLOCK_BYTES));
	must(fdatasync(fd));
	posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
	for (size_t done = 0; done < bytes; done += BLOCK_BYTES)
		must(pread(fd, block, BLOCK_BYTES, (off_t)done));
	close(fd);
	unlink(path);
}

/* The socket is connected to itself. */
static void load_network(size_t bytes, int step)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof address;
	int fd = (int)must(socket(AF_INET, SOCK_STREAM, 0));
	must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	must(bind(fd, (struct sockaddr *)&address, size));
	must(getsockname(fd, (struct sockaddr *)&address, &size));
	must(connect(fd, (struct sockaddr *)&address, size));
	for (size_t done = 0; done < bytes; done += BLOCK_BYTES) {
		must(send(fd, block, BLOCK_BYTES, 0));
		must(recv(fd, block, BLOCK_BYTES, MSG_WAITALL));
	}
	close(fd);
}

static void load_cpu(size_t scaled_ms, int step)
{
	while ((size_t)clock() / (CLOCKS_PER_SEC / 1000) < (scaled_ms * (size_t)(step + 1)) >> 20)
		;
}

static void load_memory(size_t bytes, int step)
{
	char *memory = malloc(bytes);
	must(memory ? 0 : -1);
	sink = memset(memory, 1, bytes);
}

static void report(const char *word)
{
	puts(word);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*load)(size_t amount, int step);
	} kinds[] = { { "disk", load_disk },
		      { "network", load_network },
		      { "cpu", load_cpu },
		      { "memory", load_memory } };
	alarm(LIFETIME_SECONDS);
	for (size_t i = 0; argc > 2 && i < sizeof kinds / sizeof kinds[0]; i++) {
		if (strcmp(argv[1], kinds[i].name) != 0)
			continue;
		path = argc > 3 ? argv[3] : "hog.data";
		report("ready");
		getchar();
		for (int step = 0; step < STEPS; step++, usleep(STEP_US))
			kinds[i].load((strtoul(argv[2], NULL, 10) << 20) / STEPS, step);
		report("done");
		while (getchar() != EOF)
			;
		return 0;
	}
	fputs("usage: hog disk|network|cpu|memory AMOUNT [FILE]\n", stderr);
	return 2;
}
