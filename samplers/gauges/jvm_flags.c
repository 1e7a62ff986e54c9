#include "samplers/gauges/jvm_flags.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/target/memory.h"

#include <string.h>

enum { MAX_FLAGS = 8192, MAX_FLAG_BYTES = 256, NAME_BYTES = 32 };
enum { FIRST, COUNT, STRIDE, NAME, VALUE, FACTS };

/* The type was called Flag before Java 11. */
static const char *const NAMES[FACTS] = {
	[FIRST] = "JVMFlag::flags|Flag::flags",  [COUNT] = "JVMFlag::numFlags|Flag::numFlags",
	[STRIDE] = "sizeof JVMFlag|sizeof Flag", [NAME] = "JVMFlag::_name|Flag::_name",
	[VALUE] = "JVMFlag::_addr|Flag::_addr",
};

static uint64_t word_in(const char *bytes)
{
	uint64_t word;
	memcpy(&word, bytes, sizeof word);
	return word;
}

void jvm_flags_find(const struct vmstructs *vm, const struct target_process *target,
                    const struct target_layout *layout, struct jvm_flag *flags, size_t count)
{
	uint64_t facts[FACTS], first = 0, rows = 0;
	for (size_t i = 0; i < FACTS; i++)
		if (!vmstructs_find(vm, NAMES[i], &facts[i]))
			return;
	uint64_t stride = facts[STRIDE];
	memory_read_constant(target, layout, facts[FIRST], &first, sizeof first);
	memory_read_constant(target, layout, facts[COUNT], &rows, sizeof rows);
	if (rows > MAX_FLAGS || stride < sizeof first || stride > MAX_FLAG_BYTES ||
	    facts[NAME] > stride - sizeof first || facts[VALUE] > stride - sizeof first)
		return;
	SCOPED char *table = xcalloc(rows + 1, stride);
	rows = memory_read(target, first, table, rows * stride) / stride;
	for (const char *row = table; row < table + rows * stride; row += stride) {
		char name[NAME_BYTES] = "", value;
		uint64_t address = word_in(row + facts[VALUE]);
		memory_read_constant(target, layout, word_in(row + facts[NAME]), name, sizeof name - 1);
		for (struct jvm_flag *flag = flags; flag < flags + count; flag++)
			if (text_equal(name, flag->name) && memory_read(target, address, &value, 1) == 1)
				*flag = (struct jvm_flag){ flag->name, address, value != 0 };
	}
}
