/* memfloor-cap: lowers one cgroup's memory limit, and writes one line about it. It runs in the agent's
 * cgroup. */
#include "collectors/naming/naming.h"
#include "collectors/roots.h"
#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/exit.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/helper/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

struct cap_request {
	bool is_dry_run, is_relative;
	const char *path;
	int64_t bytes, member_pid;
};

/* 1 if the process is in the cgroup or below it, 0 if not, or a negative errno. */
static int cgroup_contains(const char *path, int64_t pid)
{
	SCOPED char *file = xasprintf("/proc/%d/cgroup", (int)pid);
	SCOPED_BUFFER text = { 0 };
	int code = file_read(AT_FDCWD, file, &text, MIB);
	SCOPED char *own = code < 0 ? NULL : naming_memory_cgroup(text.data);
	if (!own)
		return code < 0 ? code : -ENODATA;
	return cgroup_is_within(own, path);
}

/* -ECANCELED for a cgroup that is never capped. */
static int check_cgroup(const struct cap_request *request, struct error *err)
{
	const char *path = request->path;
	if (text_equal(path, "/"))
		return error_set(err, -ECANCELED, "the root cgroup is never capped");
	SCOPED char *slashed = xasprintf("%s/", path);
	if (*path != '/' || strstr(slashed, "//") || strstr(slashed, "/./") || strstr(slashed, "/../"))
		return error_set(err, -ECANCELED, "it lies outside the agent's cgroup namespace");
	int has_init = cgroup_contains(path, 1);
	if (has_init)
		return error_set(err, -ECANCELED, "it %s PID 1", has_init < 0 ? "may hold" : "holds");
	if (cgroup_contains(path, getpid()))
		return error_set(err, -ECANCELED, "it holds the agent");
	if (request->member_pid && cgroup_contains(path, request->member_pid) != 1)
		return error_set(err, -ESRCH, "the process is no longer in it");
	return 0;
}

static int write_limit(int dir_fd, const char *file, int64_t bytes)
{
	SCOPED char *text = xasprintf("%" PRId64, bytes);
	SCOPED_FD fd = openat(dir_fd, file, O_WRONLY | O_CLOEXEC);
	return fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
}

/* INT64_MAX for "max". */
static int64_t read_limit(int dir_fd, const char *file)
{
	int64_t bytes;
	return file_read_number(dir_fd, file, &bytes) == 0 ? bytes : INT64_MAX;
}

static int cap(const struct cap_request *request, struct error *outcome)
{
	SCOPED_FD root_fd = roots_open_memory_hierarchy();
	if (root_fd < 0)
		return error_set(outcome, -ENOENT, "no memory controller is mounted");
	SCOPED_FD dir_fd = directory_open(root_fd, request->path + 1);
	if (dir_fd < 0)
		return error_system(outcome, dir_fd, "opening %s", request->path);
	int64_t used;
	bool is_v2 = file_read_number(dir_fd, "memory.current", &used) == 0;
	if (!is_v2 && file_read_number(dir_fd, "memory.usage_in_bytes", &used) < 0)
		return error_set(outcome, -ENOENT, "it has no memory controller of its own");
	const char *file = is_v2 ? "memory.max" : "memory.limit_in_bytes";
	int64_t wanted = request->bytes + (request->is_relative ? used : 0), limit = read_limit(dir_fd, file);
	if (limit <= wanted)
		return error_set(outcome, -ECANCELED, "%s is %s already, and a cap never raises it", file,
		                 size_format((double)limit).text);
	if (faccessat(dir_fd, file, W_OK, AT_EACCESS) < 0)
		return error_system(outcome, -errno, "writing %s", file);
	int code = request->is_dry_run ? 0 : write_limit(dir_fd, file, wanted);
	/* v1 refuses a limit that it cannot reclaim down to. */
	if (code == -EBUSY)
		return error_set(outcome, -EIO, "the kernel did not take %s; %s is in use",
		                 size_format((double)wanted).text, size_format((double)used).text);
	if (code < 0)
		return error_system(outcome, code, "writing %s", file);
	return error_set(outcome, 0, "%s %s %s, with %s in use", file,
	                 request->is_dry_run ? "would be" : "is now", size_format((double)wanted).text,
	                 size_format((double)used).text);
}

static bool parse_request(int argc, char **argv, struct cap_request *out)
{
	struct error ignored;
	if (argc != 5 || !(text_equal(argv[1], "try") || text_equal(argv[1], "set")))
		return false;
	*out = (struct cap_request){ text_equal(argv[1], "try"), *argv[3] == '+', argv[2] };
	return number_parse(argv[3] + out->is_relative, 1, INT64_MAX / 2, &out->bytes, &ignored) == 0 &&
	       number_parse(argv[4], 0, INT_MAX, &out->member_pid, &ignored) == 0;
}

int main(int argc, char **argv)
{
	struct cap_request request;
	if (!parse_request(argc, argv, &request)) {
		fputs("Usage: memfloor-cap try|set CGROUP [+]BYTES MEMBER_PID|0\nmemfloord starts this "
		      "program.\n",
		      stderr);
		return EXIT_USAGE;
	}
	struct error outcome;
	int code = check_cgroup(&request, &outcome);
	if (code == 0)
		code = cap(&request, &outcome);
	puts(outcome.message);
	return code == 0 ? EXIT_SUCCESS : code == -ECANCELED ? HELPER_EXIT_DECLINED : EXIT_FAILURE;
}
