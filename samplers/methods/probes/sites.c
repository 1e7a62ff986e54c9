#include "samplers/methods/probes/sites.h"

#include "lib/base/alloc.h"
#include "samplers/hash_table.h"
#include "samplers/timing.h"

/* A probe gives the target a copy of its page. Without multi-links, each takes 0.1 s to close. */
enum { MAX_ATTACHED = 512, MAX_ATTACHED_SINGLY = 32 };
/* A probe is out of place if it takes this share of all hits, and so few of them end a call. */
static const double STRAY_SHARE = 0.2, HITS_PER_RETURN = 16, MIN_STRAY_HITS = 1000;

enum site_state { UNPLACED, PLACED, PLACED_EARLY, DROPPED };

struct return_site {
	uint64_t address;
	double unseen_until_s;
	struct probe probe;
	enum site_state state;
	unsigned last_turn;
	double surviving_bytes;
};

struct site_list {
	struct return_site **items;
	size_t count, capacity;
};

void return_sites_open(struct return_sites *sites, struct code code, const struct program *program,
                       struct blocks *blocks, double origin_s)
{
	*sites = (struct return_sites){ .code = code,
		                        .program = program,
		                        .blocks = blocks,
		                        .origin_s = origin_s,
		                        .first_reported = program->state->return_site_count };
}

static size_t room(const struct return_sites *sites)
{
	return (sites->program->multi ? MAX_ATTACHED : MAX_ATTACHED_SINGLY) - sites->attached;
}

static bool is_placed(const struct return_site *site)
{
	return site->state == PLACED || site->state == PLACED_EARLY;
}

static bool place(struct return_sites *sites, struct return_site *site, enum site_state wanted)
{
	if (!code_probe_return_site(&sites->code, site->address, wanted == PLACED_EARLY, &site->probe))
		return false;
	site->probe.cookie.index = MAX_ENTRIES + (site - sites->items);
	site->state = wanted;
	return true;
}

static void learn(struct return_sites *sites)
{
	const volatile __u64 *reported = sites->program->state->return_sites;
	for (size_t i = sites->first_reported + sites->count; i < MAX_RETURN_SITES && reported[i]; i++)
		*ARRAY_PUSH(sites) = (struct return_site){ reported[i], sites->learned_s };
	sites->learned_s = monotonic_s() - sites->origin_s;
}

/* A caller's instruction may be one that the kernel refuses. That costs its stacks, not the route. */
static void attach(struct return_sites *sites, struct links *links, const struct site_list *choice)
{
	size_t count = choice->count < room(sites) ? choice->count : room(sites);
	SCOPED struct probe *probes = xcalloc(count + 1, sizeof *probes);
	for (size_t i = 0; i < count; i++)
		probes[i] = choice->items[i]->probe;
	links_attach(links, sites->program, sites->code.target->thread, probes, count, &(struct error){ 0 });
	double now_s = monotonic_s() - sites->origin_s;
	for (size_t i = 0; i < count; i++) {
		struct return_site *site = choice->items[i];
		if (!site->last_turn && now_s - site->unseen_until_s > STALL_S)
			*ARRAY_PUSH(&sites->blocks->late_probes) =
				(struct late_probe){ site->address, site->unseen_until_s, now_s };
		site->last_turn = sites->turn;
		if (probes[i].is_refused)
			site->state = DROPPED;
	}
	sites->attached += count;
	sites->some_wait |= count < choice->count;
}

static void weigh(struct return_sites *sites)
{
	const struct blocks *blocks = sites->blocks;
	struct hash_table by_address = { 0 };
	for (size_t i = 0; i < sites->count; i++) {
		sites->items[i].surviving_bytes = 0;
		*hash_table_at(&by_address, sites->items[i].address) = (uint32_t)i;
	}
	for (const struct block *block = blocks->items; block < blocks->items + blocks->count; block++) {
		if (!block->address)
			continue;
		/* A stack's addresses lie within its calls. */
		uint32_t index =
			*hash_table_at(&by_address, blocks->histories.items[block->stack].callers[0] + 1);
		if (index != NO_INDEX)
			sites->items[index].surviving_bytes += block->weight * (double)block->bytes;
	}
	hash_table_free(&by_address);
}

static int most_surviving_first(const void *a, const void *b)
{
	double left = (*(struct return_site *const *)a)->surviving_bytes;
	double right = (*(struct return_site *const *)b)->surviving_bytes;
	return (left < right) - (left > right);
}

static int longest_waiting_first(const void *a, const void *b)
{
	unsigned left = (*(struct return_site *const *)a)->last_turn;
	unsigned right = (*(struct return_site *const *)b)->last_turn;
	return (left > right) - (left < right);
}

static void rank(struct site_list *choice, size_t most_kept)
{
	size_t kept = 0;
	qsort(choice->items, choice->count, sizeof(struct return_site *), most_surviving_first);
	while (kept < most_kept && choice->items[kept]->surviving_bytes > 0)
		kept++;
	qsort(choice->items + kept, choice->count - kept, sizeof(struct return_site *),
	      longest_waiting_first);
}

void return_sites_attach(struct return_sites *sites, struct links *links)
{
	struct site_list choice = { 0 };
	sites->turn++;
	sites->attached = 0;
	sites->some_wait = false;
	learn(sites);
	for (struct return_site *site = sites->items; site < sites->items + sites->count; site++)
		if (is_placed(site) || (site->state == UNPLACED && place(sites, site, PLACED)))
			*ARRAY_PUSH(&choice) = site;
	if (choice.count > room(sites)) {
		weigh(sites);
		rank(&choice, room(sites) / 2);
	}
	attach(sites, links, &choice);
	free(choice.items);
}

void return_sites_attach_new(struct return_sites *sites, struct links *links)
{
	struct site_list choice = { 0 };
	/* A caller that was in no known file may be in a library that was just loaded. */
	size_t first = sites->modules_seen == sites->code.modules->count ? sites->count : 0;
	sites->modules_seen = sites->code.modules->count;
	learn(sites);
	for (struct return_site *site = sites->items + first; site < sites->items + sites->count; site++)
		if (site->state == UNPLACED && place(sites, site, PLACED))
			*ARRAY_PUSH(&choice) = site;
	attach(sites, links, &choice);
	free(choice.items);
}

void return_sites_review(struct return_sites *sites)
{
	const volatile struct probe_hits *hits = sites->program->state->hits;
	double total = 0;
	for (size_t i = 0; i < MAX_ENTRIES + sites->count; i++)
		total += hits[i].all;
	for (size_t i = 0; i < sites->count; i++) {
		struct return_site *site = &sites->items[i];
		double all = hits[MAX_ENTRIES + i].all, returns = hits[MAX_ENTRIES + i].returns;
		if (all < MIN_STRAY_HITS || all < STRAY_SHARE * total || all < HITS_PER_RETURN * returns)
			continue;
		uint64_t offset = site->probe.offset;
		if (!place(sites, site, PLACED_EARLY) || site->probe.offset == offset)
			site->state = DROPPED;
	}
}

unsigned return_sites_unprobed(const struct return_sites *sites)
{
	unsigned count = 0;
	for (size_t i = 0; i < sites->count; i++)
		count += !sites->items[i].last_turn || sites->items[i].state == DROPPED;
	return count;
}

void return_sites_close(struct return_sites *sites)
{
	free(sites->items);
}
