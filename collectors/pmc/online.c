#include "collectors/pmc/online.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <unistd.h>

enum { MOST_CPUS = 8192 };

/* Such as 0-3,6,8-11. A range that does not lie above those before it is skipped. */
static void parse(struct online_cpus *cpus, char *at)
{
	while (isdigit((unsigned char)*at)) {
		long first = strtol(at, &at, 10);
		long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
		if (!cpus->count || first > cpus->items[cpus->count - 1])
			for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
				*ARRAY_PUSH(cpus) = (int)cpu;
		if (*at == ',')
			at++;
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
	if (!cpus->count)
		for (int cpu = 0, all = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < all; cpu++)
			*ARRAY_PUSH(cpus) = cpu;
	return true;
}

void online_cpus_free(struct online_cpus *cpus)
{
	free(cpus->items);
	free(cpus->list);
	*cpus = (struct online_cpus){ 0 };
}
