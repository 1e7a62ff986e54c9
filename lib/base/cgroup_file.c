#include "lib/base/cgroup_file.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <string.h>

/* Lines are ID:CONTROLLERS:PATH. */
char *cgroup_file_path(const char *cgroup_file, const char *controller)
{
	for (const char *line = cgroup_file; *line; line = next_line(line)) {
		const char *list = line + strcspn(line, ":\n");
		const char *path = *list == ':' ? list + 1 + strcspn(list + 1, ":\n") : list;
		if (*path == ':' && text_lists(list + 1, ',', ':', controller))
			return xstrndup(path + 1, strcspn(path + 1, "\n"));
	}
	return NULL;
}

bool cgroup_is_within(const char *path, const char *ancestor)
{
	const char *rest = text_after(path, ancestor);
	return rest && (!*rest || *rest == '/' || text_equal(ancestor, "/"));
}
