#include "cli/atomic_file.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/store/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *volatile partial_path;

static void remove_partial(int number)
{
	if (partial_path)
		unlink(partial_path);
	signal(number, SIG_DFL);
	raise(number);
}

static bool is_database(const char *path)
{
	char head[sizeof "SQLite format 3"];
	return file_read_head(AT_FDCWD, path, head, sizeof head) > 0 && strcmp(head, "SQLite format 3") == 0;
}

static bool is_in_store(const char *path)
{
	SCOPED char *copy = xstrdup(path);
	SCOPED_STORE folder = STORE_UNOPENED;
	if (store_open(&folder, dirname(copy), &(struct error){ 0 }) < 0)
		return false;
	struct segment_numbers segments = store_list_segments(&folder);
	free(segments.items);
	return segments.count || faccessat(folder.dir_fd, LOCK_FILE, F_OK, 0) == 0;
}

static int check_target(const char *path, struct error *err)
{
	struct stat info;
	if (is_in_store(path))
		return error_set(err, -EPERM, "it would lie in a store; choose another place");
	if (lstat(path, &info) != 0)
		return errno == ENOENT ? 0 : error_system(err, -errno, "looking it up");
	if (!S_ISREG(info.st_mode))
		return error_set(err, -EEXIST, "it exists and is not a regular file");
	return is_database(path)
	               ? error_set(err, -EEXIST,
	                           "it is a snapshot or another database; choose another name, or remove it")
	               : 0;
}

static char *name_partial(const char *path)
{
	return xasprintf("%s.partial-%d", path, getpid());
}

int atomic_file_fill(const void *content, const char *path, struct error *err)
{
	const struct buffer *bytes = content;
	SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		return error_system(err, -errno, "creating it");
	int code = file_write_all(fd, bytes->data, bytes->length);
	return code < 0 ? error_system(err, code, "filling it") : 0;
}

int atomic_file_check(const char *path, struct error *err)
{
	SCOPED char *partial = name_partial(path);
	int code = check_target(path, err);
	if (code == 0)
		code = atomic_file_fill(&(struct buffer){ 0 }, partial, err);
	if (code < 0)
		return error_prefix(err, code, "writing %s", path);
	unlink(partial);
	return 0;
}

static int publish(const char *partial, const char *path, struct error *err)
{
	SCOPED_FD fd = open(partial, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fsync(fd) != 0 || rename(partial, path) != 0)
		return error_system(err, -errno, "putting it in place");
	return 0;
}

static int write_and_rename(const char *path, atomic_file_writer *write, const void *context,
                            struct error *err)
{
	SCOPED char *partial = name_partial(path);
	partial_path = partial;
	static const int endings[] = { SIGHUP, SIGINT, SIGTERM };
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		if (signal(endings[i], remove_partial) == SIG_IGN)
			signal(endings[i], SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	int code = write(context, partial, err);
	if (code == 0)
		code = publish(partial, path, err);
	store_file_remove(partial);
	partial_path = NULL;
	return code;
}

int atomic_file_write(const char *path, atomic_file_writer *write, const void *context, struct error *err)
{
	int code = check_target(path, err);
	if (code == 0)
		code = write_and_rename(path, write, context, err);
	return code < 0 ? error_prefix(err, code, "writing %s", path) : 0;
}
