#include "samplers/heaps/go/maps.h"

#include "samplers/heaps/go/buckets.h"
#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/values.h"

#include <sys/param.h>

enum { MIN_TOP_HASH = 5, IS_EMPTY = 0x80, SAME_SIZE_GROWTH = 8, MAX_OVERFLOWS = 64 };
/* Keys are hashed, so the first buckets of a large map are a fair sample of it. */
enum { MAX_READ_WHOLE = 1 << 16, SAMPLE = 2048 };

struct progress {
	uint64_t entry, most;
};

/* Its keys and its values are arrays of eight, or one array of pairs. Gives the next bucket of its chain. */
static uint64_t emit_bucket(struct go_heap *heap, struct go_type *type, uint64_t address, struct progress *at)
{
	uint8_t marks[GO_SLOTS];
	bool is_swiss = heap->image.version.has_swiss_maps;
	if (!go_read(heap, address, marks, sizeof marks))
		return 0;
	for (uint64_t slot = 0; slot < GO_SLOTS; slot++) {
		if (is_swiss ? marks[slot] & IS_EMPTY : marks[slot] < MIN_TOP_HASH)
			continue;
		go_start_entry(heap, at->entry++);
		for (const struct go_field *field = type->fields.items;
		     field != type->fields.items + type->fields.count; field++) {
			struct go_type *element = field->type->kind == GO_ARRAY
			                                  ? go_type_element(&heap->types, field->type)
			                                  : NULL;
			if (element && element->bytes * GO_SLOTS == field->type->bytes)
				go_emit_value(heap, element, address + field->offset + slot * element->bytes);
		}
	}
	return is_swiss ? 0 : go_word(heap, address + type->bytes - GO_WORD);
}

/* Without a type the slots cannot be told apart, so the entries are spread evenly over the pointers. */
static void emit_evenly(struct go_heap *heap, const struct go_block *block, const struct progress *at,
                        uint64_t entries)
{
	const struct go_source source = { block->usable, .is_array = true };
	uint64_t word = block->usable.start, end = block->usable.end;
	while (entries && (word = go_block_next_pointer(heap, block, word, end)) < end) {
		uint64_t entry = at->entry + (uint64_t)((double)(word - block->address) /
		                                        (double)block->bytes * (double)entries);
		if (entry >= at->most)
			return;
		if (!go_skip_absent(heap, &word, end))
			continue;
		go_start_entry(heap, entry);
		word = go_range_holds(block->usable, go_word(heap, word))
		               ? word + GO_WORD
		               : go_emit_untyped(heap, &source, word);
	}
}

/* Gives whether it has pointers. */
static bool emit_buckets(struct go_heap *heap, struct go_buckets buckets, struct go_type *type,
                         struct progress *at)
{
	struct go_block block;
	bool is_in_heap = go_buckets_block(heap, buckets, &block);
	if (is_in_heap && !type && buckets.count > 1)
		type = go_block_type(heap, &block);
	if (is_in_heap ? !block.has_pointers : !type || buckets.count != 1)
		return false;
	if (is_in_heap && (!type || type->kind != GO_STRUCT || type->bytes > block.bytes / buckets.count)) {
		emit_evenly(heap, &block, at, buckets.entries);
		at->entry += buckets.entries;
		return true;
	}
	for (uint64_t i = 0; i < buckets.count && at->entry < at->most && heap->steps_left; i++) {
		uint64_t bucket = buckets.address + i * type->bytes;
		for (int overflows = 0; bucket && overflows < MAX_OVERFLOWS; overflows++)
			bucket = emit_bucket(heap, type, bucket, at);
	}
	return true;
}

/* A table that has split less often than others fills several places of the directory. */
static bool emit_tables(struct go_heap *heap, const union go_map *header, struct go_type *type,
                        struct progress *at)
{
	bool has_pointers = false;
	for (uint64_t i = 0, last = 0, table; i < header->swiss.tables && at->entry < at->most;
	     i++, last = table) {
		if (!(table = go_word(heap, header->swiss.directory + i * GO_WORD)))
			break;
		if (table != last)
			has_pointers |= emit_buckets(heap, go_table_buckets(heap, table), type, at);
	}
	return has_pointers;
}

/* While it grows, what has not been moved yet is in the old buckets. */
static bool emit_old_and_new(struct go_heap *heap, const union go_map *header, struct go_type *type,
                             struct progress *at)
{
	struct go_buckets now = go_first_buckets(heap, header);
	struct go_buckets old = { header->old.old_buckets,
		                  header->old.flags & SAME_SIZE_GROWTH ? now.count : now.count / 2,
		                  now.entries / 2 };
	if (old.address && emit_buckets(heap, old, type, at))
		now.entries -= old.entries;
	return emit_buckets(heap, now, type, at);
}

void go_emit_map(struct go_heap *heap, uint64_t address, struct go_type *type)
{
	union go_map header;
	struct progress at = { 0, UINT64_MAX };
	const struct go_field *dirty =
		type && type->kind == GO_SYNC_MAP ? go_type_field(type, "dirty") : NULL;
	struct go_type *bucket = go_type_element(&heap->types, dirty ? dirty->type : type);
	if (!go_map_read(heap, address, &header))
		return;
	/* Without a type, the buckets that have been moved cannot be told from empty ones. */
	if (header.old.count > MAX_READ_WHOLE && !heap->wants_all &&
	    (bucket || heap->image.version.has_swiss_maps || !header.old.old_buckets)) {
		heap->visit(heap->context,
		            &(struct managed_reference){ .entry = (uint32_t)MIN(header.old.count, UINT32_MAX),
		                                         .kind = REFERENCE_TOTAL });
		at.most = SAMPLE;
	}
	bool has_pointers;
	if (!heap->image.version.has_swiss_maps)
		has_pointers = emit_old_and_new(heap, &header, bucket, &at);
	else if (header.swiss.tables)
		has_pointers = emit_tables(heap, &header, bucket, &at);
	else
		has_pointers = emit_buckets(heap, go_first_buckets(heap, &header), bucket, &at);
	if (has_pointers)
		go_end_entries(heap, MIN(at.entry, at.most));
	else
		go_count_entries(heap, header.old.count);
}
