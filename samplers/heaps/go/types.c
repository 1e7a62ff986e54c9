#include "samplers/heaps/go/types.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/param.h>

enum { KIND_MASK = 31, HAS_EXTRA_STAR = 2, MAX_TYPES = UINT16_MAX, NO_TYPE = MAX_TYPES };
#define MAX_TYPE_BYTES (UINT64_C(1) << 32)

/* internal/abi.Type, and what follows it in an array, a map, a struct or an interface. */
struct descriptor {
	uint64_t bytes, pointer_bytes;
	uint32_t hash;
	uint8_t flags, alignment, field_alignment, kind;
	uint64_t equal, mask;
	int32_t name, pointer_to_it;
	uint64_t element, fields, count;
};

/* The start of an itab. */
struct method_table {
	uint64_t interface, type;
	uint32_t hash;
};

static const struct library_type {
	const char *prefix;
	enum go_kind kind; /* or GO_STRUCT */
	uint64_t bytes;    /* or 0 for any */
} LIBRARY_TYPES[] = {
	{ "list.List", GO_LIST, 48 },      { "container/list.List", GO_LIST, 48 },
	{ "sync.Map", GO_SYNC_MAP },       { "sync.", GO_STRUCT },
	{ "atomic.", GO_STRUCT },          { "sync/atomic.", GO_STRUCT },
	{ "bytes.Buffer", GO_STRUCT, 40 }, { "strings.Builder", GO_STRUCT, 32 },
};

/* A byte of flags, and the length as a varint. The caller frees it. */
static char *read_name(const struct go_image *image, uint64_t address, size_t skipped)
{
	char text[GO_MAX_NAME_BYTES + 1] = "";
	uint8_t head[3];
	if (!go_image_read(image, address, head, sizeof head))
		return NULL;
	bool is_long = head[1] & 0x80;
	size_t length = is_long ? (size_t)(head[1] & 0x7f) | (size_t)head[2] << 7 : head[1];
	return length > skipped && go_image_read(image, address + 2 + is_long + skipped, text,
	                                         MIN(length - skipped, GO_MAX_NAME_BYTES))
	               ? xstrdup(text)
	               : NULL;
}

/* Fields neither overlap nor stick out, so the work on a value is bounded by its size. Takes over the name.
 */
static void add_field(struct go_types *types, struct go_type *type, char *name, uint64_t offset, uint64_t key)
{
	struct go_type *inner = go_type_at(types, key);
	const struct go_field *last = type->fields.count ? &type->fields.items[type->fields.count - 1] : NULL;
	/* An atomic.Pointer has the type of its pointer in an empty array. */
	if (inner && inner->kind == GO_ARRAY && !inner->bytes)
		type->element_key = inner->element_key;
	if (inner && inner->kind == GO_UNSAFE_POINTER && type->element_key && text_equal(name, "v"))
		inner = go_type_at(types, type->element_key);
	/* A list is read from its head, and not from each of its elements. */
	bool is_link = text_ends_with(type->name, "list.Element") && type->bytes == 40 &&
	               (text_equal(name, "next") || text_equal(name, "prev"));
	if (inner && inner->has_pointers && !is_link && offset < type->bytes &&
	    inner->bytes <= type->bytes - offset && (!last || offset >= last->offset + last->type->bytes))
		*ARRAY_PUSH(&type->fields) = (struct go_field){ name ? name : xstrdup("_"), offset, inner };
	else
		free(name);
}

