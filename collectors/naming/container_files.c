/* Each source gives CONTAINER/POD/NAMESPACE, with what it does not know left empty, or NULL. */
#include "collectors/naming/container_files.h"

#include "collectors/naming/memo.h"
#include "collectors/naming/users.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	RETRY_MS = 1000,
	/* Less than what lies between the environment and the name in Docker's file. */
	DOCKER_STEP = 128,
	DOCKER_MAX_BYTES = 64 * 1024,
	STORAGE_STEP = 16 * 1024,
	STORAGE_MAX_BYTES = 8 * 1024 * 1024,
	OVERLAP = 512, /* holds a marker and the name after it */
};

#define NAME_ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

struct name_search {
	const char *root;
	const struct container_place *place;
};

static DIR *list(const struct name_search *search, const char *folder)
{
	SCOPED char *path = xasprintf("%s/%s", search->root, folder);
	return directory_list(AT_FDCWD, path);
}

/* POD_NAMESPACE_CONTAINER-ID.log. The ID is cut short where the name would be too long. */
static char *from_container_logs(const struct name_search *search)
{
	SCOPED_DIR *logs = list(search, "var/log/containers");
	for (struct dirent *entry; logs && (entry = readdir(logs));) {
		char *rest = entry->d_name, *id = strrchr(rest, '-');
		size_t digits = id ? strcspn(id + 1, ".") : 0;
		if (digits < CONTAINER_SHORT_ID_DIGITS || strncmp(id + 1, search->place->id, digits) != 0)
			continue;
		*id = '\0';
		const char *pod = strsep(&rest, "_"), *space = strsep(&rest, "_");
		if (rest && *pod && *space)
			return xasprintf("%s/%s/%s", rest, pod, space);
	}
	return NULL;
}

/* NAMESPACE_POD_UID. It names the pod of a sandbox, which has no log. */
static char *from_pod_logs(const struct name_search *search)
{
	SCOPED_DIR *logs = list(search, "var/log/pods");
	for (struct dirent *entry; logs && (entry = readdir(logs));) {
		char *rest = entry->d_name;
		const char *space = strsep(&rest, "_"), *pod = strsep(&rest, "_");
		if (text_equal(rest, search->place->pod_uid) && *pod && *space)
			return xasprintf("/%s/%s", pod, space);
	}
	return NULL;
}

/* A user may point a link in their home at anything, so it is opened only once it is known to be a regular
 * file of theirs. */
static int open_owned(const char *path, uid_t owner, off_t *size)
{
	SCOPED_FD located_fd = open(path, O_PATH | O_CLOEXEC);
	struct stat info;
	if (located_fd < 0 || fstat(located_fd, &info) != 0 || !S_ISREG(info.st_mode) ||
	    (owner && info.st_uid != owner))
		return -1;
	*size = info.st_size;
	return file_open_located(located_fd);
}

struct scan {
	const char *marker; /* ends with the quote that opens the name */
	const char *stop;   /* nothing before it is read; may be NULL */
	off_t step, max_bytes;
};

/* Reads from the end of the file toward its start, and no further than it must. */
static char *name_after(const char *path, uid_t owner, struct scan scan)
{
	off_t size = 0;
	SCOPED_FD fd = open_owned(path, owner, &size);
	char window[STORAGE_STEP + OVERLAP + 1];
	for (off_t at = size; fd >= 0 && at > 0 && size - at < scan.max_bytes;) {
		at = MAX(at - scan.step, 0);
		ssize_t length = pread(fd, window, (size_t)scan.step + OVERLAP, at);
		window[MAX(length, 0)] = '\0';
		const char *name = strstr(window, scan.marker);
		if (name) {
			name += strlen(scan.marker);
			int letters = (int)strspn(name, NAME_ALPHABET);
			return letters && name[letters] == '"' ? xasprintf("%.*s//", letters, name) : NULL;
		}
		if (scan.stop && strstr(window, scan.stop))
			break;
	}
	return NULL;
}

/* The environment comes early in the file and the name late, after LogPath. A volume's name has no slash. */
static char *from_docker(const struct name_search *search, const char *data)
{
	SCOPED char *path =
		xasprintf("%s/%s/docker/containers/%s/config.v2.json", search->root, data, search->place->id);
	return name_after(path, search->place->owner,
	                  (struct scan){ ",\"Name\":\"/", ",\"LogPath\":", DOCKER_STEP, DOCKER_MAX_BYTES });
}

/* Podman's lists of containers, which hold no environment. */
static char *from_storage(const struct name_search *search, const char *data)
{
	static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };
	static const char *const lists[] = { "containers.json", "volatile-containers.json" };
	SCOPED char *marker = xasprintf("\"id\":\"%s\",\"names\":[\"", search->place->id);
	char *found = NULL;
	for (size_t driver = 0; !found && driver < ARRAY_SIZE(drivers); driver++)
		for (size_t i = 0; !found && i < ARRAY_SIZE(lists); i++) {
			SCOPED char *path = xasprintf("%s/%s/containers/storage/%s-containers/%s",
			                              search->root, data, drivers[driver], lists[i]);
			found = name_after(path, search->place->owner,
			                   (struct scan){ marker, NULL, STORAGE_STEP, STORAGE_MAX_BYTES });
		}
	return found;
}

/* A file for each name, which holds the ID. */
static char *from_nerdctl(const struct name_search *search)
{
	SCOPED char *pattern = xasprintf("%s/var/lib/nerdctl/*/names/*/*", search->root);
	glob_t paths = { 0 };
	glob(pattern, GLOB_NOSORT, NULL, &paths);
	char *found = NULL, id[CONTAINER_ID_DIGITS + 1];
	for (size_t i = 0; !found && i < paths.gl_pathc; i++)
		if (file_read_head(AT_FDCWD, paths.gl_pathv[i], id, sizeof id) > 0 &&
		    text_equal(id, search->place->id))
			found = xasprintf("%s//", path_base(paths.gl_pathv[i]));
	globfree(&paths);
	return found;
}

static char *from_engines(const struct name_search *search)
{
	uid_t owner = search->place->owner;
	SCOPED char *home = owner ? user_home(search->root, owner) : NULL;
	SCOPED char *data = home ? xasprintf("%s/.local/share", home) : xstrdup("var/lib");
	char *found = from_docker(search, data);
	found = found ? found : from_storage(search, data);
	if (found || owner)
		return found;
	found = from_storage(search, "run");
	return found ? found : from_nerdctl(search);
}

static char *read_names(const void *context, int64_t *keep_ms)
{
	const struct name_search *search = context;
	bool in_pod = search->place->pod_uid[0];
	char *found = in_pod ? from_container_logs(search) : from_engines(search);
	if (found)
		return found;
	/* The kubelet links a container's log only after it has started. */
	*keep_ms = RETRY_MS;
	found = in_pod ? from_pod_logs(search) : NULL;
	return found ? found : xstrdup("//");
}

static const char *next_name(char **rest)
{
	const char *name = strsep(rest, "/");
	return name && *name ? name : NULL;
}

struct container_names container_names_find(const char *root, const struct container_place *place)
{
	static struct memo memo = MEMO_EMPTY;
	SCOPED char *key = xasprintf("%s %u", place->id, place->owner);
	struct container_names names = { .text = memo_get(&memo, key, read_names,
		                                          &(struct name_search){ root, place }) };
	char *rest = names.text;
	names.container = next_name(&rest);
	names.pod = next_name(&rest);
	names.space = next_name(&rest);
	return names;
}

void container_names_free(struct container_names *names)
{
	free(names->text);
}
