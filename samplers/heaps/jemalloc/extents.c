#include "samplers/heaps/jemalloc/extents.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/param.h>

enum {
	ADDRESS_BITS = 48,
	RECORD_ALIGNMENT = 64,
	BASE_BLOCK_BYTES = 2 << 20, /* the unit and the alignment of jemalloc's own memory */
	FIRST_UNUSED_CLASS = 200,   /* a free extent has the class after the last */
	STATE_ACTIVE = 0,
	STATE_RETAINED = 3, /* its pages were given back; only 5.3 and later say so here */
	MAX_CANDIDATES = 2000,
	VOTING_SLABS = 64,
	MAX_LEAVES = 4096,
};

/* The parts of edata_t, and of extent_t before 5.3, that both have in the same place. A bit for each free
 * region follows. */
struct extent_record {
	uint64_t bits, address, bytes_and_serial;
	uint64_t links[5];
};

static uint64_t leaf_bytes(const struct extent_tree *tree)
{
	return tree->leaf_entries * sizeof(uint64_t);
}

static uint64_t leaf_index(const struct extent_tree *tree, uint64_t address)
{
	return address / tree->page_bytes / tree->leaf_entries;
}

static uint64_t record_of(uint64_t entry)
{
	return entry & ADDRESS_MASK & ~(uint64_t)(RECORD_ALIGNMENT - 1);
}

static unsigned class_of(uint64_t entry)
{
	return (unsigned)(entry >> 48);
}

static unsigned state_of(uint64_t entry)
{
	return entry >> 2 & 7;
}

/* From 5.3 on, an extent that was freed keeps its class, and only its state says so. */
static bool is_in_use(uint64_t entry)
{
	return class_of(entry) < FIRST_UNUSED_CLASS && state_of(entry) == STATE_ACTIVE;
}

static bool is_slab(uint64_t entry)
{
	return entry & 1;
}

/* 8, the multiples of the quantum up to four, and then four to each doubling. */
static uint64_t class_bytes(unsigned quantum, unsigned size_class)
{
	if (quantum > 8 && size_class == 0)
		return 8;
	unsigned step = quantum > 8 ? size_class - 1 : size_class;
	if (step < 4)
		return (uint64_t)quantum * (step + 1);
	return (uint64_t)quantum * (5 + step % 4) << MIN(step / 4 - 1, 40);
}

static bool read_extent(const struct extent_tree *tree, struct page_cache *cache, uint64_t entry,
                        struct extent *out)
{
	struct extent_record record;
	if (!record_of(entry) || !page_cache_read(cache, record_of(entry), &record, sizeof record))
		return false;
	out->first_address = record.address;
	out->start = record.address & -tree->page_bytes;
	out->end = out->start + (record.bytes_and_serial & -tree->page_bytes);
	return out->start && out->start < out->end && out->end <= ADDRESS_MASK;
}

bool extents_find(const struct extent_tree *tree, struct page_cache *cache, uint64_t address,
                  struct extent *out)
{
	uint64_t leaf, entry, page = address / tree->page_bytes;
	if (!page_cache_read(cache, tree->root + page / tree->leaf_entries * sizeof leaf, &leaf,
	                     sizeof leaf) ||
	    !leaf ||
	    !page_cache_read(cache, leaf + page % tree->leaf_entries * sizeof entry, &entry, sizeof entry) ||
	    !is_in_use(entry) || !read_extent(tree, cache, entry, out))
		return false;
	out->region_bytes = is_slab(entry) ? class_bytes(tree->quantum, class_of(entry)) : 0;
	uint64_t regions = out->region_bytes ? (out->end - out->start) / out->region_bytes : 0;
	return address >= out->start && address < out->end && regions <= MAX_SLAB_REGIONS &&
	       page_cache_read(cache, record_of(entry) + sizeof(struct extent_record), out->free_regions,
	                       howmany(regions, 64) * sizeof *out->free_regions);
}

