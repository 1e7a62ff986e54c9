/* memfloor-build-id: for each descriptor that arrives on its standard output, which is a socket, it writes a
 * line with that file's build id, or an empty one. It keeps libelf and untrusted files out of the agent. */
#include "collectors/naming/elf_notes.h"
#include "lib/base/alloc.h"
#include "lib/base/exit.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/helper/fd_passing.h"

#include <grp.h>
#include <linux/capability.h>
#include <stdbool.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534, MAX_DESCRIPTORS = 4 /* the standard ones, and the file */ };
#define MAX_DATA_BYTES (64 * MIB)

/* Where it may not change its user, as without root or in a user namespace, it only loses capabilities. */
static bool drop_privileges(void)
{
	setgroups(0, NULL);
	syscall(SYS_setresgid, NOBODY, NOBODY, NOBODY);
	syscall(SYS_setresuid, NOBODY, NOBODY, NOBODY);
	struct __user_cap_header_struct self = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	/* Undumpable, so that the user's other processes cannot take the files from it. */
	return syscall(SYS_capset, &self, none) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	       prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) == 0;
}

/* It fails only where a limit is lower already. */
static void limit(int resource, rlim_t value)
{
	setrlimit(resource, &(struct rlimit){ value, value });
}

int main(int argc, char **argv)
{
	if (argc != 1 || isatty(STDOUT_FILENO)) {
		fputs("memfloord starts this program.\n", stderr);
		return EXIT_USAGE;
	}
	if (!drop_privileges())
		return EXIT_FAILURE;
	limit(RLIMIT_NPROC, 0);
	limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
#ifndef __SANITIZE_ADDRESS__
	limit(RLIMIT_DATA, MAX_DATA_BYTES);
#endif
	for (int fd = -1; fd_receive(STDOUT_FILENO, &(char){ 0 }, 1, 0, &fd) > 0; fd_release(&fd)) {
		SCOPED char *id = elf_build_id(fd);
		dprintf(STDOUT_FILENO, "%s\n", id ? id : "");
	}
	/* LeakSanitizer's check at exit() needs a thread. */
	_exit(EXIT_SUCCESS);
}
