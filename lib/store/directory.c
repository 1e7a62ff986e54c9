#include "lib/store/directory.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/sql.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_NAME "segment-%08" PRId64 ".db"
#define THINNED_NAME "thinned-%08" PRId64 "-%08" PRId64 ".db"
#define DAMAGED ".damaged"

static const char *const companions[] = { "", "-wal", "-shm", "-journal" };

static int check_snapshot(const struct store *store, const char *path, struct error *err)
{
	SCOPED_SQL *db = NULL;
	int64_t tables = 0;
	int code = sql_open(store->path, false, &db, err);
	if (code == 0)
		code = sql_numbers(db, &tables, 1, err,
		                   "SELECT count(*) FROM sqlite_master WHERE name IN ('sample', 'incident')");
	if (code == 0 && tables != 2)
		code = error_set(err, -EINVAL, "it is only a part of a store; name the store's directory");
	return code < 0 ? error_prefix(err, code, "opening %s as a snapshot", path) : 0;
}

int store_open(struct store *store, const char *path, struct error *err)
{
	store->path = realpath(path, NULL);
	store->dir_fd = store->path ? directory_open(AT_FDCWD, store->path) : -errno;
	store->is_snapshot = store->path && store->dir_fd == -ENOTDIR;
	if (store->is_snapshot)
		return check_snapshot(store, path, err);
	if (store->dir_fd == -EACCES)
		return error_set(err, -EACCES, "the store %s is private: run as its owner, or join its group",
		                 path);
	return store->dir_fd < 0 ? error_system(err, store->dir_fd, "opening the store %s", path) : 0;
}

/* Gives 1 if it made the directory, and 0 if that was there. */
static int make_directories(const char *path)
{
	SCOPED char *partial = xstrdup(path);
	int obstacle = 0;
	for (char *slash = partial;
	     *slash && (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
		*slash = '\0';
		if (mkdir(partial, 0755) < 0 && errno != EEXIST && !obstacle)
			obstacle = errno;
		*slash = '/';
	}
	if (mkdir(path, 0750) == 0)
		return 1;
	/* A parent that could not be made is the cause of "no such file". */
	return errno == EEXIST ? 0 : errno == ENOENT && obstacle ? -obstacle : -errno;
}

static int read_only(const char *path, struct error *err)
{
	return error_set(err, -EROFS,
	                 "the store %s is on a read-only file system; under systemd, add it to the unit's "
	                 "ReadWritePaths",
	                 path);
}

/* Gives 1 if it is new. */
static int make_and_open(struct store *store, const char *path, struct error *err)
{
	int made = make_directories(path);
	if (made == -EROFS)
		return read_only(path, err);
	if (made < 0)
		return error_system(err, made, "creating the store %s (--store names another place)", path);
	int code = store_open(store, path, err);
	if (store->is_snapshot)
		return error_set(err, -ENOTDIR, "the store %s is not a directory; name another with --store",
		                 path);
	return code < 0 ? code : made;
}

static int check_and_lock(struct store *store, const char *path, struct error *err)
{
	struct stat info;
	if (fstat(store->dir_fd, &info) != 0 || info.st_uid != geteuid())
		return error_set(
			err, -EPERM,
			"the store %s belongs to another user; chown it, or name another with --store", path);
	if (info.st_mode & S_IWOTH)
		return error_set(err, -EPERM,
		                 "anyone can write to the store %s; chmod it, or name another with --store",
		                 path);
	store->lock_fd = openat(store->dir_fd, LOCK_FILE, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (store->lock_fd < 0 && errno == EROFS)
		return read_only(path, err);
	if (store->lock_fd < 0)
		return error_system(err, -errno, "opening %s/" LOCK_FILE, path);
	if (flock(store->lock_fd, LOCK_EX | LOCK_NB) != 0)
		return error_set(err, -EBUSY, "another agent is already recording to the store %s", path);
	return 0;
}

int store_claim(struct store *store, const char *path, struct error *err)
{
	int code = make_and_open(store, path, err);
	if (code < 0)
		return code;
	/* A helper that the last agent had just forked shares its lock until it gets a CPU. */
	enum { TRIES = 40, PAUSE_US = 50000 };
	for (int tries = 1; (code = check_and_lock(store, path, err)) == -EBUSY && tries < TRIES; tries++) {
		usleep(PAUSE_US);
		fd_release(&store->lock_fd);
	}
	return code;
}

static bool is_open_as(int fd, int dir_fd, const char *path)
{
	struct stat opened, named;
	return fstat(fd, &opened) == 0 && fstatat(dir_fd, path, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

bool store_is_claimed(const struct store *store)
{
	return is_open_as(store->dir_fd, AT_FDCWD, store->path) &&
	       is_open_as(store->lock_fd, store->dir_fd, LOCK_FILE);
}

/* If the group cannot be kept, no other group gets its rights. */
static void copy_access(int from_fd, int to_fd)
{
	struct stat old;
	if (fstat(from_fd, &old) != 0)
		return;
	mode_t mode = (old.st_mode & ALLPERMS & ~(mode_t)S_IWOTH) | S_IRWXU;
	fchmod(to_fd, fchown(to_fd, (uid_t)-1, old.st_gid) == 0 ? mode : S_IRWXU);
}

int store_reclaim(struct store *store, struct error *err)
{
	fd_release(&store->lock_fd);
	SCOPED_STORE found = STORE_UNOPENED;
	int code = make_and_open(&found, store->path, err);
	if (code < 0)
		return code;
	/* Whoever can write to the parent could otherwise send a running agent anywhere. */
	if (!text_equal(found.path, store->path))
		return error_set(
			err, -ELOOP,
			"the store %s now leads through a symbolic link; restart the agent to follow it",
			store->path);
	if (code > 0)
		copy_access(store->dir_fd, found.dir_fd);
	code = check_and_lock(&found, store->path, err);
	if (code == -EROFS || code == -ENOENT)
		return error_set(err, -ESTALE, "the store %s has lost its mount; restart the agent",
		                 store->path);
	if (code < 0)
		return code;
	if (dup3(found.dir_fd, store->dir_fd, O_CLOEXEC) < 0)
		return error_system(err, -errno, "opening the store %s", store->path);
	store->lock_fd = found.lock_fd;
	found.lock_fd = -1;
	return 0;
}

void store_close(struct store *store)
{
	free(store->path);
	fd_release(&store->dir_fd);
	fd_release(&store->lock_fd);
	*store = STORE_UNOPENED;
}

static int compare_numbers(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

struct segment_numbers store_list_segments(const struct store *store)
{
	struct segment_numbers numbers = { 0 };
	if (store->is_snapshot)
		*ARRAY_PUSH(&numbers) = 1;
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		const char *digits = text_after(entry->d_name, "segment-");
		int64_t number = digits ? scan_number(&digits) : -1;
		char expected[64];
		snprintf(expected, sizeof expected, SEGMENT_NAME, number);
		if (number >= 0 && text_equal(entry->d_name, expected))
			*ARRAY_PUSH(&numbers) = number;
	}
	if (numbers.count)
		qsort(numbers.items, numbers.count, sizeof *numbers.items, compare_numbers);
	return numbers;
}

struct segment_ranges store_list_thinned(const struct store *store)
{
	struct segment_ranges ranges = { 0 };
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		const char *digits = text_after(entry->d_name, "thinned-");
		int64_t first = digits ? scan_number(&digits) : -1;
		digits = first > 0 ? text_after(digits, "-") : NULL;
		int64_t last = digits ? scan_number(&digits) : -1;
		char expected[64];
		snprintf(expected, sizeof expected, THINNED_NAME, first, last);
		if (first > 0 && last >= first && text_equal(entry->d_name, expected))
			*ARRAY_PUSH(&ranges) = (struct segment_range){ first, last };
	}
	if (ranges.count)
		qsort(ranges.items, ranges.count, sizeof *ranges.items, compare_numbers);
	return ranges;
}

char *store_thinned_path(const struct store *store, struct segment_range segments)
{
	return xasprintf("%s/" THINNED_NAME, store->path, segments.first, segments.last);
}

char *store_segment_path(const struct store *store, int64_t number)
{
	return store->is_snapshot ? xstrdup(store->path) : xasprintf("%s/" SEGMENT_NAME, store->path, number);
}

char *store_ledger_path(const struct store *store)
{
	return store->is_snapshot ? xstrdup(store->path) : store_file_path(store, LEDGER_FILE);
}

char *store_file_path(const struct store *store, const char *name)
{
	return xasprintf("%s/%s", store->path, name);
}

struct sockaddr_un store_socket_address(const struct store *store)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SOCKET_FILE, store->dir_fd);
	return address;
}

int64_t store_file_bytes(const char *path)
{
	int64_t bytes = 0;
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		SCOPED char *name = xasprintf("%s%s", path, companions[i]);
		struct stat info;
		bytes += lstat(name, &info) == 0 ? info.st_size : 0;
	}
	return bytes;
}