/* By default a slab has the fewest pages that its regions fill exactly. */
static bool fits_exactly(const struct extent_tree *tree, const struct extent *slab, uint64_t region_bytes)
{
	return slab->end - slab->start ==
	       region_bytes * (tree->page_bytes / MIN(region_bytes & -region_bytes, tree->page_bytes));
}

/* Checks that a leaf's entries lead to records of the same pages. If so, sets the root from the leaf's
 * `slot`, and takes the quantum that most slabs fit. */
static bool adopt_leaf(struct extent_tree *tree, struct window *window, struct page_cache *cache,
                       uint64_t slot, uint64_t leaf)
{
	int slabs = 0, fit_8 = 0, fit_16 = 0;
	uint64_t address = leaf;
	for (size_t count; slabs < VOTING_SLABS &&
	                   (count = window_next_words(window, &address, leaf + leaf_bytes(tree)));) {
		for (size_t i = 0; i < count && slabs < VOTING_SLABS; i++, address += sizeof leaf) {
			uint64_t entry = ((const uint64_t *)window->bytes)[i],
				 index = (address - leaf) / sizeof leaf;
			struct extent extent;
			if (!record_of(entry) && (!entry || class_of(entry) >= FIRST_UNUSED_CLASS))
				continue;
			bool is_read = read_extent(tree, cache, entry, &extent);
			uint64_t page =
				is_read ? (index - extent.start / tree->page_bytes) % tree->leaf_entries : 0;
			if (!slabs && (!is_read || page >= (extent.end - extent.start) / tree->page_bytes))
				return false;
			if (!is_read || page || !is_slab(entry) || !is_in_use(entry))
				continue;
			tree->root = slot - leaf_index(tree, extent.start) * sizeof leaf;
			slabs++;
			fit_8 += fits_exactly(tree, &extent, class_bytes(8, class_of(entry)));
			fit_16 += fits_exactly(tree, &extent, class_bytes(16, class_of(entry)));
		}
	}
	tree->quantum = fit_8 > fit_16 ? 8 : 16;
	return 2 * MAX(fit_8, fit_16) > slabs;
}

static bool may_be_leaf(const struct extent_tree *tree, uint64_t word)
{
	const struct mapping *mapping =
		word && word % RECORD_ALIGNMENT == 0 ? layout_find(tree->target->layout, word) : NULL;
	return mapping && mapping_is_anonymous(mapping) && mapping->writable &&
	       mapping->end - word >= leaf_bytes(tree);
}

/* The tree's root is a global array. */
static bool search_module(struct extent_tree *tree, struct window *window, const struct module *module,
                          unsigned *candidates)
{
	const struct heap_target *target = tree->target;
	struct window globals = { target->process };
	struct page_cache cache = { target->process };
	Dwarf_Addr start, end;
	bool is_found = false;
	dwfl_module_info(module->dwfl, NULL, &start, &end, NULL, NULL, NULL, NULL);
	for (size_t i = 0; i < target->layout->count; i++) {
		const struct mapping *mapping = &target->layout->items[i];
		uint64_t address = MAX(mapping->start, start);
		for (size_t count; mapping->writable && !is_found &&
		                   (count = window_next_words(&globals, &address, MIN(mapping->end, end)));)
			for (const uint64_t *word = (const void *)globals.bytes; count-- && !is_found;
			     word++, address += sizeof *word)
				is_found = may_be_leaf(tree, *word) && (*candidates)++ < MAX_CANDIDATES &&
				           adopt_leaf(tree, window, &cache, address, *word);
	}
	window_free(&globals);
	page_cache_free(&cache);
	return is_found;
}

