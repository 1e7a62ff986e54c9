#include "samplers/trace/entries.h"

#include "lib/base/alloc.h"
#include "samplers/hash_table.h"

#include <sys/param.h>

enum { MAX_HELD = 1 << 17, MAX_SHIFT = 31 };

/* One of each run of 2^shift. It is chosen by repeated halving, so a denser sample includes a sparser one. */
bool references_is_chosen(const struct references *references, uint32_t entry)
{
	for (unsigned level = 0; level < references->shift; level++) {
		uint64_t run = (uint64_t)entry >> (level + 1), salt = (uint64_t)references->path_hash << 32;
		uint64_t chosen_half = hash_mix((run << 6 | level) ^ salt) & 1;
		if ((entry >> level & 1) != chosen_half)
			return false;
	}
	return true;
}

static bool is_kept(const struct references *references, uint32_t entry)
{
	return references_is_chosen(references, entry) || references_is_chosen(references, entry + 1);
}

static void halve(struct references *references)
{
	size_t kept = 0;
	references->shift++;
	for (size_t i = 0; i < references->count; i++)
		if (references->items[i].kind != REFERENCE_ENTRY ||
		    is_kept(references, references->items[i].entry))
			references->items[kept++] = references->items[i];
	references->count = kept;
}

static void take(void *context, const struct managed_reference *reference)
{
	struct references *references = context;
	bool is_entry = reference->kind == REFERENCE_ENTRY;
	if (reference->kind == REFERENCE_TOTAL) {
		references->entries = reference->entry;
		references->shift = 1;
		references->is_sample = true;
		return;
	}
	if (is_entry) {
		if (!references->is_sample)
			references->entries = MAX(references->entries, reference->entry + 1);
		while (references->count == MAX_HELD && references->shift < MAX_SHIFT)
			halve(references);
	}
	if (references->count < MAX_HELD && (!is_entry || is_kept(references, reference->entry)))
		*ARRAY_PUSH(references) = *reference;
}

void references_gather(struct references *references, const struct object_model *model, void *heap,
                       const struct managed_object *object, uint32_t path_hash)
{
	references->count = references->entries = references->shift = 0;
	references->path_hash = path_hash;
	references->is_sample = false;
	references->is_resolved = !model->resolve;
	model->references(heap, object, take, references);
}

void references_resolve(struct references *references, const struct object_model *model, void *heap)
{
	for (size_t i = 0; !references->is_resolved && i < references->count; i++)
		if (references->items[i].address)
			model->resolve(heap, &references->items[i]);
	references->is_resolved = true;
}

void references_thin(struct references *references, size_t most)
{
	while ((references->is_sample ? references_taken(references) / 2
	                              : references->entries >> references->shift) > most &&
	       references->shift < MAX_SHIFT)
		halve(references);
}

size_t references_taken(const struct references *references)
{
	size_t count = 0;
	uint32_t last = 0;
	for (size_t i = 0; i < references->count; i++) {
		if (references->items[i].kind != REFERENCE_ENTRY ||
		    !references_is_chosen(references, references->items[i].entry))
			continue;
		count += !count || references->items[i].entry != last;
		last = references->items[i].entry;
	}
	return count;
}