void store_file_remove(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		SCOPED char *name = xasprintf("%s%s", path, companions[i]);
		unlink(name);
	}
}

void store_file_set_aside(const char *path, const struct error *cause)
{
	log_warning("setting %s aside as %s" DAMAGED ": %s", path, path_base(path), cause->message);
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++) {
		SCOPED char *name = xasprintf("%s%s", path, companions[i]);
		SCOPED char *aside = xasprintf("%s" DAMAGED "%s", path, companions[i]);
		rename(name, aside);
	}
}

struct file_stamp store_file_stamp(const char *path, const char *ending)
{
	SCOPED char *name = xasprintf("%s%s", path, ending);
	struct stat info;
	if (lstat(name, &info) != 0)
		return (struct file_stamp){ 0 };
	return (struct file_stamp){ (int64_t)info.st_ino, info.st_size,
		                    info.st_mtim.tv_sec * INT64_C(1000000000) + info.st_mtim.tv_nsec };
}

void store_remove_strays(const struct store *store)
{
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		const char *name = entry->d_name;
		if (!text_after(name, "segment-") ||
		    !(text_ends_with(name, ".db-wal") || text_ends_with(name, ".db-shm")))
			continue;
		SCOPED char *database = xstrndup(name, (size_t)(strrchr(name, '-') - name));
		if (faccessat(store->dir_fd, database, F_OK, 0) != 0 && errno == ENOENT)
			unlinkat(store->dir_fd, name, 0);
	}
}

int64_t store_total_bytes(const struct store *store)
{
	int64_t bytes = store->is_snapshot ? store_file_bytes(store->path) : 0;
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	struct stat info;
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (fstatat(store->dir_fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
		    S_ISREG(info.st_mode))
			bytes += info.st_size;
	return bytes;
}

bool store_remove_damaged(const struct store *store, int64_t min_age_ms)
{
	SCOPED_DIR *directory = directory_list(store->dir_fd, ".");
	struct stat info;
	for (struct dirent *entry; directory && (entry = readdir(directory));)
		if (strstr(entry->d_name, ".db" DAMAGED) &&
		    fstatat(store->dir_fd, entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
		    (!min_age_ms || clock_wall_ms() - info.st_ctime * SECOND_MS >= min_age_ms) &&
		    unlinkat(store->dir_fd, entry->d_name, 0) == 0)
			return true;
	return false;
}
