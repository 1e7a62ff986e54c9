/* The walker of CPython on a real interpreter, whose collections are resized while they are read. */
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/heaps/cpython/model.h"
#include "samplers/heaps/heaps.h"
#include "samplers/runtimes/runtime.h"
#include "samplers/trace/trace.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ENTRIES_BEFORE = 20000, ENTRIES_AFTER = 200000 };

/* It sends the collection's address, and again once it has made it ten times as large. */
static const char SCRIPT[] = "import os, struct, sys\n"
			     "items = eval(sys.argv[1])\n"
			     "add = getattr(items, 'update', None) or items.extend\n"
			     "for keys in range(20000), range(20000, 200000):\n"
			     "    add(dict.fromkeys(keys))\n"
			     "    os.write(0, struct.pack('Q', id(items)))\n"
			     "    os.read(0, 1)\n";

struct reading {
	int fd;
	uint32_t entries;
};

/* A list's table, which is blank until the walker has waited so many times. */
static struct {
	int memory_fd, waits_left;
	uint64_t address, items[ENTRIES_BEFORE];
} unfilled;

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
int __wrap_usleep(useconds_t duration);

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __wrap_usleep(useconds_t duration)
{
	if (unfilled.waits_left && !--unfilled.waits_left)
		assert_int_equal(pwrite(unfilled.memory_fd, unfilled.items, sizeof unfilled.items,
		                        (off_t)unfilled.address),
		                 sizeof unfilled.items);
	return 0;
}

static void blank_table(const struct target_process *target, uint64_t list)
{
	SCOPED void *zeros = xcalloc(1, sizeof unfilled.items);
	memory_read(target, list + LIST_ITEMS, &unfilled.address, sizeof unfilled.address);
	assert_int_equal(memory_read(target, unfilled.address, unfilled.items, sizeof unfilled.items),
	                 sizeof unfilled.items);
	assert_int_equal(pwrite(unfilled.memory_fd, zeros, sizeof unfilled.items, (off_t)unfilled.address),
	                 sizeof unfilled.items);
}

static pid_t start_python(const char *collection, int *fd)
{
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
	pid_t pid = fork();
	if (pid == 0) {
		dup2(ends[1], STDIN_FILENO);
		/* So that an old table is always unmapped, as one of a new size is. */
		setenv("MALLOC_MMAP_THRESHOLD_", "65536", true);
		execlp("python3", "python3", "-c", SCRIPT, collection, (char *)NULL);
		_exit(1);
	}
	close(ends[1]);
	*fd = ends[0];
	return pid;
}

static void count_and_resize(void *context, const struct managed_reference *reference)
{
	struct reading *reading = context;
	if (reference->kind != REFERENCE_ENTRY)
		return;
	if (!reading->entries) {
		assert_int_equal(write(reading->fd, "", 1), 1);
		assert_int_equal(read(reading->fd, &(uint64_t){ 0 }, sizeof(uint64_t)), sizeof(uint64_t));
	}
	reading->entries = reference->entry + 1;
}

static uint32_t entries_of(const char *collection, int waits_until_filled)
{
	struct reading reading = { 0 };
	struct managed_object object = { 0 };
	pid_t pid = start_python(collection, &reading.fd);
	assert_int_equal(read(reading.fd, &object.address, sizeof object.address), sizeof object.address);

	struct target_process target;
	struct target_layout layout = { 0 };
	struct managed_runtime runtime = { 0 };
	struct types types = { 0 };
	struct modules modules;
	struct heaps heaps;
	struct error why;
	assert_int_equal(target_open(&target, pid, 0, &why), 0);
	assert_int_equal(layout_read(&target, &layout), 0);
	modules_open(&modules, &target);
	modules_update(&modules, &target, &layout);
	runtime_recognise(&runtime, &modules);
	heaps_open(&heaps, (struct heap_target){ &target, &layout, &modules, &types, "glibc", runtime.kind,
	                                         runtime.path });
	struct trace trace = { &cpython_model, heaps_managed(&heaps)->state, { &target } };
	if (trace_run(&trace, FULL_DETAIL, &why) < 0)
		fail_msg("%s", why.message);
	SCOPED_FD memory_fd = unfilled.memory_fd = openat(target.process_fd, "mem", O_WRONLY | O_CLOEXEC);
	unfilled.waits_left = waits_until_filled;
	if (waits_until_filled)
		blank_table(&target, object.address);
	assert_true(cpython_model.inspect(trace.heap, &object));
	cpython_model.references(trace.heap, &object, count_and_resize, &reading);

	trace_free(&trace);
	heaps_close(&heaps);
	types_free(&types);
	modules_close(&modules);
	layout_free(&layout);
	target_close(&target);
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
	close(reading.fd);
	return reading.entries;
}

static void a_dict_is_read_on_in_its_new_table(void **state)
{
	assert_int_equal(entries_of("{}", 0), ENTRIES_AFTER);
}

static void so_is_a_list(void **state)
{
	assert_int_equal(entries_of("[]", 0), ENTRIES_AFTER);
}

static void so_is_a_set(void **state)
{
	assert_int_equal(entries_of("set()", 0), ENTRIES_AFTER);
}

static void a_table_that_is_being_filled_is_waited_for_but_not_for_ever(void **state)
{
	assert_int_equal(entries_of("[]", 3), ENTRIES_AFTER);
	assert_int_equal(entries_of("[]", 100), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_dict_is_read_on_in_its_new_table),
		cmocka_unit_test(so_is_a_list),
		cmocka_unit_test(so_is_a_set),
		cmocka_unit_test(a_table_that_is_being_filled_is_waited_for_but_not_for_ever),
	};
	return cmocka_run_group_tests_name("sampler_cpython", tests, NULL, NULL);
}
