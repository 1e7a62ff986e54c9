#include "agent/escalation/pools.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/slabinfo.h"
#include "lib/base/text.h"

#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { NAME_SIZE = 128 };

static void read_lines(int dir_fd, const char *path, void (*take)(const char *line, struct size_tally *),
                       struct size_tally *tally)
{
	SCOPED_FILE *file = file_open(dir_fd, path);
	SCOPED char *line = NULL;
	for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
		take(line, tally);
}

struct slab_tally {
	int sys_fd;
	struct size_tally *tally;
};

static void take_slab(void *context, const struct slab_cache *cache)
{
	const struct slab_tally *slabs = context;
	if (!cache->held_bytes || slab_is_reclaimable(slabs->sys_fd, cache->name))
		return;
	SCOPED char *name = xasprintf("the cache %.*s", NAME_SIZE, cache->name);
	tally_add(slabs->tally, name, cache->held_bytes);
}

void pools_read_slab(int proc_fd, int sys_fd, struct size_tally *tally)
{
	slabinfo_read(proc_fd, take_slab, &(struct slab_tally){ sys_fd, tally });
}

/* START-END SIZE CALLER+OFFSET ... pages=N ... */
static void take_vmalloc(const char *line, struct size_tally *tally)
{
	const char *caller = line + strcspn(line, " "), *pages = strstr(line, " pages=");
	if (!pages || scan_number(&caller) < 0)
		return;
	caller += strspn(caller, " ");
	pages += strlen(" pages=");
	int64_t count = scan_number(&pages);
	SCOPED char *name = xasprintf("what %.*s allocates", (int)strcspn(caller, "+ "), caller);
	if (count > 0 && count < INT32_MAX)
		tally_add(tally, name, count * sysconf(_SC_PAGESIZE));
}

void pools_read_vmalloc(int proc_fd, struct size_tally *tally)
{
	read_lines(proc_fd, "vmallocinfo", take_vmalloc, tally);
}

/* The last two columns are the resident and the swapped bytes. */
static void take_segment(const char *line, struct size_tally *tally)
{
	int64_t resident = -1, last = -1;
	for (line += strspn(line, " "); *line; line += strspn(line, " \n")) {
		resident = last;
		last = scan_number(&line);
		line += strcspn(line, " \n");
	}
	if (resident >= 0)
		tally_add(tally, "System V shared memory", resident);
}

void pools_read_shared(int proc_fd, struct size_tally *tally)
{
	read_lines(proc_fd, "sysvipc/shm", take_segment, tally);
	SCOPED_FILE *mounts = file_open(proc_fd, "mounts");
	SCOPED dev_t *seen = NULL;
	size_t count = 0, capacity = 0;
	char room[4096];
	for (struct mntent mount; mounts && getmntent_r(mounts, &mount, room, sizeof room);) {
		struct stat info;
		struct statvfs space;
		if (!text_equal(mount.mnt_type, "tmpfs") || stat(mount.mnt_dir, &info) != 0 ||
		    statvfs(mount.mnt_dir, &space) != 0)
			continue;
		/* Bind mounts show one file system many times. */
		size_t i = 0;
		while (i < count && seen[i] != info.st_dev)
			i++;
		if (i < count)
			continue;
		seen = array_reserve(seen, &capacity, count + 1, sizeof *seen);
		seen[count++] = info.st_dev;
		SCOPED char *name = xasprintf("the tmpfs at %s", mount.mnt_dir);
		tally_add(tally, name, (int64_t)((space.f_blocks - space.f_bfree) * space.f_frsize));
	}
}
