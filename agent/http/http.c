#include "agent/http/http.h"

#include "agent/http/request.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <microhttpd.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	MAX_CONNECTIONS = 2048,
	MAX_TLS_CONNECTIONS = 256, /* each takes several times the memory */
	MAX_LOCAL_CONNECTIONS = 64,
	DESCRIPTOR_SHARE = 3, /* clients must not be able to take the descriptors that sampling needs */
	SPARE_SHARE = 16,     /* an evicted connection is closed only after the next few are accepted */
	MAX_API_CALLS = 24,
	UNSENT_BYTES = 16 * 1024,
	REQUEST_BYTES = 16 * 1024,
	STACK_BYTES = 512 * 1024,
};

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

/* The library would cut "/status%00x" short at the NUL. Left escaped, it matches no route. */
static size_t unescape(void *context, struct MHD_Connection *connection, char *text)
{
	return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

static int open_socket(struct server *server, const struct sockaddr *address, socklen_t length)
{
	server->fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	/* So that [::] means the same whatever net.ipv6.bindv6only says. */
	if (server->fd >= 0 && address->sa_family == AF_INET6)
		setsockopt(server->fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int));
	if (server->fd >= 0 &&
	    setsockopt(server->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(server->fd, address, length) == 0 && listen(server->fd, SOMAXCONN) == 0)
		return 0;
	fd_release(&server->fd);
	return -errno;
}

static void set_url(struct server *server)
{
	if (server->fd >= 0)
		snprintf(server->url, sizeof server->url, "%s://%s/", server->access.key ? "https" : "http",
		         server->address);
}

int server_listen(struct server *server, const struct listen_address *listen, struct error *err)
{
	if (!listen->enabled)
		return 0;
	struct listen_address bound = *listen;
	struct sockaddr *address = (struct sockaddr *)&bound.address;
	socklen_t length = sizeof bound.address;
	int code = open_socket(server, address, length);
	/* On a kernel without IPv6, every address is every address of IPv4. */
	struct sockaddr_in6 six = *(const struct sockaddr_in6 *)&listen->address;
	if (code == -EAFNOSUPPORT && six.sin6_family == AF_INET6 && IN6_IS_ADDR_UNSPECIFIED(&six.sin6_addr)) {
		struct sockaddr_in four = { .sin_family = AF_INET, .sin_port = six.sin6_port };
		memcpy(&bound.address, &four, sizeof four);
		code = open_socket(server, address, length);
	}
	/* Port 0 has now become a real one. */
	if (code == 0)
		getsockname(server->fd, address, &length);
	SCOPED char *name = listen_address_format(&bound);
	if (code < 0)
		return error_system(err, code, "listening on %s (--listen takes another address, or off)",
		                    name);
	snprintf(server->address, sizeof server->address, "%s", name);
	server->is_loopback_only = address_is_loopback(address);
	/* Connections inherit these. The kernel would hold megabytes for each client that does not read. */
	setsockopt(server->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ UNSENT_BYTES }, sizeof(int));
	setsockopt(server->fd, SOL_SOCKET, SO_RCVBUF, &(int){ REQUEST_BYTES }, sizeof(int));
	set_url(server);
	return 0;
}

int server_listen_locally(struct server *server, const struct store *store, struct inbox *inbox,
                          struct error *err)
{
	struct sockaddr_un address = store_socket_address(store);
	unlinkat(store->dir_fd, SOCKET_FILE, 0);
	int code = open_socket(server, (struct sockaddr *)&address, sizeof address);
	/* Connecting needs write access, which goes to the store's group and no further. */
	if (code == 0 && fchmodat(store->dir_fd, SOCKET_FILE, 0660, 0) < 0)
		code = -errno;
	if (code < 0)
		return error_system(err, code, "listening on %s/" SOCKET_FILE, store->path);
	server->store = store;
	server->inbox = inbox;
	return 0;
}

