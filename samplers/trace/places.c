#include "samplers/trace/places.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>

enum { MAX_PLACES = 1500, LEAST_PLACE_BYTES = 16 << 10, MAX_DEPTH = 40 };

/* A place before it is known to matter, and has its names read. */
struct path {
	uint32_t parent, example;
	float bytes;
	uint32_t place; /* its own, or the nearest above */
	uint32_t above; /* as a place's */
	uint8_t depth;
	bool is_on_the_way; /* to a place */
};

struct paths {
	struct path *items;
	size_t count, capacity;
	struct hash_table by_step;
	struct hash_table
		singletons; /* by type, the index of its object, or the trace's count if there are several */
};

const struct managed_type *places_type(struct places *places, uint32_t type)
{
	uint32_t *index = hash_table_at(&places->types.by_id, type);
	if (*index == NO_INDEX) {
		struct managed_type described = places->trace->model->describe(places->trace->heap, type);
		described.name = described.name ? described.name : xstrdup("unknown");
		*index = (uint32_t)places->types.count;
		*ARRAY_PUSH(&places->types) = described;
	}
	return &places->types.items[*index];
}

/* A list has no name of its own, as it may be entered from either end. */
static bool goes_by_type(const struct traced *object)
{
	return object->kind != REFERENCE_ANCHOR &&
	       (object->is_list || object->kind == REFERENCE_ENTRY || !object->name);
}

static uint32_t path_of(struct paths *paths, const struct trace *trace, const uint32_t *of_object,
                        uint32_t index)
{
	const struct traced *object = &trace->items[index];
	uint32_t parent = object->parent == NO_INDEX ? NO_INDEX : of_object[object->parent];
	if (traced_is_member(trace, object))
		return of_object[object->head];
	if (parent != NO_INDEX &&
	    (object->kind == REFERENCE_HIDDEN || paths->items[parent].depth == MAX_DEPTH))
		return parent;
	/* A singleton goes by its type: the shortest path to it may be through a short-lived task. */
	if (parent != NO_INDEX && !traced_is_sampled(object) && object->may_be_singleton &&
	    hash_table_get(&paths->singletons, object->type + UINT64_C(1)) == index) {
		*ARRAY_PUSH(paths) = (struct path){ NO_INDEX, index, .above = parent,
			                            .depth = paths->items[parent].depth + 1 };
		return (uint32_t)paths->count - 1;
	}
	uint64_t step = hash_word(hash_word(hash_mix(parent), object->is_list ? UINT8_MAX : object->kind),
	                          goes_by_type(object) ? object->type : object->name);
	uint32_t *path = hash_table_at(&paths->by_step, step);
	if (*path == NO_INDEX) {
		*path = (uint32_t)paths->count;
		*ARRAY_PUSH(paths) =
			(struct path){ parent, index, .above = parent,
			               .depth = parent == NO_INDEX ? 0 : paths->items[parent].depth + 1 };
	}
	return *path;
}

static void find_paths(struct paths *paths, const struct trace *trace, uint32_t *of_object)
{
	for (uint32_t i = 0; i < trace->count; i++) {
		if (!trace->items[i].may_be_singleton)
			continue;
		uint32_t *only = hash_table_at(&paths->singletons, trace->items[i].type + UINT64_C(1));
		*only = *only == NO_INDEX ? i : (uint32_t)trace->count;
	}
	for (uint32_t i = 0; i < trace->count; i++) {
		const struct traced *object = &trace->items[i];
		of_object[i] = object->is_object ? path_of(paths, trace, of_object, i) : NO_INDEX;
		if (object->is_object)
			paths->items[of_object[i]].bytes += object->weight * object->bytes;
	}
	hash_table_free(&paths->by_step);
	hash_table_free(&paths->singletons);
	for (size_t i = paths->count; i--;)
		if (paths->items[i].parent != NO_INDEX)
			paths->items[paths->items[i].parent].bytes += paths->items[i].bytes;
}

static double cutoff_bytes(const struct paths *paths)
{
	for (double cutoff = LEAST_PLACE_BYTES;; cutoff *= 2) {
		size_t count = 0;
		for (size_t i = 0; i < paths->count; i++)
			count += paths->items[i].bytes > cutoff;
		if (count <= MAX_PLACES)
			return cutoff;
	}
}

