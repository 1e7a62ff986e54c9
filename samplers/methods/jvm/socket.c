#include "samplers/methods/jvm/socket.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/helper/helper.h"
#include "samplers/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Together they stay within the time that the helper has to answer. */
static const double LISTEN_WITHIN_S = 5, ANSWER_WITHIN_S = HELPER_LONGEST_PAUSE_S;
static const double RETRY_S = 0.02, LINGER_S = 1;
#define MAX_ANSWER_BYTES ((size_t)(32 * MIB))
enum { READ_BYTES = 65536 };

struct own_ids {
	uid_t user;
	gid_t group;
};

static void resume_own_ids(const struct own_ids *own)
{
	if (seteuid(own->user) < 0 || setegid(own->group) < 0)
		abort();
}
#define SCOPED_IDS __attribute__((cleanup(resume_own_ids))) struct own_ids

/* Only the effective ids change, so that user gains no right over this process. */
static int take_on_ids(const struct attach_socket *attach, struct error *err)
{
	if (setegid(attach->identity.group) < 0 || seteuid(attach->identity.user) < 0)
		return error_set(err, -EPERM, "attaching needs root or the JVM's own user and group");
	return 0;
}

int attach_socket_open(struct attach_socket *attach, const struct target_process *target, struct error *err)
{
	*attach = (struct attach_socket){ target, .tmp_fd = -1 };
	if (target_identify(target, &attach->identity) < 0)
		return error_set(err, -ESRCH, "the JVM has exited");
	attach->tmp_fd = openat(target->thread_fd, "root/tmp", O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (attach->tmp_fd < 0)
		return error_system(err, -errno, "opening the JVM's /tmp, which may not be a link");
	return 0;
}

void attach_socket_close(struct attach_socket *attach)
{
	fd_release(&attach->tmp_fd);
}

static int check_peer(const struct attach_socket *attach, int socket_fd, struct error *err)
{
	struct ucred peer;
	socklen_t length = sizeof peer;
	if (getsockopt(socket_fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) < 0 ||
	    peer.pid != attach->target->pid)
		return error_set(err, -EADDRINUSE, "another process listens on the JVM's attach socket");
	return 0;
}

int attach_socket_connect(const struct attach_socket *attach, struct error *err)
{
	SCOPED_IDS own = { geteuid(), getegid() };
	SCOPED char *name = xasprintf(".java_pid%d", attach->identity.inner_pid);
	struct sockaddr_un address = { AF_UNIX };
	struct stat file;
	int code = take_on_ids(attach, err);
	if (code < 0)
		return code;
	SCOPED_FD handle = openat(attach->tmp_fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (handle < 0 || fstat(handle, &file) < 0)
		return error_system(err, -errno, "opening /tmp/%s", name);
	if (!S_ISSOCK(file.st_mode) || file.st_uid != attach->identity.user)
		return error_set(err, -EEXIST, "/tmp/%s is not a socket of the JVM's user", name);
	snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", handle);
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* One that refuses was left by an earlier JVM of that number, and this one will replace it. */
	if (connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
		code = error_system(err, errno == ECONNREFUSED ? -ENOENT : -errno, "connecting to /tmp/%s",
		                    name);
	else
		code = check_peer(attach, fd, err);
	if (code < 0)
		fd_release(&fd);
	return code < 0 ? code : fd;
}

struct request_file {
	pid_t child;
	int child_fd;
};

/* In a session of its own, so that it outlives a sampler that is killed, and still removes the file. */
static _Noreturn void keep_request_file(const struct attach_socket *attach, const char *name, int parent_fd)
{
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	int failure = mknodat(attach->tmp_fd, name, S_IFREG | S_IRUSR | S_IWUSR, 0) < 0 ? errno : 0;
	send(parent_fd, &failure, sizeof failure, MSG_NOSIGNAL);
	char done;
	/* A signal may be on its way, and without the file the JVM would print all its threads. */
	if (read(parent_fd, &done, 1) != 1)
		pause_for(LINGER_S);
	if (!failure)
		unlinkat(attach->tmp_fd, name, 0);
	_exit(EXIT_SUCCESS);
}

static void request_file_remove(struct request_file *file)
{
	send(file->child_fd, "", 1, MSG_NOSIGNAL);
	fd_release(&file->child_fd);
	if (file->child > 0)
		TEMP_FAILURE_RETRY(waitpid(file->child, NULL, 0));
}

static int request_file_make(struct request_file *file, const struct attach_socket *attach, struct error *err)
{
	SCOPED_IDS own = { geteuid(), getegid() };
	SCOPED char *name = xasprintf(".attach_pid%d", attach->identity.inner_pid);
	int ends[2], failure = ECHILD, code = take_on_ids(attach, err);
	if (code < 0)
		return code;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(err, -errno, "making a socket");
	*file = (struct request_file){ fork(), ends[0] };
	if (file->child == 0) {
		close(ends[0]);
		keep_request_file(attach, name, ends[1]);
	}
	close(ends[1]);
	struct stat found;
	if (read(file->child_fd, &failure, sizeof failure) != sizeof failure ||
	    (failure && failure != EEXIST))
		return error_system(err, -failure, "creating /tmp/%s for the JVM", name);
	/* Another tool's file will do. With any other, the signal would make the JVM print all its threads.
	 */
	if (fstatat(attach->tmp_fd, name, &found, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(found.st_mode) ||
	    found.st_uid != attach->identity.user)
		return error_set(err, -EEXIST, "/tmp/%s is not a file of the JVM's user", name);
	return 0;
}

/* A descriptor of /proc/PID serves as a pidfd. The memory must still be that of the program that was checked.
 */
static int send_quit(const struct target_process *target, struct error *err)
{
	SCOPED_FD pidfd = openat(target->process_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (target_has_new_program(target))
		return error_set(err, -ESRCH, "the JVM has exited");
	if (syscall(SYS_pidfd_send_signal, pidfd, SIGQUIT, NULL, 0) < 0)
		return error_system(err, -errno, "signalling the JVM");
	return 0;
}

int attach_socket_trigger(const struct attach_socket *attach, struct error *err)
{
	__attribute__((cleanup(request_file_remove))) struct request_file file = { 0, -1 };
	int code = request_file_make(&file, attach, err);
	if (code < 0 || (code = send_quit(attach->target, err)) < 0)
		return code;
	for (double deadline_s = monotonic_s() + LISTEN_WITHIN_S; monotonic_s() < deadline_s;) {
		pause_for(RETRY_S);
		if ((code = attach_socket_connect(attach, err)) != -ENOENT)
			return code;
	}
	return error_set(err, -ETIMEDOUT, "the JVM did not open its attach socket within %.0fs",
	                 LISTEN_WITHIN_S);
}

static int read_answer(int socket_fd, struct buffer *answer, struct error *err)
{
	double deadline_s = monotonic_s() + ANSWER_WITHIN_S;
	char bytes[READ_BYTES];
	for (double left_s; (left_s = deadline_s - monotonic_s()) > 0;) {
		poll(&(struct pollfd){ socket_fd, POLLIN }, 1, (int)ceil(left_s * 1e3));
		ssize_t length = read(socket_fd, bytes, sizeof bytes);
		if (length == 0)
			return 0;
		if (length < 0 && errno != EAGAIN && errno != EINTR)
			return error_system(err, -errno, "reading the JVM's answer");
		if (length > 0)
			buffer_append(answer, bytes, (size_t)length);
		if (answer->length > MAX_ANSWER_BYTES)
			return error_set(err, -EFBIG, "the JVM's answer is longer than %s",
			                 size_format(MAX_ANSWER_BYTES).text);
	}
	return error_set(err, -ETIMEDOUT, "the JVM did not answer within %.0fs", ANSWER_WITHIN_S);
}

int attach_socket_ask(int socket_fd, const char *command, const char *argument, struct buffer *answer,
                      struct error *err)
{
	SCOPED_BUFFER request = { 0 };
	/* The protocol's version, the command, and always three arguments. */
	const char *words[] = { "1", command, argument, "", "" };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		buffer_append(&request, words[i], strlen(words[i]) + 1);
	if (send(socket_fd, request.data, request.length, MSG_NOSIGNAL) < 0)
		return error_system(err, -errno, "writing to the JVM");
	int code = read_answer(socket_fd, answer, err);
	if (code == 0 && (answer->length < 2 || strncmp(answer->data, "0\n", 2) != 0))
		return error_set(err, -EPROTO, "the JVM refused the request");
	return code;
}