static void stop_daemon(struct server *server)
{
	for (size_t i = 0; i < QUEUE_COUNT; i++)
		queue_close(server->queues[i]);
	if (server->daemon)
		MHD_stop_daemon(server->daemon);
	for (size_t i = 0; i < QUEUE_COUNT; i++) {
		queue_free(server->queues[i]);
		server->queues[i] = NULL;
	}
	if (server->diag)
		mnl_socket_close(server->diag);
	server->diag = NULL;
	free(server->store_path);
	server->store_path = NULL;
	server->daemon = NULL;
}

void server_take_access(struct server *server, struct access *access)
{
	stop_daemon(server);
	if (!access->proc_root) {
		access->proc_root = server->access.proc_root;
		server->access.proc_root = NULL;
	}
	access_free(&server->access);
	server->access = *access;
	*access = (struct access){ 0 };
	set_url(server);
}

void server_announce(const struct server *server)
{
	if (server->fd < 0)
		return;
	log_info("serving %s", server->url);
	if (server->is_loopback_only)
		return;
	if (server->access.public == PUBLIC_ALL)
		log_warning("with http.public at all, whoever reaches %s can read the recording",
		            server->address);
	else if (server->access.token[0] && !server->access.key)
		log_warning("without http.cert_file, the token crosses the network in the clear");
}

int server_start(struct server *server, struct shared_state *shared, const char *store_path,
                 struct error *err)
{
	if (server->fd < 0)
		return 0;
	struct rlimit files;
	getrlimit(RLIMIT_NOFILE, &files);
	const struct access *access = &server->access;
	rlim_t most = access->key ? MAX_TLS_CONNECTIONS : MAX_CONNECTIONS;
	unsigned connections = server->store ? MAX_LOCAL_CONNECTIONS
	                                     : (unsigned)MIN(most, files.rlim_cur / DESCRIPTOR_SHARE);
	struct MHD_OptionItem tls[] = {
		{ access->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, access->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, access->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END },
	};
	unsigned flags =
		MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (access->key ? MHD_USE_TLS : 0);
	/* The daemon closes its copy, and the port stays open for the next one. */
	int fd = fcntl(server->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return error_system(err, -errno, "starting a server");
	server->shared = shared;
	server->store_path = xstrdup(store_path);
	server->connections = (struct connections){ connections };
	server->diag = server->store ? NULL : peer_open_diag(server->fd);
	server->queues[QUEUE_API] = queue_new("api", MAX_API_CALLS, true);
	/* The commands' few requests are answered at once. */
	if (!server->store) {
		server->queues[QUEUE_ADMITTED] = queue_new("routes", SIZE_MAX, false);
		server->queues[QUEUE_OTHERS] = queue_new("admission", SIZE_MAX, false);
	}
	// clang-format off
	server->daemon = MHD_start_daemon(flags, 0,
		NULL, NULL, request_handle, server,
		MHD_OPTION_NOTIFY_COMPLETED, request_end, server,
		MHD_OPTION_NOTIFY_CONNECTION, request_note_connection, server,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_CONNECTION_LIMIT, connections + connections / SPARE_SHARE + 1,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)REQUEST_BYTES,
		MHD_OPTION_THREAD_STACK_SIZE, (size_t)STACK_BYTES,
		MHD_OPTION_UNESCAPE_CALLBACK, unescape, NULL,
		MHD_OPTION_ARRAY, tls,
		MHD_OPTION_END);
	// clang-format on
	return server->daemon ? 0 : error_set(err, -EIO, "libmicrohttpd could not start a server");
}

void server_close(struct server *server)
{
	stop_daemon(server);
	fd_release(&server->fd);
	server->url[0] = '\0';
}

void server_stop(struct server *server)
{
	if (server->store)
		unlinkat(server->store->dir_fd, SOCKET_FILE, 0);
	server_close(server);
	access_free(&server->access);
	*server = SERVER_OFF;
}
