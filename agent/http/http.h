/* An HTTP server in a thread of its own. One listens on the network and is read-only. One listens in the
 * store's directory and also takes orders. */
#pragma once

#include "agent/http/server.h"
#include "lib/config/config.h"

/* Does nothing if the address is `off`. */
int server_listen(struct server *server, const struct listen_address *listen, struct error *err);
int server_listen_locally(struct server *server, const struct store *store, struct inbox *inbox,
                          struct error *err);
/* A server that runs must then be started again. Clients wait in its socket meanwhile. Without a proc_root,
 * it keeps the one that it has. */
void server_take_access(struct server *server, struct access *access);
/* Does nothing if it does not listen. */
int server_start(struct server *server, struct shared_state *shared, const char *store_path,
                 struct error *err);
/* Logs the URL, and what is unsafe about it. */
void server_announce(const struct server *server);
/* Gives up the socket and keeps the access, so that it can listen elsewhere. */
void server_close(struct server *server);
void server_stop(struct server *server);
