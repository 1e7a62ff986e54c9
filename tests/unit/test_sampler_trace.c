/* The trace and its proof, on a made heap. */
#include "lib/base/alloc.h"
#include "samplers/trace/growing.h"
#include "samplers/trace/wording.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <math.h>

enum type { OBJECT, LIST, ORDER, TIMER, TEXT, SLAB };
static const char *const TYPE_NAMES[] = { "Object", "List", "Order", "Timer", "Text", "Slab" };
enum { SECONDS_APART = 100 };

struct made_object {
	enum type type;
	uint64_t bytes;
	struct managed_reference *items;
	size_t count, capacity;
};

/* An address is an index. The first object's references are the roots. */
static struct made_heap {
	struct made_object *items;
	size_t count, capacity;
	struct trace trace;
	struct places places;
	struct censuses traces;
	double resident_bytes, other_bytes;
} heap;

static uint64_t make(enum type type, uint64_t bytes)
{
	*ARRAY_PUSH(&heap) = (struct made_object){ type, bytes };
	return heap.count - 1;
}

static uint64_t refer(uint64_t from, enum reference_kind kind, const char *name, uint64_t to)
{
	struct made_object *object = &heap.items[from];
	uint32_t entry = (uint32_t)object->count;
	*ARRAY_PUSH(object) = (struct managed_reference){ to, (uintptr_t)name, entry, .kind = kind };
	return to;
}

static uint64_t variable(const char *name, enum type type)
{
	return refer(0, REFERENCE_ANCHOR, name, make(type, 64));
}

static uint64_t field(uint64_t from, const char *name, enum type type, uint64_t bytes)
{
	return refer(from, REFERENCE_FIELD, name, make(type, bytes));
}

static uint64_t entry(uint64_t from, enum type type, uint64_t bytes)
{
	return refer(from, REFERENCE_ENTRY, NULL, make(type, bytes));
}

/* Of 1,000 bytes each, on average. */
static void add_orders(uint64_t list, size_t count)
{
	while (count--)
		field(entry(list, ORDER, 100), "note", TEXT, 400 + hash_mix(heap.count) % 1001);
}

static int begin(void *state, struct page_cache *cache, struct error *why)
{
	return 0;
}

static bool inspect(void *state, struct managed_object *object)
{
	const struct made_object *made = &heap.items[object->address];
	*object = (struct managed_object){ object->address,
		                           0,
		                           made->type,
		                           made->type == ORDER || made->type == TIMER ? made->type : 0,
		                           made->bytes,
		                           made->type == LIST,
		                           .is_searchable = made->type == LIST };
	return true;
}

static void references(void *state, const struct managed_object *object, managed_visitor *visit,
                       void *context)
{
	for (size_t i = 0; i < heap.items[object->address].count; i++)
		visit(context, &heap.items[object->address].items[i]);
}

static void roots(void *state, managed_visitor *visit, void *context)
{
	references(state, &(struct managed_object){ 0 }, visit, context);
}

static struct managed_type describe(void *state, uint32_t type)
{
	return (struct managed_type){ xstrdup(TYPE_NAMES[type]) };
}

static struct managed_name name(void *state, uint64_t handle)
{
	return (struct managed_name){ xstrdup((const char *)(uintptr_t)handle) };
}

static size_t records(void *state)
{
	return 0;
}

static void forget(void *state, size_t count)
{
}

static bool may_search(void *state)
{
	return true;
}

static const struct object_model MODEL = { true,
	                                   .begin = begin,
	                                   roots,
	                                   inspect,
	                                   references,
	                                   NULL,
	                                   describe,
	                                   name,
	                                   .records = records,
	                                   .forget = forget,
	                                   .may_search = may_search };

static int set_up(void **state)
{
	heap = (struct made_heap){ .trace = { &MODEL } };
	make(OBJECT, 0);
	return 0;
}

static int tear_down(void **state)
{
	for (size_t i = 0; i < heap.count; i++)
		free(heap.items[i].items);
	free(heap.items);
	places_free(&heap.places);
	trace_free(&heap.trace);
	history_free(&(struct history){ .traces = heap.traces });
	return 0;
}

