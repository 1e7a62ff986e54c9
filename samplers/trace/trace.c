#include "samplers/trace/trace.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "samplers/graph/census.h"
#include "samplers/trace/probes.h"

#include <errno.h>
#include <sys/param.h>

enum {
	MAX_OBJECTS = 500000, /* these two bound the sampler's memory */
	MAX_DEFERRED = 200000,
	CACHE_PAGES = 1024,
	FEWEST_ENTRIES = 8,
	DETAIL_PER_ENTRY = 16, /* so at most 512 entries of one collection */
	MAX_PERIOD = 6,        /* of a list whose members are joined through other objects */
	LIST_LENGTH = 12,
	PLAIN_MEMBERS = 256, /* beyond these, what the members of a list hold is sampled */
	LONG_LIST_MEMBERS = 4096,
	MAX_PROBES = 100000,
	MAX_PROBED_ENTRIES = 16384, /* of a walker that samples */
	MAX_REGISTRY_ENTRIES = 4096,
	OUTLIER_FACTOR = 8, /* times the mean */
	FEW_LOST = 32,
	OBJECTS_PER_LOST = 1000,
	MAX_REFERENCES = 1 << 28, /* for a hostile heap, whose collections may overlap */
};

static const double LEAST_CACHE_LIFE_S = 0.001;

/* The most exact way to an object goes first. A long list comes last, as it may use up all the room. */
enum stage { STAGE_EXACT, STAGE_LAST_RESORT, STAGE_SAMPLED, STAGE_KEYED, STAGE_LONG_LIST, STAGES };

/* A reference that has not yet claimed its object. */
struct lead {
	struct managed_reference reference;
	uint32_t from;
	float weight;
	uint16_t fan;
	uint8_t group;
};

struct walk {
	struct trace *trace;
	unsigned detail;
	struct hash_table seen;
	size_t next;       /* the first object that has not been read */
	size_t first_late; /* the first that was claimed since the cache was emptied */
	double emptied_s;
	struct leads {
		struct lead *items;
		size_t count, capacity, next;
	} deferred[STAGES];
	struct references references;
	struct prober prober;
	size_t all_entries;
	bool is_in_long_lists;
};

/* A variable is a better name than a path. And what several entries of a sample share exists only once. */
static void meet_again(struct trace *trace, struct traced *object, const struct lead *lead)
{
	const struct managed_reference *reference = &lead->reference;
	if (reference->kind == REFERENCE_ANCHOR && !reference->is_last_resort &&
	    object->kind != REFERENCE_ANCHOR) {
		object->kind = REFERENCE_ANCHOR;
		object->name = reference->name;
		object->parent = NO_INDEX;
		object->weight = 1;
		object->ordinal = 0;
	}
	if (object->top == NO_INDEX || lead->from == NO_INDEX)
		return;
	const struct traced *top = &trace->items[object->top];
	uint32_t other = trace->items[lead->from].top;
	if (top == object)
		object->is_shared |=
			reference->kind == REFERENCE_ENTRY && object->parent == lead->from &&
			lead->weight > 1 &&
			object->lane != (uint32_t)hash_word(trace->items[lead->from].lane, reference->entry);
	else if (other != NO_INDEX)
		object->is_shared |=
			trace->items[other].parent == top->parent && trace->items[other].lane != top->lane;
}

