// A large cache that turns over, in several threads, beside a small leak of blocks of the same sizes.
// Usage: service LEAK CACHE_BYTES LEAKED_BYTES_PER_SECOND
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <unistd.h>
#include <unordered_map>
#include <vector>

struct Entry {
	Entry *left = nullptr, *right = nullptr;
	unsigned long key;
	std::string text;
};

struct Ticket {
	virtual ~Ticket() = default;
	std::string text;
};

struct Link {
	Link *next;
	Entry *entry;
};

// The leak lies behind two other objects.
struct Registry {
	std::unordered_map<unsigned long, std::unique_ptr<Entry>> by_key;
	Entry *newest = nullptr;
	Link *links = nullptr;
};

struct Application {
	char name[100];
	std::unique_ptr<Registry> registry = std::make_unique<Registry>();
};

enum {
	THREADS = 3,
	TICKS_PER_SECOND = 20,
	TURNS_PER_TICK = 30,
	ENTRY_BYTES = 200,
	BURST_TICKS = 25,
	DOCUMENT_PARTS = 9
};

std::vector<std::unique_ptr<Entry>> cache[THREADS];
std::map<unsigned long, std::shared_ptr<Ticket>> tickets;
std::vector<std::unique_ptr<Entry>> journal;
std::deque<std::unique_ptr<Entry>> backlog;
Entry *chain, *tree;
Application *application;
static thread_local std::mt19937_64 random_number{ std::random_device()() };

static Entry *new_entry()
{
	auto *entry = new Entry;
	entry->key = random_number();
	entry->text.assign(20 + entry->key % 200, 'e');
	return entry;
}

static void insert(Entry **place, Entry *entry)
{
	while (*place)
		place = entry->key < (*place)->key ? &(*place)->left : &(*place)->right;
	*place = entry;
}

static void push(Entry **head, Entry *entry)
{
	entry->left = *head;
	*head = entry;
}

// As in a parsed document, every part points to the whole and to its neighbours.
static void lose_document()
{
	auto *document = new_entry();
	for (int i = 0; i < DOCUMENT_PARTS; i++) {
		push(&document->left, new_entry());
		document->left->right = document;
	}
	__asm__ volatile("" : : "r"(document) : "memory");
}

__attribute__((noinline)) void on_request(const std::string &leak,
                                          std::vector<std::unique_ptr<Entry>> &own_cache)
{
	if (leak == "map") {
		auto &ticket = tickets[random_number()] = std::make_shared<Ticket>();
		ticket->text.assign(20 + random_number() % 80, 't');
	} else if (leak == "vector" || leak == "bursts") {
		journal.emplace_back(new_entry());
	} else if (leak == "deque") {
		backlog.emplace_back(new_entry());
	} else if (leak == "list") {
		push(&chain, new_entry());
	} else if (leak == "tree") {
		insert(&tree, new_entry());
	} else if (leak == "hash") {
		application->registry->by_key[random_number()].reset(new_entry());
	} else if (leak == "inner-list") {
		push(&application->registry->newest, new_entry());
	} else if (leak == "stale-words") {
		Link *link = new Link{ application->registry->links, new_entry() };
		application->registry->links = link;
		// As where a freed array of pointers shows through the unused bytes of a new block.
		if (random_number() % 2000 == 0)
			own_cache[random_number() % own_cache.size()]->right =
				reinterpret_cast<Entry *>(link);
	} else if (leak == "stale-tails") {
		Link *link = new Link{ application->registry->links, new_entry() };
		application->registry->links = link;
		// The same in a block that has the size of a link, where it passes for one.
		if (random_number() % 20 == 0) {
			std::string text(23, 'e');
			// The terminator is the pointer's last byte.
			text.replace(16, 7, reinterpret_cast<const char *>(&link), 7);
			own_cache[random_number() % own_cache.size()]->text.swap(text);
		}
	} else if (leak == "lost-documents") {
		if (random_number() % (DOCUMENT_PARTS + 1) == 0)
			lose_document();
	} else if (leak == "lost") {
		__asm__ volatile("" : : "r"(new_entry()) : "memory");
	}
}

// Ever larger requests free all that they take, but for the last row, which keeps the heap from shrinking.
static void fragment(size_t bytes)
{
	static size_t count;
	static void *kept;
	std::vector<void *> rows(bytes * ++count / 1000 + 1);
	for (void *&row : rows)
		row = memset(malloc(1000), 1, 1000);
	std::swap(kept, *std::max_element(rows.begin(), rows.end(), std::less<void *>()));
	__asm__ volatile("" : : "r"(rows.data()), "r"(kept) : "memory");
	for (void *row : rows)
		free(row);
}

__attribute__((noinline)) void refresh(std::unique_ptr<Entry> &slot)
{
	slot.reset(new_entry());
}

static void serve(int thread, const std::string &leak, size_t cache_bytes, double bytes_per_second)
{
	static std::mutex lock;
	static std::atomic<int> filled;
	auto &entries = cache[thread];
	entries.resize(cache_bytes / THREADS / ENTRY_BYTES);
	for (auto &slot : entries)
		refresh(slot);
	if (++filled == THREADS && (puts("ready") < 0 || fflush(stdout) < 0))
		abort();
	auto next = std::chrono::steady_clock::now();
	double owed = 0;
	for (long tick = 0;; tick++) {
		std::this_thread::sleep_until(next += std::chrono::milliseconds(1000 / TICKS_PER_SECOND));
		for (int i = 0; i < TURNS_PER_TICK; i++)
			refresh(entries[random_number() % entries.size()]);
		std::lock_guard<std::mutex> guard(lock);
		owed += bytes_per_second / THREADS / TICKS_PER_SECOND / ENTRY_BYTES;
		if (leak == "fragments" && thread == 0 && tick % (TICKS_PER_SECOND / 2) == 0)
			fragment(size_t(bytes_per_second / 2));
		for (; owed >= 1 && (leak != "bursts" || tick % BURST_TICKS == 0); owed--)
			on_request(leak, entries);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;
	alarm(3600);
	application = new Application;
	if (!strcmp(argv[1], "emptied"))
		fragment(20000000);
	for (int thread = 1; thread < THREADS; thread++)
		std::thread(serve, thread, argv[1], strtoul(argv[2], nullptr, 10), strtod(argv[3], nullptr))
			.detach();
	serve(0, argv[1], strtoul(argv[2], nullptr, 10), strtod(argv[3], nullptr));
}
