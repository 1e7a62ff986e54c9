/* Orders from the memfloor command, on their way from the local server to the sampling thread. */
#pragma once

#include "lib/base/error.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_WAITING_ORDERS = 64 };

enum order_kind { ORDER_MARK, ORDER_SILENCE, ORDER_TEST_ALERT, ORDER_DIAGNOSIS };

struct order {
	char *text;
	int64_t duration_ms; /* of a silence */
	enum order_kind kind;
	bool holds_actions; /* a silence may */
};

/* Start from INBOX_UNOPENED. */
struct inbox {
	int fd; /* readable once an order has come */
	pthread_mutex_t lock;
	struct order waiting[MAX_WAITING_ORDERS];
	size_t count;
	bool is_open;
};
#define INBOX_UNOPENED ((struct inbox){ .fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER })

int inbox_open(struct inbox *inbox, struct error *err);
/* Refuses further orders. Those that wait can still be taken. */
void inbox_close(struct inbox *inbox);

/* Copies the text. False if the inbox is full or closed. */
bool inbox_post(struct inbox *inbox, struct order order);
/* Makes the descriptor readable without an order. From any thread. */
void inbox_wake(struct inbox *inbox);
/* Makes the descriptor unreadable until the next order. */
void inbox_acknowledge(struct inbox *inbox);
/* Moves the waiting orders, oldest first, and returns their number. The caller frees each text. */
size_t inbox_take(struct inbox *inbox, struct order out[MAX_WAITING_ORDERS]);
