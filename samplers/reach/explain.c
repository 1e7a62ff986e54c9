#include "samplers/reach/explain.h"

#include "lib/base/alloc.h"
#include "lib/base/units.h"
#include "lib/render/json.h"
#include "samplers/reach/contents.h"
#include "samplers/reach/owners.h"
#include "samplers/reach/path.h"
#include "samplers/timing.h"

#include <math.h>

#define NO_HOLDER UINT32_MAX
enum { MAX_EXAMPLES = 1024, LARGE_BYTES = 16 << 10 };
static const double MIN_EXPLAINED_SHARE = 0.2; /* of the finding's growth */
static const double MAJORITY = 0.6;

struct inquiry {
	struct reach *reach;
	unsigned first_class, last_class;
	bool in_blocks; /* or else pages grow, which may be those of a few large blocks */
	uint32_t holder;
	bool whole_family;
};

struct candidate {
	double growth, new_blocks; /* the first in blocks or in bytes, as the inquiry is */
	double votes;
};

static bool is_asked(const struct inquiry *inquiry, unsigned class)
{
	return class >= inquiry->first_class && class <= inquiry->last_class;
}

static uint32_t family_of(const struct inquiry *inquiry, uint32_t holder)
{
	return inquiry->reach->holders.items[holder].family;
}

static bool is_chosen(const struct inquiry *inquiry, uint32_t holder)
{
	return (inquiry->whole_family ? family_of(inquiry, holder) : holder) == inquiry->holder;
}

/* Blocks that only changed hands between the snapshots are no growth. */
static double gain(const struct inquiry *inquiry, const struct candidate *candidate)
{
	return inquiry->in_blocks ? fmin(candidate->growth, candidate->new_blocks) : candidate->growth;
}

/* By holder, or by family. The caller frees them. */
static struct candidate *list_candidates(const struct inquiry *inquiry, bool by_family)
{
	const struct holders *holders = &inquiry->reach->holders;
	struct candidate *candidates = xcalloc(holders->count, sizeof *candidates);
	for (size_t i = 0; i < holders->holdings.count; i++) {
		const struct holding *holding = &holders->holdings.items[i];
		struct candidate *candidate =
			&candidates[by_family ? family_of(inquiry, holding->holder) : holding->holder];
		if (!is_asked(inquiry, holding->size_class))
			continue;
		candidate->growth += inquiry->in_blocks
		                             ? holding->held[AFTER].blocks - holding->held[BEFORE].blocks
		                             : holding->held[AFTER].bytes - holding->held[BEFORE].bytes;
		candidate->new_blocks += holding->new_blocks;
	}
	return candidates;
}

/* Two leaks may have one size. The blocks that a stack was seen to allocate tell which is its own. */
static void count_votes(const struct inquiry *inquiry, const struct blocks *blocks, uint32_t stack,
                        struct candidate *families, struct candidate *holders)
{
	const struct graph *graph = &inquiry->reach->graph;
	for (const struct block *block = blocks->items; block && block < blocks->items + blocks->count;
	     block++) {
		uint32_t index = block->stack == stack ? graph_find(graph, block->address) : NO_NODE;
		if (index == NO_NODE || graph->nodes.items[index].fate == FATE_FREE)
			continue;
		holders[graph->holder[index]].votes++;
		families[family_of(inquiry, graph->holder[index])].votes++;
	}
}

/* Within a family, unless that is NO_HOLDER. */
static uint32_t best_candidate(const struct inquiry *inquiry, const struct candidate *candidates,
                               uint32_t family, double least_gain)
{
	uint32_t best = NO_HOLDER;
	for (uint32_t i = 0; i < inquiry->reach->holders.count; i++) {
		const struct candidate *candidate = &candidates[i];
		if (gain(inquiry, candidate) < least_gain ||
		    (family != NO_HOLDER && family_of(inquiry, i) != family))
			continue;
		if (best == NO_HOLDER || candidate->votes > candidates[best].votes ||
		    (candidate->votes == candidates[best].votes &&
		     gain(inquiry, candidate) > gain(inquiry, &candidates[best])))
			best = i;
	}
	return best;
}