/* A name that may be the program's data has no text, so it is not part of the key that the history stores. */
static uint32_t add_place(struct places *places, struct hash_table *by_key, uint32_t parent, uint32_t above,
                          const struct traced *object)
{
	const struct trace *trace = places->trace;
	struct place place = { .parent = parent,
		               .above = above,
		               .type = object->type,
		               .kind = object->kind,
		               .is_list = object->is_list,
		               .is_sampled = traced_is_sampled(object) };
	if (object->name && object->kind != REFERENCE_ENTRY)
		place.name = trace->model->name(trace->heap, object->name);
	uint64_t hash = hash_word(parent == NO_INDEX ? 0 : places->items[parent].key,
	                          object->is_list && parent != NO_INDEX);
	if (place.name.is_vague && above == parent && !goes_by_type(object))
		hash = hash_text(hash, place.name.text);
	if (goes_by_type(object) || !place.name.text || place.name.is_vague || above != parent) {
		const struct managed_type *type = places_type(places, object->type);
		hash = hash_text(hash_text(hash + 1, type->name), text_or(type->defined_at, ""));
	} else if (place.name.identity) {
		hash = hash_word(hash, place.name.identity);
	} else {
		hash = hash_text(hash_text(hash, place.name.text), text_or(place.name.file, ""));
	}
	place.key = census_key(parent == NO_INDEX ? LEVEL_FAMILY : LEVEL_PATH, hash_mix(hash));
	uint32_t *index = hash_table_at(by_key, place.key);
	if (*index != NO_INDEX) {
		free(place.name.text);
		free(place.name.file);
		return *index;
	}
	*index = (uint32_t)places->count;
	place.family = parent == NO_INDEX ? *index : places->items[parent].family;
	*ARRAY_PUSH(places) = place;
	return *index;
}

/* A path that has no place of its own counts in the nearest above. */
static void count_object(struct tally *tally, const struct trace *trace, const struct traced *object,
                         bool is_own)
{
	bool is_member = traced_is_member(trace, object);
	struct tally own = tally_of(object->bytes, 0, object->weight, object->group);
	bool is_step = !is_member && (object->kind != REFERENCE_HIDDEN || object->parent == NO_INDEX);
	double entries = is_member || object->is_list ? 1 : object->entries;
	own.blocks = is_own && is_step ? object->weight : 0;
	own.size = is_own ? object->weight * entries : 0;
	tally_add(tally, &own, 1);
}

struct census places_count(struct places *places, struct trace *trace)
{
	struct paths paths = { 0 };
	paths.items = array_reserve(NULL, &paths.capacity, 1, sizeof *paths.items);
	struct hash_table by_key = { 0 };
	*places = (struct places){ trace, .of_object = xcalloc(trace->count + 1, sizeof *places->of_object) };
	find_paths(&paths, trace, places->of_object);
	struct census census = { .cutoff_bytes = cutoff_bytes(&paths) };
	for (size_t i = paths.count; i--;) {
		const struct path *path = &paths.items[i];
		if (path->above != NO_INDEX)
			paths.items[path->above].is_on_the_way |=
				path->is_on_the_way || path->bytes > census.cutoff_bytes;
	}
	for (struct path *path = paths.items; path != paths.items + paths.count; path++) {
		path->place = path->parent == NO_INDEX ? NO_INDEX : paths.items[path->parent].place;
		if (path->bytes > census.cutoff_bytes || path->is_on_the_way)
			path->place =
				add_place(places, &by_key, path->place,
			                  path->above == NO_INDEX ? NO_INDEX : paths.items[path->above].place,
			                  &trace->items[path->example]);
	}
	/* The last is for what lies in no place. */
	SCOPED struct tally *tallies = xcalloc(places->count + 1, sizeof *tallies);
	for (uint32_t i = 0; i < trace->count; i++) {
		if (!trace->items[i].is_object)
			continue;
		const struct path *path = &paths.items[places->of_object[i]];
		count_object(&tallies[path->place == NO_INDEX ? places->count : path->place], trace,
		             &trace->items[i], path->bytes > census.cutoff_bytes);
		places->of_object[i] = path->place;
	}
	for (size_t i = places->count; i--;) {
		struct tally below = *census_at(&census, places->items[i].key) = tallies[i];
		below.blocks = below.size = 0;
		tally_add(&tallies[places->items[i].parent == NO_INDEX ? places->count
		                                                       : places->items[i].parent],
		          &below, 1);
	}
	*census_at(&census, KEY_USED) = tallies[places->count];
	free(paths.items);
	hash_table_free(&by_key);
	return census;
}

bool places_is_within(const struct places *places, uint32_t place, uint32_t other)
{
	while (place != NO_INDEX && place > other)
		place = places->items[place].parent;
	return place == other;
}

void places_free(struct places *places)
{
	for (size_t i = 0; i < places->count; i++)
		free(places->items[i].name.text), free(places->items[i].name.file);
	for (size_t i = 0; i < places->types.count; i++)
		managed_type_free(&places->types.items[i]);
	free(places->items);
	free(places->of_object);
	free(places->types.items);
	hash_table_free(&places->types.by_id);
	*places = (struct places){ 0 };
}