/* Gives the live bytes. */
static double take_trace(void)
{
	places_free(&heap.places);
	assert_int_equal(trace_run(&heap.trace, FULL_DETAIL, &(struct error){ 0 }), 0);
	assert_false(heap.trace.is_truncated);
	struct census census = places_count(&heap.places, &heap.trace);
	census.time_s = (double)heap.traces.count * SECONDS_APART;
	census_at(&census, KEY_HEAP)->bytes = heap.resident_bytes;
	census_at(&census, KEY_PRIVATE)->bytes = heap.resident_bytes + heap.other_bytes;
	censuses_add(&heap.traces, census, 100);
	return census_bytes(&census, KEY_USED);
}

/* `holder` is NULL if none may be named. */
static void assert_holder(const char *holder, double bytes_each_time)
{
	struct growing_places found =
		growing_find(&heap.places, &heap.traces, bytes_each_time / SECONDS_APART);
	assert_int_equal(found.count, holder != NULL);
	if (holder) {
		SCOPED char *text = place_text(&heap.places, found.items->holder);
		assert_string_equal(text, holder);
		assert_float_equal(found.bytes_per_second * SECONDS_APART, bytes_each_time,
		                   bytes_each_time / 2);
	}
	free(found.items);
}

static void a_large_collection_is_measured_by_a_few_of_its_entries(void **state)
{
	add_orders(variable("catalogue", LIST), 300000);
	assert_float_equal(take_trace(), 300e6, 15e6);
	assert_in_range(heap.trace.count, 500, 2500);
}

static void a_leak_is_named_beside_a_cache_a_hundred_times_its_size(void **state)
{
	uint64_t app = variable("app", OBJECT), cache = field(app, "cache", LIST, 64);
	uint64_t seen = field(field(app, "audit", OBJECT, 64), "seen", LIST, 64);
	add_orders(cache, 200000);
	for (int i = 0; i < FEWEST_TRACES; i++) {
		assert_holder(NULL, 1e6);
		add_orders(seen, 1000);
		for (size_t k = 0; k < heap.items[cache].count; k++)
			heap.items[heap.items[cache].items[k].address + 1].bytes =
				400 + hash_mix(k + heap.count) % 1001;
		take_trace();
	}
	assert_holder("app → audit.seen (List)", 1e6);
}

static void a_queue_that_wanders_is_not_named(void **state)
{
	const size_t lengths[] = { 1000, 9000, 2000, 3000, 8000, 2500, 6000, 7000 };
	uint64_t queue = variable("queue", LIST);
	add_orders(queue, 9000);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		heap.items[queue].count = lengths[i];
		take_trace();
		assert_holder(NULL, 1e6);
	}
}

static void what_only_changes_hands_is_not_named(void **state)
{
	uint64_t waiting = variable("waiting", LIST), done = variable("done", LIST);
	add_orders(waiting, 5000);
	for (int i = 0; i < 4; i++) {
		for (int k = 0; k < 1000; k++)
			refer(done, REFERENCE_ENTRY, NULL,
			      heap.items[waiting].items[--heap.items[waiting].count].address);
		take_trace();
	}
	assert_holder(NULL, 1e6);
}

static void growth_that_is_spread_over_many_lists_is_put_down_to_them(void **state)
{
	uint64_t users = variable("users", LIST), first = heap.count;
	for (int i = 0; i < 5000; i++)
		field(entry(users, OBJECT, 64), "history", LIST, 64);
	for (int i = 0; i < FEWEST_TRACES; i++) {
		for (uint64_t k = 0; k < 5000; k++)
			add_orders(first + 2 * k + 1, 1);
		take_trace();
	}
	assert_holder("users[*].history (List)", 5e6);
}

static void one_growing_entry_among_thousands_is_found(void **state)
{
	uint64_t topics = variable("topics", LIST), busy = heap.count + 4321;
	for (int i = 0; i < 20000; i++)
		entry(topics, LIST, 64);
	for (int i = 0; i < FEWEST_TRACES; i++) {
		add_orders(busy, 5000);
		heap.items[busy].bytes += 5000 * sizeof(void *);
		take_trace();
	}
	assert_holder("topics[*] (List)", 5e6);
}

static void so_is_a_list_within_one_entry(void **state)
{
	uint64_t clients = variable("clients", LIST), outbox = heap.count + 2 * (uint64_t)1234 + 1;
	for (int i = 0; i < 2000; i++)
		field(entry(clients, OBJECT, 64), "outbox", LIST, 64);
	for (int i = 0; i < FEWEST_TRACES; i++) {
		add_orders(outbox, 1000);
		heap.items[outbox].bytes += 1000 * sizeof(void *);
		take_trace();
	}
	assert_holder("clients[*].outbox (List)", 1e6);
}

