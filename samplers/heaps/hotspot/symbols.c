#include "samplers/heaps/hotspot/symbols.h"

#include <sys/param.h>

struct symbol hotspot_symbol(struct hotspot_heap *heap, uint64_t address)
{
	const struct hotspot_entries *at = &heap->layout->at;
	struct symbol symbol = { "" };
	size_t length = hotspot_native(heap, address + at->symbol_length, 2);
	if (!hotspot_read_native(heap, address + at->symbol_text, symbol.text, MIN(length, SYMBOL_BYTES - 1)))
		*symbol.text = '\0';
	return symbol;
}

struct symbol hotspot_constant(struct hotspot_heap *heap, uint64_t constants, uint64_t index)
{
	return hotspot_symbol(
		heap,
		hotspot_native(heap, constants + heap->layout->at.constants_bytes + index * WORD, WORD));
}
