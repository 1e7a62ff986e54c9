#include "samplers/heaps/go/buckets.h"

#include "samplers/heaps/go/spans.h"

#include <sys/param.h>

enum { BUCKETS_MASK = 0x2c, SWISS_MASK = 0x04, MAX_FLAGS = 15, MAX_DEPTH = 30, MAX_TABLE_SLOTS = 1024 };
enum { MIN_BUCKET_BYTES = 16, MAX_BUCKET_BYTES = 2400, SMOOTH_BYTES = 64 << 10 };
/* How full a map is just after it has doubled, and on average. */
static const double MIN_LOAD = 0.38, MEAN_LOAD = 0.6;

struct table {
	uint16_t count, slots, room;
	uint8_t depth;
	uint64_t index, groups, last_group;
};

bool go_map_read(struct go_heap *heap, uint64_t address, union go_map *header)
{
	if (!go_read(heap, address, header, sizeof *header))
		return false;
	if (heap->image.version.has_swiss_maps)
		return header->swiss.depth <= MAX_DEPTH &&
		       (header->swiss.tables
		                ? header->swiss.tables == UINT64_C(1) << header->swiss.depth &&
		                          header->swiss.count <= header->swiss.tables * MAX_TABLE_SLOTS
		                : header->swiss.count <= GO_SLOTS);
	return header->old.flags <= MAX_FLAGS && header->old.depth <= MAX_DEPTH &&
	       header->old.count <= (uint64_t)GO_SLOTS << header->old.depth;
}

struct go_buckets go_table_buckets(struct go_heap *heap, uint64_t address)
{
	struct table table;
	if (!go_read(heap, address, &table, sizeof table) || table.last_group >= MAX_TABLE_SLOTS ||
	    table.slots != (table.last_group + 1) * GO_SLOTS || table.count > table.slots)
		return (struct go_buckets){ 0 };
	return (struct go_buckets){ table.groups, table.last_group + 1, table.count };
}

struct go_buckets go_first_buckets(struct go_heap *heap, const union go_map *header)
{
	if (!heap->image.version.has_swiss_maps)
		return (struct go_buckets){ header->old.buckets, UINT64_C(1) << header->old.depth,
			                    header->old.count };
	return header->swiss.tables ? go_table_buckets(heap, go_word(heap, header->swiss.directory))
	                            : (struct go_buckets){ header->swiss.directory, 1, header->swiss.count };
}

bool go_buckets_block(struct go_heap *heap, struct go_buckets buckets, struct go_block *block)
{
	return buckets.count && go_block_at(heap, buckets.address, block) &&
	       block->usable.start == buckets.address && block->bytes / buckets.count >= MIN_BUCKET_BYTES &&
	       block->bytes / buckets.count <= MAX_BUCKET_BYTES;
}

bool go_is_map(struct go_heap *heap, const struct go_block *block, uint64_t mask)
{
	union go_map header;
	struct go_block buckets;
	bool is_swiss = heap->image.version.has_swiss_maps;
	return block->bytes == GO_MAP_BYTES && mask == (is_swiss ? SWISS_MASK : BUCKETS_MASK) &&
	       go_map_read(heap, block->address, &header) &&
	       (is_swiss ? header.swiss.seed >> 32 : header.old.seed) &&
	       (header.old.buckets ? go_buckets_block(heap, go_first_buckets(heap, &header), &buckets)
	                           : !header.old.count);
}

bool go_is_large_map(struct go_heap *heap, uint64_t address)
{
	union go_map header;
	struct go_block buckets;
	return go_map_read(heap, address, &header) && header.old.count > GO_SLOTS &&
	       header.swiss.seed >> 32 && go_buckets_block(heap, go_first_buckets(heap, &header), &buckets);
}

/* A large map is given its mean size for that many entries, so that it grows evenly and not by doublings. */
uint64_t go_map_bytes(struct go_heap *heap, uint64_t address)
{
	union go_map header;
	struct go_block block;
	struct go_buckets first = go_map_read(heap, address, &header) ? go_first_buckets(heap, &header)
	                                                              : (struct go_buckets){ 0 };
	if (!go_buckets_block(heap, first, &block))
		return GO_MAP_BYTES;
	uint64_t tables = heap->image.version.has_swiss_maps ? MAX(header.swiss.tables, 1) : 1,
		 bytes = tables * block.bytes;
	double load = (double)header.old.count / (double)(tables * first.count * GO_SLOTS);
	return GO_MAP_BYTES + (bytes >= SMOOTH_BYTES && load >= MIN_LOAD
	                               ? (uint64_t)((double)bytes * load / MEAN_LOAD)
	                               : bytes);
}
