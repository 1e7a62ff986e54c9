#include "samplers/trace/trace.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "samplers/graph/census.h"
#include "samplers/trace/outliers.h"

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
	FEW_LOST = 32,
	OBJECTS_PER_LOST = 1000,
	MAX_REFERENCES = 1 << 28, /* for a hostile heap, whose collections may overlap */
};

static const double LEAST_CACHE_LIFE_S = 0.001;

/* The first reference to reach an object claims it, so less exact ones wait for a later stage. A long list
 * comes last, as it may use up all the room. */
enum stage { STAGE_EXACT, STAGE_LAST_RESORT, STAGE_SAMPLED, STAGE_KEYED, STAGE_LONG_LIST, STAGES };

/* A reference that has not yet claimed its object. */
struct pending {
	struct managed_reference reference;
	uint32_t from;
	float weight;
	uint16_t fan_out;
	uint8_t group;
};

struct walk {
	struct trace *trace;
	unsigned detail;
	struct hash_table seen;
	uint32_t current;  /* the object that is being visited */
	size_t first_late; /* the first that was claimed since the cache was emptied */
	double emptied_s;
	struct pending_queue {
		struct pending *items;
		size_t count, capacity, next;
	} deferred[STAGES];
	struct references references;
	struct prober prober;
	size_t all_entries;
	bool is_in_long_lists;
};

/* For an object that is claimed already. A variable is a better name for it than a path. And if several
 * sampled entries lead to it, it exists only once, whatever their weights. */
static void meet_again(struct trace *trace, struct traced *object, const struct pending *pending)
{
	const struct managed_reference *reference = &pending->reference;
	if (reference->kind == REFERENCE_ANCHOR && !reference->is_last_resort &&
	    object->kind != REFERENCE_ANCHOR) {
		object->kind = REFERENCE_ANCHOR;
		object->name = reference->name;
		object->parent = NO_INDEX;
		object->weight = 1;
		object->ordinal = 0;
	}
	if (!traced_is_sampled(object) || pending->from == NO_INDEX)
		return;
	const struct traced *sampled_entry = &trace->items[object->sampled_entry];
	uint32_t other = trace->items[pending->from].sampled_entry;
	if (sampled_entry == object)
		object->is_shared |=
			reference->kind == REFERENCE_ENTRY && object->parent == pending->from &&
			pending->weight > 1 &&
			object->path_hash !=
				(uint32_t)hash_word(trace->items[pending->from].path_hash, reference->entry);
	else if (other != NO_INDEX)
		object->is_shared |= trace->items[other].parent == sampled_entry->parent &&
		                     trace->items[other].path_hash != sampled_entry->path_hash;
}

static void claim(struct walk *walk, const struct pending *pending)
{
	struct trace *trace = walk->trace;
	const struct managed_reference *reference = &pending->reference;
	uint32_t index = hash_table_get(&walk->seen, reference->address);
	if (reference->key && hash_table_get(&walk->seen, reference->key) == NO_INDEX)
		return;
	if (index != NO_INDEX) {
		meet_again(trace, &trace->items[index], pending);
		return;
	}
	trace->is_truncated |= trace->count == MAX_OBJECTS;
	if (trace->is_truncated)
		return;
	index = *hash_table_at(&walk->seen, reference->address) = (uint32_t)trace->count;
	struct traced object = { .address = reference->address,
		                 .name = reference->name,
		                 .parent = NO_INDEX,
		                 .sampled_entry = NO_INDEX,
		                 .head = index,
		                 .weight = 1,
		                 .fan_out = 1,
		                 .role = reference->role,
		                 .kind = reference->kind };
	if (pending->from != NO_INDEX && reference->kind != REFERENCE_ANCHOR) {
		const struct traced *from = &trace->items[pending->from];
		bool starts_sample = !traced_is_sampled(from) && pending->weight != 1;
		object.parent = pending->from;
		object.sampled_entry = starts_sample ? index : from->sampled_entry;
		object.group = starts_sample ? pending->group : from->group;
		object.path_hash = reference->kind == REFERENCE_ENTRY
		                           ? (uint32_t)hash_word(from->path_hash, reference->entry)
		                           : from->path_hash;
		object.weight = pending->weight;
		object.fan_out = pending->fan_out;
	}
	*ARRAY_PUSH(trace) = object;
}

