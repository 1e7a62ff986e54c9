/* Who is at the other end of a connection. TCP does not say, so the kernel is asked whose socket that is. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

#define UNKNOWN_USER ((uid_t)-1)

struct mnl_socket;

struct endpoint {
	struct in6_addr address; /* IPv4 is mapped */
	in_port_t port;          /* in network order */
};

struct peer {
	struct endpoint client, server;
	uid_t uid;         /* UNKNOWN_USER on another host, and for a socket that its owner has closed */
	ino_t inode;       /* of that socket */
	bool needs_search; /* the kernel could not be asked */
};

/* NULL if the kernel has no sock_diag for this socket, which listens. Close it with mnl_socket_close(). */
struct mnl_socket *peer_open_diag(int listening_fd);
/* It does not block. `diag` may be NULL. */
struct peer peer_identify(struct mnl_socket *diag, int fd);
/* Where it is needed, reads through all of the host's sockets, which is slow. */
void peer_search(struct peer *peer);

bool address_is_loopback(const struct sockaddr *address);
/* The store's owner is the agent's own user. */
bool peer_is_root_or_owner(const struct peer *peer);
bool peer_is_on_loopback(const struct peer *peer);
/* By any of the host's addresses. It can be slow. */
bool peer_is_on_this_host(const struct peer *peer);
/* Whether they are the same user, or else the same host. */
bool peer_equal(const struct peer *a, const struct peer *b);
