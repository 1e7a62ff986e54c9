#include "samplers/heaps/thread_areas.h"

#include "samplers/target/registers.h"
#include "samplers/target/variables.h"

#include <sys/param.h>

/* Of struct pthread, which also holds the values of pthread keys. Its size differs between versions. */
enum { MIN_RECORD_BYTES = 1536, RECORD_BYTES = 2304, RECORD_ALIGNMENT = 64, LOCALS_ALIGNMENT = 16 };
/* On arm64. A mutex has its lock before its link in the list of robust ones. */
enum { ROBUST_LIST = 224, LOCK_BEFORE_LINK = 32, FIRST_BLOCK_IN_TABLE = 16, MAX_PADDING_BYTES = 256 };

uint64_t thread_local_bytes(const struct modules *modules)
{
	uint64_t bytes = THREAD_LOCALS_ARE_ABOVE ? MAX_PADDING_BYTES : 0;
	for (size_t i = 0; i < modules->count; i++)
		bytes += names_thread_local_bytes(&modules->items[i]);
	return roundup(bytes, LOCALS_ALIGNMENT);
}

/* The record starts with its own address, and repeats it two words on. */
static struct span area_below(const struct target_process *process, uint64_t address, uint64_t local_bytes)
{
	uint64_t words[3];
	bool is_record = address % RECORD_ALIGNMENT == 0 &&
	                 memory_read(process, address, words, sizeof words) == sizeof words &&
	                 words[2] == address && words[1] != address;
	return is_record ? (struct span){ address - MIN(local_bytes, address), address + RECORD_BYTES }
	                 : (struct span){ 0 };
}

/* The word at the thread pointer leads to the table of each module's storage, and the first follows it. */
static uint64_t find_thread_pointer(const struct target_process *process, uint64_t record)
{
	uint64_t words[(RECORD_BYTES - MIN_RECORD_BYTES) / sizeof(uint64_t)], block;
	uint64_t address = record + MIN_RECORD_BYTES;
	size_t count = memory_read(process, address, words, sizeof words) / sizeof *words;
	for (size_t i = 0; i < count; i += 2, address += 2 * sizeof *words)
		if (words[i] &&
		    memory_read(process, (words[i] & ADDRESS_MASK) + FIRST_BLOCK_IN_TABLE, &block,
		                sizeof block) == sizeof block &&
		    block > address && block - address <= SMALL_PAGE_BYTES)
			return address;
	return 0;
}

/* Only the empty list of the record's robust mutexes points to itself. */
static struct span area_above(const struct target_process *process, uint64_t address, uint64_t local_bytes)
{
	struct {
		uint64_t last, first;
		int64_t lock_offset;
	} list;
	if (memory_read(process, address - sizeof list.last, &list, sizeof list) != sizeof list ||
	    list.last != address || list.lock_offset != -LOCK_BEFORE_LINK)
		return (struct span){ 0 };
	uint64_t record = address - ROBUST_LIST, pointer = find_thread_pointer(process, record);
	return pointer ? (struct span){ record, pointer + local_bytes } : (struct span){ 0 };
}

bool thread_areas_add(struct spans *areas, const struct target_process *process, uint64_t address,
                      uint64_t local_bytes)
{
	struct span area = (THREAD_LOCALS_ARE_ABOVE ? area_above : area_below)(process, address, local_bytes);
	spans_add(areas, area.start, area.end, SPAN_METADATA);
	return area.end;
}

struct span thread_area_locals(const struct span *area, uint64_t local_bytes)
{
	return THREAD_LOCALS_ARE_ABOVE ? (struct span){ area->end - local_bytes, area->end }
	                               : (struct span){ area->start, area->end - RECORD_BYTES };
}

uint64_t thread_area_distance(const struct span *area, uint64_t local_bytes, uint64_t address)
{
	struct span locals = thread_area_locals(area, local_bytes);
	if (address < locals.start || address >= locals.end)
		return 0;
	return THREAD_LOCALS_ARE_ABOVE ? address - locals.start : locals.end - address;
}