static void claim(struct walk *walk, const struct lead *lead)
{
	struct trace *trace = walk->trace;
	const struct managed_reference *reference = &lead->reference;
	uint32_t index = hash_table_get(&walk->seen, reference->address);
	if (reference->key && hash_table_get(&walk->seen, reference->key) == NO_INDEX)
		return;
	if (index != NO_INDEX) {
		meet_again(trace, &trace->items[index], lead);
		return;
	}
	if ((trace->is_truncated |= trace->count == MAX_OBJECTS))
		return;
	index = *hash_table_at(&walk->seen, reference->address) = (uint32_t)trace->count;
	struct traced object = { reference->address,
		                 reference->name,
		                 NO_INDEX,
		                 NO_INDEX,
		                 index,
		                 .weight = 1,
		                 .fan = 1,
		                 .role = reference->role,
		                 .kind = reference->kind };
	if (lead->from != NO_INDEX && reference->kind != REFERENCE_ANCHOR) {
		const struct traced *from = &trace->items[lead->from];
		bool is_top = from->top == NO_INDEX && lead->weight != 1;
		object.parent = lead->from;
		object.top = is_top ? index : from->top;
		object.group = is_top ? lead->group : from->group;
		object.lane = reference->kind == REFERENCE_ENTRY
		                      ? (uint32_t)hash_word(from->lane, reference->entry)
		                      : from->lane;
		object.weight = lead->weight;
		object.fan = lead->fan;
	}
	*ARRAY_PUSH(trace) = object;
}

static void offer(struct walk *walk, enum stage stage, struct lead lead)
{
	struct leads *leads = &walk->deferred[stage];
	if (stage == STAGE_EXACT || hash_table_get(&walk->seen, lead.reference.address) != NO_INDEX)
		claim(walk, &lead);
	else if (!(walk->trace->is_truncated |= leads->count == MAX_DEFERRED))
		*ARRAY_PUSH(leads) = lead;
}

static void take_root(void *context, const struct managed_reference *reference)
{
	const struct trace *trace = ((struct walk *)context)->trace;
	struct lead lead = { *reference, NO_INDEX, 1, 1 };
	if (trace->model->resolve)
		trace->model->resolve(trace->heap, &lead.reference);
	if (lead.reference.address)
		offer(context, reference->is_last_resort ? STAGE_LAST_RESORT : STAGE_EXACT, lead);
}

static void join_run(struct trace *trace, struct traced *object)
{
	uint32_t index = object->parent;
	for (int steps = 1; index != NO_INDEX && trace->items[index].shape != object->shape; steps++)
		index = steps < MAX_PERIOD ? trace->items[index].parent : NO_INDEX;
	if (index == NO_INDEX || !object->shape)
		return;
	object->head = trace->items[index].head;
	object->ordinal = trace->items[index].ordinal + 1;
	trace->items[object->head].members++;
	trace->items[object->head].is_list |= object->ordinal >= LIST_LENGTH;
}

/* An entry may lead to others of its collection, for which the sample stands already. */
static bool is_sibling(const struct trace *trace, const struct traced *traced,
                       const struct managed_object *object)
{
	return traced->top != NO_INDEX && &trace->items[traced->top] != traced &&
	       traced->kind != REFERENCE_HIDDEN && !object->is_collection && object->shape &&
	       object->shape == trace->items[traced->top].shape;
}

static void claim_entry(struct walk *walk, uint32_t from, size_t index)
{
	claim(walk, &(struct lead){ walk->references.items[index], from, 1, walk->trace->items[from].fan });
}

/* No sample stands for an entry that is the only one of its type, as a service in a registry is. */
static void take_singletons(struct walk *walk, uint32_t from, const uint32_t *types)
{
	struct hash_table only = { 0 };
	size_t count = walk->references.count;
	for (size_t i = 0; i < count; i++) {
		uint32_t *index = hash_table_at(&only, types[i] + UINT64_C(1));
		*index = (uint32_t)(*index == NO_INDEX ? i : count);
	}
	for (size_t i = 0; i < count && only.count <= MAX_REGISTRY_ENTRIES; i++)
		if (types[i] != NO_INDEX && hash_table_get(&only, types[i] + UINT64_C(1)) == i)
			claim_entry(walk, from, i);
	hash_table_free(&only);
}