static void offer(struct walk *walk, enum stage stage, struct pending pending)
{
	struct pending_queue *queue = &walk->deferred[stage];
	if (stage == STAGE_EXACT || hash_table_get(&walk->seen, pending.reference.address) != NO_INDEX) {
		claim(walk, &pending);
		return;
	}
	walk->trace->is_truncated |= queue->count == MAX_DEFERRED;
	if (!walk->trace->is_truncated)
		*ARRAY_PUSH(queue) = pending;
}

static void take_root(void *context, const struct managed_reference *reference)
{
	const struct trace *trace = ((struct walk *)context)->trace;
	struct pending pending = { *reference, NO_INDEX, 1, 1 };
	if (trace->model->resolve)
		trace->model->resolve(trace->heap, &pending.reference);
	if (pending.reference.address)
		offer(context, reference->is_last_resort ? STAGE_LAST_RESORT : STAGE_EXACT, pending);
}

/* An object with a near ancestor of the same shape continues that one's run. A long run is a list. */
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

/* A sampled entry may point to other entries of its collection, which its weight counts already. */
static bool is_sibling(const struct trace *trace, const struct traced *traced,
                       const struct managed_object *object)
{
	return traced_is_sampled(traced) && &trace->items[traced->sampled_entry] != traced &&
	       traced->kind != REFERENCE_HIDDEN && !object->is_collection && object->shape &&
	       object->shape == trace->items[traced->sampled_entry].shape;
}

/* An outlier of the collection that is being visited stands only for itself. */
static void claim_outlier(void *context, const struct managed_reference *entry)
{
	struct walk *walk = context;
	claim(walk, &(struct pending){ *entry, walk->current, 1, walk->trace->items[walk->current].fan_out });
}

static size_t wanted_entries(const struct walk *walk, uint32_t from)
{
	return MAX(MIN(walk->detail / walk->trace->items[from].fan_out, walk->detail / DETAIL_PER_ENTRY),
	           FEWEST_ENTRIES);
}

/* Thins the entries to a sample, and gives what the sampled ones have in common. */
static struct pending sample_entries(struct walk *walk, uint32_t from)
{
	struct references *references = &walk->references;
	unsigned fan_out = walk->trace->items[from].fan_out;
	size_t most = wanted_entries(walk, from);
	if (references->entries > most && !traced_is_sampled(&walk->trace->items[from]))
		outliers_find(&walk->prober, references, claim_outlier, walk);
	references_thin(references, most);
	references_resolve(references, walk->trace->model, walk->trace->heap);
	size_t taken = MAX(references_taken(references), 1);
	return (struct pending){ .from = from,
		                 .weight = references->shift ? (float)references->entries / (float)taken : 1,
		                 .fan_out = (uint16_t)MIN(fan_out * taken, UINT16_MAX) };
}

/* The further down a list, the fewer members have their fields followed. Gives how many members this one
 * stands for, or 0 if it is not in the sample. */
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

static enum stage stage_of(const struct walk *walk, const struct traced *from, const struct pending *pending,
                           unsigned stride)
{
	const struct traced *head = &walk->trace->items[from->head];
	if (pending->reference.key)
		return STAGE_KEYED;
	if (traced_is_sampled(from))
		return STAGE_EXACT;
	if (from->ordinal && head->is_list && head->members > LONG_LIST_MEMBERS && !walk->is_in_long_lists)
		return STAGE_LONG_LIST;
	if (pending->weight != 1 && stride == 1)
		return STAGE_SAMPLED;
	return pending->reference.is_last_resort ? STAGE_LAST_RESORT : STAGE_EXACT;
}

/* Offers the references of an object. A weight of 0 is for the entry or member just before a sampled one: it
 * claims what its neighbours share, which would else be counted once for each of them. */