static bool read_descriptor(struct go_types *types, uint64_t address, struct go_type *type)
{
	const struct go_image *image = types->image;
	struct descriptor it;
	if (address % GO_WORD || !go_image_read(image, address, &it, sizeof it) || !(it.kind & KIND_MASK) ||
	    (it.kind & KIND_MASK) > GO_UNSAFE_POINTER || it.pointer_bytes > it.bytes ||
	    it.pointer_bytes % GO_WORD || !it.alignment || it.alignment > GO_WORD ||
	    it.bytes % it.alignment || it.field_alignment != it.alignment)
		return false;
	type->kind = (it.kind & KIND_MASK) < GO_ARRAY ? GO_PLAIN : it.kind & KIND_MASK;
	type->bytes = it.bytes;
	type->has_pointers = it.pointer_bytes;
	type->has_methods = type->kind == GO_INTERFACE && it.count;
	/* A type that reflect has made has its name elsewhere. */
	char *name = it.name > 0 ? read_name(image, image->types + (uint64_t)it.name,
	                                     it.flags & HAS_EXTRA_STAR ? 1 : 0)
	                         : NULL;
	type->name = name ? name : xstrdup("unnamed type");
	if (type->kind == GO_ARRAY || type->kind == GO_POINTER || type->kind == GO_SLICE ||
	    type->kind == GO_CHANNEL)
		type->element_key = it.element;
	if (type->kind == GO_MAP) {
		/* In a map's descriptor, these two words are the types of its values and its buckets. */
		type->value_key = it.fields;
		type->element_key = it.count;
	}
	for (uint64_t i = 0;
	     type->kind == GO_STRUCT && type->has_pointers && i < MIN(it.count, GO_MAX_FIELDS); i++) {
		uint64_t field[3]; /* its name, its type and its offset */
		if (go_image_read(image, it.fields + i * sizeof field, field, sizeof field))
			add_field(types, type, read_name(image, field[0], 0), field[2], field[1]);
	}
	return true;
}

struct struct_reading {
	struct go_types *types;
	struct go_type *type;
};

static void take_field(void *context, const char *name, uint64_t offset, uint64_t type_key)
{
	const struct struct_reading *reading = context;
	add_field(reading->types, reading->type, xstrndup(name, GO_MAX_NAME_BYTES), offset, type_key);
}

static bool read_entry(struct go_types *types, uint64_t key, const struct go_dwarf_type *entry,
                       struct go_type *type)
{
	type->kind = entry->kind < GO_ARRAY || entry->kind > GO_UNSAFE_POINTER ? GO_PLAIN
	                                                                       : (enum go_kind)entry->kind;
	type->name = xstrndup(entry->name, GO_MAX_NAME_BYTES);
	type->bytes = entry->bytes >= 0 ? (uint64_t)entry->bytes
	                                : (uint64_t)GO_WORD * (type->kind == GO_INTERFACE ? 2 : 1);
	type->has_methods = entry->has_methods;
	if (type->kind == GO_ARRAY || type->kind == GO_POINTER || type->kind == GO_SLICE)
		type->element_key = entry->element_key;
	if (type->kind == GO_STRUCT)
		go_dwarf_fields(types->dwarf, key, take_field, &(struct struct_reading){ types, type });
	if (type->kind == GO_STRUCT)
		type->has_pointers = type->fields.count > 0;
	else if (type->kind == GO_ARRAY)
		type->has_pointers = go_type_element(types, type) && type->element->has_pointers;
	else
		type->has_pointers = type->kind != GO_PLAIN;
	return true;
}

/* Only a descriptor has the layout of a map's buckets. */
static struct go_type *descriptor_of(struct go_types *types, const struct go_dwarf_type *entry)
{
	const uint64_t candidates[] = { types->image->types + entry->descriptor,
		                        entry->descriptor + types->dwarf->bias };
	for (size_t i = 0; entry->descriptor && i < ARRAY_SIZE(candidates); i++) {
		struct go_type *type = candidates[i] & GO_OF_DWARF ? NULL : go_type_at(types, candidates[i]);
		if (type &&
		    (type->kind == entry->kind || type->kind > GO_UNSAFE_POINTER ||
		     (!type->kind && entry->kind < GO_ARRAY)) &&
		    (entry->bytes < 0 || (uint64_t)entry->bytes == type->bytes))
			return type;
	}
	return NULL;
}

static void recognise(struct go_type *type)
{
	if (type->kind == GO_POINTER && text_equal(type->name, "*sync.entry"))
		type->kind = GO_SYNC_ENTRY;
	for (size_t i = 0; type->kind == GO_STRUCT && !type->is_opaque && i < ARRAY_SIZE(LIBRARY_TYPES);
	     i++) {
		const struct library_type *known = &LIBRARY_TYPES[i];
		const char *rest = text_after(type->name, known->prefix);
		type->is_opaque = rest && (!*rest || text_ends_with(known->prefix, ".")) &&
		                  (!known->bytes || known->bytes == type->bytes);
		type->kind = type->is_opaque ? known->kind : type->kind;
	}
}

