#include "lib/base/slabinfo.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* So that the sum of all caches cannot overflow. */
#define MOST_BYTES 0x1p46

/* NAME ACTIVE_OBJECTS OBJECTS OBJECT_SIZE OBJECTS_PER_SLAB PAGES_PER_SLAB ... */
static bool parse_line(char *line, struct slab_cache *cache)
{
	char *end_of_name = line + strcspn(line, " ");
	const char *numbers = end_of_name;
	double used = (double)scan_number(&numbers), objects = (double)scan_number(&numbers);
	int64_t size = scan_number(&numbers), per_slab = scan_number(&numbers), pages = scan_number(&numbers);
	double held = per_slab > 0 && pages > 0
	                      ? objects / (double)per_slab * (double)pages * (double)sysconf(_SC_PAGESIZE)
	                      : objects * (double)size;
	*end_of_name = '\0';
	if (used < 0 || objects < 0 || size <= 0 || held > MOST_BYTES || used * (double)size > MOST_BYTES)
		return false;
	*cache = (struct slab_cache){ line, size, (int64_t)used * size, (int64_t)held };
	return true;
}

int slabinfo_read(int proc_fd, void (*take)(void *context, const struct slab_cache *), void *context)
{
	SCOPED_FILE *file = file_open(proc_fd, "slabinfo");
	if (!file)
		return -errno;
	SCOPED char *line = NULL;
	struct slab_cache cache;
	for (size_t capacity = 0; getline(&line, &capacity, file) > 0;)
		if (parse_line(line, &cache))
			take(context, &cache);
	return 0;
}

/* SLUB says which caches are reclaimable. Without its files, the names of the large ones do. */
bool slab_is_reclaimable(int sys_fd, const char *cache)
{
	SCOPED char *path = xasprintf("kernel/slab/%s/reclaim_account", cache);
	int64_t flag;
	if (file_read_number(sys_fd, path, &flag) == 0)
		return flag;
	return strstr(cache, "dentry") || strstr(cache, "inode") || strstr(cache, "-rcl-") ||
	       text_equal(cache, "buffer_head") || text_equal(cache, "radix_tree_node");
}
