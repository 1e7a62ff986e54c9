#include "samplers/target/pressure.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>

static const double MAX_STALL_PERCENT = 20;

static int check_file(int root_fd, const char *path, const char *whose, struct error *err)
{
	char text[256];
	file_read_head(root_fd, path, text, sizeof text);
	const char *value = text_after(text, "some avg10=");
	double percent = value ? strtod(value, NULL) : 0;
	if (percent < MAX_STALL_PERCENT)
		return 0;
	return error_set(err, -EBUSY, "%s is under memory pressure (stalled %.0f%% of the time)", whose,
	                 percent);
}

int pressure_check(int root_fd, int process_fd, struct error *err)
{
	static const char *const mounts[] = { "sys/fs/cgroup", "sys/fs/cgroup/unified" };
	char groups[8192];
	int code = check_file(root_fd, "proc/pressure/memory", "the host", err);
	file_read_head(process_fd, "cgroup", groups, sizeof groups);
	SCOPED char *group = cgroup_file_path(groups, "");
	for (size_t i = 0; group && code == 0 && i < ARRAY_SIZE(mounts); i++) {
		SCOPED char *path = xasprintf("%s%s/memory.pressure", mounts[i], group);
		code = check_file(root_fd, path, "the process's cgroup", err);
	}
	return code;
}
