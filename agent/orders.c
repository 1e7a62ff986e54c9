#include "agent/orders.h"

#include "lib/base/text.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The store's group may read, but not act. */
static bool may_order(struct MHD_Connection *connection)
{
	const union MHD_ConnectionInfo *info =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
	struct ucred peer;
	socklen_t size = sizeof peer;
	return info && getsockopt(info->connect_fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
	       (peer.uid == 0 || peer.uid == geteuid());
}

unsigned orders_receive(struct inbox *inbox, struct MHD_Connection *connection, const char *path,
                        struct error *reply)
{
	if (!may_order(connection))
		return error_set(reply, MHD_HTTP_FORBIDDEN, "only root and the store's owner may do this");
	if (!text_equal(path, "/mark"))
		return error_set(reply, MHD_HTTP_NOT_FOUND, "no such order");
	const char *text = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "text");
	if (!text || !*text || strlen(text) > MAX_MARK_BYTES)
		return error_set(reply, MHD_HTTP_BAD_REQUEST, "a mark has 1 to %d bytes", MAX_MARK_BYTES);
	if (!inbox_post(inbox, ORDER_MARK, text))
		return error_set(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "it is busy or stopping; try again");
	return error_set(reply, MHD_HTTP_ACCEPTED, "accepted");
}

void orders_carry_out(struct inbox *inbox, struct sample *sample)
{
	struct order orders[MAX_WAITING_ORDERS];
	for (size_t i = 0, count = inbox_take(inbox, orders); i < count; i++) {
		if (orders[i].kind == ORDER_MARK)
			sample_add_event(sample, "mark", NULL, orders[i].text);
		free(orders[i].text);
	}
}
