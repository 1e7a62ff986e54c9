#include "samplers/heaps/go/maps.h"

#include "samplers/heaps/go/spans.h"
#include "samplers/heaps/go/values.h"

#include <sys/param.h>

enum { SLOTS = 8, LEAST_TOP_HASH = 5, IS_EMPTY = 0x80, SAME_SIZE_GROWTH = 8, MAX_FLAGS = 15 };
enum { BUCKETS_MASK = 0x2c, SWISS_MASK = 0x04, MAX_DEPTH = 30, MAX_TABLE_SLOTS = 1024, MAX_OVERFLOWS = 64 };
enum { LEAST_BUCKET_BYTES = 16, MAX_BUCKET_BYTES = 2400, SMOOTH_BYTES = 64 << 10 };
/* A map is between these full, as it doubles. */
static const double LEAST_LOAD = 0.38, MEAN_LOAD = 0.6;

union header {
	struct {
		uint64_t count;
		uint8_t flags, depth;
		uint16_t overflows;
		uint32_t seed;
		uint64_t buckets, old_buckets;
	} old;
	struct {
		uint64_t count, seed, directory, tables;
		uint8_t depth;
	} swiss;
};

struct table {
	uint16_t count, slots, room;
	uint8_t depth;
	uint64_t index, groups, last_group;
};

/* An array of buckets, or of groups. */
struct buckets {
	uint64_t address, count;
	uint64_t entries; /* that are taken to be in it, if its type is not known */
};

static bool read_header(struct go_heap *heap, uint64_t address, union header *header)
{
	if (!go_read(heap, address, header, sizeof *header))
		return false;
	if (heap->image.version.has_swiss_maps)
		return header->swiss.depth <= MAX_DEPTH &&
		       (header->swiss.tables
		                ? header->swiss.tables == UINT64_C(1) << header->swiss.depth &&
		                          header->swiss.count <= header->swiss.tables * MAX_TABLE_SLOTS
		                : header->swiss.count <= SLOTS);
	return header->old.flags <= MAX_FLAGS && header->old.depth <= MAX_DEPTH &&
	       header->old.count <= (uint64_t)SLOTS << header->old.depth;
}

static struct buckets table_at(struct go_heap *heap, uint64_t address)
{
	struct table table;
	return go_read(heap, address, &table, sizeof table) && table.last_group < MAX_TABLE_SLOTS &&
	                       table.slots == (table.last_group + 1) * SLOTS && table.count <= table.slots
	               ? (struct buckets){ table.groups, table.last_group + 1, table.count }
	               : (struct buckets){ 0 };
}

static struct buckets first_buckets(struct go_heap *heap, const union header *header)
{
	if (!heap->image.version.has_swiss_maps)
		return (struct buckets){ header->old.buckets, UINT64_C(1) << header->old.depth,
			                 header->old.count };
	return header->swiss.tables ? table_at(heap, go_word(heap, header->swiss.directory))
	                            : (struct buckets){ header->swiss.directory, 1, header->swiss.count };
}

static bool find_block(struct go_heap *heap, struct buckets buckets, struct go_block *block)
{
	return buckets.count && go_block_at(heap, buckets.address, block) &&
	       block->usable.start == buckets.address && block->bytes / buckets.count >= LEAST_BUCKET_BYTES &&
	       block->bytes / buckets.count <= MAX_BUCKET_BYTES;
}

bool go_is_map(struct go_heap *heap, const struct go_block *block, uint64_t mask)
{
	union header header;
	struct go_block buckets;
	bool is_swiss = heap->image.version.has_swiss_maps;
	return block->bytes == GO_MAP_BYTES && mask == (is_swiss ? SWISS_MASK : BUCKETS_MASK) &&
	       read_header(heap, block->address, &header) &&
	       (is_swiss ? header.swiss.seed >> 32 : header.old.seed) &&
	       (header.old.buckets ? find_block(heap, first_buckets(heap, &header), &buckets)
	                           : !header.old.count);
}

bool go_is_large_map(struct go_heap *heap, uint64_t address)
{
	union header header;
	struct go_block buckets;
	return read_header(heap, address, &header) && header.old.count > SLOTS && header.swiss.seed >> 32 &&
	       find_block(heap, first_buckets(heap, &header), &buckets);
}

/* A large map is given its mean size for that many entries, so that it grows evenly and not by doublings. */
uint64_t go_map_bytes(struct go_heap *heap, uint64_t address)
{
	union header header;
	struct go_block block;
	struct buckets first =
		read_header(heap, address, &header) ? first_buckets(heap, &header) : (struct buckets){ 0 };
	if (!find_block(heap, first, &block))
		return GO_MAP_BYTES;
	uint64_t tables = heap->image.version.has_swiss_maps ? MAX(header.swiss.tables, 1) : 1,
		 bytes = tables * block.bytes;
	double load = (double)header.old.count / (double)(tables * first.count * SLOTS);
	return GO_MAP_BYTES + (bytes >= SMOOTH_BYTES && load >= LEAST_LOAD
	                               ? (uint64_t)((double)bytes * load / MEAN_LOAD)
	                               : bytes);
}

