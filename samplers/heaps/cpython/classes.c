#include "samplers/heaps/cpython/classes.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/cpython/handles.h"
#include "samplers/heaps/native.h"

#include <sys/param.h>

enum { MAX_CLASSES = 1 << 16, MAX_BASES = 48, MAX_FIELDS = 160, MAX_BASIC_BYTES = 1 << 20 };
enum { TYPE_MANAGED_WEAK_LIST = 1 << 3, MEMBER_OBJECT = 6, MEMBER_OBJECT_EX = 16 };
#define TYPE_IS_METACLASS (UINT64_C(1) << 31)

/* The start of a PyTypeObject. */
struct type_object {
	uint64_t count, type, size, name, basic_bytes, item_bytes, slots[15], flags, doc, more_slots[3];
	int64_t weak_list_offset;
	uint64_t iterate, next, methods, members, getters, base, dict, descriptors[2];
	int64_t dict_offset;
};
_Static_assert(offsetof(struct type_object, dict) == TP_DICT, "as in object.h");

struct member {
	uint64_t name;
	uint32_t type;
	uint64_t offset, flags, doc;
};

/* Types with a known layout. Scanning their words would follow weak pointers, or miss tables that lie
 * elsewhere. Other types, and those with `is_guessed_too`, are scanned conservatively. */
static const struct builtin {
	const char *name;
	enum python_kind kind;
	bool is_guessed_too;
	struct {
		uint32_t offset;
		const char *name;
	} fields[3];
	const char *shown_as;
} BUILTINS[] = {
	{ "object", KIND_OBJECT },
	{ "int", KIND_INT },
	{ "float", KIND_OBJECT },
	{ "str", KIND_STRING },
	{ "bytes", KIND_BYTES },
	{ "bytearray", KIND_BYTE_ARRAY },
	{ "tuple", KIND_TUPLE },
	{ "list", KIND_LIST },
	{ "dict", KIND_DICT },
	{ "set", KIND_SET },
	{ "frozenset", KIND_SET },
	{ "type", KIND_TYPE },
	{ "module", KIND_MODULE },
	{ "function", KIND_FUNCTION },
	{ "method", KIND_METHOD, .fields = { { 16, "__func__" }, { 24, "__self__" } } },
	{ "builtin_function_or_method", KIND_OBJECT, .fields = { { 24, "__self__" } } },
	{ "cell", KIND_CELL, .fields = { { CELL_CONTENT } } },
	{ "code", KIND_CODE },
	{ "frame", KIND_FRAME },
	{ "generator", KIND_GENERATOR },
	{ "coroutine", KIND_GENERATOR },
	{ "async_generator", KIND_GENERATOR },
	{ "traceback", KIND_OBJECT, .fields = { { 16, "tb_next" }, { 24, "tb_frame" } } },
	{ "BaseException", KIND_EXCEPTION, .fields = { { 24, "args" } } },
	{ "method_descriptor", KIND_DESCRIPTOR },
	{ "classmethod_descriptor", KIND_DESCRIPTOR },
	{ "wrapper_descriptor", KIND_DESCRIPTOR },
	{ "getset_descriptor", KIND_DESCRIPTOR },
	{ "member_descriptor", KIND_DESCRIPTOR },
	{ "hamt_bitmap_node", KIND_CONTEXT_NODE },
	{ "weakref", KIND_WEAK_REFERENCE, .fields = { { 24, "__callback__" } } },
	{ "weakproxy", KIND_WEAK_REFERENCE, .fields = { { 24 } } },
	{ "weakcallableproxy", KIND_WEAK_REFERENCE, .fields = { { 24 } } },
	{ "weakref.ReferenceType", KIND_WEAK_REFERENCE, .fields = { { 24, "__callback__" } },
	  .shown_as = "weakref" },
	{ "weakref.ProxyType", KIND_WEAK_REFERENCE, .fields = { { 24 } }, .shown_as = "weakproxy" },
	{ "weakref.CallableProxyType", KIND_WEAK_REFERENCE, .fields = { { 24 } },
	  .shown_as = "weakcallableproxy" },
	{ "ContextVar", KIND_OBJECT, .fields = { { 24, "default" } } },
	{ "_contextvars.ContextVar", KIND_OBJECT, .fields = { { 24, "default" } } },
	{ "collections.OrderedDict", KIND_ORDERED_DICT },
	{ "collections.deque", KIND_DEQUE },
	{ "array.array", KIND_ARRAY },
	{ "numpy.ndarray", KIND_NUMPY, .fields = { { 48, "base" } } },
	{ "xml.etree.ElementTree.Element", KIND_ELEMENT, .shown_as = "Element" },
	{ "functools._lru_cache_wrapper", KIND_LRU_CACHE, .fields = { { 88, "__wrapped__" } },
	  .shown_as = "lru_cache" },
	{ "functools._lru_list_elem", KIND_OBJECT, .fields = { { 48, "result" } },
	  .shown_as = "lru_cache entry" },
	{ "_thread._local", KIND_THREAD_LOCAL, .shown_as = "threading.local", .is_guessed_too = true },
	{ "_io.StringIO", KIND_STRING_IO, .is_guessed_too = true },
	{ "_queue.SimpleQueue", KIND_SIMPLE_QUEUE, .is_guessed_too = true },
	{ "functools.partial", KIND_PARTIAL, .shown_as = "partial", .is_guessed_too = true },
	{ "_asyncio.Future", KIND_FUTURE, .is_guessed_too = true },
	{ "_asyncio.Task", KIND_TASK, .is_guessed_too = true },
};

