/* The heap walkers, the census and the search for holders, on this process's own memory. The input stands at
 * the start of a main heap, of an anonymous mapping that is aligned like a thread's arena, and of a program's
 * constants and data. The pages after it are not resident. */
#include "samplers/graph/count.h"
#include "samplers/graph/snapshot.h"
#include "samplers/heaps/jemalloc/extents.h"
#include "tests/fuzz/fuzz.h"

#include <sys/param.h>

/* The seeds hold pointers, so the addresses are fixed. ASan leaves these free. */
#define BASE UINT64_C(0x200000000000)
enum { MAPPING_BYTES = 4 * 4096 };

#define AT(number) \
	.start = BASE + (number)*ARENA_HEAP_BYTES, .end = BASE + (number)*ARENA_HEAP_BYTES + MAPPING_BYTES

static struct mapping mappings[] = {
	{ AT(0), .readable = true, .inode = 1, .path = "/nonexistent" },
	{ AT(1), .readable = true, .writable = true, .path = "[heap]" },
	{ AT(2), .readable = true, .writable = true, .path = "" },
	{ AT(3), .readable = true, .writable = true, .inode = 1, .path = "/nonexistent" },
};
static const struct target_layout layout = { mappings, ARRAY_SIZE(mappings) };
static struct target_process target;

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	for (size_t i = 0; i < ARRAY_SIZE(mappings); i++)
		if (mmap((void *)mappings[i].start, MAPPING_BYTES, PROT_READ | PROT_WRITE,
		         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
			abort();
	if (target_open(&target, getpid(), 0, &(struct error){ 0 }) < 0 || target.pagemap_fd < 0)
		abort();
	return 0;
}

static void check_object(void *end_of_last, const struct heap_object *object)
{
	assert(object->address >= *(uint64_t *)end_of_last && object->bytes > object->overhead);
	*(uint64_t *)end_of_last = object->address + object_usable_bytes(object);
}

static void read_heaps(const char *allocator)
{
	struct types types = { 0 };
	struct named_types named = { 0 };
	struct modules modules = { 0 };
	struct heap_target heap_target = { &target, &layout, &modules, &types, allocator };
	struct census census = { 0 };
	struct heaps heaps;
	heaps_open(&heaps, heap_target);
	for (struct heaps_walk walk = { 0 }; !heaps_walk(&heaps, &walk, check_object, &(uint64_t){ 0 });)
		continue;
	count_objects(&census, &heaps, &(struct spans){ 0 }, &named);
	census_free(&census);
	heaps_close(&heaps);
	struct heap_snapshot *snapshot =
		heap_snapshot_start(heap_target, &(struct spans){ 0 }, (struct spans){ 0 });
	while (snapshot->search.phase != SEARCH_DONE)
		search_step(&snapshot->search);
	census = heap_snapshot_count(snapshot, 1, NULL);
	census_free(&census);
	heap_snapshot_free(snapshot);
	named_types_free(&named);
	types_free(&types);
}

/* The input is also the root, a leaf and the records of jemalloc's tree. */
static void read_extents(void)
{
	struct extent_tree tree = { &(struct heap_target){ &target, &layout },
		                    mappings[1].start - (BASE >> 30) * sizeof(uint64_t), .page_bytes = 4096,
		                    .leaf_entries = 1 << 18, .quantum = 16 };
	struct page_cache cache = { &target };
	struct extent extent;
	for (uint64_t address = BASE; address < BASE + MAPPING_BYTES; address += tree.page_bytes)
		if (extents_find(&tree, &cache, address, &extent))
			assert(extent.start <= address && address < extent.end);
	page_cache_free(&cache);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (size_t i = 0; i < ARRAY_SIZE(mappings); i++) {
		madvise((void *)mappings[i].start, MAPPING_BYTES, MADV_DONTNEED);
		memcpy((void *)mappings[i].start, data, MIN(size, MAPPING_BYTES));
	}
	read_heaps("glibc");
	read_heaps("mimalloc");
	read_extents();
	return 0;
}
