#include "samplers/heaps/go/image.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "samplers/target/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

/* The words of runtime.moduledata that no version has moved. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_UNITS = 4,
	MODULE_FILES = 7,
	MODULE_PROGRAMS = 10,
	MODULE_FUNCTIONS = 13,
	MODULE_INDEX = 16,
	MODULE_CODE = 20,
	MODULE_TEXT = 22,
	MODULE_PLAIN_DATA = 24,
	MODULE_DATA = 26,
	MODULE_BSS = 28,
	MODULE_PLAIN_BSS = 30,
	MODULE_WORDS = 48,
};
enum { MAX_HEADER_BYTES = 256, SEARCH_WORDS = 4096, BLOCK_BYTES = 4096, BLOCKS = 256 };
enum { VERSION_AT = 32, MAX_VERSION_BYTES = 127 }; /* in .go.buildinfo, after a byte with its length */
#define MAX_TABLE_BYTES ((uint64_t)(64 * MIB))
#define MAX_DATA_BYTES ((uint64_t)(16 * GIB))
static const double MAX_SEARCH_S = 0.1;

struct table_header {
	uint32_t magic;
	uint8_t padding[2], instruction_bytes, pointer_bytes;
};

struct go_constants {
	uint64_t starts[BLOCKS];
	size_t lengths[BLOCKS];
	char bytes[BLOCKS][BLOCK_BYTES];
};

bool go_image_read(const struct go_image *image, uint64_t address, void *out, size_t length)
{
	struct go_constants *cache = image->constants;
	for (size_t done = 0, part; done < length; done += part) {
		uint64_t offset = (address + done) % BLOCK_BYTES, start = address + done - offset;
		size_t slot = start / BLOCK_BYTES % BLOCKS;
		if (cache->starts[slot] != start) {
			cache->starts[slot] = start;
			cache->lengths[slot] =
				memory_read(image->target, start, cache->bytes[slot], BLOCK_BYTES);
			if (!cache->lengths[slot])
				cache->lengths[slot] = memory_read_constant(
					image->target, image->layout, start, cache->bytes[slot], BLOCK_BYTES);
		}
		part = MIN(length - done, BLOCK_BYTES - offset);
		if (offset + part > cache->lengths[slot])
			return false;
		memcpy((char *)out + done, cache->bytes[slot] + offset, part);
	}
	return true;
}

uint64_t go_image_search(const struct go_image *image, struct go_range range,
                         bool (*is_wanted)(const struct go_image *image, const uint64_t words[3],
                                           void *context),
                         void *context)
{
	uint64_t words[SEARCH_WORDS];
	double deadline_s = clock_thread_cpu_s() + MAX_SEARCH_S;
	uint64_t address =
		memory_next_resident(image->target, roundup(range.start, sizeof *words), range.end);
	while (address < range.end && clock_thread_cpu_s() < deadline_s) {
		size_t count = memory_read(image->target, address, words, sizeof words) / sizeof *words;
		for (size_t i = 0; i + 2 < count && address + i * sizeof *words < range.end; i++)
			if (is_wanted(image, &words[i], context))
				return address + i * sizeof *words;
		address += (count == SEARCH_WORDS ? count - 2 : MAX(count, 1)) * sizeof *words;
		address = memory_next_resident(image->target, address, range.end);
	}
	return 0;
}

bool go_image_is_pointer(const struct go_image *image, uint64_t word)
{
	const struct mapping *mapping = word % sizeof word ? NULL : layout_find(image->layout, word);
	return mapping && mapping_is_anonymous(mapping);
}

/* It starts with a pointer to the header, and a slice of the names that follow the header. */
static bool is_module_data(const struct go_image *image, const uint64_t words[3], void *context)
{
	struct table_header *header = context;
	return words[MODULE_NAMES] - words[MODULE_HEADER] - 1 < MAX_HEADER_BYTES &&
	       words[2] < MAX_TABLE_BYTES &&
	       go_image_read(image, words[MODULE_HEADER], header, sizeof *header) &&
	       header->magic == image->version.tables.magic && header->pointer_bytes == sizeof *words;
}