/* A class statement cannot put a dot into the name, but it can use that of a built-in type. */
static const struct builtin *builtin_named(const char *name, uint64_t flags)
{
	if (flags & TYPE_ON_HEAP && !strchr(name, '.'))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(BUILTINS); i++)
		if (!strcmp(BUILTINS[i].name, name))
			return &BUILTINS[i];
	return NULL;
}

/* Drops a module that programmers leave out, as in _io.BytesIO or collections.deque. */
static const char *usual_name(const char *name)
{
	const char *dot = strrchr(name, '.');
	return dot && dot[1] && (*name == '_' || text_after(name, "collections.")) ? dot + 1 : name;
}

static bool is_standard(const char *name)
{
	static const char *const MODULES[] = { "_asyncio.",  "_io.",       "collections.",
		                               "functools.", "itertools.", "types." };
	for (size_t i = 0; i < ARRAY_SIZE(MODULES); i++)
		if (text_after(name, MODULES[i]))
			return true;
	return false;
}

static bool has_field(const struct python_class *class, uint64_t offset)
{
	for (size_t i = 0; i < class->fields.count; i++)
		if (class->fields.items[i].offset == offset)
			return true;
	return false;
}

static void add_field(struct python_class *class, const struct type_object *type, uint64_t offset,
                      uint64_t name, bool is_guess)
{
	if (offset % WORD == 0 && offset < class->basic_bytes && class->fields.count < MAX_FIELDS &&
	    (int64_t)offset != type->dict_offset && (int64_t)offset != type->weak_list_offset &&
	    !has_field(class, offset))
		*ARRAY_PUSH(&class->fields) = (struct python_field){ name, (uint32_t)offset, is_guess };
}

/* __slots__ and the members of a C type, and then its other words. */
static void add_own_fields(const struct python *python, struct python_class *class,
                           const struct type_object *type, uint64_t start)
{
	struct member member;
	for (uint64_t i = 0;
	     type->members && i < MAX_FIELDS &&
	     python_read_static(python, type->members + i * sizeof member, &member, sizeof member) &&
	     member.name;
	     i++)
		if ((member.type == MEMBER_OBJECT || member.type == MEMBER_OBJECT_EX) &&
		    member.offset >= start)
			add_field(class, type, member.offset, handle_make(NAME_MEMBER, member.name, 0),
			          false);
	for (uint64_t offset = roundup(start, WORD);
	     offset + WORD <= class->basic_bytes && class->fields.count < MAX_FIELDS; offset += WORD)
		add_field(class, type, offset, 0, true);
}

static void add_fields(const struct python *python, struct python_class *class,
                       const struct type_object *type, const struct python_class *base,
                       const struct builtin *builtin)
{
	for (size_t i = 0; base && i < base->fields.count; i++)
		*ARRAY_PUSH(&class->fields) = base->fields.items[i];
	for (size_t i = 0; builtin && i < ARRAY_SIZE(builtin->fields) && builtin->fields[i].offset; i++)
		add_field(class, type, builtin->fields[i].offset, handle_of_text(builtin->fields[i].name),
		          false);
	class->known_bytes =
		!base || (builtin && !builtin->is_guessed_too) ? class->basic_bytes : base->known_bytes;
	if (base && !base->item_bytes && class->known_bytes < class->basic_bytes)
		add_own_fields(python, class, type, class->known_bytes);
}

static uint32_t member_offset(const struct python *python, const struct python_class *class, const char *name)
{
	char text[MAX_NAME_BYTES];
	for (const struct python_field *field = class->fields.items;
	     field != class->fields.items + class->fields.count; field++)
		if (handle_form(field->name) == NAME_MEMBER &&
		    python_c_string(python, handle_address(field->name), text, sizeof text) &&
		    !strcmp(text, name))
			return field->offset;
	return 0;
}

static bool read_type(const struct python *python, uint64_t address, struct type_object *type)
{
	return page_cache_read(python->cache, address, type, sizeof *type) &&
	       python_may_be_count(type->count) && !(type->flags >> 32) && python_may_point(type->type) &&
	       type->basic_bytes >= OBJECT_HEAD_BYTES && type->basic_bytes <= MAX_BASIC_BYTES &&
	       type->item_bytes <= MAX_BASIC_BYTES && type->dict_offset == (int32_t)type->dict_offset &&
	       python_word(python, type->type + TP_FLAGS) & TYPE_IS_METACLASS;
}