static void follow(struct walk *walk, uint32_t from)
{
	const struct references *references = &walk->references;
	struct pending of_entry = sample_entries(walk, from);
	struct traced object = walk->trace->items[from];
	unsigned stride = member_stride(walk->trace, &object);
	bool follows_only_link = !stride && !stride_at(object.ordinal + 1);
	for (size_t i = 0; i < references->count; i++) {
		const struct managed_reference *reference = &references->items[i];
		struct pending pending = { .from = from, .weight = 1, .fan_out = object.fan_out };
		if (reference->kind == REFERENCE_ENTRY) {
			pending = of_entry;
			if (!references_is_chosen(references, reference->entry))
				pending.weight = 0;
		}
		pending.reference = *reference;
		pending.group =
			(uint8_t)((object.path_hash + (reference->entry >> references->shift)) % GROUPS);
		bool is_link = object.ordinal >= PLAIN_MEMBERS && reference->kind == object.kind &&
		               reference->name == object.name;
		if (!reference->address || (follows_only_link && !is_link) ||
		    (pending.weight == 0 && traced_is_sampled(&object)))
			continue;
		if (!is_link && stride != 1) {
			pending.weight *= (float)stride;
			pending.group = (uint8_t)(object.ordinal / MAX(stride, 1) % GROUPS);
			pending.fan_out = (uint16_t)MIN(pending.fan_out * PLAIN_MEMBERS, UINT16_MAX);
		}
		walk->trace->is_estimate |= pending.weight > 1;
		offer(walk, stage_of(walk, &object, &pending, stride), pending);
	}
}

/* The large entries are claimed before the collection's sample, but after any exact path to them. */
static void search(struct walk *walk, uint32_t from)
{
	struct trace *trace = walk->trace;
	const struct traced collection = trace->items[from];
	struct large_entries found = { 0 };
	if (trace->searches)
		outliers_search(&walk->prober, (struct managed_object){ collection.address, collection.role },
		                collection.entries, &found);
	trace->has_unsearched |= !found.is_complete;
	for (size_t i = 0; i < found.count; i++)
		if (found.items[i].address)
			offer(walk, STAGE_LAST_RESORT,
			      (struct pending){ found.items[i], from, 1, collection.fan_out });
}

/* A cached page may be older than a reference into it, and so lack the object. If that is the newest member
 * of a linked list, all the rest would be missed. Emptying the cache once for each level of the walk is
 * enough. */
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
		                         .wanted_entries = (uint32_t)wanted_entries(walk, index) };
	if (!traced_is_sampled(traced))
		object.all_entries_up_to = outliers_affordable_entries(&walk->prober);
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
	references_gather(&walk->references, trace->model, trace->heap, &object, traced->path_hash);
	traced->entries = walk->references.entries;
	walk->all_entries +=
		(walk->references.is_sample ? 0 : walk->references.entries) + walk->references.count;
	follow(walk, index);
	if (object.is_searchable && walk->references.shift && !traced_is_sampled(&trace->items[index]))
		search(walk, index);
}

/* Claims all that the next object has deferred, so that its sample is whole. False if nothing is left. */
static bool claim_deferred(struct walk *walk)
{
	for (struct pending_queue *queue = walk->deferred; queue < walk->deferred + STAGES; queue++) {
		if (queue->next == queue->count) {
			queue->next = queue->count = 0;
			continue;
		}
		uint32_t from = queue->items[queue->next].from;
		walk->is_in_long_lists |= queue == &walk->deferred[STAGE_LONG_LIST];
		do
			claim(walk, &queue->items[queue->next++]);
		while (from != NO_INDEX && queue->next < queue->count &&
		       queue->items[queue->next].from == from);
		return true;
	}
	return false;
}

/* Breadth first. */
static void visit_all(struct walk *walk)
{
	struct trace *trace = walk->trace;
	for (;;) {
		trace->is_truncated |= walk->all_entries > MAX_REFERENCES;
		if (trace->is_truncated)
			return;
		if (walk->current < trace->count) {
			visit(walk, walk->current);
			walk->current++;
		} else if (!claim_deferred(walk)) {
			return;
		}
	}
}

/* Entries that a collection moved or freed during the trace are missing, and a busy cache would seem to
 * shrink and then to grow. So the other entries stand for them. Gives how many missing objects nothing stands
 * for. */
static size_t make_up_for_losses(struct trace *trace)
{
	SCOPED struct {
		float lost, left;
	} *entries = xcalloc(trace->count + 1, sizeof *entries);
	struct traced *end = trace->items + trace->count;
	size_t lost = 0;
	for (const struct traced *object = trace->items; object != end; object++) {
		if (object->kind != REFERENCE_ENTRY || object->parent == NO_INDEX)
			continue;
		if (object->is_lost)
			entries[object->parent].lost += object->weight;
		else
			entries[object->parent].left += object->weight;
	}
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
	visit_all(&walk);
	trace->has_unfinished_list = trace->is_truncated && walk.is_in_long_lists;
	trace->is_truncated &= !trace->has_unfinished_list;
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