/* Where services are in registries, more is worth spending, and most of it is kept for small collections. */
static size_t probes_left(const struct walk *walk, uint32_t from, size_t entries)
{
	size_t most = MAX_PROBES;
	if (walk->trace->model->has_singletons)
		most *= entries <= MAX_REGISTRY_ENTRIES ? 8 : 2;
	return walk->trace->items[from].top == NO_INDEX ? most - MIN(walk->prober.probes, most) : 0;
}

static uint32_t probed_entries(const struct walk *walk, uint32_t from)
{
	uint32_t entries = MAX_PROBED_ENTRIES;
	while (entries && probes_left(walk, from, entries) < 2 * (size_t)entries)
		entries /= 4;
	return entries;
}

static void take_large_entries(struct walk *walk, uint32_t from)
{
	const struct references *references = &walk->references;
	size_t large = 0, left = probes_left(walk, from, references->entries);
	if (references->shift || references->count > left)
		return;
	references_resolve(&walk->references, walk->trace->model, walk->trace->heap);
	bool looks_within = references->count * MAX_PROBED_FIELDS / 4 <= left;
	SCOPED double *bytes = xcalloc(references->count + 1, sizeof *bytes);
	SCOPED uint32_t *types = xcalloc(references->count + 1, sizeof *types);
	double least = 0;
	for (size_t i = 0; i < references->count; i++)
		least += OUTLIER_FACTOR *
		         (bytes[i] = probe_entry(&walk->prober, &references->items[i], looks_within,
		                                 &types[i])) /
		         references->entries;
	least = MAX(least, LARGE_ENTRY_BYTES);
	for (size_t i = 0; i < references->count; i++)
		large += bytes[i] >= least;
	for (size_t i = 0; i < references->count && large <= MAX_LARGE_ENTRIES; i++)
		if (bytes[i] >= least)
			claim_entry(walk, from, i);
	if (walk->trace->model->has_singletons)
		take_singletons(walk, from, types);
}

static size_t wanted_entries(const struct walk *walk, uint32_t from)
{
	return MAX(MIN(walk->detail / walk->trace->items[from].fan, walk->detail / DETAIL_PER_ENTRY),
	           FEWEST_ENTRIES);
}

/* Gives the lead for the entries that are left. */
static struct lead sample_entries(struct walk *walk, uint32_t from)
{
	struct references *references = &walk->references;
	unsigned fan = walk->trace->items[from].fan;
	size_t most = wanted_entries(walk, from);
	if (references->entries > most)
		take_large_entries(walk, from);
	references_thin(references, most);
	references_resolve(references, walk->trace->model, walk->trace->heap);
	size_t taken = MAX(references_taken(references), 1);
	return (struct lead){ .from = from,
		              .weight = references->shift ? (float)references->entries / (float)taken : 1,
		              .fan = (uint16_t)MIN(fan * taken, UINT16_MAX) };
}

/* For how many members of a long list the holdings of that one stand. 0 if another's stand for its. */
static unsigned stride_at(uint32_t ordinal)
{
	unsigned stride = 1;
	while (ordinal / stride >= PLAIN_MEMBERS)
		stride *= 2;
	return ordinal % stride == hash_mix(ordinal / stride) % stride ? stride : 0;
}

static unsigned member_stride(const struct trace *trace, const struct traced *object)
{
	bool is_linked = object->kind != REFERENCE_ENTRY && object->parent != NO_INDEX &&
	                 trace->items[object->parent].shape == object->shape;
	return is_linked ? stride_at(object->ordinal) : 1;
}

