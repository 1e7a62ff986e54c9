#include "collectors/devices/disk_type.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/model/device.h"

#include <limits.h>
#include <string.h>

const char *disk_type_by_name(const char *name)
{
	static const struct {
		const char *prefix, *type;
	} types[] = {
		{ "dm-", "stacked" },  { "md", "stacked" }, { "loop", "stacked" }, { "bcache", "stacked" },
		{ "drbd", "stacked" }, { "zd", "stacked" }, { "zram", "memory" },  { "ram", "memory" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		if (text_after(name, types[i].prefix))
			return types[i].type;
	return DISK_TYPE_REAL;
}

const char *disk_type(int sys_fd, const char *name)
{
	const char *type = disk_type_by_name(name);
	if (!text_equal(type, DISK_TYPE_REAL))
		return type;
	/* With native multipath, nvme0n1 passes its requests on to nvme0c0n1. */
	char place[PATH_MAX];
	SCOPED char *link = xasprintf("block/%s", name);
	if (file_read_link(sys_fd, link, place, sizeof place) > 0 && strstr(place, "/nvme-subsystem/"))
		return "stacked";
	SCOPED char *path = xasprintf("block/%s/slaves", name);
	SCOPED_DIR *below = directory_list(sys_fd, path);
	for (struct dirent *entry; below && (entry = readdir(below));)
		if (entry->d_name[0] != '.')
			return "stacked";
	return type;
}
