#include "samplers/heaps/hotspot/classes.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/hotspot/fields.h"

#include <ctype.h>
#include <string.h>

enum {
	MAX_CLASSES = 300000,
	MAX_DEPTH = 128,
	MAX_RUNS = 256,
	MAX_CHECK_OFFSET = 256,
	NO_CLASS = NO_INDEX - 1
};
/* The parts of Klass::_layout_helper for an array. */
enum { TAG_SHIFT = 30, OBJECT_ARRAY_TAG = 2, HEADER_SHIFT = 16, MAX_ELEMENT_SHIFT = 3 };
enum { USUAL_METHOD_BYTES = 200, USUAL_CONSTANT_BYTES = 24 };

static const char *const JDK_PACKAGES[] = { "java/", "javax/", "jdk/", "sun/", "com/sun/" };
static const char *const LIBRARY_PACKAGES[] = {
	"akka/",
	"ch/qos/logback/",
	"com/fasterxml/",
	"com/github/benmanes/",
	"com/google/common/",
	"com/google/inject/",
	"com/google/protobuf/",
	"com/zaxxer/",
	"io/grpc/",
	"io/micrometer/",
	"io/netty/",
	"io/opentelemetry/",
	"io/prometheus/",
	"io/reactivex/",
	"kotlin/",
	"kotlinx/",
	"okhttp3/",
	"org/apache/",
	"org/eclipse/jetty/",
	"org/ehcache/",
	"org/hibernate/",
	"org/slf4j/",
	"org/springframework/",
	"reactor/",
	"scala/",
};
static const char *const GENERATED_MARKS[] = { "$$Lambda", "$Proxy", "Accessor", "/0x", "+0x" };
static const char *const PRIMITIVES[] = { "Zboolean", "Bbyte", "Cchar",  "Sshort",
	                                  "Iint",     "Jlong", "Ffloat", "Ddouble" };

static struct symbol name_of(struct hotspot_heap *heap, uint64_t class)
{
	return hotspot_symbol(heap, hotspot_native(heap, class + heap->layout->at.class_name, WORD));
}

static bool is_in(const char *name, const char *const *packages, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (text_after(name, packages[i]))
			return true;
	return false;
}

/* Cuts off the number or address by which generated classes of one kind differ. */
static void trim_generated(char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(GENERATED_MARKS); i++) {
		char *mark = strstr(name, GENERATED_MARKS[i]),
		     *after = mark ? mark + strlen(GENERATED_MARKS[i]) : NULL;
		if (mark && mark[1] == '0')
			*mark = '\0';
		else if (mark && (mark[1] == '$' || isdigit((unsigned char)*after)))
			*after = '\0';
	}
}

/* Turns "[Ljava/lang/String;" into "java.lang.String[]". With `hides_numbers` each number becomes *, since a
 * leaking loader's class may be one of thousands that differ only by that. */
static char *source_name(const char *name, bool hides_numbers)
{
	struct buffer text = { 0 };
	size_t dimensions = strspn(name, "[");
	const char *element = name + dimensions;
	for (size_t i = 0; dimensions && i < ARRAY_SIZE(PRIMITIVES); i++)
		element = name[dimensions] == *PRIMITIVES[i] ? PRIMITIVES[i] : element;
	element += dimensions && *element;
	for (const char *letter = element; *letter && *letter != ';'; letter++)
		if (!hides_numbers || !isdigit((unsigned char)*letter))
			buffer_append(&text, *letter == '/' ? "." : letter, 1);
		else if (!isdigit((unsigned char)letter[1]))
			buffer_puts(&text, "*");
	while (dimensions--)
		buffer_puts(&text, "[]");
	return buffer_take(&text);
}

static bool is_one_of_many(const struct hotspot_heap *heap, const struct hotspot_class *class)
{
	return class->loader != NO_INDEX && heap->loaders.items[class->loader].scope == LOADER_ONE_OF_MANY;
}

char *hotspot_class_name(struct hotspot_heap *heap, const struct hotspot_class *class)
{
	struct symbol name = name_of(heap, class->address);
	trim_generated(name.text);
	return source_name(name.text, is_one_of_many(heap, class));
}

