#include "agent/http/hidepid.h"

#include "agent/http/membership.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <string.h>

struct hidepid {
	bool is_on, exempts_group;
	gid_t group;
};

/* The kernel lists the option only where it hides something: before Linux 5.8 as a number, then as a word. */
static struct hidepid read_hidepid(const char *mounts_path, const char *mount_point)
{
	SCOPED_FILE *mounts = file_open(AT_FDCWD, mounts_path);
	struct hidepid option = { .is_on = !mounts };
	char line[2 * PATH_MAX];
	/* A later mount covers an earlier one. */
	for (struct mntent mount; mounts && getmntent_r(mounts, &mount, line, sizeof line);) {
		if (!text_equal(mount.mnt_dir, mount_point))
			continue;
		const char *group = hasmntopt(&mount, "gid");
		option = (struct hidepid){ .is_on = hasmntopt(&mount, "hidepid"),
			                   .exempts_group = !hasmntopt(&mount, "hidepid=ptraceable"),
			                   .group = group ? (gid_t)strtoul(group + strlen("gid="), NULL, 10)
			                                  : 0 };
	}
	return option;
}

bool hidepid_applies(const struct peer *peer, const char *proc_root)
{
	/* Users see the /proc of init. A unit or a container gives the agent another, with other options. */
	SCOPED char *mounts_of_init = xasprintf("%s/1/mounts", proc_root);
	struct hidepid options[] = { read_hidepid(mounts_of_init, "/proc"),
		                     read_hidepid("/proc/self/mounts", proc_root) };
	for (const struct hidepid *option = options; option < options + ARRAY_SIZE(options); option++)
		if (option->is_on &&
		    !(option->exempts_group && peer_is_in_group(peer, proc_root, option->group)))
			return true;
	return false;
}
