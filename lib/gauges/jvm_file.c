#include "lib/gauges/jvm_file.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/maps.h"
#include "lib/base/text.h"
#include "lib/model/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ZGC can have millions of mappings. */
enum { MAX_MAPPINGS = 256 * 1024 };

static void take_mapping(const struct mapping *mapping, struct jvm_file *file)
{
	file->is_jvm |= text_equal(path_base(mapping->path), runtime_marks[RUNTIME_JVM].library);
	const char *tail = strstr(mapping->path, "/hsperfdata_");
	struct jvm_file found = { file->is_jvm, mapping->inode, mapping->start, mapping->end };
	int end = 0;
	/* Monitoring tools map the files of other JVMs, but only for reading. */
	if (tail && mapping->shared && mapping->writable && !file->inode &&
	    sscanf(tail, "/%63[^/]/%11[0-9]%n", found.directory, found.name, &end) == 2 && !tail[end])
		*file = found;
}

int jvm_file_find(int process_fd, struct jvm_file *file)
{
	*file = (struct jvm_file){ 0 };
	SCOPED_FILE *maps = file_open(process_fd, "maps");
	if (!maps)
		return -errno;
	char line[PATH_MAX + 128];
	struct mapping mapping;
	for (int i = 0; i < MAX_MAPPINGS && !(file->is_jvm && file->inode) && fgets(line, sizeof line, maps);
	     i++)
		if (mapping_parse(line, &mapping))
			take_mapping(&mapping, file);
	return 0;
}

/* HotSpot always uses /tmp, whatever java.io.tmpdir says. */
static int locate_by_name(int process_fd, const struct jvm_file *file)
{
	const char *const steps[] = { "tmp", file->directory, file->name };
	int fd = openat(process_fd, "root", O_PATH | O_CLOEXEC);
	for (size_t i = 0; fd >= 0 && i < ARRAY_SIZE(steps); i++) {
		SCOPED_FD parent_fd = fd;
		fd = openat(parent_fd, steps[i], O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (fd < 0)
			return -errno;
	}
	return fd < 0 ? -errno : fd;
}

/* Reaches a file that a cleaner of /tmp has removed, but only with CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
 */
static int locate_by_mapping(int process_fd, const struct jvm_file *file)
{
	SCOPED char *path = xasprintf("map_files/%" PRIx64 "-%" PRIx64, file->start, file->end);
	int fd = openat(process_fd, path, O_PATH | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

/* The file is opened for reading only once it is known to be no device or pipe. */
static int read_located(int located_fd, const struct jvm_file *file, struct hsperf *out)
{
	struct stat info;
	if (located_fd < 0)
		return located_fd;
	if (fstat(located_fd, &info) != 0)
		return -errno;
	if (!S_ISREG(info.st_mode) || info.st_ino != file->inode)
		return -ESTALE;
	if (info.st_size > HSPERF_MAX_BYTES)
		return -EFBIG;
	SCOPED_FD fd = file_open_located(located_fd);
	if (fd < 0)
		return fd;
	SCOPED char *bytes = xreallocarray(NULL, (size_t)info.st_size + 1, 1);
	ssize_t length = pread(fd, bytes, (size_t)info.st_size, 0);
	return length < 0 ? -errno : hsperf_parse(bytes, (size_t)length, out);
}

int jvm_file_read(int process_fd, const struct jvm_file *file, struct hsperf *out)
{
	SCOPED_FD named_fd = locate_by_name(process_fd, file);
	int code = read_located(named_fd, file, out);
	if (named_fd >= 0 && code != -ESTALE)
		return code;
	SCOPED_FD mapped_fd = locate_by_mapping(process_fd, file);
	return mapped_fd < 0 ? code : read_located(mapped_fd, file, out);
}
