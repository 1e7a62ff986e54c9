#include "samplers/methods/probes/blocks.h"

#include "lib/base/alloc.h"
#include "samplers/heaps/glibc/chunks.h"
#include "samplers/target/memory.h"

#include <sys/param.h>

enum { MIN_RESIZES = 6, HASH_WORD = 3 };
enum { FINGERPRINT_WORDS = 32, MEASURED_FROM_BYTES = 8 << 10, MAX_MEASURED_BYTES = 256 << 20 };

/* A block that was merely in use when its burst ended is caught in the next one. That says nothing about
 * its stack's older blocks. */
static bool is_settled(const struct block *block)
{
	return block->gaps >= 2;
}

uint32_t blocks_reserve(struct blocks *blocks)
{
	if (blocks->unused.count)
		return blocks->unused.items[--blocks->unused.count];
	if (blocks->count == MAX_WATCHED)
		return NO_INDEX;
	*ARRAY_PUSH(blocks) = (struct block){ 0 };
	return (uint32_t)blocks->count - 1;
}

void blocks_unreserve(struct blocks *blocks, uint32_t index)
{
	blocks->items[index].address = 0;
	*ARRAY_PUSH(&blocks->unused) = index;
}

static struct stack_history *history_of(struct blocks *blocks, uint32_t stack)
{
	while (blocks->histories.count <= stack)
		*ARRAY_PUSH(&blocks->histories) = (struct stack_history){ 0 };
	return &blocks->histories.items[stack];
}

void blocks_note_resize(struct blocks *blocks, uint32_t stack, double now_s, uint64_t bytes)
{
	struct resizes *resizes = &history_of(blocks, stack)->resizes;
	if (resizes->count == 0)
		*resizes = (struct resizes){ .first_s = now_s, .first_bytes = (double)bytes };
	if ((double)bytes == resizes->last_bytes)
		return;
	resizes->count++;
	resizes->shrinks += (double)bytes < resizes->last_bytes;
	resizes->last_s = now_s;
	resizes->last_bytes = (double)bytes;
}

double resizes_steady_rate(const struct resizes *resizes, double duration_s)
{
	double span_s = resizes->last_s - resizes->first_s;
	bool goes_on = span_s >= duration_s / 2 &&
	               duration_s - resizes->last_s <= 3 * span_s / resizes->count + duration_s / 10;
	if (resizes->count < MIN_RESIZES || resizes->shrinks > 0 || !goes_on)
		return 0;
	return (resizes->last_bytes - resizes->first_bytes) / span_s;
}

void blocks_commit(struct blocks *blocks, uint32_t index, const struct block *block)
{
	struct stack_history *history = history_of(blocks, block->stack);
	history->same_as_previous +=
		history->sampled > 0 && history->previous_fingerprint == block->fingerprint;
	history->previous_fingerprint = block->fingerprint;
	history->sampled++;
	blocks->items[index] = *block;
}

void blocks_remove(struct blocks *blocks, uint32_t index, bool caught)
{
	const struct block *block = &blocks->items[index];
	struct stack_history *history = &blocks->histories.items[block->stack];
	history->frees[block->content] += caught && is_settled(block);
	double age_s = block->checked_s - block->born_s;
	history->late_ends += age_s > PASSING_USE_S;
	if (age_s > PASSING_USE_S && block->content == CONTENT_INTACT) {
		blocks->sites[block->site].late_ends += block->weight;
		blocks->sites[block->site].late_ages_s += block->weight * age_s;
	}
	blocks_unreserve(blocks, index);
}

void blocks_end_burst(struct blocks *blocks, double exposure_s)
{
	for (size_t i = 0; i < blocks->count; i++) {
		struct block *block = &blocks->items[i];
		if (!block->address)
			continue;
		if (is_settled(block))
			blocks->histories.items[block->stack].exposure_s[block->content] += exposure_s;
		block->gaps++;
	}
}

void blocks_free(struct blocks *blocks)
{
	free(blocks->items);
	free(blocks->unused.items);
	free(blocks->histories.items);
	free(blocks->bursts.items);
	free(blocks->late_probes.items);
}

struct block_head {
	uint64_t chunk_bytes, fingerprint, first_word;
};

