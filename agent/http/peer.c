#include "agent/http/peer.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <libmnl/libmnl.h>
#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 4096 };

static struct endpoint endpoint_of(const struct sockaddr *address)
{
	struct endpoint end = { 0 };
	if (address->sa_family == AF_INET6) {
		const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
		end = (struct endpoint){ six->sin6_addr, six->sin6_port };
	} else if (address->sa_family == AF_INET) {
		const struct sockaddr_in *four = (const struct sockaddr_in *)address;
		end.address.s6_addr32[2] = htonl(0xffff);
		end.address.s6_addr32[3] = four->sin_addr.s_addr;
		end.port = four->sin_port;
	}
	return end;
}

static struct peer peer_of(int fd)
{
	struct sockaddr_storage client = { 0 }, server = { 0 };
	getpeername(fd, (struct sockaddr *)&client, &(socklen_t){ sizeof client });
	getsockname(fd, (struct sockaddr *)&server, &(socklen_t){ sizeof server });
	return (struct peer){ endpoint_of((struct sockaddr *)&client),
		              endpoint_of((struct sockaddr *)&server), UNKNOWN_USER };
}

static bool find_socket(struct mnl_socket *diag, struct endpoint own, struct endpoint other,
                        struct inet_diag_msg *found)
{
	_Alignas(struct nlmsghdr) char message[MESSAGE_BYTES];
	struct nlmsghdr *header = mnl_nlmsg_put_header(message);
	header->nlmsg_type = SOCK_DIAG_BY_FAMILY;
	header->nlmsg_flags = NLM_F_REQUEST;
	bool is_four = IN6_IS_ADDR_V4MAPPED(&own.address);
	struct inet_diag_req_v2 *request = mnl_nlmsg_put_extra_header(header, sizeof *request);
	*request = (struct inet_diag_req_v2){
		.sdiag_family = is_four ? AF_INET : AF_INET6,
		.sdiag_protocol = IPPROTO_TCP,
		.id = { own.port, other.port, .idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
	size_t skipped = is_four ? 12 : 0;
	memcpy(request->id.idiag_src, own.address.s6_addr + skipped, sizeof own.address - skipped);
	memcpy(request->id.idiag_dst, other.address.s6_addr + skipped, sizeof other.address - skipped);
	/* The kernel has answered by the time that the question is sent. */
	if (mnl_socket_sendto(diag, header, header->nlmsg_len) < 0 ||
	    mnl_socket_recvfrom(diag, message, sizeof message) < 0 ||
	    header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
		return false;
	memcpy(found, mnl_nlmsg_get_payload(header), sizeof *found);
	return true;
}

struct mnl_socket *peer_open_diag(int listening_fd)
{
	struct mnl_socket *diag = mnl_socket_open2(NETLINK_SOCK_DIAG, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct endpoint own = peer_of(listening_fd).server;
	struct inet_diag_msg found;
	/* A missing module and a missing socket give the same error, so try one that exists. */
	if (!diag || find_socket(diag, own, own, &found))
		return diag;
	mnl_socket_close(diag);
	return NULL;
}

/* A user namespace shows all the users that it lacks as one. */
static uid_t overflow_uid = UNKNOWN_USER;

static void find_overflow_uid(void)
{
	char map[64];
	int64_t uid = 65534;
	file_read_number(AT_FDCWD, "/proc/sys/kernel/overflowuid", &uid);
	if (file_read_head(AT_FDCWD, "/proc/self/uid_map", map, sizeof map) > 0 &&
	    !strstr(map, " 4294967295"))
		overflow_uid = (uid_t)uid;
}

/* A socket that its owner has closed has no inode, and may show user 0. */
static void take_owner(struct peer *peer, uid_t uid, ino_t inode)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, find_overflow_uid);
	if (inode && uid != overflow_uid) {
		peer->uid = uid;
		peer->inode = inode;
	}
}

struct peer peer_identify(struct mnl_socket *diag, int fd)
{
	struct peer peer = peer_of(fd);
	struct ucred credentials;
	struct inet_diag_msg found;
	if (!peer.server.port) {
		if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials,
		               &(socklen_t){ sizeof credentials }) == 0)
			peer.uid = credentials.uid;
	} else if (!diag) {
		peer.needs_search = true;
	} else if (find_socket(diag, peer.client, peer.server, &found) && found.idiag_state != TCP_LISTEN) {
		/* If it finds no such connection, the kernel returns whoever listens on the client's port. */
		take_owner(&peer, found.idiag_uid, found.idiag_inode);
	}
	return peer;
}