static void follow(struct walk *walk, uint32_t from)
{
	const struct references *references = &walk->references;
	struct lead of_entry = sample_entries(walk, from);
	struct traced object = walk->trace->items[from];
	unsigned stride = member_stride(walk->trace, &object);
	const struct traced *head = &walk->trace->items[object.head];
	bool is_long = object.ordinal && head->is_list && head->members > LONG_LIST_MEMBERS;
	for (size_t i = 0; i < references->count; i++) {
		const struct managed_reference *reference = &references->items[i];
		struct lead lead = reference->kind == REFERENCE_ENTRY
		                           ? of_entry
		                           : (struct lead){ .from = from, .weight = 1, .fan = object.fan };
		bool is_link = object.ordinal >= PLAIN_MEMBERS && reference->kind == object.kind &&
		               reference->name == object.name;
		if (reference->kind == REFERENCE_ENTRY && !references_is_chosen(references, reference->entry))
			lead.weight = 0;
		lead.reference = *reference;
		lead.group = (uint8_t)((object.lane + (reference->entry >> references->shift)) % GROUPS);
		if (!reference->address || (!is_link && !stride && !stride_at(object.ordinal + 1)) ||
		    (lead.weight == 0 && object.top != NO_INDEX))
			continue;
		/* As in a collection, the member before a chosen one takes what they share, and counts for
		 * nothing. */
		if (!is_link && stride != 1) {
			lead.weight *= (float)stride;
			lead.group = (uint8_t)(object.ordinal / MAX(stride, 1) % GROUPS);
			lead.fan = (uint16_t)MIN(lead.fan * PLAIN_MEMBERS, UINT16_MAX);
		}
		walk->trace->is_estimate |= lead.weight > 1;
		enum stage stage = reference->key                       ? STAGE_KEYED
		                   : object.top != NO_INDEX             ? STAGE_EXACT
		                   : is_long && !walk->is_in_long_lists ? STAGE_LONG_LIST
		                   : lead.weight != 1 && stride == 1    ? STAGE_SAMPLED
		                   : reference->is_last_resort          ? STAGE_LAST_RESORT
		                                                        : STAGE_EXACT;
		offer(walk, stage, lead);
	}
}

/* What is found goes before the collection's sample, but after any exact way to it. */
static void search(struct walk *walk, uint32_t from)
{
	struct trace *trace = walk->trace;
	const struct traced collection = trace->items[from];
	struct large_entries found = { 0 };
	if (trace->searches)
		search_entries(&walk->prober, (struct managed_object){ collection.address, collection.role },
		               collection.entries, &found);
	trace->has_unsearched |= !found.is_complete;
	for (size_t i = 0; i < found.count; i++)
		if (found.items[i].address)
			offer(walk, STAGE_LAST_RESORT,
			      (struct lead){ found.items[i], from, 1, collection.fan });
}

/* A copy of a page may be older than a reference into it, and so lack the object. If that is the newest
 * member of a linked list, all the rest would be missed. A walk in breadth gets by with few renewals. */
static void renew_cache(struct walk *walk, uint32_t index)
{
	if (index < walk->first_late)
		return;
	double now_s = clock_seconds(CLOCK_MONOTONIC);
	if (now_s - walk->emptied_s < LEAST_CACHE_LIFE_S)
		return;
	page_cache_clear(&walk->trace->cache);
	walk->first_late = walk->trace->count;
	walk->emptied_s = now_s;
}

static void visit(struct walk *walk, uint32_t index)
{
	struct trace *trace = walk->trace;
	renew_cache(walk, index);
	struct traced *traced = &trace->items[index];
	struct managed_object object = { traced->address, traced->role,
		                         .wanted_entries = (uint32_t)wanted_entries(walk, index),
		                         .all_entries_up_to = probed_entries(walk, index) };
	bool is_object = trace->model->inspect(trace->heap, &object);
	traced->is_lost = object.is_lost;
	if (!is_object || is_sibling(trace, traced, &object))
		return;
	traced->is_object = true;
	traced->type = object.type;
	traced->shape = object.shape;
	traced->may_be_singleton = object.may_be_singleton;
	traced->bytes = (float)object.bytes;
	join_run(trace, traced);
	references_gather(&walk->references, trace->model, trace->heap, &object, traced->lane);
	traced->entries = walk->references.entries;
	walk->all_entries +=
		(walk->references.is_sample ? 0 : walk->references.entries) + walk->references.count;
	follow(walk, index);
	if (object.is_searchable && walk->references.shift && trace->items[index].top == NO_INDEX)
		search(walk, index);
}

