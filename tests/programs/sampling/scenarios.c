/* Leaking and healthy C programs, one to a scenario. A leak's line is marked for the tests. */
#include "server.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { RECORD_BYTES = 200, KIB = 1024, MIB = 1024 * KIB };

static void fill(void *block, size_t bytes)
{
	unsigned id = server_random();
	memset(block, 'x', bytes);
	memcpy(block, &id, sizeof id);
	server_use(block);
}

static NAMED void lose_token(void)
{
	fill(malloc(24), 24); /* leak: lose_token */
}

static NAMED void lose_record(void)
{
	void *record = malloc(RECORD_BYTES); /* leak: lose_record */
	memset(record, 0xab, RECORD_BYTES);
	server_use(record);
}

static NAMED void lose_on_error(void)
{
	void *scratch = malloc(RECORD_BYTES); /* leak: lose_on_error */
	fill(scratch, RECORD_BYTES);
	if (server_random() % 20)
		free(scratch);
}

static NAMED void lose_name(void)
{
	char name[2000];
	size_t length = 10 + server_random() % (sizeof name - 10);
	memset(name, 'n', length);
	name[length] = '\0';
	server_use(strdup(name)); /* leak: lose_name */
}

static NAMED void lose_aligned(void)
{
	void *block;
	if (posix_memalign(&block, 256, 3000) == 0) /* leak: lose_aligned */
		fill(block, 3000);
}

static NAMED void lose_frame(void)
{
	fill(malloc(MIB), MIB); /* leak: lose_frame */
}

/* Every word of every session is rewritten again and again. */
static NAMED void keep_session(void)
{
	static unsigned *sessions[1 << 20];
	static size_t count, cursor;
	sessions[count % (1 << 20)] = calloc(1, RECORD_BYTES); /* leak: keep_session */
	count += count < (1 << 20) - 1;
	for (int i = 0; i < 20; i++)
		memset(sessions[cursor++ % count], (int)server_random(), RECORD_BYTES);
}

static NAMED void append_history(void)
{
	static long *history;
	static size_t count, capacity;
	for (int i = 0; i < 128; i++) {
		if (count == capacity) {
			capacity = capacity ? capacity + capacity / 2 : 1024;
			history = reallocarray(history, capacity, sizeof *history); // NOLINT: it may fail
		}
		history[count++] = i;
	}
}

static NAMED void append_log(void)
{
	static char *log;
	static size_t length;
	log = realloc(log, length + 100); /* leak: append_log */ // NOLINT: it may fail
	memset(log + length, 'l', 100);
	length += 100;
}

/* gcc inlines the test and splits off the rest, as lose_in_part.part.0. */
static void lose_in_part(int rarely)
{
	if (__builtin_expect(!rarely, 1))
		return;
	char *text = malloc(RECORD_BYTES); /* leak: lose_in_part */
	for (int i = 0; i < 4; i++)
		snprintf(text, RECORD_BYTES, "%u %u %u %u", server_random(), server_random(), server_random(),
		         server_random());
	fill(text, RECORD_BYTES);
}

static void call_split_function(void)
{
	lose_in_part(server_random() % 2 == 1);
	lose_in_part(server_random() % 64 == 0);
	lose_in_part(server_random() % 64 == 0);
	server_use(NULL);
}

static NAMED void *map_pages(size_t bytes, int sharing)
{
	void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
	fill(pages, bytes);
	return pages;
}

static NAMED void lose_mapping(void)
{
	server_use(map_pages((size_t)64 * KIB, MAP_PRIVATE));
}

static NAMED void lose_shared_mapping(void)
{
	server_use(map_pages((size_t)64 * KIB, MAP_SHARED));
}

/* No probe sees a bare system call. */
static NAMED void lose_unseen(void)
{
	size_t bytes = (size_t)64 * KIB;
	long pages =
		syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	server_use(memset((void *)pages, 'u', bytes));
}

static void *return_at_once(void *unused)
{
	return NULL;
}

static NAMED void lose_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, return_at_once, NULL); /* leak: lose_thread */
}