static const struct python_class *class_at(struct python *python, uint64_t address, int depth);

static struct python_class *read_class(struct python *python, uint64_t address, int depth)
{
	const struct python_layout *layout = python->layout;
	struct type_object type;
	char name[MAX_NAME_BYTES];
	if (!read_type(python, address, &type) || !python_c_string(python, type.name, name, sizeof name) ||
	    !*name)
		return NULL;
	const struct python_class *base = class_at(python, type.base, depth + 1);
	const struct builtin *builtin = builtin_named(name, type.flags);
	/* 3.9 never gives the entries of lru_cache a base. */
	if (type.base ? !base : !builtin)
		return NULL;
	uint64_t managed = layout->values_form ? TYPE_MANAGED_DICT | TYPE_MANAGED_WEAK_LIST : 0;
	bool is_on_heap = type.flags & TYPE_ON_HEAP;
	const char *shown_name = builtin && builtin->shown_as ? builtin->shown_as : usual_name(name);
	struct python_class *class = xcalloc(1, sizeof *class);
	*class = (struct python_class){
		.address = address,
		.flags = layout->values_form ? type.flags : type.flags & ~(uint64_t)TYPE_MANAGED_DICT,
		.shared_keys = is_on_heap ? python_word(python, address + layout->shared_keys) : 0,
		/* Its qualified name lies before the keys, and is a constant of the code that made it. */
		.identity = is_on_heap ? hash_word(hash_mix(base ? base->identity : 0),
		                                   python_word(python, address + layout->shared_keys - WORD))
		                       : address,
		.basic_bytes = (uint32_t)type.basic_bytes,
		.item_bytes = (uint32_t)type.item_bytes,
		.header_bytes = (type.flags & TYPE_HAS_GC ? GC_HEAD_BYTES : 0) +
		                (type.flags & managed ? MANAGED_HEAD_BYTES : 0),
		.dict_offset = (int32_t)type.dict_offset,
		.is_written_in_c = !is_on_heap || strchr(name, '.'),
		.has_foreign_part = (base && base->has_foreign_part) ||
		                    (!builtin && strchr(name, '.') && !is_standard(name)),
		.is_iterator = type.iterate && type.next,
		.kind = builtin ? builtin->kind
		        : base  ? base->kind
		                : KIND_OBJECT,
		.name = types_add_managed(python->target->types, shown_name),
	};
	class->has_attributes = (class->dict_offset || class->flags & TYPE_MANAGED_DICT) &&
	                        class->kind != KIND_TYPE && class->kind != KIND_MODULE;
	add_fields(python, class, &type, base, builtin);
	class->callback = base ? base->callback : 0;
	class->arguments = base ? base->arguments : 0;
	if (!strcmp(name, "Handle") && member_offset(python, class, "_loop")) {
		class->callback = member_offset(python, class, "_callback");
		class->arguments = member_offset(python, class, "_args");
	}
	return class;
}

static const struct python_class *class_at(struct python *python, uint64_t address, int depth)
{
	if (!python_may_point(address))
		return NULL;
	uint32_t index = hash_table_get(&python->classes.by_address, address);
	if (index != NO_INDEX)
		return python->classes.items[index];
	/* Failed lookups are cached too, but must not fill the table. */
	if (python->classes.count == MAX_CLASSES || depth > MAX_BASES ||
	    (python->classes.count > MAX_CLASSES / 2 &&
	     !read_type(python, address, &(struct type_object){ 0 })))
		return NULL;
	/* It is no type until it is read, which ends a cycle of bases. */
	index = *hash_table_at(&python->classes.by_address, address) = (uint32_t)python->classes.count;
	*ARRAY_PUSH(&python->classes) = NULL;
	struct python_class *class = read_class(python, address, depth);
	return python->classes.items[index] = class;
}

const struct python_class *python_class_at(struct python *python, uint64_t address)
{
	return class_at(python, address, 0);
}

const struct python_class *python_class_of(struct python *python, uint64_t object)
{
	uint64_t head[2];
	if (!python_may_point(object) || !page_cache_read(python->cache, object, head, sizeof head) ||
	    !python_may_be_count(head[0]))
		return NULL;
	return class_at(python, head[1], 0);
}

void python_forget_classes(struct python *python)
{
	for (size_t i = 0; i < python->classes.count; i++) {
		struct python_class *class = python->classes.items[i];
		if (class)
			free(class->fields.items);
		free(class);
	}
	free(python->classes.items);
	hash_table_free(&python->classes.by_address);
	memset(&python->classes, 0, sizeof python->classes);
}