static char *table_entry(struct endpoint end, bool is_six)
{
	const uint32_t *word = end.address.s6_addr32;
	return is_six ? xasprintf("%08X%08X%08X%08X:%04X", word[0], word[1], word[2], word[3],
	                          ntohs(end.port))
	              : xasprintf("%08X:%04X", word[3], ntohs(end.port));
}

static bool search_table(struct peer *peer, bool is_six)
{
	SCOPED char *client = table_entry(peer->client, is_six);
	SCOPED char *server = table_entry(peer->server, is_six);
	SCOPED char *wanted = xasprintf(": %s %s ", client, server);
	SCOPED_FILE *table = file_open(AT_FDCWD, is_six ? "/proc/self/net/tcp6" : "/proc/self/net/tcp");
	for (char line[256], *entry; table && fgets(line, sizeof line, table);) {
		unsigned uid;
		unsigned long inode;
		// NOLINTNEXTLINE(cert-err34-c): the kernel wrote these numbers
		if ((entry = strstr(line, wanted)) &&
		    sscanf(entry + strlen(wanted), "%*s %*s %*s %*s %u %*s %lu", &uid, &inode) == 2) {
			take_owner(peer, uid, inode);
			return true;
		}
	}
	return false;
}

void peer_search(struct peer *peer)
{
	if (peer->needs_search && !(IN6_IS_ADDR_V4MAPPED(&peer->client.address) && search_table(peer, false)))
		search_table(peer, true);
}

static bool is_loopback(const struct in6_addr *address)
{
	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[12] == IN_LOOPBACKNET);
}

bool address_is_loopback(const struct sockaddr *address)
{
	struct endpoint end = endpoint_of(address);
	return is_loopback(&end.address);
}

bool peer_is_root_or_owner(const struct peer *peer)
{
	return peer->uid == 0 || peer->uid == geteuid();
}

bool peer_is_on_loopback(const struct peer *peer)
{
	return is_loopback(&peer->client.address);
}

bool peer_is_on_this_host(const struct peer *peer)
{
	struct ifaddrs *all;
	/* A user can hide a socket from the lookup, by binding it to a device, but not its address. */
	if (peer->uid != UNKNOWN_USER || peer_is_on_loopback(peer) || !peer->client.port ||
	    getifaddrs(&all) != 0)
		return true;
	bool is_own = false;
	for (const struct ifaddrs *one = all; one && !is_own; one = one->ifa_next) {
		struct endpoint own = one->ifa_addr ? endpoint_of(one->ifa_addr) : (struct endpoint){ 0 };
		is_own = IN6_ARE_ADDR_EQUAL(&own.address, &peer->client.address);
	}
	freeifaddrs(all);
	return is_own;
}

bool peer_equal(const struct peer *a, const struct peer *b)
{
	if (a->uid != UNKNOWN_USER || b->uid != UNKNOWN_USER)
		return a->uid == b->uid;
	/* Anybody here has all of 127/8 to choose from, and a host its whole IPv6 subnet. */
	if (peer_is_on_loopback(a) && peer_is_on_loopback(b))
		return true;
	size_t bytes = IN6_IS_ADDR_V4MAPPED(&a->client.address) ? 16 : 8;
	return memcmp(&a->client.address, &b->client.address, bytes) == 0;
}