/* The root and the leaves share the bits of a page's number evenly. */
static bool search_with_page(struct extent_tree *tree, struct window *window, uint64_t page_bytes,
                             bool by_name)
{
	const struct modules *modules = tree->target->modules;
	unsigned candidates = 0;
	tree->page_bytes = page_bytes;
	tree->leaf_entries = UINT64_C(1) << howmany(ADDRESS_BITS - __builtin_ctzll(page_bytes), 2);
	for (const struct module *module = modules->items; module < modules->items + modules->count; module++)
		if ((strstr(path_base(module->path), "jemalloc") != NULL) == by_name &&
		    search_module(tree, window, module, &candidates))
			return true;
	return false;
}

bool extents_open(struct extent_tree *tree, const struct heap_target *target, struct window *window)
{
	*tree = (struct extent_tree){ target };
	for (int by_name = 1; by_name >= 0; by_name--)
		for (uint64_t bytes = MAX_EXTENT_PAGE_BYTES; bytes >= PAGE_BYTES; bytes /= 4)
			if (search_with_page(tree, window, bytes, by_name))
				return true;
	return false;
}

struct extent_listing {
	uint64_t page_bytes;
	struct spans *spans, records;
	struct span run;
	uint64_t last_record;
};

static void note_own_memory(struct extent_listing *listing, uint64_t address)
{
	uint64_t start = address - address % BASE_BLOCK_BYTES;
	if (spans_find(&listing->records, start) || listing->records.count >= MAX_LEAVES)
		return;
	spans_add(&listing->records, start, start + BASE_BLOCK_BYTES, SPAN_METADATA);
	spans_sort(&listing->records);
}

/* A slab has an entry for each page, and any other extent for its first and its last. */
static void note_entry(struct extent_listing *listing, uint64_t page, uint64_t entry)
{
	if (!record_of(entry) || state_of(entry) == STATE_RETAINED)
		return;
	if (page != listing->run.end && record_of(entry) != listing->last_record) {
		spans_add(listing->spans, listing->run.start, listing->run.end, SPAN_OBJECTS);
		listing->run.start = page;
	}
	listing->run.end = page + listing->page_bytes;
	if (record_of(entry) / BASE_BLOCK_BYTES != listing->last_record / BASE_BLOCK_BYTES)
		note_own_memory(listing, record_of(entry));
	listing->last_record = record_of(entry);
}

static void list_leaf(const struct extent_tree *tree, struct window *window, uint64_t index,
                      struct extent_listing *listing)
{
	uint64_t leaf = 0;
	memory_read(tree->target->process, tree->root + index * sizeof leaf, &leaf, sizeof leaf);
	if (!may_be_leaf(tree, leaf))
		return;
	note_own_memory(listing, leaf);
	note_own_memory(listing, leaf + leaf_bytes(tree) - 1);
	uint64_t address = leaf;
	for (size_t count; (count = window_next_words(window, &address, leaf + leaf_bytes(tree)));)
		for (size_t i = 0; i < count; i++, address += sizeof leaf)
			note_entry(listing,
			           (index * tree->leaf_entries + (address - leaf) / sizeof leaf) *
			                   tree->page_bytes,
			           ((const uint64_t *)window->bytes)[i]);
}

void extents_list(const struct extent_tree *tree, struct window *window, struct spans *spans)
{
	const struct target_layout *layout = tree->target->layout;
	struct extent_listing listing = { tree->page_bytes, spans };
	uint64_t index = 0, leaves = 0;
	for (const struct mapping *mapping = layout->items; mapping < layout->items + layout->count;
	     mapping++)
		if (mapping_is_anonymous(mapping) && mapping->writable)
			for (index = MAX(index, leaf_index(tree, mapping->start));
			     index <= leaf_index(tree, mapping->end - 1) && leaves++ < MAX_LEAVES; index++)
				list_leaf(tree, window, index, &listing);
	spans_add(spans, listing.run.start, listing.run.end, SPAN_OBJECTS);
	for (size_t i = 0; i < listing.records.count; i++)
		*ARRAY_PUSH(spans) = listing.records.items[i];
	free(listing.records.items);
}