static struct block_head read_head(const struct block *block, const struct target_process *target)
{
	uint64_t words[1 + FINGERPRINT_WORDS] = { 0 };
	size_t header = block->source == SOURCE_GLIBC ? sizeof *words : 0;
	size_t wanted = MIN(block->bytes, FINGERPRINT_WORDS * sizeof *words);
	struct block_head head = { 0 };
	if (!memory_read(target, block->address - header, (char *)&words[1] - header, header + wanted))
		return head;
	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		head.fingerprint = hash_word(head.fingerprint, words[i]);
	head.chunk_bytes = words[0] & ~(uint64_t)CHUNK_FLAGS;
	head.first_word = words[1];
	return head;
}

static uint64_t counted_bytes(const struct heaps *heaps, uint64_t address)
{
	struct page_cache cache = { heaps->target.process };
	struct heap_object object;
	const struct span *span = heaps_find(heaps, address, &cache, &object);
	page_cache_free(&cache);
	return span && !heaps_walker(heaps, span)->is_conservative ? object.bytes : 0;
}

static uint64_t backed_bytes(const struct block *block, const struct target_process *target)
{
	if (block->bytes < MEASURED_FROM_BYTES && block->source != SOURCE_KERNEL)
		return block->bytes;
	return memory_backed_bytes(target, block->address, MIN(block->bytes, MAX_MEASURED_BYTES));
}

/* Of a blank one only the type and the length are known. A string notes its hash when that is first asked
 * for. */
static bool is_as_made(const struct object_head *made, const uint64_t *words, uint64_t bytes)
{
	size_t count = MIN(made->is_complete ? ARRAY_SIZE(made->words) : HASH_WORD, bytes / sizeof *words);
	for (size_t i = 1; i < count; i++)
		if (i != HASH_WORD && words[i] != made->words[i])
			return false;
	return true;
}

/* No probe sees its end, and the next object of its size takes its place at once. So any change is taken for
 * that. */
static bool inspect_object(struct block *block, const struct block_reader *reader, double now_s)
{
	struct page_cache cache = { reader->target };
	struct heap_object object;
	uint64_t words[FINGERPRINT_WORDS] = { 0 }, fingerprint = 0;
	const struct span *span = heaps_find(reader->heaps, block->address, &cache, &object);
	bool is_read = span && page_cache_read(&cache, block->address, words,
	                                       MIN(object_usable_bytes(&object), sizeof words));
	page_cache_free(&cache);
	/* The first word counts its references. */
	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		fingerprint = hash_word(fingerprint, words[i]);
	if (!is_read || !words[0] ||
	    (block->fingerprint ? fingerprint != block->fingerprint
	                        : !is_as_made(&block->object, words, object_usable_bytes(&object))))
		return false;
	block->fingerprint = fingerprint;
	block->bytes = block->backed_bytes = block->chunk_bytes = object.bytes;
	block->checked_s = now_s;
	block->gaps_when_checked = block->gaps;
	return true;
}

bool blocks_inspect(struct blocks *blocks, struct block *block, const struct block_reader *reader,
                    double now_s)
{
	if (block->object.is_object)
		return inspect_object(block, reader, now_s);
	/* A mapping may be a device's, and it is gone for good when it is unmapped, so it is not read. */
	struct block_head seen =
		block->source == SOURCE_KERNEL ? (struct block_head){ 0 } : read_head(block, reader->target);
	if (block->source == SOURCE_OTHER_ALLOCATOR)
		seen.chunk_bytes = counted_bytes(reader->heaps, block->address);
	bool crossed_gap = block->gaps != block->gaps_when_checked;
	if (block->fingerprint && !seen.fingerprint) /* unmapped, or only in swap */
		return memory_backed_bytes(reader->target, block->address, 1) > 0;
	if (block->chunk_bytes && seen.chunk_bytes != block->chunk_bytes)
		return false;
	if (crossed_gap && seen.fingerprint != block->fingerprint && block->content == CONTENT_INTACT) {
		struct stack_history *history = &blocks->histories.items[block->stack];
		block->content = CONTENT_CHANGED;
		history->changes++;
		history->age_at_change_s += now_s - block->born_s;
	}
	block->chunk_bytes = seen.chunk_bytes;
	block->fingerprint = seen.fingerprint;
	block->backed_bytes = backed_bytes(block, reader->target);
	block->type = types_name(reader->types, reader->target, reader->layout, seen.first_word);
	block->checked_s = now_s;
	block->gaps_when_checked = block->gaps;
	return true;
}