/* Its keys and its values are arrays of eight, or one array of pairs. Gives the next bucket of its chain. */
static uint64_t emit_bucket(struct go_heap *heap, struct go_type *type, uint64_t address, uint64_t *entry)
{
	uint8_t marks[SLOTS];
	bool is_swiss = heap->image.version.has_swiss_maps;
	if (!go_read(heap, address, marks, sizeof marks))
		return 0;
	for (uint64_t slot = 0; slot < SLOTS; slot++) {
		if (is_swiss ? marks[slot] & IS_EMPTY : marks[slot] < LEAST_TOP_HASH)
			continue;
		go_start_entry(heap, (*entry)++);
		for (const struct go_field *field = type->fields.items;
		     field != type->fields.items + type->fields.count; field++) {
			struct go_type *element = field->type->kind == GO_ARRAY
			                                  ? go_type_element(&heap->types, field->type)
			                                  : NULL;
			if (element && element->bytes * SLOTS == field->type->bytes)
				go_emit_value(heap, element, address + field->offset + slot * element->bytes);
		}
	}
	return is_swiss ? 0 : go_word(heap, address + type->bytes - GO_WORD);
}

/* Without a type the slots cannot be told apart, so the entries are spread evenly over the pointers. */
static void emit_evenly(struct go_heap *heap, const struct go_block *block, uint64_t first, uint64_t entries)
{
	const struct go_source source = { block->usable, .is_array = true };
	uint64_t at = block->usable.start, end = block->usable.end;
	while (entries && (at = go_block_next_pointer(heap, block, at, end)) < end) {
		if (!go_skip_absent(heap, &at, end))
			continue;
		go_start_entry(heap, first + (uint64_t)((double)(at - block->address) / (double)block->bytes *
		                                        (double)entries));
		at = go_range_holds(block->usable, go_word(heap, at)) ? at + GO_WORD
		                                                      : go_emit_untyped(heap, &source, at);
	}
}

/* Gives whether it has pointers. */
static bool emit_buckets(struct go_heap *heap, struct buckets buckets, struct go_type *type, uint64_t *entry)
{
	struct go_block block;
	bool is_in_heap = find_block(heap, buckets, &block);
	if (is_in_heap && !type && buckets.count > 1)
		type = go_block_type(heap, &block);
	if (is_in_heap ? !block.has_pointers : !type || buckets.count != 1)
		return false;
	if (is_in_heap && (!type || type->kind != GO_STRUCT || type->bytes > block.bytes / buckets.count)) {
		emit_evenly(heap, &block, *entry, buckets.entries);
		*entry += buckets.entries;
		return true;
	}
	for (uint64_t i = 0; i < buckets.count && heap->steps_left; i++) {
		uint64_t bucket = buckets.address + i * type->bytes;
		for (int overflows = 0; bucket && overflows < MAX_OVERFLOWS; overflows++)
			bucket = emit_bucket(heap, type, bucket, entry);
	}
	return true;
}

/* A table that has split less often than others fills several places of the directory. */
static bool emit_tables(struct go_heap *heap, const union header *header, struct go_type *type,
                        uint64_t *entry)
{
	bool has_pointers = false;
	for (uint64_t i = 0, last = 0, table; i < header->swiss.tables; i++, last = table) {
		if (!(table = go_word(heap, header->swiss.directory + i * GO_WORD)))
			break;
		if (table != last)
			has_pointers |= emit_buckets(heap, table_at(heap, table), type, entry);
	}
	return has_pointers;
}

/* While it grows, what has not been moved yet is in the old buckets. */
static bool emit_old_and_new(struct go_heap *heap, const union header *header, struct go_type *type,
                             uint64_t *entry)
{
	struct buckets now = first_buckets(heap, header);
	struct buckets old = { header->old.old_buckets,
		               header->old.flags & SAME_SIZE_GROWTH ? now.count : now.count / 2,
		               now.entries / 2 };
	if (old.address && emit_buckets(heap, old, type, entry))
		now.entries -= old.entries;
	return emit_buckets(heap, now, type, entry);
}

void go_emit_map(struct go_heap *heap, uint64_t address, struct go_type *type)
{
	union header header;
	uint64_t entry = 0;
	const struct go_field *dirty =
		type && type->kind == GO_SYNC_MAP ? go_type_field(type, "dirty") : NULL;
	struct go_type *bucket = go_type_element(&heap->types, dirty ? dirty->type : type);
	if (!read_header(heap, address, &header))
		return;
	bool has_pointers =
		!heap->image.version.has_swiss_maps ? emit_old_and_new(heap, &header, bucket, &entry)
		: header.swiss.tables               ? emit_tables(heap, &header, bucket, &entry)
				      : emit_buckets(heap, first_buckets(heap, &header), bucket, &entry);
	if (has_pointers)
		go_end_entries(heap, entry);
	else
		go_count_entries(heap, header.old.count);
}
