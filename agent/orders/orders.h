/* Orders are the requests that change something: a mark, a silence, a test alert or a diagnosis. They come as
 * a POST on the socket in the store's directory, with arguments in the query or the body. */
#pragma once

#include "agent/orders/inbox.h"

struct MHD_Connection;
struct responder;
struct tracker;

enum { MAX_ORDER_BYTES = 1 << 20 };

/* Returns the HTTP status, and a sentence that goes with it. */
unsigned orders_receive(struct inbox *inbox, struct MHD_Connection *connection, const char *path, char *body,
                        struct error *reply);
/* For the sampling thread, before it takes a sample. */
void orders_carry_out(struct inbox *inbox, struct tracker *tracker, struct responder *responder);