static uint32_t type_of(struct hotspot_heap *heap, const struct hotspot_class *class, struct symbol name)
{
	static const enum type_role ROLES[] = { [KNOWN_THREAD] = TYPE_THREAD,
		                                [KNOWN_LOADER] = TYPE_LOADER,
		                                [KNOWN_DEFLATER] = TYPE_NATIVE_OWNER,
		                                [KNOWN_INFLATER] = TYPE_NATIVE_OWNER,
		                                [KNOWN_DIRECT_BUFFER] = TYPE_NATIVE_OWNER };
	enum known_kind kind = class->known->kind;
	trim_generated(name.text);
	const char *element = name.text + strspn(name.text, "[");
	bool is_jdk = is_in(element + (class->has_objects && *element == 'L'), JDK_PACKAGES,
	                    ARRAY_SIZE(JDK_PACKAGES));
	struct managed_type type = { source_name(name.text, is_one_of_many(heap, class)),
		                     .role = ROLES[kind] };
	if (!type.role)
		type.role = is_jdk || class->element_bytes ? TYPE_LIBRARY : TYPE_OWN;
	char *dot = is_jdk ? strrchr(type.name, '.') : NULL;
	if (dot)
		memmove(type.name, dot + 1, strlen(dot));
	type.is_dependency = is_in(element, LIBRARY_PACKAGES, ARRAY_SIZE(LIBRARY_PACKAGES));
	type.remedy = class->known->remedy;
	type.entry_name = kind == KNOWN_THREAD_LOCAL ? "its value in a thread" : NULL;
	return hotspot_type(heap, type);
}

/* A class has itself among its primary supers, at the offset that it names, unless it is an interface or
 * deep.
 */
static bool is_class(struct hotspot_heap *heap, uint64_t address)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t check = address % WORD ? 0 : hotspot_native(heap, address + at->class_check, 4);
	return check && check < MAX_CHECK_OFFSET &&
	       (check == at->class_cache || hotspot_native(heap, address + check, WORD) == address);
}

/* The offsets of an instance's references follow its class's tables of methods. */
static struct hotspot_class *read_instance_class(struct hotspot_heap *heap, uint64_t address, uint32_t bytes)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint64_t count = hotspot_native(heap, address + at->class_map_words, 4),
		 runs = address + at->class_bytes +
	                WORD * (hotspot_native(heap, address + at->class_vtable_words, 4) +
	                        hotspot_native(heap, address + at->class_itable_words, 4));
	if (count > MAX_RUNS)
		return NULL;
	struct hotspot_class *class = xcalloc(1, sizeof *class + count * sizeof *class->runs);
	class->bytes = bytes;
	class->run_count = (uint32_t)count;
	bool is_sound =
		bytes >= WORD && hotspot_read_native(heap, runs, class->runs, count * sizeof *class->runs);
	for (const struct reference_run *run = class->runs; run < class->runs + count; run++)
		is_sound &= run->offset >= heap->layout->header_bytes &&
		            run->offset + (uint64_t)run->count * heap->layout->oop_bytes <= bytes;
	if (is_sound)
		return class;
	free(class);
	return NULL;
}

static struct hotspot_class *read_layout(struct hotspot_heap *heap, uint64_t address)
{
	uint32_t layout = (uint32_t)hotspot_native(heap, address + heap->layout->at.class_layout, 4);
	if ((int32_t)layout >= 0)
		return read_instance_class(heap, address, layout & ~(uint32_t)(WORD - 1));
	if ((uint8_t)layout > MAX_ELEMENT_SHIFT ||
	    (uint8_t)(layout >> HEADER_SHIFT) <= heap->layout->header_bytes)
		return NULL;
	struct hotspot_class *class = xcalloc(1, sizeof *class);
	class->bytes = (uint8_t)(layout >> HEADER_SHIFT);
	class->element_bytes = 1U << (uint8_t)layout;
	class->has_objects =
		layout >> TAG_SHIFT == OBJECT_ARRAY_TAG && class->element_bytes == heap->layout->oop_bytes;
	return class;
}

