#include "lib/gauges/gauges.h"

#include "lib/base/file.h"
#include "lib/base/pagemap.h"
#include "lib/model/field.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above any real size or address, and low enough that sums cannot overflow. */
#define MAX_VALUE (UINT64_C(1) << 52)
/* Neighbours are read together. */
enum { BLOCK_BYTES = 1024 };

void gauge_map_add(struct gauge_map *map, struct gauge_term term)
{
	if (term.address && map->count < MAX_GAUGE_TERMS)
		map->terms[map->count++] = term;
}

static size_t term_bytes(const struct gauge_term *term)
{
	return term->is_32_bit ? sizeof(int32_t) : sizeof(int64_t);
}

bool gauge_map_is_valid(const struct gauge_map *map)
{
	bool is_valid = map->count <= MAX_GAUGE_TERMS && map->runtime >= 0 && map->runtime < RUNTIME_COUNT &&
	                map->gc >= 0 && map->gc < GC_KIND_COUNT;
	for (size_t i = 0; is_valid && i < map->count; i++)
		is_valid = map->terms[i].gauge < GAUGE_COUNT && map->terms[i].address < MAX_VALUE &&
		           map->terms[i].address % term_bytes(&map->terms[i]) == 0;
	return is_valid;
}

void gauge_reader_close(struct gauge_reader *reader)
{
	fd_release(&reader->memory_fd);
	fd_release(&reader->pagemap_fd);
}

/* The owner is checked after the address space is opened. Otherwise a process could exec a setuid program,
 * and have the same addresses read in that. */
int gauge_reader_open(struct gauge_reader *reader, int process_fd, const struct gauge_map *map)
{
	struct stat info;
	*reader = (struct gauge_reader){ openat(process_fd, "mem", O_RDONLY | O_CLOEXEC), -1 };
	if (reader->memory_fd < 0 ||
	    (reader->pagemap_fd = openat(process_fd, "pagemap", O_RDONLY | O_CLOEXEC)) < 0 ||
	    fstatat(process_fd, "mem", &info, 0) != 0)
		return -errno;
	return info.st_uid == map->owner ? 0 : -ESTALE;
}

int gauge_reader_copy(const struct gauge_reader *reader, uint64_t address, void *out, size_t length)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), entry;
	for (uint64_t page = address / page_bytes; page * page_bytes < address + length; page++) {
		if (pread(reader->pagemap_fd, &entry, sizeof entry, (off_t)(page * sizeof entry)) !=
		    sizeof entry)
			return -ESRCH;
		if (!(entry & PAGEMAP_PRESENT))
			return -ENOMEM;
	}
	return pread(reader->memory_fd, out, length, (off_t)address) == (ssize_t)length ? 0 : -ESRCH;
}

static uint64_t term_value(const struct gauge_term *term, const char *bytes)
{
	int64_t value;
	if (term->is_32_bit) {
		int32_t narrow;
		memcpy(&narrow, bytes, sizeof narrow);
		value = narrow;
	} else {
		memcpy(&value, bytes, sizeof value);
	}
	return term->is_subtracted ? -(uint64_t)value : (uint64_t)value;
}

int gauges_read(const struct gauge_reader *reader, const struct gauge_map *map, int64_t values[GAUGE_COUNT])
{
	char block[BLOCK_BYTES];
	uint64_t sums[GAUGE_COUNT] = { 0 }, block_start = UINT64_MAX;
	bool has_terms[GAUGE_COUNT] = { false };
	for (const struct gauge_term *term = map->terms; term < map->terms + map->count; term++) {
		uint64_t offset = term->address % BLOCK_BYTES, start = term->address - offset;
		int code = start == block_start ? 0 : gauge_reader_copy(reader, start, block, sizeof block);
		if (code < 0)
			return code;
		block_start = start;
		sums[term->gauge] += term_value(term, block + offset);
		has_terms[term->gauge] = true;
	}
	for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
		values[gauge] = has_terms[gauge] && sums[gauge] < MAX_VALUE ? (int64_t)sums[gauge] : UNKNOWN;
	return 0;
}
