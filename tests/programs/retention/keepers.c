/* C programs that keep ever more memory, each from another kind of root, and some that keep a steady amount
 * where it is hard to see. */
#include "../sampling/server.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

struct order {
	struct order *next;
	char note[192];
};

struct link {
	struct link *previous, *next;
};

static struct order *new_order(struct order *next)
{
	struct order *order = malloc(sizeof *order);
	order->next = next;
	snprintf(order->note, sizeof order->note, "order-%u\tpaid by card\033[2J", server_random());
	return order;
}

static void start_thread(void *(*run)(void *))
{
	static int started;
	pthread_t thread;
	if (!started++ && pthread_create(&thread, NULL, run, NULL) == 0)
		pthread_setname_np(thread, "keeper");
}

/* The decoys are as large, of the same size, and always changing. */
struct order *a_cursor, *decoys[2000], *orders, *orders_tail;

static void replace_decoys(void)
{
	for (int i = 0; i < (decoys[0] ? 2 : 2000); i++) {
		struct order **slot = &decoys[decoys[1999] ? server_random() % 2000 : (unsigned)i];
		struct order *old = *slot;
		*slot = new_order(NULL);
		free(old);
	}
}

static void push_order(void)
{
	static int count;
	orders = new_order(orders);
	if (++count % 700 == 0)
		a_cursor = orders;
	replace_decoys();
}

static void append_order(void)
{
	struct order *order = new_order(NULL);
	*(orders_tail ? &orders_tail->next : &orders) = order;
	orders_tail = order;
}

static NAMED void lose_order(void)
{
	server_use(new_order(NULL));
}

static NAMED void keep_order(void)
{
	orders = new_order(orders);
	server_use(orders);
}

static void lose_and_keep(void)
{
	lose_order();
	keep_order();
}

/* Every pointer is to the middle of a block. */
static void watch(void)
{
	static struct link watchers = { &watchers, &watchers };
	struct {
		char name[120];
		struct link link;
	} *watcher = calloc(1, sizeof *watcher);
	watcher->link = (struct link){ watchers.previous, &watchers };
	watchers.previous = watchers.previous->next = &watcher->link;
}

struct server {
	char *name;
	struct order **buckets;
} * server;

static void hash_order(void)
{
	if (!server) {
		server = calloc(1, sizeof *server);
		server->buckets = calloc(512, sizeof(void *));
	}
	struct order **bucket = &server->buckets[server_random() % 512];
	*bucket = new_order(*bucket);
}

struct order *by_customer[4096];

static void file_order(void)
{
	struct order **bucket = &by_customer[server_random() % 4096];
	*bucket = new_order(*bucket);
}

struct link *messages;

static void log_message(void)
{
	struct link *message = calloc(1, 1100 + server_random() % 900);
	message->next = messages;
	messages = message;
}

_Thread_local struct order *pending;

static void keep_in_thread(void)
{
	pending = new_order(pending);
}

static void *grow_on_stack(void *unused)
{
	struct order *volatile first = NULL;
	while (usleep(5000) == 0)
		for (int i = 0; i < 5; i++)
			first = new_order(first);
	return unused;
}

static void keep_on_stack(void)
{
	start_thread(grow_on_stack);
}

static void keep_in_mapping(void)
{
	static struct order **slots;
	static size_t count;
	if (!slots)
		slots = mmap(NULL, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	slots[count++] = new_order(NULL);
}

static void call_plugin(void)
{
	((void (*)(void))dlsym(RTLD_DEFAULT, "plugin_subscribe"))();
}

/* As a register would, but on any compiler and processor. */
static void keep_in_disguise(void)
{
	static volatile uintptr_t inverted = ~(uintptr_t)0;
	inverted = ~(uintptr_t)new_order((struct order *)~inverted);
}

/* Long, and with a head that is freed a moment after it is read. */
static void turn_queue(void)
{
	static int length;
	do
		append_order();
	while (++length < 20000);
	struct order *first = orders;
	orders = first->next;
	free(first);
}

/* The freed blocks wait in fast bins, with their pointers to each other intact. */
static void *free_small_blocks(void *unused)
{
	struct link *last = NULL;
	for (int i = 0; i < 30000; i++) {
		struct link *link = malloc(24 + 16 * (size_t)(i % 6));
		link->next = last;
		server_use(last = link);
	}
	for (struct link *next; last; last = next) {
		next = last->next;
		free(last);
	}
	for (;; usleep(100)) {
		void *blocks[20];
		for (int i = 0; i < 20; i++)
			server_use(blocks[i] = malloc(24));
		for (int i = 0; i < 20; i++)
			free(blocks[i]);
	}
	return unused;
}

static void fill_fast_bins(void)
{
	start_thread(free_small_blocks);
}

/* The kernel has the only pointers. */
static void accept_connections(void)
{
	static int set = -1;
	if (set >= 0)
		return;
	set = epoll_create1(0);
	for (int i = 0; i < 300; i++)
		epoll_ctl(set, EPOLL_CTL_ADD, eventfd(0, 0),
		          &(struct epoll_event){ EPOLLIN, { new_order(NULL) } });
}

/* Each link is the last word of its block, which overlaps the next chunk's header; or it carries a tag. */
void *last_words, *tagged[500];

static void point_oddly(void)
{
	for (size_t i = 0; !tagged[499]; i++) {
		void **block = calloc(3, sizeof *block);
		block[2] = last_words;
		last_words = &block[2];
		tagged[i] = (void *)((uintptr_t)new_order(NULL) | UINT64_C(0xfffc) << 48 | 1);
	}
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "list", push_order, 1000 },
		{ "appended", append_order, 1000 },
		{ "lost", lose_order, 1000 },
		{ "lost-and-kept", lose_and_keep, 1000 },
		{ "intrusive", watch, 1000 },
		{ "hashed", hash_order, 1000 },
		{ "buckets", file_order, 1000 },
		{ "many-sizes", log_message, 1000 },
		{ "thread-local", keep_in_thread, 1000 },
		{ "stack", keep_on_stack, 100 },
		{ "mapping", keep_in_mapping, 1000 },
		{ "library", call_plugin, 1000 },
		{ "disguised", keep_in_disguise, 1000 },
		{ "queue", turn_queue, 50000 },
		{ "fast-bins", fill_fast_bins, 100 },
		{ "epoll", accept_connections, 100 },
		{ "odd-pointers", point_oddly, 100 },
		{ 0 },
	};
	return server_main(argc, argv, scenarios);
}