static bool choose_holder(struct inquiry *inquiry, const struct evidence *evidence,
                          const struct suspect *suspect, const struct pool *pool)
{
	double window_s = inquiry->reach->time_s[AFTER] - inquiry->reach->time_s[BEFORE];
	double expected = fmin(suspect->bytes_per_second, pool->bytes_per_second) * window_s *
	                  (inquiry->in_blocks ? pool->blocks_per_second / pool->bytes_per_second : 1);
	double least = fmax(MIN_EXPLAINED_SHARE * expected, 1);
	SCOPED struct candidate *families = list_candidates(inquiry, true);
	SCOPED struct candidate *holders = list_candidates(inquiry, false);
	if (suspect->basis == BASIS_ALLOCATED)
		count_votes(inquiry, &evidence->blocks, suspect->stack, families, holders);
	uint32_t family = best_candidate(inquiry, families, NO_HOLDER, least);
	if (family == NO_HOLDER)
		return false;
	double family_gain = gain(inquiry, &families[family]);
	uint32_t member = best_candidate(inquiry, holders, family, MAJORITY * fmin(family_gain, expected));
	inquiry->whole_family = member == NO_HOLDER;
	inquiry->holder = inquiry->whole_family ? family : member;
	return true;
}

static bool is_member(const struct inquiry *inquiry, uint32_t index)
{
	const struct graph *graph = &inquiry->reach->graph;
	const struct node *node = &graph->nodes.items[index];
	return node->fate != FATE_FREE && is_chosen(inquiry, graph->holder[index]) &&
	       is_asked(inquiry, size_class(node_bytes(node)));
}

/* Some of the growing blocks, drawn evenly and in no order. Where pages grow, it is the largest block. */
static size_t pick_examples(const struct inquiry *inquiry, uint32_t examples[MAX_EXAMPLES])
{
	const struct nodes *nodes = &inquiry->reach->graph.nodes;
	size_t seen = 0;
	for (uint32_t i = 0; i < nodes->count; i++) {
		if (!is_member(inquiry, i))
			continue;
		if (!inquiry->in_blocks) {
			if (!seen || nodes->items[i].granules > nodes->items[examples[0]].granules)
				examples[0] = i;
			seen = 1;
		} else if (reach_is_new(inquiry->reach, &nodes->items[i])) {
			size_t place = hash_word(0, i) % (seen + 1);
			if (seen < MAX_EXAMPLES)
				examples[seen] = place < seen ? examples[place] : i;
			if (place < MAX_EXAMPLES)
				examples[place] = i;
			seen++;
		}
	}
	return seen < MAX_EXAMPLES ? seen : MAX_EXAMPLES;
}

static void set_amount(json_t *object, const char *name, struct amount amount)
{
	SCOPED char *bytes = xasprintf("%s_bytes", name);
	SCOPED char *blocks = xasprintf("%s_blocks", name);
	json_object_set_new(object, bytes, json_integer(llround(amount.bytes)));
	json_object_set_new(object, blocks, json_integer(llround(amount.blocks)));
}

static void set_holdings(json_t *object, const struct inquiry *inquiry, bool asked_only, const char *name)
{
	const struct holders *holders = &inquiry->reach->holders;
	struct amount held = { 0 }, growth = { 0 };
	for (size_t i = 0; i < holders->holdings.count; i++) {
		const struct holding *holding = &holders->holdings.items[i];
		if (!is_chosen(inquiry, holding->holder) ||
		    (asked_only && !is_asked(inquiry, holding->size_class)))
			continue;
		held.bytes += holding->held[AFTER].bytes;
		held.blocks += holding->held[AFTER].blocks;
		growth.bytes += holding->held[AFTER].bytes - holding->held[BEFORE].bytes;
		growth.blocks += holding->held[AFTER].blocks - holding->held[BEFORE].blocks;
	}
	SCOPED char *growth_name = xasprintf("%s_growth", name);
	set_amount(object, name, held);
	set_amount(object, growth_name, growth);
}

static json_t *describe_holder(const struct inquiry *inquiry, uint32_t holder, bool whole_family)
{
	const struct reach *reach = inquiry->reach;
	SCOPED char *text =
		holders_describe(&reach->holders, holder, whole_family, reach->target, reach->layout);
	return json_text(text);
}

