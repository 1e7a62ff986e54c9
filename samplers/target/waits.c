#include "samplers/target/waits.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <math.h>
#include <string.h>

/* The file holds nanoseconds on a CPU, and then on a run queue. */
static double waited_s(const struct target *target, pid_t thread)
{
	char text[128];
	SCOPED char *path = xasprintf("task/%d/schedstat", thread);
	file_read_head(target->process_fd, path, text, sizeof text);
	const char *second = strchr(text, ' ');
	return second ? strtod(second, NULL) / 1e9 : 0;
}

void waits_start(struct waits *waits, const struct target *target)
{
	SCOPED_DIR *threads = directory_list(target->process_fd, "task");
	waits->count = 0;
	for (const struct dirent *entry;
	     threads && waits->count < MAX_WAITING_THREADS && (entry = readdir(threads));) {
		pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
		if (thread <= 0)
			continue;
		waits->threads[waits->count].id = thread;
		waits->threads[waits->count++].origin_s = waited_s(target, thread);
	}
}

double waits_longest_s(const struct waits *waits, const struct target *target)
{
	double longest_s = 0;
	for (size_t i = 0; i < waits->count; i++)
		longest_s =
			fmax(longest_s, waited_s(target, waits->threads[i].id) - waits->threads[i].origin_s);
	return longest_s;
}