static NAMED void lose_statement(void)
{
	static sqlite3 *database;
	sqlite3_stmt *statement;
	if (!database)
		sqlite3_open(":memory:", &database);
	sqlite3_prepare_v2(database, "SELECT 1, 2, 3", -1, &statement, NULL); /* leak: lose_statement */
	sqlite3_step(statement);
}

struct cache {
	size_t slots, bytes, next;
	int alike;
	void **entries;
};

static NAMED void cache_put(struct cache *cache)
{
	void **slot = &cache->entries[cache->next++ % cache->slots];
	free(*slot);
	*slot = malloc(cache->bytes);
	fill(*slot, cache->bytes);
	if (cache->alike)
		memset(*slot, 'c', cache->bytes);
}

/* A cache is full from the start. */
static void cache_turn(struct cache *cache, int entries)
{
	if (!cache->entries) {
		cache->entries = calloc(cache->slots, sizeof *cache->entries);
		entries = (int)cache->slots;
	}
	while (entries-- > 0)
		cache_put(cache);
}

/* At 2,000 entries a second, these last two seconds and a minute. */
static struct cache quick_cache = { 4000, RECORD_BYTES, .alike = 1 }, slow_cache = { 120000, RECORD_BYTES };

static void turn_caches(void)
{
	cache_turn(&quick_cache, 5);
	cache_turn(&slow_cache, 5);
}

static void lose_among_caches(void)
{
	turn_caches();
	lose_record();
}

/* As many entries a second as are lost, of the same size, and each outlives any sample. */
static NAMED void refresh_entry(void)
{
	static void *entries[100000];
	static size_t next;
	do {
		void **slot = &entries[next++ % (sizeof entries / sizeof *entries)],
		     *entry = malloc(RECORD_BYTES);
		fill(entry, RECORD_BYTES);
		free(*slot);
		*slot = entry;
	} while (next < sizeof entries / sizeof *entries);
}

static void lose_beside_twin(void)
{
	refresh_entry();
	lose_record();
}

static void idle(void)
{
}

static void collect_batch(void)
{
	static void *batch[3000];
	static size_t count;
	batch[count] = malloc(KIB);
	fill(batch[count++], KIB);
	if (count == sizeof batch / sizeof *batch)
		while (count > 0)
			free(batch[--count]);
}

static void warm_up(void)
{
	if (server_uptime() < 5)
		fill(malloc(KIB), KIB);
}

static void use_large_buffers(void)
{
	static struct cache buffers = { 20, (size_t)300 * KIB };
	pthread_t thread;
	cache_turn(&buffers, 1);
	munmap(map_pages(MIB / 4, MAP_PRIVATE), MIB / 4);
	pthread_create(&thread, NULL, return_at_once, NULL);
	pthread_join(thread, NULL);
}

static void lose_among_buffers(void)
{
	use_large_buffers();
	lose_mapping();
}

static const struct scenario SCENARIOS[] = {
	{ "token", lose_token, 2000 },
	{ "record", lose_record, 1000 },
	{ "error-path", lose_on_error, 10000 },
	{ "names", lose_name, 200 },
	{ "aligned", lose_aligned, 100 },
	{ "frame", lose_frame, 4 },
	{ "changing", keep_session, 500 },
	{ "array", append_history, 400 },
	{ "mapping", lose_among_buffers, 15 },
	{ "shared", lose_shared_mapping, 15 },
	{ "system-call", lose_unseen, 15 },
	{ "thread", lose_thread, 10 },
	{ "sqlite", lose_statement, 100 },
	{ "among-caches", lose_among_caches, 400 },
	{ "twin-cache", lose_beside_twin, 1000 },
	{ "log", append_log, 500 },
	{ "split", call_split_function, 1000 },
	{ "churn", idle, 0 },
	{ "caches", turn_caches, 400 },
	{ "sawtooth", collect_batch, 1000 },
	{ "warm-up", warm_up, 1000 },
	{ "buffers", use_large_buffers, 15 },
	{ NULL },
};

int main(int argc, char **argv)
{
	return server_main(argc, argv, SCENARIOS);
}
