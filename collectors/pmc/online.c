#include "collectors/pmc/online.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <unistd.h>

enum { MOST_CPUS = 8192 };

/* Such as 0-3,6,8-11. */
static void parse(struct online_cpus *cpus, char *at)
{
	for (long least = 0; isdigit((unsigned char)*at); at += *at == ',') {
		long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
		for (long cpu = first; cpu >= least && cpu <= last && cpu < MOST_CPUS; least = ++cpu)
			*ARRAY_PUSH(cpus) = (int)cpu;
	}
}

bool online_cpus_update(struct online_cpus *cpus, int sys_fd)
{
	char list[4096];
	if (file_read_head(sys_fd, "devices/system/cpu/online", list, sizeof list) <= 0)
		*list = '\0';
	if (text_equal(list, cpus->list))
		return false;
	text_replace(&cpus->list, list);
	cpus->count = 0;
	parse(cpus, list);
	for (int cpu = 0, all = cpus->count ? 0 : (int)sysconf(_SC_NPROCESSORS_CONF); cpu < all; cpu++)
		*ARRAY_PUSH(cpus) = cpu;
	return true;
}

void online_cpus_free(struct online_cpus *cpus)
{
	free(cpus->items);
	free(cpus->list);
	*cpus = (struct online_cpus){ 0 };
}
