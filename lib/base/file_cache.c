#include "lib/base/file_cache.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/keyed.h"
#include "lib/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	DESCRIPTOR_SHARE = 16,
	PAGE_BYTES = 4096,
	/* The kernel fills a page with as many whole records as fit, so a first read this short has them all.
	 */
	WHOLE_BYTES = 1024,
	LARGEST_FILE = 16 * MIB,
	LARGEST_KEPT_BUFFER = 32 * KIB,
};

struct open_file {
	uint64_t key; /* a hash of its root and its path */
	int fd;
};

struct file_cache {
	struct open_file files[FILE_CACHE_FILES];
	size_t count, capacity;
	struct open_file directory; /* the last of this round; its fd may be a negative errno */
	unsigned rounds;
	struct buffer text;
};

struct file_cache *file_cache_new(void)
{
	struct file_cache *cache = xcalloc(1, sizeof *cache);
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_NOFILE, &limit);
	cache->capacity = MIN(FILE_CACHE_FILES, limit.rlim_cur / DESCRIPTOR_SHARE);
	cache->directory.fd = -1;
	return cache;
}

static void close_all(struct file_cache *cache)
{
	while (cache->count)
		close(cache->files[--cache->count].fd);
}

void file_cache_free(struct file_cache *cache)
{
	if (!cache)
		return;
	close_all(cache);
	fd_release(&cache->directory.fd);
	buffer_free(&cache->text);
	free(cache);
}

void file_cache_end_round(struct file_cache *cache)
{
	fd_release(&cache->directory.fd);
	cache->directory.key = 0;
	if (cache->text.capacity > LARGEST_KEPT_BUFFER)
		buffer_free(&cache->text);
	if (++cache->rounds % FILE_CACHE_ROUNDS == 0)
		close_all(cache);
}

static int read_whole(int fd, bool is_new, struct buffer *text)
{
	for (text->length = 0; text->length <= LARGEST_FILE;) {
		buffer_reserve(text, PAGE_BYTES);
		char *end = text->data + text->length;
		size_t room = text->capacity - text->length - 1;
		ssize_t got = TEMP_FAILURE_RETRY(is_new ? read(fd, end, room)
		                                        : pread(fd, end, room, (off_t)text->length));
		if (got < 0)
			return -errno;
		text->length += (size_t)got;
		text->data[text->length] = '\0';
		if (got == 0 || text->length <= WHOLE_BYTES)
			return 0;
	}
	return -EFBIG;
}

static bool is_proc_or_cgroup(int fd)
{
	struct statfs info;
	return fstatfs(fd, &info) == 0 &&
	       (info.f_type == PROC_SUPER_MAGIC || info.f_type == CGROUP_SUPER_MAGIC ||
	        info.f_type == CGROUP2_SUPER_MAGIC);
}

static int open_directory(struct file_cache *cache, int root_fd, const char *directory, uint64_t key)
{
	if (cache->directory.key != key) {
		fd_release(&cache->directory.fd);
		cache->directory = (struct open_file){ key, directory_open(root_fd, directory) };
	}
	return cache->directory.fd;
}

static int read_file(struct file_cache *cache, int root_fd, const char *directory, const char *name)
{
	uint64_t root_key = hash_bytes(HASH_START, (const char *)&root_fd, sizeof root_fd);
	uint64_t directory_key = hash_bytes(root_key, directory, strlen(directory) + 1);
	uint64_t key = hash_bytes(directory_key, name, strlen(name));
	for (struct open_file *file = cache->files; file < cache->files + cache->count; file++) {
		if (file->key != key)
			continue;
		if (read_whole(file->fd, false, &cache->text) == 0)
			return 0;
		/* Its cgroup was removed, and may have been made again. */
		close(file->fd);
		*file = cache->files[--cache->count];
		break;
	}
	int dir_fd = *directory ? open_directory(cache, root_fd, directory, directory_key) : root_fd;
	if (*directory && dir_fd < 0)
		return dir_fd;
	int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return -errno;
	int code = read_whole(fd, true, &cache->text);
	if (code == 0 && cache->count < cache->capacity && is_proc_or_cgroup(fd))
		cache->files[cache->count++] = (struct open_file){ key, fd };
	else
		close(fd);
	return code;
}

int file_cache_read(struct file_cache *cache, int root_fd, const char *directory, const char *name,
                    const char **text)
{
	int code = read_file(cache, root_fd, directory, name);
	*text = code < 0 ? "" : cache->text.data;
	return code;
}

int64_t file_cache_number(struct file_cache *cache, int root_fd, const char *directory, const char *name)
{
	const char *text;
	file_cache_read(cache, root_fd, directory, name, &text);
	int64_t number = scan_number(&text);
	return !*text || *text == '\n' ? number : -1;
}