/* An array of a map's nodes gets the row of those nodes, by which the trace knows to skip it. */
static const struct known_class *row_of_array(const struct hotspot_class *class, struct symbol name)
{
	char *end = class->has_objects ? strchr(name.text, ';') : NULL;
	if (!end)
		return &PLAIN_CLASS;
	*end = '\0';
	const struct known_class *row = known_class_find(name.text + strlen("[L"));
	return row && (row->kind == KNOWN_NODE || row->kind == KNOWN_WEAK_NODE) ? row : &PLAIN_CLASS;
}

static void find_fields(struct hotspot_heap *heap, struct hotspot_class *class)
{
	const struct known_class *row = class->known;
	for (size_t i = 0; i < KNOWN_FIELDS; i++) {
		if (!row->fields[i])
			continue;
		bool is_optional = *row->fields[i] == '?';
		class->fields[i] = hotspot_field_named(heap, class, row->fields[i] + is_optional, false);
		if (!class->fields[i].offset && !is_optional)
			heap->unknown_class = row->name;
	}
	if (row->kind == KNOWN_REFERENCE) {
		heap->referent = class->fields[REFERENCE_REFERENT].offset;
		heap->queue_link = class->fields[REFERENCE_NEXT].offset;
	}
}

/* Sets the class's row in the table of known classes: its own, or else its superclass's. */
static void find_row(struct hotspot_heap *heap, struct hotspot_class *class, struct symbol name)
{
	if (class->element_bytes) {
		class->known = row_of_array(class, name);
		return;
	}
	class->known = known_class_find(name.text);
	if (class->known) {
		find_fields(heap, class);
	} else if (class->super) {
		class->known = class->super->known;
		memcpy(class->fields, class->super->fields, sizeof class->fields);
	} else {
		class->known = &PLAIN_CLASS;
	}
}

static const struct hotspot_class *find_class(struct hotspot_heap *heap, uint64_t address, int depth)
{
	const struct hotspot_entries *at = &heap->layout->at;
	uint32_t index = address ? hash_table_get(&heap->classes.index, address) : NO_CLASS;
	if (index != NO_INDEX)
		return index == NO_CLASS ? NULL : heap->classes.items[index];
	if (depth == MAX_DEPTH)
		return NULL;
	if (heap->classes.index.count >= MAX_CLASSES) {
		heap->work_left = 0;
		return NULL;
	}
	*hash_table_at(&heap->classes.index, address) = NO_CLASS;
	struct symbol name = is_class(heap, address) ? name_of(heap, address) : (struct symbol){ "" };
	struct hotspot_class *class = *name.text ? read_layout(heap, address) : NULL;
	if (!class)
		return NULL;
	class->address = address;
	class->super =
		class->element_bytes
			? NULL
			: find_class(heap, hotspot_native(heap, address + at->class_super, WORD), depth + 1);
	class->loader =
		hash_table_get(&heap->loaders.index, hotspot_native(heap, address + at->class_loader, WORD));
	find_row(heap, class, name);
	class->type = type_of(heap, class, name);
	class->index = *hash_table_at(&heap->classes.index, address) = (uint32_t)heap->classes.count;
	return *ARRAY_PUSH(&heap->classes) = class;
}

const struct hotspot_class *hotspot_class(struct hotspot_heap *heap, uint64_t address)
{
	return find_class(heap, address, 0);
}

uint64_t hotspot_class_bytes(struct hotspot_heap *heap, const struct hotspot_class *class)
{
	const struct hotspot_entries *at = &heap->layout->at;
	if (class->element_bytes)
		return 0;
	uint64_t methods = hotspot_native(heap, class->address + at->class_methods, WORD),
		 constants = hotspot_native(heap, class->address + at->class_constants, WORD);
	return at->class_bytes + WORD * hotspot_native(heap, class->address + at->class_vtable_words, 2) +
	       USUAL_METHOD_BYTES * hotspot_native(heap, methods, 2) +
	       USUAL_CONSTANT_BYTES * hotspot_native(heap, constants + at->constants_count, 2);
}
