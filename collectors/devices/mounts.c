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
#define HARMLESS_TYPES "rootfs ramfs overlay sysfs proc"
#define ALWAYS_FULL_TYPES "squashfs erofs iso9660 udf cramfs"
/* They have a block device, but wait for a process or a cluster. */
#define SERVED_TYPES "fuseblk gfs2 ocfs2"

/* Blanks and backslashes are written as \040. */
static char *unescaped(char *text)
{
	char *out = text;
	for (const char *at = text; *at; at++) {
		bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;
		*out++ = (char)(is_escape ? (at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0') : *at);
		at += is_escape ? 3 : 0;
	}
	*out = '\0';
	return text;
}

static int small_number(const char **cursor)
{
	int64_t number = scan_number(cursor);
	return number > INT_MAX ? -1 : (int)number;
}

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
	out->is_part = !text_equal(strsep(&line, " "), "/");
	out->point = strsep(&line, " ");
	out->type = strsep(&rest, " ");
	out->source = strsep(&rest, " ");
	/* A subtype, as in fuseblk.ntfs, is the server's own word. */
	out->type[strcspn(out->type, ".")] = '\0';
	return out->point && out->source && *unescaped(out->point) == '/' && unescaped(out->source);
}

static bool is_among(const struct mount *mount, const char *types)
{
	return text_lists(types, ' ', '\0', mount->type);
}

static bool is_local(const struct mount *mount)
{
	return major(mount->device) ? !is_among(mount, SERVED_TYPES) : is_among(mount, LOCAL_TYPES);
}

static int compare_points(const void *a, const void *b)
{
	return strcmp(((const struct mount *)a)->point, ((const struct mount *)b)->point);
}

/* By path, so that it also holds for a mount that another has covered. Even a look at what an automounter has
 * mounted keeps it from expiring. The root is passed in any case. */
static bool is_safe_to_reach(const struct mount_list *hazards, const struct mount *mount)
{
	SCOPED char *path = xstrdup(mount->point);
	for (char *slash; hazards->count && (slash = strrchr(path, '/')) && path[1]; *slash = '\0')
		if (bsearch(&(struct mount){ .point = path }, hazards->items, hazards->count, sizeof *mount,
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

static int compare_names(const void *a, const void *b)
{
	const struct mount *first = a, *second = b;
	if (first->device != second->device)
		return first->device < second->device ? -1 : 1;
	/* The root of a btrfs host is a subvolume. */
	int order = text_equal(second->point, "/") - text_equal(first->point, "/");
	order = order ? order : first->is_part - second->is_part;
	order = order ? order : (int)strlen(first->point) - (int)strlen(second->point);
	return order ? order : first->id - second->id;
}

struct mount_list mounts_parse(char *text)
{
	struct mount_list chosen = { 0 }, hazards = { 0 };
	for (char *line; (line = strsep(&text, "\n"));) {
		struct mount mount;
		if (!parse_line(line, &mount))
			continue;
		if (is_wanted(&mount))
			*ARRAY_PUSH(&chosen) = mount;
		else if (!is_local(&mount) && !is_among(&mount, HARMLESS_TYPES))
			*ARRAY_PUSH(&hazards) = mount;
	}
	if (hazards.count)
		qsort(hazards.items, hazards.count, sizeof *hazards.items, compare_points);
	size_t kept = 0;
	for (size_t i = 0; i < chosen.count; i++)
		if (is_safe_to_reach(&hazards, &chosen.items[i]))
			chosen.items[kept++] = chosen.items[i];
	chosen.count = kept;
	if (kept)
		qsort(chosen.items, kept, sizeof *chosen.items, compare_names);
	free(hazards.items);
	return chosen;
}
