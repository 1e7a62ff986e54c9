#include "collectors/naming/build_id.h"

#include "collectors/naming/memo.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/helper/fd_passing.h"
#include "lib/helper/subprocess.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

/* The identity worker abandons a stuck thread each second. This is short enough that one hung file cannot use
 * up all of the memo's readers. */
enum { TIMEOUT_MS = 3000 };

/* A thread takes it out to use it, so a file on which it hangs holds up no other thread. */
static struct subprocess *_Atomic idle_helper;

void build_id_stop_helper(void)
{
	subprocess_free(atomic_exchange(&idle_helper, NULL));
}

static struct subprocess *take_helper(void)
{
	struct subprocess *helper = atomic_exchange(&idle_helper, NULL);
	if (helper) {
		subprocess_set_timeout(helper, TIMEOUT_MS);
		if (subprocess_check(helper) == SUBPROCESS_RUNNING)
			return helper;
		subprocess_free(helper);
	}
	return subprocess_start(&(struct subprocess_options){ (char *[]){ "memfloor-build-id", NULL },
	                                                      TIMEOUT_MS, .is_helper = true });
}

/* Empty if the file has no id, and NULL if the helper failed. */
static char *ask_helper(int fd)
{
	static atomic_bool has_warned;
	struct subprocess *helper = take_helper();
	struct buffer *answer = &helper->output;
	if (fd_send(helper->socket_fd, fd) == 0)
		while (helper->state == SUBPROCESS_RUNNING && !strchr(answer->data, '\n')) {
			poll(&(struct pollfd){ helper->poll_fd, POLLIN }, 1, -1);
			subprocess_check(helper);
		}
	/* A hostile file may have compromised the helper. */
	size_t length = strspn(answer->data, BUILD_ID_ALPHABET);
	if (length > BUILD_ID_MAX_LENGTH || !text_equal(answer->data + length, "\n")) {
		if (!atomic_exchange(&has_warned, true))
			log_warning("a build id could not be read: %s",
			            helper->state < 0 ? helper->error.message
			                              : "memfloor-build-id gave no answer");
		subprocess_free(helper);
		return NULL;
	}
	char *id = xstrndup(answer->data, length);
	buffer_clear(answer);
	subprocess_free(atomic_exchange(&idle_helper, helper));
	return id;
}

/* Empty for what is no regular file. It asks no server, so a hung network file system does not hold it up. */
static char *file_key(int dir_fd, const char *path)
{
	struct statx info;
	if (statx(dir_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS, &info) != 0 ||
	    !S_ISREG(info.stx_mode))
		return xstrdup("");
	return xasprintf("%x:%x %llx %llx %llx.%x", info.stx_dev_major, info.stx_dev_minor,
	                 (unsigned long long)info.stx_ino, (unsigned long long)info.stx_size,
	                 (unsigned long long)info.stx_ctime.tv_sec, info.stx_ctime.tv_nsec);
}

struct executable {
	int process_fd;
	const char *key;
};

static char *read_executable(const void *context, int64_t *keep_ms)
{
	const struct executable *executable = context;
	SCOPED_FD fd = openat(executable->process_fd, "exe", O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	/* The process may have exited or called exec since its file was looked at. */
	SCOPED char *key = fd < 0 ? NULL : file_key(fd, "");
	if (!text_equal(key, executable->key)) {
		*keep_ms = 0;
		return xstrdup("");
	}
	char *id = ask_helper(fd);
	/* The cause may be temporary, such as a slow disk. */
	if (!id)
		*keep_ms = MINUTE_MS;
	return id ? id : xstrdup("");
}

char *build_id_of_process(int process_fd)
{
	static struct memo memo = MEMO_EMPTY;
	SCOPED char *key = file_key(process_fd, "exe");
	SCOPED char *id =
		*key ? memo_get(&memo, key, read_executable, &(struct executable){ process_fd, key }) : NULL;
	return id && *id ? xstrdup(id) : NULL;
}
