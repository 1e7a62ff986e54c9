#include "cli/client.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

enum { TIMEOUT_MS = 5000, POLL_MS = 50 };

static int connect_to_agent(const struct store *store, int64_t timeout_ms)
{
	struct stat info;
	if (fstatat(store->dir_fd, SOCKET_FILE, &info, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISSOCK(info.st_mode))
		return -ECONNREFUSED;
	struct sockaddr_un address = store_socket_address(store);
	struct timeval timeout = { timeout_ms / 1000, timeout_ms % 1000 * 1000 };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
	    connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
		return fd;
	fd_release(&fd);
	return -errno;
}

/* Leaves the body in `reply`. */
static int exchange(const struct store *store, const char *method, const char *target, const char *content,
                    int64_t timeout_ms, struct buffer *reply, struct error *err)
{
	SCOPED char *request = xasprintf("%s %s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n%s", method, target,
	                                 strlen(content), content);
	SCOPED_FD fd = connect_to_agent(store, timeout_ms);
	if (store->is_snapshot)
		return error_set(err, -ECONNREFUSED, "%s is a snapshot", store->path);
	if (fd == -ECONNREFUSED)
		return error_set(err, fd, "no agent is running on %s", store->path);
	if (fd == -EACCES)
		return error_set(err, fd,
		                 "the agent on %s is private: run as the store's owner, or join its group",
		                 store->path);
	SCOPED_BUFFER whole = { 0 };
	int code = fd;
	if (fd >= 0 && send(fd, request, strlen(request), MSG_NOSIGNAL) < 0)
		code = -errno;
	if (code >= 0)
		code = file_read_all(fd, &whole, 256 * MIB);
	if (code < 0)
		return error_system(err, code == -EAGAIN ? -ETIMEDOUT : code,
		                    "the agent on %s does not answer", store->path);
	const char *body = strstr(whole.data, "\r\n\r\n");
	if (!body)
		return error_set(err, -EBADMSG, "the agent on %s hung up", store->path);
	buffer_puts(reply, body + strspn(body, "\r\n"));
	if (text_after(whole.data + strcspn(whole.data, " "), " 2"))
		return 0;
	return error_set(err, -EPERM, "the agent refused: %.*s", (int)strcspn(reply->data, "\n"),
	                 reply->data);
}

int client_ask_status_within(const struct store *store, int64_t timeout_ms, struct agent_status **status,
                             struct error *err)
{
	SCOPED_BUFFER reply = { 0 };
	int code = exchange(store, "GET", "/status", "", timeout_ms, &reply, err);
	if (code < 0)
		return code;
	SCOPED_JSON *json = json_loads(reply.data, 0, NULL);
	*status = RECORD_OF_JSON(agent_status, json);
	if (!status_is_valid(*status))
		record_release_at(status);
	return *status ? 0 : error_set(err, -EBADMSG, "the agent on %s gave no status", store->path);
}

int client_ask_status(const struct store *store, struct agent_status **status, struct error *err)
{
	return client_ask_status_within(store, TIMEOUT_MS, status, err);
}

int client_ask_again(const struct store *store, struct agent_status **status, struct error *err)
{
	usleep(POLL_MS * 1000);
	record_release_at(status);
	return client_ask_status(store, status, err);
}

struct process_verdict *client_ask_verdict(const struct store *store, pid_t pid)
{
	SCOPED_BUFFER reply = { 0 };
	SCOPED char *target = xasprintf("/api/v1/verdict?pid=%d", pid);
	if (exchange(store, "GET", target, "", TIMEOUT_MS, &reply, &(struct error){ 0 }) < 0)
		return NULL;
	SCOPED_JSON *json = json_loads(reply.data, 0, NULL);
	return RECORD_OF_JSON(process_verdict, json);
}

char *client_escape(const char *text)
{
	struct buffer escaped = { 0 };
	for (const char *byte = text; *byte; byte++)
		buffer_printf(&escaped, "%%%02x", (unsigned char)*byte);
	return buffer_take(&escaped);
}

int client_post(const struct store *store, const char *target, const char *body, struct error *err)
{
	SCOPED_BUFFER reply = { 0 };
	return exchange(store, "POST", target, body, TIMEOUT_MS, &reply, err);
}