static uint64_t find_module_data(const struct go_image *image, struct table_header *header)
{
	uint64_t address = 0;
	for (size_t i = 0; i < image->layout->count && !address; i++) {
		const struct mapping *mapping = &image->layout->items[i];
		if (mapping->writable && text_equal(mapping->path, image->module.path))
			address = go_image_search(image, (struct go_range){ mapping->start, mapping->end },
			                          is_module_data, header);
	}
	return address;
}

static struct go_range range_at(const uint64_t *words, int index)
{
	return (struct go_range){ words[index], words[index + 1] };
}

static bool is_mapped(const struct target_layout *layout, struct go_range range)
{
	return layout_find(layout, range.end - 1) && range.end - range.start < MAX_DATA_BYTES;
}

static bool is_in_file(const struct target_layout *layout, uint64_t address)
{
	const struct mapping *mapping = layout_find(layout, address);
	return mapping && mapping->inode;
}

static int read_tables(struct go_image *image, struct error *err)
{
	uint64_t words[MODULE_WORDS];
	struct table_header header;
	const struct target_layout *layout = image->layout;
	image->module_data = find_module_data(image, &header);
	if (!image->module_data || !go_image_read(image, image->module_data, words, sizeof words))
		return error_set(err, -ENOTSUP, "the tables of a 64-bit Go program were not found");
	image->names = words[MODULE_NAMES];
	image->name_bytes = MIN(words[MODULE_NAMES + 1], MAX_TABLE_BYTES);
	image->units = words[MODULE_UNITS];
	image->files = words[MODULE_FILES];
	image->programs = words[MODULE_PROGRAMS];
	image->functions = words[MODULE_FUNCTIONS];
	image->index = words[MODULE_INDEX];
	image->index_count = words[MODULE_INDEX + 1];
	image->function_data = words[image->version.tables.function_data / GO_WORD];
	image->types = words[image->version.tables.types / GO_WORD];
	image->text = words[MODULE_TEXT];
	image->instruction_bytes = MAX(header.instruction_bytes, 1);
	image->code = range_at(words, MODULE_CODE);
	image->data = range_at(words, MODULE_DATA);
	image->bss = range_at(words, MODULE_BSS);
	image->plain_data = range_at(words, MODULE_PLAIN_DATA);
	image->plain_bss = range_at(words, MODULE_PLAIN_BSS);
	if (!is_mapped(layout, image->code) || !is_mapped(layout, image->data) ||
	    !is_mapped(layout, image->bss) || !is_mapped(layout, image->plain_data) ||
	    !is_mapped(layout, image->plain_bss) || !is_in_file(layout, image->function_data) ||
	    !is_in_file(layout, image->types))
		return error_set(err, -ENOTSUP, "its tables are not those of Go 1.%u", image->version.minor);
	return 0;
}

static void read_version(const struct module *module, char version[MAX_VERSION_BYTES + 1])
{
	Elf *elf = module_elf(module);
	size_t names;
	GElf_Shdr header;
	if (!elf || elf_getshdrstrndx(elf, &names) < 0)
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		uint8_t length = 0;
		if (!gelf_getshdr(section, &header) ||
		    !text_equal(elf_strptr(elf, names, header.sh_name), ".go.buildinfo"))
			continue;
		off_t offset = (off_t)(header.sh_offset + VERSION_AT);
		if (pread(module->fd, &length, 1, offset) == 1 &&
		    pread(module->fd, version, MIN(length, MAX_VERSION_BYTES), offset + 1) > 0)
			return;
	}
}

int go_image_open(struct go_image *image, const struct target_process *target,
                  const struct target_layout *layout, const struct module *module, struct error *err)
{
	char version[MAX_VERSION_BYTES + 1] = "";
	read_version(module, version);
	*image = (struct go_image){ target, layout, *module };
	int code = go_layout_find(&image->version, version, err);
	if (code < 0)
		return code;
	image->constants = xcalloc(1, sizeof *image->constants);
	if ((code = read_tables(image, err)) < 0)
		go_image_close(image);
	return code;
}

void go_image_close(struct go_image *image)
{
	free(image->constants);
	image->constants = NULL;
}