static void a_search_finds_a_list_deep_in_one_of_very_many_entries(void **state)
{
	uint64_t clients = variable("clients", LIST), outbox = heap.count + 3 * (uint64_t)123456 + 2;
	for (int i = 0; i < 200000; i++)
		field(field(entry(clients, OBJECT, 64), "link", OBJECT, 64), "outbox", LIST, 64);
	for (int i = 0; i < 2 * FEWEST_TRACES; i++) {
		if (i == FEWEST_TRACES) {
			assert_true(heap.trace.has_unsearched && growing_is_unseen(&heap.traces, 1e4));
			history_free(&(struct history){ .traces = heap.traces });
			heap.traces = (struct censuses){ 0 };
			heap.trace.searches = true;
		}
		add_orders(outbox, 1000);
		heap.items[outbox].bytes += 1000 * sizeof(void *);
		take_trace();
	}
	assert_false(heap.trace.has_unsearched || growing_is_unseen(&heap.traces, 1e4));
	assert_holder("clients[*].link.outbox (List)", 1e6);
}

static void what_a_member_holds_twice_or_shares_with_the_next_counts_once(void **state)
{
	uint64_t last = variable("listeners", TIMER), frame = 0;
	for (int i = 0; i < 30000; i++) {
		last = field(last, "next", TIMER, 100);
		refer(last, REFERENCE_FIELD, "listener", field(last, "callback", TEXT, 600));
		frame = i % 3 ? frame : make(SLAB, 900);
		refer(last, REFERENCE_FIELD, "frame", frame);
	}
	assert_float_equal(take_trace(), 30e6, 3e6);
}

static void a_linked_list_is_one_step(void **state)
{
	uint64_t last = field(variable("timers", OBJECT), "first", TIMER, 100);
	for (int i = 0; i < FEWEST_TRACES; i++) {
		for (int k = 0; k < 20000; k++) {
			uint64_t next = field(last, "next", TIMER, 100);
			refer(next, REFERENCE_FIELD, "previous", last);
			field(last = next, "argument", TEXT, 400);
		}
		take_trace();
	}
	assert_holder("timers → first (linked Timer)", 10e6);
}

static void a_list_that_is_too_long_to_follow_hides_no_other_leak(void **state)
{
	uint64_t last = variable("archive", TIMER), seen = variable("seen", LIST);
	for (int i = 0; i < 600000; i++)
		last = field(last, "next", TIMER, 100);
	for (int i = 0; i < FEWEST_TRACES; i++)
		add_orders(seen, 1000), take_trace();
	assert_true(heap.trace.has_unfinished_list);
	assert_holder("seen (List)", 1e6);
}

static void entries_that_point_to_each_other_count_once(void **state)
{
	uint64_t cache = variable("cache", LIST), last = entry(cache, ORDER, 100);
	for (int i = 1; i < 100000; i++)
		last = refer(last, REFERENCE_FIELD, "next", entry(cache, ORDER, 100));
	assert_float_equal(take_trace(), 10e6, 0.5e6);
}

static void what_entries_share_counts_once(void **state)
{
	uint64_t list = variable("chunks", LIST), everyone = make(SLAB, 1000000), slab = 0;
	for (int i = 0; i < 200000; i++) {
		uint64_t chunk = entry(list, ORDER, 100);
		slab = i % 8 ? slab : make(SLAB, 800);
		refer(chunk, REFERENCE_HIDDEN, NULL, slab);
		refer(chunk, REFERENCE_FIELD, "settings", everyone);
	}
	assert_float_equal(take_trace(), 41e6, 8e6);
}

static void a_path_starts_at_the_nearest_variable(void **state)
{
	uint64_t timer = variable("timer", OBJECT), bus = field(timer, "owner", OBJECT, 64),
		 listeners = field(bus, "listeners", LIST, 64);
	refer(field(field(timer, "callback", OBJECT, 64), "scope", OBJECT, 64), REFERENCE_ANCHOR, "bus", bus);
	for (int i = 0; i < FEWEST_TRACES; i++)
		add_orders(listeners, 1000), take_trace();
	assert_holder("bus → listeners (List)", 1e6);
}

