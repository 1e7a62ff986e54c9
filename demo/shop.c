/* A small shop that handles orders. Built with -DLEAKY, it has a bug on an error path. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	RECENT_ORDERS = 2000,
	RECEIPT_BYTES = 1500,
	ORDERS_PER_TICK = 20,
	TICK_MICROSECONDS = 10000,
	LIFETIME_SECONDS = 300
};

static char *recent[RECENT_ORDERS];
static volatile size_t bytes_sent;

__attribute__((noinline)) static char *render_receipt(unsigned order)
{
	char *receipt = malloc(RECEIPT_BYTES);
	if (!receipt)
		exit(EXIT_FAILURE);
	memset(receipt, ' ', RECEIPT_BYTES);
	snprintf(receipt, RECEIPT_BYTES, "Thank you for order %u", order);
	return receipt;
}

__attribute__((noinline)) static void send_receipt(unsigned order)
{
	char *receipt = render_receipt(order);
#ifdef LEAKY
	int address_is_wrong = order % 5 == 0;
	if (address_is_wrong)
		return;
#endif
	bytes_sent += strlen(receipt);
	free(receipt);
}

/* A bounded cache that keeps turning over: it allocates more often than the bug does, and is innocent. */
__attribute__((noinline)) static void remember_order(unsigned order)
{
	char **slot = &recent[order % RECENT_ORDERS];
	free(*slot);
	if (asprintf(slot, "%*u", (int)(order * 7919 % 2000), order) < 0)
		exit(EXIT_FAILURE);
}

int main(void)
{
	alarm(LIFETIME_SECONDS);
	for (unsigned order = 1;; order++) {
		remember_order(order);
		send_receipt(order);
		if (order % ORDERS_PER_TICK == 0)
			usleep(TICK_MICROSECONDS);
	}
}
