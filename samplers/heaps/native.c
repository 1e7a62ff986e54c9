#include "samplers/heaps/native.h"

#include <sys/param.h>

static void scan_words(const uint64_t *words, size_t count, uint64_t offset,
                       const struct address_filter *filter, reference_visitor *visit, void *context)
{
	for (size_t i = 0; i < count; i++)
		if (__builtin_expect(!filter || filter_may_hold(filter, words[i]), 0) && words[i] &&
		    !(i && words[i] == words[i - 1]))
			visit(context, offset + i * sizeof *words, words[i] & ADDRESS_MASK);
}

void native_references(const struct heap_object *object, const struct address_filter *filter,
                       struct window *scratch, reference_visitor *visit, void *context)
{
	uint64_t address = object->address, end = address + object_usable_bytes(object);
	if (object->words) {
		scan_words(object->words, (end - address) / sizeof(uint64_t), 0, filter, visit, context);
		return;
	}
	for (size_t count; (count = window_next_words(scratch, &address, end));
	     address += count * sizeof(uint64_t))
		scan_words((const void *)scratch->bytes, count, address - object->address, filter, visit,
		           context);
}

const char *native_type_name(const struct heap_target *target, const struct heap_object *object)
{
	return types_name(target->types, target->process, target->layout, object->first_word);
}

uint64_t native_buffer_before(const uint64_t *words, size_t count, size_t index)
{
	uint64_t end = words[index], begin = end;
	if (index >= 1 && index + 1 < count && words[index + 1] == end)
		begin = words[index - 1];
	else if (index >= 2 && MAX(words[index - 1], words[index - 2]) <= end)
		begin = MIN(words[index - 1], words[index - 2]);
	return end - begin <= UINT32_MAX ? end - begin : 0;
}
