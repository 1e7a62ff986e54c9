#include "samplers/reach/room.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"

#include <math.h>
#include <string.h>

static const double HOST_SHARE = 0.25, CGROUP_SHARE = 0.5;

static double available_bytes(int root_fd)
{
	static const struct key keys[] = { { "MemAvailable", 0 }, { 0 } };
	char text[1024];
	int64_t bytes = -1;
	if (file_read_head(root_fd, "proc/meminfo", text, sizeof text) > 0)
		keyed_parse(keys, text, &bytes);
	return bytes < 0 ? INFINITY : (double)bytes;
}

/* Of the group and those above it. Cuts `group` short. */
static double lowest_limit(int root_fd, const char *mount, char *group, const char *file)
{
	double lowest = INFINITY;
	for (char *slash = strchr(group, '\0'); slash; slash = strrchr(group, '/')) {
		*slash = '\0';
		int64_t limit;
		SCOPED char *path = xasprintf("%s%s/%s", mount, group, file);
		if (file_read_number(root_fd, path, &limit) == 0)
			lowest = fmin(lowest, (double)limit);
	}
	return lowest;
}

static double cgroup_limit(int root_fd)
{
	char groups[8192];
	file_read_head(root_fd, "proc/self/cgroup", groups, sizeof groups);
	SCOPED char *v1 = cgroup_file_path(groups, "memory");
	SCOPED char *v2 = cgroup_file_path(groups, "");
	return fmin(v1 ? lowest_limit(root_fd, "sys/fs/cgroup/memory", v1, "memory.limit_in_bytes")
	               : INFINITY,
	            v2 ? lowest_limit(root_fd, "sys/fs/cgroup", v2, "memory.max") : INFINITY);
}

double room_bytes(int root_fd)
{
	return fmin(MAX_ROOM_BYTES,
	            fmin(HOST_SHARE * available_bytes(root_fd), CGROUP_SHARE * cgroup_limit(root_fd)));
}
