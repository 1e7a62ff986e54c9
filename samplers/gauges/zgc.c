/* ZGC's counters include garbage. What it has marked live is only in the statistics that it keeps for its
 * log, which the library's symbol table names. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/gauges/runtimes.h"
#include "samplers/target/memory.h"

#include <errno.h>

enum { WORD_BYTES = 8, SEARCHED_WORDS = 2048 };
/* ZStatHeap of a generation, in words. It has the same sizes for three moments of a cycle, and the first two
 * follow the soft limit. */
enum { AT_START = 1, AT_MARK_START = 6, AT_MARK_END = 11, LIVE = 15, STATISTICS_WORDS };
enum { CAPACITY, FREE, USED, USED_BY_GENERATION };

/* Without generations, the statistics are a variable. Its size tells its layout. */
static const struct {
	const char *name;
	uint64_t words, live;
} VARIABLES[] = {
	{ "_ZN9ZStatHeap12_at_mark_endE", 7, 5 }, /* Java 11 */
	{ "_ZN9ZStatHeap12_at_mark_endE", 6, 3 }, /* 17 */
	{ "_ZN9XStatHeap12_at_mark_endE", 6, 3 }, /* 21 */
};

struct symbols_found {
	uint64_t live, young, old;
};

static void take_symbol(void *context, const GElf_Sym *symbol, const char *name, uint64_t address)
{
	struct symbols_found *found = context;
	if (GELF_ST_TYPE(symbol->st_info) != STT_OBJECT)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(VARIABLES); i++)
		if (symbol->st_size == VARIABLES[i].words * WORD_BYTES && text_equal(name, VARIABLES[i].name))
			found->live = address + VARIABLES[i].live * WORD_BYTES;
	if (text_equal(name, "_ZN11ZGeneration6_youngE"))
		found->young = address;
	if (text_equal(name, "_ZN11ZGeneration4_oldE"))
		found->old = address;
}

static bool are_sizes(const uint64_t *sizes, uint64_t max_bytes)
{
	return sizes[FREE] + sizes[USED] == max_bytes && sizes[CAPACITY] <= max_bytes &&
	       sizes[USED_BY_GENERATION] <= sizes[USED] && sizes[USED] <= sizes[CAPACITY];
}

/* While all of the capacity is used, the sums also hold one word earlier. The soft limit does not. */
static bool are_statistics(const uint64_t *words, uint64_t max_bytes)
{
	return words[0] && words[0] == words[AT_MARK_START - 1] && are_sizes(&words[AT_START], max_bytes) &&
	       are_sizes(&words[AT_MARK_START], max_bytes) && are_sizes(&words[AT_MARK_END], max_bytes) &&
	       words[LIVE] <= max_bytes;
}

/* They are all zero until the generation's first collection. */
static uint64_t find_live(const struct gauge_target *target, uint64_t generation, uint64_t max_bytes)
{
	uint64_t words[SEARCHED_WORDS];
	size_t count = memory_read(target->process, generation, words, sizeof words) / WORD_BYTES;
	for (size_t i = 0; i + STATISTICS_WORDS <= count; i++)
		if (are_statistics(&words[i], max_bytes))
			return (i + LIVE) * WORD_BYTES;
	return 0;
}

int zgc_gauges_locate(const struct gauge_target *target, uint64_t max_heap_bytes, struct gauge_map *map)
{
	struct symbols_found found = { 0 };
	module_visit_symbols(target->module, SHT_SYMTAB, take_symbol, &found);
	uint64_t young = gauge_target_word(target, found.young), old = gauge_target_word(target, found.old);
	if (!young || !old) {
		gauge_map_add(map, (struct gauge_term){ found.live, GAUGE_LIVE });
		return 0;
	}
	uint64_t offset = find_live(target, young, max_heap_bytes);
	if (!offset)
		return -EAGAIN;
	gauge_map_add(map, (struct gauge_term){ young + offset, GAUGE_LIVE });
	gauge_map_add(map, (struct gauge_term){ old + offset, GAUGE_LIVE });
	return 0;
}