static void a_rise_is_garbage_only_while_nothing_else_grows_and_it_is_bounded(void **state)
{
	uint64_t catalogue = variable("catalogue", LIST);
	add_orders(catalogue, 100000);
	heap.resident_bytes = 120e6;
	for (int i = 0; i < FEWEST_TRACES; i++) {
		assert_false(growing_is_garbage(&heap.traces, 1e5, false));
		heap.resident_bytes += 1e7, take_trace();
	}
	assert_true(growing_is_garbage(&heap.traces, 1e5, false));
	heap.other_bytes = 3e7, take_trace();
	assert_false(growing_is_garbage(&heap.traces, 1e5, false));
	heap.other_bytes = 0, heap.resident_bytes = 1e9, take_trace();
	assert_false(growing_is_garbage(&heap.traces, 1e5, false));
	heap.resident_bytes = 2e8, add_orders(catalogue, 30000), take_trace();
	assert_false(growing_is_garbage(&heap.traces, 1e5, false));
}

/* A list in the test's own memory. Its head and its members are on different pages. */
enum { MEMBERS = 100 };
static struct {
	uint64_t head, gap[1 << 13], members[MEMBERS];
} live;

static void live_roots(void *state, managed_visitor *visit, void *context)
{
	visit(context, &(struct managed_reference){ (uintptr_t)&live.members[0] });
	visit(context, &(struct managed_reference){ (uintptr_t)&live.head });
}

static bool live_inspect(void *state, struct managed_object *object)
{
	return true;
}

/* The program makes the list while the trace is off the CPU, just after it has copied the members' page. */
static void live_references(void *state, const struct managed_object *object, managed_visitor *visit,
                            void *context)
{
	struct managed_reference next = { 0 };
	assert_true(page_cache_read(&heap.trace.cache, object->address, &next.address, sizeof next.address));
	visit(context, &next);
	if (live.head)
		return;
	for (size_t i = 1; i < MEMBERS; i++)
		live.members[i] = (uintptr_t)&live.members[i - 1];
	live.head = (uintptr_t)&live.members[MEMBERS - 1];
	usleep(2000);
}

static void a_list_is_not_read_from_a_copy_that_is_older_than_its_head(void **state)
{
	static const struct object_model model = {
		.begin = begin, live_roots, live_inspect, live_references
	};
	struct target_process self = { .thread = getpid(),
		                       .pagemap_fd = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC),
		                       .memory_fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC) };
	memset(&live, 0, sizeof live);
	heap.trace = (struct trace){ &model, NULL, { &self } };
	assert_int_equal(trace_run(&heap.trace, FULL_DETAIL, &(struct error){ 0 }), 0);
	assert_int_equal(heap.trace.count, 1 + MEMBERS);
	close(self.pagemap_fd), close(self.memory_fd);
}

static void live_objects_that_creep_up_leave_no_excuse(void **state)
{
	uint64_t modules = variable("modules", LIST);
	for (int i = 0; i < FEWEST_TRACES; i++)
		heap.resident_bytes += 1e7, add_orders(modules, 150), take_trace();
	assert_false(growing_is_garbage(&heap.traces, 1e5, false));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_large_collection_is_measured_by_a_few_of_its_entries),
		TEST(a_leak_is_named_beside_a_cache_a_hundred_times_its_size),
		TEST(a_queue_that_wanders_is_not_named),
		TEST(what_only_changes_hands_is_not_named),
		TEST(growth_that_is_spread_over_many_lists_is_put_down_to_them),
		TEST(one_growing_entry_among_thousands_is_found),
		TEST(so_is_a_list_within_one_entry),
		TEST(a_search_finds_a_list_deep_in_one_of_very_many_entries),
		TEST(what_a_member_holds_twice_or_shares_with_the_next_counts_once),
		TEST(a_linked_list_is_one_step),
		TEST(a_list_that_is_too_long_to_follow_hides_no_other_leak),
		TEST(a_list_is_not_read_from_a_copy_that_is_older_than_its_head),
		TEST(entries_that_point_to_each_other_count_once),
		TEST(what_entries_share_counts_once),
		TEST(a_path_starts_at_the_nearest_variable),
		TEST(live_objects_that_creep_up_leave_no_excuse),
		TEST(a_rise_is_garbage_only_while_nothing_else_grows_and_it_is_bounded),
	};
	return cmocka_run_group_tests_name("sampler_trace", tests, NULL, NULL);
}
