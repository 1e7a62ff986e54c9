#include "samplers/heaps/cpython/dicts.h"

#include <sys/param.h>

enum { DICT_KEYS = 32, DICT_VALUES = 40, MAX_SLOT_BITS = 32, MAX_SEARCHED = 4096, MAX_SHARED_KEYS = 1 << 16 };
enum { KEYS_OF_ANY_TYPE = 0, VALUES_ARE_VALID = 1 << 24 };

/* Up to 3.10. */
struct plain_keys {
	uint64_t count, slots, lookup, usable, entries;
};

struct compact_keys {
	uint64_t count;
	uint8_t slot_bits, index_bits, kind;
	uint64_t usable, entries;
};

static struct dict_table table_of_keys(const struct python *python, uint64_t keys)
{
	struct plain_keys plain;
	struct compact_keys compact;
	struct dict_table table = { .entry_words = 3 };
	if (!python_may_point(keys))
		return table;
	if (python->layout->has_compact_keys) {
		if (!page_cache_read(python->cache, keys, &compact, sizeof compact) ||
		    compact.slot_bits > MAX_SLOT_BITS || compact.index_bits > compact.slot_bits + 3)
			return table;
		table.slots = UINT64_C(1) << compact.slot_bits;
		table.entries = keys + sizeof compact + (UINT64_C(1) << compact.index_bits);
		table.entry_words = compact.kind == KEYS_OF_ANY_TYPE ? 3 : 2;
		table.count = compact.entries;
	} else {
		if (!page_cache_read(python->cache, keys, &plain, sizeof plain) || !powerof2(plain.slots) ||
		    plain.slots >> MAX_SLOT_BITS)
			return table;
		table.slots = plain.slots;
		unsigned index_bytes = plain.slots <= UINT8_MAX ? 1 : plain.slots <= UINT16_MAX ? 2 : 4;
		table.entries = keys + sizeof plain + plain.slots * index_bytes;
		table.count = plain.entries;
	}
	/* Every empty dict has the same keys, with one slot. */
	if (table.count > table.slots || table.slots <= 1)
		return (struct dict_table){ .entry_words = 3 };
	/* A large dict's unused entries have no pages yet, so they do not count. */
	uint64_t room = table.slots * 2 / 3;
	table.bytes =
		table.entries - keys + (room > MAX_SEARCHED ? table.count : room) * table.entry_words * WORD;
	return table;
}

static struct dict_table with_values(const struct python *python, uint64_t keys, uint64_t values)
{
	struct dict_table table = table_of_keys(python, keys);
	table.values = values + python->layout->values_data;
	table.count = python_may_point(values) ? MIN(table.count, MAX_SHARED_KEYS) : 0;
	table.bytes = (table.count + 2) * WORD;
	return table;
}

struct dict_table dict_table_of(struct python *python, uint64_t dict)
{
	const struct python_class *class = python_class_of(python, dict);
	if (!class || (class->kind != KIND_DICT && class->kind != KIND_ORDERED_DICT))
		return table_of_keys(python, 0);
	uint64_t keys = python_word(python, dict + DICT_KEYS),
		 values = python_word(python, dict + DICT_VALUES);
	return values ? with_values(python, keys, values) : table_of_keys(python, keys);
}

uint64_t python_item_count(struct python *python, const struct python_class *class, uint64_t object)
{
	uint64_t size = class->item_bytes ? python_word(python, object + OB_SIZE) : 0;
	if (class->kind != KIND_INT)
		return size;
	return ((int64_t)size < 0 ? -size : size) >> python->layout->int_size_shift;
}

/* Where an instance keeps its attributes' values, or 0 if it has a dict instead. */
static uint64_t values_of(const struct python *python, const struct python_class *class, uint64_t object)
{
	uint64_t word;
	switch (class->flags & TYPE_MANAGED_DICT ? python->layout->values_form : VALUES_NONE) {
	case VALUES_BEHIND_POINTER:
		return python_word(python, object + MANAGED_VALUES);
	case VALUES_IN_PLACE_OF_DICT:
		word = python_word(python, object + MANAGED_DICT);
		return word & 1 ? word + 1 : 0;
	case VALUES_INLINE:
		word = object + class->basic_bytes;
		return class->flags & TYPE_INLINE_VALUES && python_word(python, word) & VALUES_ARE_VALID
		               ? word
		               : 0;
	default:
		return 0;
	}
}

struct dict_table dict_attributes_of(struct python *python, const struct python_class *class, uint64_t object)
{
	if (!class->has_attributes)
		return table_of_keys(python, 0);
	uint64_t values = values_of(python, class, object), place = object + class->dict_offset;
	if (values)
		return with_values(python, class->shared_keys, values);
	if (class->flags & TYPE_MANAGED_DICT)
		place = object + MANAGED_DICT;
	else if (class->dict_offset < 0)
		place += roundup(class->basic_bytes +
		                         python_item_count(python, class, object) * class->item_bytes,
		                 WORD);
	struct dict_table table = dict_table_of(python, python_word(python, place));
	table.bytes += table.slots ? GC_HEAD_BYTES + DICT_VALUES + WORD : 0;
	return table;
}

void dict_visit(struct python *python, const struct dict_table *table, pair_visitor *visit, void *context)
{
	struct stream stream;
	uint64_t index = 0;
	stream_start(&stream, table->entries, table->count * table->entry_words);
	for (size_t count; (count = stream_next(python, &stream));) {
		for (size_t end = table->entry_words; end <= count; end += table->entry_words, index++) {
			uint64_t key = stream.words[end - 2],
				 value = table->values ? python_word(python, table->values + index * WORD)
			                               : stream.words[end - 1];
			if (key && value && !visit(context, key, value))
				return;
		}
	}
}

struct search {
	struct python *python;
	const char *key;
	uint64_t value;
};

static bool match_key(void *context, uint64_t key, uint64_t value)
{
	struct search *search = context;
	search->value = python_text_is(search->python, key, search->key) ? value : 0;
	return !search->value;
}

uint64_t dict_get_within(struct python *python, struct dict_table table, size_t limit, const char *key)
{
	struct search search = { python, key };
	table.count = MIN(table.count, limit);
	dict_visit(python, &table, match_key, &search);
	return search.value;
}

uint64_t dict_get(struct python *python, struct dict_table table, const char *key)
{
	return dict_get_within(python, table, MAX_SEARCHED, key);
}
