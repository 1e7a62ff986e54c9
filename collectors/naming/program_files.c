#include "collectors/naming/program_files.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

/* A hung file system must not take all of the worker's threads. */
enum { MAX_IN_PROGRESS = 4 };
static atomic_int in_progress;

/* /proc gives paths from the agent's root, which differ from the process's own under chroot. */
static const char *within_root(const struct invocation *invocation, const char *path)
{
	char root[PATH_MAX];
	file_read_link(invocation->process_fd, "root", root, sizeof root);
	const char *rest = text_after(path, root);
	return rest ? rest : path;
}

static int open_root(const struct invocation *invocation)
{
	int fd = openat(invocation->process_fd, "root", O_PATH | O_CLOEXEC);
	return fd >= 0 ? fd : open(invocation->host_root, O_PATH | O_CLOEXEC);
}

static mode_t find_mode(const struct invocation *invocation, const char *path)
{
	char cwd[PATH_MAX] = "";
	if (path[0] != '/' && file_read_link(invocation->process_fd, "cwd", cwd, sizeof cwd) < 0)
		return 0;
	SCOPED char *whole = xasprintf("%s/%s", within_root(invocation, cwd), path);
	SCOPED_FD root_fd = open_root(invocation);
	SCOPED_FD fd = file_locate_in_root(root_fd, whole);
	struct statx info;
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_MODE, &info) == 0
	               ? info.stx_mode
	               : 0;
}

mode_t program_file_mode(const struct invocation *invocation, const char *path)
{
	mode_t mode = in_progress++ < MAX_IN_PROGRESS ? find_mode(invocation, path) : 0;
	in_progress--;
	return mode;
}

bool program_holds_script(const struct invocation *invocation, const char *name)
{
	/* bash; dash, ash and ksh; zsh; PHP. */
	static const char *const places[] = { "fd/255", "fd/10", "fd/11", "fd/3" };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char path[PATH_MAX];
		file_read_link(invocation->process_fd, places[i], path, sizeof path);
		const char *rest = text_after(path_base(path), name);
		if (text_equal(rest, "") || text_equal(rest, " (deleted)"))
			return true;
	}
	return false;
}

/* Only a direct link counts: awk, which leads to mawk through /etc/alternatives, is just another name. */
static bool finds_link(const struct invocation *invocation, const char *name)
{
	const char *path = within_root(invocation, invocation->executable), *binary = path_base(path);
	SCOPED char *beside = xstrndup(path, (size_t)(binary - path));
	/* BusyBox spreads its links over these. */
	const char *const directories[] = { beside, "/usr/bin", "/usr/sbin", "/sbin" };
	SCOPED_FD root_fd = open_root(invocation);
	for (size_t i = 0; i < (text_equal(binary, "busybox") ? ARRAY_SIZE(directories) : 1); i++) {
		char target[PATH_MAX];
		SCOPED_FD directory_fd = file_locate_in_root(root_fd, directories[i]);
		file_read_link(directory_fd, name, target, sizeof target);
		if (text_equal(path_base(target), binary))
			return true;
	}
	return false;
}

bool program_has_link(const struct invocation *invocation, const char *name)
{
	bool is_found = in_progress++ < MAX_IN_PROGRESS && !strchr(name, '/') && finds_link(invocation, name);
	in_progress--;
	return is_found;
}