static struct go_type *add_type(struct go_types *types, uint64_t key)
{
	struct go_type *type = xcalloc(1, sizeof *type);
	*ARRAY_PUSH(types) = type;
	type->id = (uint16_t)types->count;
	/* While it is read it is no type, so none can hold itself. */
	*hash_table_at(&types->by_key, key) = NO_TYPE;
	return type;
}

static void free_type(struct go_type *type)
{
	for (size_t i = 0; i < type->fields.count; i++)
		free(type->fields.items[i].name);
	free(type->fields.items);
	free(type->name);
	free(type->code);
	free(type);
}

static struct go_type *read_type(struct go_types *types, uint64_t key)
{
	struct go_dwarf_type entry = { 0 };
	if (key & GO_OF_DWARF && !go_dwarf_type(types->dwarf, key, &entry))
		return NULL;
	struct go_type *type = !entry.kind && entry.element_key ? go_type_at(types, entry.element_key)
	                                                        : descriptor_of(types, &entry);
	if (type)
		return type;
	size_t known = types->count;
	type = add_type(types, key);
	bool is_read =
		key & GO_OF_DWARF ? read_entry(types, key, &entry, type) : read_descriptor(types, key, type);
	if (!is_read && types->count == known + 1)
		free_type(types->items[--types->count]);
	if (!is_read || type->bytes >= MAX_TYPE_BYTES)
		return NULL;
	type->has_pointers &= type->bytes >= GO_WORD;
	recognise(type);
	return type;
}

struct go_type *go_type_at(struct go_types *types, uint64_t key)
{
	uint32_t id = key ? hash_table_get(&types->by_key, key) : NO_TYPE;
	if (id != NO_INDEX || types->count + 1 >= MAX_TYPES || types->depth >= GO_MAX_DEPTH)
		return go_type_by_id(types, id);
	types->depth++;
	struct go_type *type = read_type(types, key);
	types->depth--;
	*hash_table_at(&types->by_key, key) = type ? type->id : NO_TYPE;
	return type;
}

struct go_type *go_type_of_table(struct go_types *types, uint64_t method_table)
{
	struct method_table table;
	struct descriptor concrete, interface;
	if (!go_image_read(types->image, method_table, &table, sizeof table) ||
	    !go_image_read(types->image, table.type, &concrete, sizeof concrete))
		return NULL;
	/* An itab that was made at run time has no hash. */
	if (table.hash && table.hash != concrete.hash)
		return NULL;
	if (!go_image_read(types->image, table.interface, &interface, sizeof interface) ||
	    (interface.kind & KIND_MASK) != GO_INTERFACE)
		return NULL;
	return go_type_at(types, table.type);
}

struct go_type *go_type_element(struct go_types *types, struct go_type *type)
{
	if (type && !type->element)
		type->element = go_type_at(types, type->element_key);
	return type ? type->element : NULL;
}

struct go_type *go_type_by_id(const struct go_types *types, uint32_t id)
{
	return id && id <= types->count ? types->items[id - 1] : NULL;
}

const struct go_field *go_type_field(const struct go_type *type, const char *name)
{
	for (size_t i = 0; type && i < type->fields.count; i++)
		if (text_equal(type->fields.items[i].name, name))
			return &type->fields.items[i];
	return NULL;
}

struct go_type *go_type_make(struct go_types *types, enum go_kind kind, const char *name,
                             const uint64_t *code, size_t code_count)
{
	uint64_t key = hash_text(kind, name);
	for (size_t i = 0; i < code_count; i++)
		key = hash_word(key, code[i]);
	key = key >> 2 | GO_OF_DWARF >> 1;
	uint32_t id = hash_table_get(&types->by_key, key);
	if (id != NO_INDEX || types->count + 1 >= MAX_TYPES)
		return go_type_by_id(types, id);
	struct go_type *type = add_type(types, key);
	*type = (struct go_type){ type->id, kind, xstrdup(name), .code_count = code_count,
		                  .code = code_count ? xmemdup(code, code_count * sizeof *code) : NULL };
	*hash_table_at(&types->by_key, key) = type->id;
	return type;
}

void go_types_free(struct go_types *types)
{
	for (size_t i = 0; i < types->count; i++)
		free_type(types->items[i]);
	free(types->items);
	hash_table_free(&types->by_key);
}