static json_t *describe_retention(const struct inquiry *inquiry, enum fate fate, const uint32_t *examples,
                                  size_t count)
{
	struct reach *reach = inquiry->reach;
	struct sharing sharing = { 0, NOBODY };
	if (fate == FATE_HELD)
		sharing = owners_sharing(&reach->graph, &reach->holders, family_of(inquiry, inquiry->holder));
	json_t *out = json_pack(
		"{so so sI so}", "root",
		fate == FATE_LOST ? json_null()
				  : describe_holder(inquiry, inquiry->holder, inquiry->whole_family),
		"path", fate == FATE_HELD ? path_describe(reach, examples, count) : json_array(),
		"shared_bytes", (json_int_t)sharing.bytes, "shared_with",
		sharing.rival == NOBODY ? json_null() : describe_holder(inquiry, sharing.rival, false));
	json_object_set_new(out, "root_module", json_text(holders_module(&reach->holders, inquiry->holder)));
	set_holdings(out, inquiry, true, "shallow");
	set_holdings(out, inquiry, false, "retained");
	return out;
}

static json_t *join_path(const json_t *retention)
{
	SCOPED_BUFFER text = { 0 };
	size_t index;
	const json_t *step;
	buffer_puts(&text, json_text_at(retention, "root", ""));
	json_array_foreach(json_object_get(retention, "path"), index, step)
		buffer_printf(&text, " → %s", json_string_value(step));
	return json_text(text.data);
}

/* FATE_UNSURE unless most agree. A block that was lost a moment ago is among those that seem at work. */
static enum fate common_fate(const struct graph *graph, const uint32_t *examples, size_t count)
{
	size_t by_fate[FATE_COUNT] = { 0 };
	for (size_t i = 0; i < count; i++)
		by_fate[graph->nodes.items[examples[i]].fate]++;
	for (enum fate fate = 0; fate < FATE_COUNT; fate++)
		if ((double)by_fate[fate] > MAJORITY * (double)count)
			return fate;
	return FATE_UNSURE;
}

void explain_finding(json_t *finding, struct reach *reach, const struct evidence *evidence,
                     const struct suspect *suspect, const struct pool *pool)
{
	struct inquiry inquiry = { reach, pool->of_blocks ? pool->first_class : size_class(LARGE_BYTES),
		                   pool->of_blocks ? pool->last_class : SIZE_CLASSES - 1, pool->of_blocks };
	uint32_t examples[MAX_EXAMPLES];
	if (!reach_is_complete(reach) || pool->region == REGION_STACKS || pool->region == REGION_SHARED ||
	    !choose_holder(&inquiry, evidence, suspect, pool))
		return;
	size_t count = pick_examples(&inquiry, examples);
	if (reach->wants_strings)
		json_object_set_new(finding, "strings", contents_strings(reach, examples, count));
	enum fate fate = common_fate(&reach->graph, examples, count);
	if (fate == FATE_UNSURE)
		return;
	json_t *retention = describe_retention(&inquiry, fate, examples, count);
	json_object_set_new(finding, "reachability", json_string(fate == FATE_LOST ? "lost" : "retained"));
	json_object_set_new(finding, "retained_by", fate == FATE_LOST ? json_null() : join_path(retention));
	json_object_set_new(finding, "retention", retention);
}

json_t *explain_heap(const struct reach *reach)
{
	if (!reach_is_complete(reach))
		return json_null();
	const struct amount *by_fate = reach->by_fate;
	json_t *out = json_pack("{sI so}", "swapped_bytes", (json_int_t)reach->swapped_bytes, "cpu_seconds",
	                        json_seconds(milliseconds(reach->cpu_s)));
	set_amount(out, "reachable", by_fate[FATE_HELD]);
	set_amount(out, "lost", by_fate[FATE_LOST]);
	set_amount(out, "unsure",
	           (struct amount){ by_fate[FATE_HIDDEN].bytes + by_fate[FATE_UNSURE].bytes,
	                            by_fate[FATE_HIDDEN].blocks + by_fate[FATE_UNSURE].blocks });
	return out;
}
