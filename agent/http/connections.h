/* A server's connections, and the answers that they have yet to take. Both are bounded, and a full server
 * refuses nobody: it evicts a connection of the client that holds the most. Only the HTTP thread uses this.
 */
#pragma once

#include "agent/http/peer.h"
#include "agent/http/queue.h"

#include <sys/queue.h>

enum { IDLE_SECONDS = 10 };

struct connection {
	LIST_ENTRY(connection) link;
	struct MHD_Connection *handle;
	struct peer peer;
	struct client *client; /* NULL once it is evicted */
	struct call *call;     /* that it waits for */
	size_t unsent_bytes;
	struct buffer body; /* of an order */
};

/* Start from { capacity }. */
struct connections {
	size_t capacity, count, unsent_bytes;
	LIST_HEAD(, connection) newest_first;
	LIST_HEAD(, client) clients;
};

struct connection *connections_add(struct connections *all, struct MHD_Connection *handle, struct peer peer);
void connections_remove(struct connections *all, struct connection *connection);
/* Says what it is busy with: a call, which it then owns, or an answer of that size, or neither. */
void connection_set_work(struct connections *all, struct connection *connection, struct call *call,
                         size_t unsent_bytes);

int connection_fd(struct MHD_Connection *handle);
