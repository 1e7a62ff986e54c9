#include "agent/http/connections.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"

#define MAX_UNSENT_BYTES (16 * MIB)

/* A slow reader's progress shows only when its window opens, which on loopback takes 64 KiB. */
enum { DOWNLOAD_IDLE_SECONDS = 120 };

/* A user of this host, or another host. Its busy connections are counted apart, so that slow requests cannot
 * evict its download, nor unread answers its new request. */
struct client {
	LIST_ENTRY(client) link;
	struct peer peer;
	size_t waiting, busy, unsent_bytes;
};

int connection_fd(struct MHD_Connection *handle)
{
	return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static bool is_busy(const struct connection *connection)
{
	return connection->call || connection->unsent_bytes;
}

static size_t *count_of_its_kind(const struct connection *connection)
{
	return is_busy(connection) ? &connection->client->busy : &connection->client->waiting;
}

static void assign(struct connections *all, struct connection *connection, struct call *call,
                   size_t unsent_bytes)
{
	--*count_of_its_kind(connection);
	all->unsent_bytes += unsent_bytes - connection->unsent_bytes;
	connection->client->unsent_bytes += unsent_bytes - connection->unsent_bytes;
	connection->unsent_bytes = unsent_bytes;
	call_free(connection->call);
	connection->call = call;
	++*count_of_its_kind(connection);
}

static void forget(struct connections *all, struct connection *connection)
{
	struct client *client = connection->client;
	assign(all, connection, NULL, 0);
	LIST_REMOVE(connection, link);
	connection->client = NULL;
	all->count--;
	if (--client->waiting + client->busy == 0) {
		LIST_REMOVE(client, link);
		free(client);
	}
}

static size_t share_of_places(const struct connection *connection)
{
	return *count_of_its_kind(connection);
}

static size_t share_of_bytes(const struct connection *connection)
{
	return connection->unsent_bytes ? connection->client->unsent_bytes : 0;
}

/* Among equals it takes the one that has waited longest for a request, or else the busy one that came last,
 * so that work under way is finished. */
static bool evict(struct connections *all, size_t (*share_of)(const struct connection *),
                  const struct connection *spared)
{
	struct connection *victim = NULL, *one;
	size_t largest = 0;
	LIST_FOREACH(one, &all->newest_first, link) {
		size_t share = one == spared ? 0 : share_of(one);
		if (share > largest || (share && share == largest && !is_busy(one))) {
			victim = one;
			largest = share;
		}
	}
	if (!victim)
		return false;
	/* The library takes it for a hang-up, and closes it. */
	shutdown(connection_fd(victim->handle), SHUT_RDWR);
	forget(all, victim);
	return true;
}

static struct client *client_of(struct connections *all, const struct peer *peer)
{
	struct client *client;
	LIST_FOREACH(client, &all->clients, link)
		if (peer_equal(&client->peer, peer))
			return client;
	client = xcalloc(1, sizeof *client);
	client->peer = *peer;
	LIST_INSERT_HEAD(&all->clients, client, link);
	return client;
}

struct connection *connections_add(struct connections *all, struct MHD_Connection *handle, struct peer peer)
{
	if (all->count >= all->capacity)
		evict(all, share_of_places, NULL);
	struct connection *connection = xcalloc(1, sizeof *connection);
	*connection = (struct connection){ .handle = handle, .peer = peer, .client = client_of(all, &peer) };
	LIST_INSERT_HEAD(&all->newest_first, connection, link);
	connection->client->waiting++;
	all->count++;
	return connection;
}

void connections_remove(struct connections *all, struct connection *connection)
{
	if (connection->client)
		forget(all, connection);
	buffer_free(&connection->body);
	free(connection);
}

void connection_set_work(struct connections *all, struct connection *connection, struct call *call,
                         size_t unsent_bytes)
{
	if (!connection->client)
		return;
	if (unsent_bytes || connection->unsent_bytes)
		MHD_set_connection_option(connection->handle, MHD_CONNECTION_OPTION_TIMEOUT,
		                          unsent_bytes ? DOWNLOAD_IDLE_SECONDS : IDLE_SECONDS);
	assign(all, connection, call, unsent_bytes);
	while (all->unsent_bytes > MAX_UNSENT_BYTES && evict(all, share_of_bytes, connection))
		;
}
