#include "collectors/naming/naming.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <string.h>

enum { GENERATED_HEX_DIGITS = 16 };

char *naming_memory_cgroup(const char *cgroup_file)
{
	char *v1 = cgroup_file_path(cgroup_file, "memory");
	return v1 ? v1 : cgroup_file_path(cgroup_file, "");
}

static bool has_generated_id(const char *name)
{
	for (; *name; name++)
		if (strspn(name, "0123456789abcdef") >= GENERATED_HEX_DIGITS)
			return true;
	return false;
}

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, 0) == 0;
}

/* sshd@3-10.0.0.1:22-10.0.0.2:5555.service is one of many; postgresql@15-main.service is its own service. */
static char *without_generated_instance(const char *unit)
{
	const char *at = strchr(unit, '@');
	if (at && (strchr(at, ':') || matches("@[0-9]*-[0-9]*", at) || has_generated_id(at)))
		return xasprintf("%.*s@.service", (int)(at - unit), unit);
	return matches("run-[prui][0-9a-f]*.service", unit) || has_generated_id(unit) ? NULL : xstrdup(unit);
}

char *naming_unit(const char *cgroup_file)
{
	char *v1 = cgroup_file_path(cgroup_file, "name=systemd");
	SCOPED char *path = v1 ? v1 : cgroup_file_path(cgroup_file, "");
	const char *unit = NULL;
	char *rest = path;
	for (char *part; (part = strsep(&rest, "/"));) {
		if (text_ends_with(part, ".service") && !text_after(part, "user@"))
			unit = part;
		else if (text_ends_with(part, ".scope") || has_generated_id(part))
			unit = NULL;
	}
	return unit ? without_generated_instance(unit) : NULL;
}
