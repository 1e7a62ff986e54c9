/* What an HTTP server holds. */
#pragma once

#include "agent/http/access.h"
#include "agent/http/connections.h"
#include "agent/orders/inbox.h"
#include "agent/status/snapshot.h"
#include "lib/store/directory.h"

/* Separate, so that neither reading the store nor another user's request can delay root's /status and
 * /metrics. */
enum { QUEUE_API, QUEUE_ADMITTED, QUEUE_OTHERS, QUEUE_COUNT };

/* Start from SERVER_OFF. It must not move once it is started. */
struct server {
	int fd;
	struct MHD_Daemon *daemon;
	struct shared_state *shared;
	char *store_path;
	struct connections connections;
	struct call_queue *queues[QUEUE_COUNT];
	struct mnl_socket *diag;
	const struct store *store; /* if its socket is there */
	struct inbox *inbox;       /* likewise */
	bool is_loopback_only;
	struct access access;
	char address[64];
	char url[80]; /* empty unless it listens on the network */
};
#define SERVER_OFF ((struct server){ .fd = -1 })
