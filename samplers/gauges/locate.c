#include "samplers/gauges/locate.h"

#include <errno.h>
#include <sys/stat.h>

static int (*const LOCATORS[RUNTIME_COUNT])(const struct gauge_target *, struct gauge_map *) = {
	[RUNTIME_GO] = go_gauges_locate,
	[RUNTIME_JVM] = hotspot_gauges_locate,
	[RUNTIME_NODE] = v8_gauges_locate,
};

int gauges_locate(const struct gauge_target *target, enum runtime runtime, struct gauge_map *map)
{
	struct stat info;
	*map = (struct gauge_map){ .runtime = runtime };
	if (!LOCATORS[runtime] || !target->module)
		return -ENOTSUP;
	if (fstat(target->process->memory_fd, &info) != 0)
		return -EPERM;
	map->owner = info.st_uid;
	return LOCATORS[runtime](target, map);
}
