#include "samplers/confine.h"

#include "lib/base/file.h"
#include "lib/base/units.h"

#include <fcntl.h>
#include <sys/resource.h>

enum { SPARE_CPU_S = 60 };
#define MAX_DATA_BYTES GIB

static void lower_limit(int resource, rlim_t value)
{
	struct rlimit limit;
	if (getrlimit(resource, &limit) == 0 && value < limit.rlim_cur)
		setrlimit(resource, &(struct rlimit){ value, limit.rlim_max });
}

void confine(double duration_s)
{
	struct rlimit files;
	lower_limit(RLIMIT_CORE, 0); /* a core file would hold bytes of the target */
	lower_limit(RLIMIT_CPU, (rlim_t)duration_s + SPARE_CPU_S);
#ifndef __SANITIZE_ADDRESS__
	lower_limit(RLIMIT_DATA, MAX_DATA_BYTES);
#endif
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* The agent is shielded from the OOM killer, and its helper should be the first to go. */
	SCOPED_FD adjustment = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	file_write_all(adjustment, "1000", 4);
}
