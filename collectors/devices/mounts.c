#include "collectors/devices/mounts.h"

#include "lib/base/alloc.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>

/* Local, though they have no block device's number. */
#define LOCAL_TYPES "tmpfs devtmpfs btrfs zfs bcachefs ubifs"
/* A path can be followed through these too. */
#define TRAVERSABLE_TYPES "rootfs ramfs overlay sysfs proc"
#define ALWAYS_FULL_TYPES "squashfs erofs iso9660 udf cramfs"
/* They have a block device, but wait for a process or a cluster. */
#define BLOCKING_TYPES "fuseblk gfs2 ocfs2"

/* Blanks and backslashes are written as \040. */
static void unescape(char *text)
{
	char *out = text;
	while (*text) {
		if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
			*out++ = (char)((text[1] - '0') * 64 + (text[2] - '0') * 8 + (text[3] - '0'));
			text += 4;
		} else {
			*out++ = *text++;
		}
	}
	*out = '\0';
}

static int small_number(const char **cursor)
{
	int64_t number = scan_number(cursor);
	return number > INT_MAX ? -1 : (int)number;
}

/* ID PARENT MAJOR:MINOR ROOT POINT OPTIONS... - TYPE SOURCE OPTIONS */
static bool parse_line(char *line, struct mount *out)
{
	const char *cursor = line;
	out->id = small_number(&cursor);
	scan_number(&cursor);
	int major = small_number(&cursor);
	cursor += *cursor == ':';
	int minor = small_number(&cursor);
	char *rest = strstr(cursor, " - ");
	if (out->id < 0 || major < 0 || minor < 0 || !rest)
		return false;
	*rest = '\0';
	rest += 3;
	line += cursor - line + (*cursor == ' ');
	out->device = makedev((unsigned)major, (unsigned)minor);
	out->is_subtree = !text_equal(strsep(&line, " "), "/");
	out->point = strsep(&line, " ");
	out->type = strsep(&rest, " ");
	out->source = strsep(&rest, " ");
	if (!out->point || !out->source)
		return false;
	/* Drops a subtype, as in fuseblk.ntfs, which the server chooses freely. */
	out->type[strcspn(out->type, ".")] = '\0';
	unescape(out->point);
	unescape(out->source);
	return *out->point == '/';
}

static bool is_among(const struct mount *mount, const char *types)
{
	return text_lists(types, ' ', '\0', mount->type);
}

static bool is_local(const struct mount *mount)
{
	return major(mount->device) ? !is_among(mount, BLOCKING_TYPES) : is_among(mount, LOCAL_TYPES);
}

static int compare_points(const void *a, const void *b)
{
	return strcmp(((const struct mount *)a)->point, ((const struct mount *)b)->point);
}

/* Whether its path avoids all unsafe mounts but the root. Paths are compared, so a mount that another has
 * covered counts too. Even a look at what an automounter has mounted keeps that from expiring. */
static bool is_safe_to_reach(const struct mount_list *unsafe, const struct mount *mount)
{
	SCOPED char *path = xstrdup(mount->point);
	for (char *slash; unsafe->count && (slash = strrchr(path, '/')) && path[1]; *slash = '\0')
		if (bsearch(&(struct mount){ .point = path }, unsafe->items, unsafe->count, sizeof *mount,
		            compare_points))
			return false;
	return true;
}

static bool is_wanted(const struct mount *mount)
{
	/* Any other overlay repeats the file system that holds its upper layer. */
	if (text_equal(mount->type, "overlay"))
		return text_equal(mount->point, "/");
	return is_local(mount) && !is_among(mount, ALWAYS_FULL_TYPES);
}

static int best_name_first(const void *a, const void *b)
{
	const struct mount *first = a, *second = b;
	if (first->device != second->device)
		return first->device < second->device ? -1 : 1;
	/* The root of a btrfs host is a subvolume. */
	int order = text_equal(second->point, "/") - text_equal(first->point, "/");
	order = order ? order : first->is_subtree - second->is_subtree;
	order = order ? order : (int)strlen(first->point) - (int)strlen(second->point);
	return order ? order : first->id - second->id;
}

struct mount_list mounts_parse(char *text)
{
	struct mount_list chosen = { 0 }, unsafe = { 0 };
	for (char *line; (line = strsep(&text, "\n"));) {
		struct mount mount;
		if (!parse_line(line, &mount))
			continue;
		if (is_wanted(&mount))
			*ARRAY_PUSH(&chosen) = mount;
		else if (!is_local(&mount) && !is_among(&mount, TRAVERSABLE_TYPES))
			*ARRAY_PUSH(&unsafe) = mount;
	}
	if (unsafe.count)
		qsort(unsafe.items, unsafe.count, sizeof *unsafe.items, compare_points);
	size_t kept = 0;
	for (size_t i = 0; i < chosen.count; i++)
		if (is_safe_to_reach(&unsafe, &chosen.items[i]))
			chosen.items[kept++] = chosen.items[i];
	chosen.count = kept;
	if (kept)
		qsort(chosen.items, kept, sizeof *chosen.items, best_name_first);
	free(unsafe.items);
	return chosen;
}