/* Lets in the next leads: all that one object has left to a stage, as a sample is whole only then. */
static bool admit(struct walk *walk)
{
	for (struct leads *leads = walk->deferred; leads < walk->deferred + STAGES; leads++) {
		if (leads->next == leads->count) {
			leads->next = leads->count = 0;
			continue;
		}
		uint32_t from = leads->items[leads->next].from;
		walk->is_in_long_lists |= leads == &walk->deferred[STAGE_LONG_LIST];
		do
			claim(walk, &leads->items[leads->next++]);
		while (from != NO_INDEX && leads->next < leads->count &&
		       leads->items[leads->next].from == from);
		return true;
	}
	return false;
}

/* The entries that are left stand for the lost ones, or a busy cache would seem to shrink and then to grow.
 * Gives how many are lost that nothing stands for. */
static size_t make_up_for_losses(struct trace *trace)
{
	SCOPED struct {
		float lost, left;
	} *entries = xcalloc(trace->count + 1, sizeof *entries);
	struct traced *end = trace->items + trace->count;
	size_t lost = 0;
	for (const struct traced *object = trace->items; object != end; object++)
		if (object->kind == REFERENCE_ENTRY && object->parent != NO_INDEX)
			*(object->is_lost ? &entries[object->parent].lost : &entries[object->parent].left) +=
				object->weight;
	for (struct traced *object = trace->items; object != end; object++) {
		bool is_made_up = object->kind == REFERENCE_ENTRY && object->parent != NO_INDEX &&
		                  entries[object->parent].left > 0;
		if (is_made_up && !object->is_lost)
			object->weight *= 1 + entries[object->parent].lost / entries[object->parent].left;
		lost += object->is_lost && !is_made_up;
	}
	return lost;
}

int trace_run(struct trace *trace, unsigned detail, struct error *why)
{
	struct walk walk = { trace, detail, .prober = { trace->model, trace->heap, &walk.seen } };
	trace->count = 0;
	trace->is_estimate = trace->is_truncated = trace->has_unsearched = false;
	trace->cache.size = CACHE_PAGES;
	page_cache_clear(&trace->cache);
	double began_s = clock_thread_cpu_s();
	int code = trace->model->begin(trace->heap, &trace->cache, why);
	trace->setup_s = trace->setup_s > 0 ? trace->setup_s : clock_thread_cpu_s() - began_s;
	if (code < 0)
		return code;
	trace->model->roots(trace->heap, take_root, &walk);
	while (!(trace->is_truncated |= walk.all_entries > MAX_REFERENCES) &&
	       (walk.next < trace->count || admit(&walk)))
		if (walk.next < trace->count)
			visit(&walk, (uint32_t)walk.next++);
	trace->is_cut = trace->is_truncated && walk.is_in_long_lists;
	trace->is_truncated &= !trace->is_cut;
	size_t lost = make_up_for_losses(trace);
	for (struct traced *object = trace->items; object != trace->items + trace->count; object++)
		object->weight = object->is_shared || object->parent == NO_INDEX
		                         ? 1
		                         : object->weight * trace->items[object->parent].weight;
	for (int i = 0; i < STAGES; i++)
		free(walk.deferred[i].items);
	free(walk.references.items);
	free(walk.prober.within.items);
	hash_table_free(&walk.seen);
	code = trace->model->end ? trace->model->end(trace->heap, why) : 0;
	return code == 0 && lost > FEW_LOST + trace->count / OBJECTS_PER_LOST
	               ? error_set(why, -EAGAIN, "too many young objects changed while they were read")
	               : code;
}

void trace_free(struct trace *trace)
{
	free(trace->items);
	page_cache_free(&trace->cache);
}
