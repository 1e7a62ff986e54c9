#include "agent/host/protection.h"

#include "lib/base/file.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define ADJUSTMENT_FILE "/proc/self/oom_score_adj"
#define LAST_CHOICE "-999"

enum { MAX_SEGMENTS = 32 };

static atomic_bool is_locked;

static int unmap_clean_pages(struct dl_phdr_info *object, size_t size, void *unused)
{
	/* The table lies in the first segment, and reading it there would map that again. */
	ElfW(Phdr) segments[MAX_SEGMENTS];
	size_t count = MIN(object->dlpi_phnum, MAX_SEGMENTS);
	memcpy(segments, object->dlpi_phdr, count * sizeof *segments);
	/* The agent's own code stays, and with it a debugger's breakpoints. */
	ElfW(Word) kept = object->dlpi_name[0] == '/' ? PF_W : PF_W | PF_X;
	uintptr_t page = (uintptr_t)getpagesize();
	for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
		uintptr_t start = (object->dlpi_addr + segment->p_vaddr + page - 1) / page * page;
		uintptr_t end = (object->dlpi_addr + segment->p_vaddr + segment->p_filesz) / page * page;
		if (segment->p_type == PT_LOAD && !(segment->p_flags & kept) && start < end)
			madvise((void *)start, end - start, MADV_DONTNEED);
	}
	return 0;
}

void protection_lock_memory(void)
{
	/* Most of what has been touched so far served only to link and to start. */
	dl_iterate_phdr(unmap_clean_pages, NULL);
	struct rlimit limit;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		return;
	/* Under a finite limit later allocations would fail. With none allowed, only CAP_IPC_LOCK succeeds.
	 */
	if (limit.rlim_cur != RLIM_INFINITY)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 0, limit.rlim_max });
	is_locked = mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0;
	setrlimit(RLIMIT_MEMLOCK, &limit);
}

bool protection_has_locked_memory(void)
{
	return is_locked;
}

bool protection_lower_oom_score(void)
{
	char current[16];
	if (file_read_head(AT_FDCWD, ADJUSTMENT_FILE, current, sizeof current) > 0 &&
	    strtol(current, NULL, 10) <= strtol(LAST_CHOICE, NULL, 10))
		return true;
	SCOPED_FD fd = open(ADJUSTMENT_FILE, O_WRONLY | O_CLOEXEC);
	return fd >= 0 && file_write_all(fd, LAST_CHOICE, strlen(LAST_CHOICE)) == 0;
}
