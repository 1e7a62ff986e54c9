#include "samplers/heaps/hotspot/vmstructs.h"

#include "lib/base/alloc.h"
#include "samplers/target/window.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MAX_ROWS = 8192, NAME_BYTES = 128, KEY_BYTES = 2 * NAME_BYTES + 8 };
/* The exported variables that say where a table and the columns of its rows are. */
enum { ROWS, STRIDE, NAME, VALUE, MEMBER, ADDRESS, COLUMNS };

static const struct table {
	const char *prefix;
	size_t value_bytes;
	const char *symbols[COLUMNS];
} TABLES[] = {
	{ "",
	  8,
	  { "gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride", "gHotSpotVMStructEntryTypeNameOffset",
	    "gHotSpotVMStructEntryOffsetOffset", "gHotSpotVMStructEntryFieldNameOffset",
	    "gHotSpotVMStructEntryAddressOffset" } },
	{ "sizeof ",
	  8,
	  { "gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride", "gHotSpotVMTypeEntryTypeNameOffset",
	    "gHotSpotVMTypeEntrySizeOffset" } },
	{ "",
	  4,
	  { "gHotSpotVMIntConstants", "gHotSpotVMIntConstantEntryArrayStride",
	    "gHotSpotVMIntConstantEntryNameOffset", "gHotSpotVMIntConstantEntryValueOffset" } },
	{ "",
	  8,
	  { "gHotSpotVMLongConstants", "gHotSpotVMLongConstantEntryArrayStride",
	    "gHotSpotVMLongConstantEntryNameOffset", "gHotSpotVMLongConstantEntryValueOffset" } },
};

struct reader {
	const struct target_layout *layout;
	struct page_cache cache;
};

/* The JVM itself never looks at the names, so their pages may be only in the file. */
static size_t read_bytes(struct reader *reader, uint64_t address, void *out, size_t length)
{
	return page_cache_read(&reader->cache, address, out, length)
	               ? length
	               : memory_read_constant(reader->cache.target, reader->layout, address, out, length);
}

static uint64_t read_number(struct reader *reader, uint64_t address, size_t bytes)
{
	uint64_t number = 0;
	return read_bytes(reader, address, &number, bytes) == bytes ? number : 0;
}

static bool read_name(struct reader *reader, uint64_t pointer, char out[NAME_BYTES])
{
	uint64_t address = read_number(reader, pointer, sizeof address);
	out[address ? read_bytes(reader, address, out, NAME_BYTES - 1) : 0] = '\0';
	return *out;
}

static void read_table(struct vmstructs *vm, struct reader *reader, const struct table *table,
                       const struct wanted_symbol *symbols)
{
	uint64_t at[COLUMNS];
	char name[NAME_BYTES], member[NAME_BYTES] = "", key[KEY_BYTES];
	for (size_t i = 0; i < COLUMNS; i++)
		at[i] = symbols[i].address ? read_number(reader, symbols[i].address, sizeof *at) : 0;
	for (uint64_t i = 0, row = at[ROWS]; row && i < MAX_ROWS && read_name(reader, row + at[NAME], name);
	     i++, row += at[STRIDE]) {
		bool is_field = table->symbols[MEMBER] && read_name(reader, row + at[MEMBER], member);
		uint64_t address = is_field ? read_number(reader, row + at[ADDRESS], sizeof address) : 0;
		snprintf(key, sizeof key, "%s%s%s%s", table->prefix, name, is_field ? "::" : "", member);
		*hash_table_at(&vm->by_name, hash_text(0, key)) = (uint32_t)vm->count;
		*ARRAY_PUSH(vm) =
			address ? address : read_number(reader, row + at[VALUE], table->value_bytes);
	}
}

int vmstructs_read(struct vmstructs *vm, const struct target_process *target,
                   const struct target_layout *layout, const struct module *module, struct error *why)
{
	struct reader reader = { layout, { target } };
	struct wanted_symbol symbols[ARRAY_SIZE(TABLES) * COLUMNS];
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		symbols[i] = (struct wanted_symbol){ TABLES[i / COLUMNS].symbols[i % COLUMNS] };
	if (module)
		module_find_symbols(module, SHT_DYNSYM, symbols, ARRAY_SIZE(symbols));
	if (!symbols[ROWS].address)
		return error_set(why, -ENOTSUP, "this JVM is not HotSpot: it has no gHotSpotVMStructs");
	for (size_t i = 0; i < ARRAY_SIZE(TABLES); i++)
		read_table(vm, &reader, &TABLES[i], &symbols[i * COLUMNS]);
	page_cache_free(&reader.cache);
	return vm->count ? 0 : error_set(why, -EAGAIN, "the JVM's description of itself cannot be read");
}

bool vmstructs_find(const struct vmstructs *vm, const char *names, uint64_t *out)
{
	char name[KEY_BYTES];
	for (size_t length; *names; names += length + (names[length] == '|')) {
		length = strcspn(names, "|");
		snprintf(name, sizeof name, "%.*s", (int)length, names);
		uint32_t index = hash_table_get(&vm->by_name, hash_text(0, name));
		if (index != NO_INDEX) {
			*out = vm->items[index];
			return true;
		}
	}
	return false;
}

void vmstructs_free(struct vmstructs *vm)
{
	free(vm->items);
	hash_table_free(&vm->by_name);
	*vm = (struct vmstructs){ 0 };
}
