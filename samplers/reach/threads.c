#include "samplers/reach/threads.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <string.h>

enum { MAX_THREADS = 4096 };

/* The line ends with the stack pointer and the program counter, or says "running". */
static uint64_t read_stack_pointer(int tasks_fd, const char *id)
{
	char line[256];
	SCOPED char *path = xasprintf("%s/syscall", id);
	char *space = file_read_head(tasks_fd, path, line, sizeof line) > 0 ? strrchr(line, ' ') : NULL;
	if (!space)
		return 0;
	*space = '\0';
	space = strrchr(line, ' ');
	return space ? strtoull(space, NULL, 16) : 0;
}

static int compare_stack_pointers(const void *a, const void *b)
{
	const struct waiting_thread *left = a, *right = b;
	return (left->stack_pointer > right->stack_pointer) - (left->stack_pointer < right->stack_pointer);
}

struct waiting_threads threads_waiting(const struct target *target)
{
	struct waiting_threads threads = { 0 };
	SCOPED_DIR *tasks = directory_list(target->process_fd, "task");
	for (const struct dirent *entry; tasks && threads.count < MAX_THREADS && (entry = readdir(tasks));) {
		uint64_t pointer =
			entry->d_name[0] == '.' ? 0 : read_stack_pointer(dirfd(tasks), entry->d_name);
		if (pointer)
			*ARRAY_PUSH(&threads) =
				(struct waiting_thread){ (pid_t)strtol(entry->d_name, NULL, 10), pointer };
	}
	if (threads.count)
		qsort(threads.items, threads.count, sizeof *threads.items, compare_stack_pointers);
	return threads;
}

const struct waiting_thread *threads_on_stack(const struct waiting_threads *threads,
                                              const struct mapping *stack)
{
	for (size_t i = 0; i < threads->count && threads->items[i].stack_pointer < stack->end; i++)
		if (threads->items[i].stack_pointer >= stack->start)
			return &threads->items[i];
	return NULL;
}
