#include "samplers/target/memory.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/pagemap.h"
#include "lib/base/units.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#define MAX_COUNTED_BYTES ((uint64_t)GIB)
#define MAX_SNAPSHOT_BYTES (16 * (uint64_t)GIB)

enum { BATCH_PAGES = 512 };

struct page_range {
	uint64_t start, end;
	uint8_t *bits;
};

/* Reads the pagemap entries of the first pages of [address, end), and gives their number. */
static size_t read_entries(const struct target_process *target, uint64_t address, uint64_t end,
                           uint64_t entries[BATCH_PAGES])
{
	if (address >= end)
		return 0;
	uint64_t first = address / PAGE_BYTES, count = MIN((end - 1) / PAGE_BYTES - first + 1, BATCH_PAGES);
	ssize_t got =
		pread(target->pagemap_fd, entries, count * sizeof *entries, (off_t)(first * sizeof *entries));
	return got < 0 ? 0 : (size_t)got / sizeof *entries;
}

struct page_run {
	uint64_t end;
	bool copy_on_write; /* it has pages that are still shared since a fork */
};

/* The pages from `address` that are all resident, or all not. */
static struct page_run find_run(const struct target_process *target, uint64_t address, uint64_t end,
                                bool resident)
{
	uint64_t entries[BATCH_PAGES];
	bool copy_on_write = false;
	for (size_t count; (count = read_entries(target, address, end, entries));) {
		for (size_t i = 0; i < count; i++, address = page_start(address) + PAGE_BYTES) {
			if (((entries[i] & PAGEMAP_PRESENT) != 0) != resident)
				return (struct page_run){ address, copy_on_write };
			copy_on_write |= !(entries[i] & (PAGEMAP_FILE | PAGEMAP_EXCLUSIVE));
		}
	}
	return (struct page_run){ resident ? MIN(address, end) : end, copy_on_write };
}

bool memory_is_readable(const struct target_process *target)
{
	char byte;
	/* Rights are checked before the address, and nothing is mapped at 0. */
	struct iovec here = { &byte, 1 }, nowhere = { NULL, 1 };
	return target->pagemap_fd >= 0 &&
	       (process_vm_readv(target->thread, &here, 1, &nowhere, 1, 0) >= 0 || errno == EFAULT);
}

size_t memory_read(const struct target_process *target, uint64_t address, void *out, size_t length)
{
	if (address + length < address)
		return 0;
	struct page_run run = find_run(target, address, address + length, true);
	length = run.end - address;
	struct iovec here = { out, length }, there = { (void *)(uintptr_t)address, length };
	if (!length)
		return 0;
	/* process_vm_readv is faster, but it pins pages, which makes the target copy a shared one. */
	ssize_t got = run.copy_on_write ? pread(target->memory_fd, out, length, (off_t)address)
	                                : process_vm_readv(target->thread, &here, 1, &there, 1, 0);
	return got < 0 ? 0 : (size_t)got;
}

uint64_t memory_next_resident(const struct target_process *target, uint64_t address, uint64_t end)
{
	return find_run(target, address, end, false).end;
}

uint64_t memory_backed_bytes(const struct target_process *target, uint64_t address, uint64_t length)
{
	uint64_t entries[BATCH_PAGES], end = address + length, pages = 0;
	uint64_t stride = howmany(length, MAX_COUNTED_BYTES);
	for (size_t count; (count = read_entries(target, address, end, entries));
	     address = page_start(address) + stride * count * PAGE_BYTES)
		for (size_t i = 0; i < count; i++)
			pages += (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)) != 0;
	return MIN(stride * pages * PAGE_BYTES, length);
}

static size_t read_mapped(const struct target_process *target, const struct mapping *mapping,
                          uint64_t address, char *out, size_t length)
{
	length = MIN(length, mapping->end - address);
	size_t got = memory_read(target, address, out, length);
	if (got == length)
		return got;
	SCOPED_FD fd = target_open_mapped(target, mapping);
	off_t offset = (off_t)(address + got - mapping->start + mapping->offset);
	ssize_t more = fd < 0 ? 0 : pread(fd, out + got, length - got, offset);
	return got + (size_t)MAX(more, 0);
}

/* The loader protects whole pages, so a table can start in one mapping of a file and end in the next. */
size_t memory_read_constant(const struct target_process *target, const struct target_layout *layout,
                            uint64_t address, void *out, size_t length)
{
	const struct mapping *first = layout_find(layout, address);
	size_t got = 0;
	if (!first || !first->inode)
		return 0;
	for (const struct mapping *mapping = first;
	     got < length && mapping && mapping->inode == first->inode && !mapping->shared;) {
		got += read_mapped(target, mapping, address + got, (char *)out + got, length - got);
		mapping = address + got == mapping->end ? layout_find(layout, mapping->end) : NULL;
	}
	return got;
}

static struct page_range record_range(const struct target_process *target, uint64_t start, uint64_t end)
{
	struct page_range range = { start, end, xcalloc((end - start) / PAGE_BYTES / NBBY + 1, 1) };
	uint64_t entries[BATCH_PAGES], page = 0;
	for (size_t count; (count = read_entries(target, start + page * PAGE_BYTES, end, entries));)
		for (size_t i = 0; i < count; i++, page++)
			if (entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED))
				setbit(range.bits, page);
	return range;
}

void page_snapshot_take(struct page_snapshot *snapshot, const struct target_process *target,
                        const struct target_layout *layout)
{
	uint64_t room = MAX_SNAPSHOT_BYTES;
	for (size_t i = 0; i < layout->count; i++) {
		const struct mapping *mapping = &layout->items[i];
		if (!mapping_is_anonymous(mapping) || !mapping->writable ||
		    mapping->end - mapping->start > room)
			continue;
		room -= mapping->end - mapping->start;
		*ARRAY_PUSH(snapshot) = record_range(target, mapping->start, mapping->end);
	}
}

static int compare_address(const void *key, const void *item)
{
	uint64_t address = *(const uint64_t *)key;
	const struct page_range *range = item;
	return address < range->start ? -1 : address >= range->end;
}

bool page_snapshot_holds(const struct page_snapshot *snapshot, uint64_t address)
{
	if (!snapshot->count)
		return false;
	const struct page_range *range =
		bsearch(&address, snapshot->items, snapshot->count, sizeof *range, compare_address);
	return range && isset(range->bits, (address - range->start) / PAGE_BYTES);
}

void page_snapshot_free(struct page_snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->count; i++)
		free(snapshot->items[i].bits);
	free(snapshot->items);
	*snapshot = (struct page_snapshot){ 0 };
}
