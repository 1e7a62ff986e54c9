#include "agent/orders/orders.h"

#include "agent/escalation/results.h"
#include "agent/responder.h"
#include "lib/base/text.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

static char *argument(struct MHD_Connection *connection, const char *name)
{
	const char *value = MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
	return (char *)(value ? value : "");
}

/* Returns 0, or the HTTP status of the refusal. */
static unsigned read_order(struct MHD_Connection *connection, const char *path, char *body,
                           struct order *order, struct error *reply)
{
	if (text_equal(path, "/mark")) {
		*order = (struct order){ .kind = ORDER_MARK, .text = argument(connection, "text") };
		if (!*order->text || strlen(order->text) > MAX_MARK_BYTES)
			return error_set(reply, MHD_HTTP_BAD_REQUEST, "a mark has 1 to %d bytes",
			                 MAX_MARK_BYTES);
	} else if (text_equal(path, "/silence")) {
		*order = (struct order){ .kind = ORDER_SILENCE,
			                 .text = argument(connection, "service"),
			                 .holds_actions = text_equal(argument(connection, "actions"), "1") };
		if (!*order->text || strlen(order->text) > MAX_SILENCE_PATTERN_BYTES ||
		    number_parse(argument(connection, "ms"), 0, LONGEST_SILENCE_MS, &order->duration_ms,
		                 reply) < 0)
			return error_set(reply, MHD_HTTP_BAD_REQUEST,
			                 "a silence has a service and a duration");
	} else if (text_equal(path, "/test-alert")) {
		*order = (struct order){ .kind = ORDER_TEST_ALERT, .text = "" };
	} else if (text_equal(path, "/diagnosis") && body) {
		*order = (struct order){ .kind = ORDER_DIAGNOSIS, .text = body };
	} else {
		return error_set(reply, MHD_HTTP_NOT_FOUND, "no such order");
	}
	return 0;
}

unsigned orders_receive(struct inbox *inbox, struct MHD_Connection *connection, const char *path, char *body,
                        struct error *reply)
{
	struct order order = { 0 };
	unsigned refusal = read_order(connection, path, body, &order, reply);
	if (refusal)
		return refusal;
	if (!inbox_post(inbox, order))
		return error_set(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "it is busy or stopping; try again");
	return error_set(reply, MHD_HTTP_ACCEPTED, "accepted");
}

void orders_carry_out(struct inbox *inbox, struct tracker *tracker, struct responder *responder)
{
	struct order orders[MAX_WAITING_ORDERS];
	for (struct order *order = orders, *end = orders + inbox_take(inbox, orders); order < end; order++) {
		if (order->kind == ORDER_MARK)
			sample_add_event(tracker->sample, EVENT_MARK, NULL, order->text);
		else if (order->kind == ORDER_SILENCE)
			responder_silence(responder, &(struct silence_order){ order->text, order->duration_ms,
			                                                      order->holds_actions });
		else if (order->kind == ORDER_DIAGNOSIS)
			results_take_manual(tracker, order->text);
		else
			responder_test(responder);
		free(order->text);
	}
}
