#include "tests/fuzz/hotspot_heap.h"

#include "lib/base/alloc.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#define AT(type, address) (*(type *)(uintptr_t)(address))
/* The values of an object's fields, or an array's elements. */
#define OF(...) (const uint64_t[]){ __VA_ARGS__ }, ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ }))

enum { HEADER = 16, MAX_FIELDS = 12, CLASS_BYTES = 128, MIRROR_BYTES = 32, OLD_TAG = 8 };
static const uint64_t HEAP = JVM_BASE + REGION_BYTES, YOUNG = JVM_BASE + 2 * (uint64_t)REGION_BYTES;

static const struct hotspot_entries OFFSETS = {
	.heap_collections = 8,
	.loader_next = 0,
	.loader_object = 8,
	.loader_classes = 16,
	.loader_is_hidden = 24,
	.class_layout = 0,
	.class_check = 4,
	.class_cache = 8,
	.class_name = 24,
	.class_super = 32,
	.class_mirror = 40,
	.class_next = 48,
	.class_loader = 56,
	.class_vtable_words = 64,
	.class_itable_words = 68,
	.class_map_words = 72,
	.class_statics = 76,
	.class_constants = 80,
	.class_methods = 88,
	.class_fields = 96,
	.class_bytes = CLASS_BYTES,
	.constants_class = 8,
	.constants_bytes = 16,
	.symbol_text = 2,
	.field_is_generic = 2,
	.field_is_contended = 4,
	.thread_anchor = 8,
	.thread_stack_base = 32,
	.thread_stack_bytes = 40,
	.threads_items = 8,
	.stubs_bytes = 8,
	.method_name = 8,
	.method_locals = 10,
};

struct class
{
	uint64_t address, mirror;
	char types[MAX_FIELDS + 1]; /* of its fields, each of which has a word */
};

static struct made_jvm made;
static uint64_t mirror_class, loader_data;

static uint64_t take(uint64_t *end, uint64_t bytes)
{
	*end += roundup(bytes, 8);
	return *end - roundup(bytes, 8);
}

static uint64_t native(const uint64_t *words, size_t count)
{
	return (uintptr_t)memcpy(&AT(char, take(&made.native_end, count * 8)), words, count * 8);
}

static uint64_t symbol(const char *text, size_t length)
{
	uint64_t address = take(&made.native_end, 2 + length);
	AT(uint16_t, address) = (uint16_t)length;
	memcpy(&AT(char, address + 2), text, length);
	return address;
}

static uint32_t narrow(uint64_t address)
{
	return address ? (uint32_t)(address - JVM_BASE) : 0;
}

static uint64_t allocate(uint64_t *end, uint64_t class, uint64_t bytes)
{
	uint64_t address = take(end, bytes);
	AT(uint64_t, address) = 1;
	AT(uint32_t, address + 8) = narrow(class);
	if (made.object_count < ARRAY_SIZE(made.objects))
		made.objects[made.object_count++] = address;
	return address;
}

/* Each field is a letter and a name. The letter is a signature's, or W for a referent, or S for a static
 * field. */
static void add_fields(struct class *class, const char *fields)
{
	uint64_t constants = take(&made.native_end, 16 + 16 * MAX_FIELDS),
		 stream = take(&made.native_end, 6 + 5 * MAX_FIELDS);
	uint8_t count = 0, statics = 0;
	for (size_t length; *fields; fields += length + (fields[length] == ' '), count++) {
		length = strcspn(fields, " ");
		size_t slot = strlen(class->types),
		       offset = *fields == 'S' ? MIRROR_BYTES + 4U * statics++ : HEADER + 8 * slot;
		class->types[slot] = (char)(*fields == 'S' ? '\0' : *fields);
		AT(uint64_t, constants + 16 + 16 * (uint64_t)count) = symbol(fields + 1, length - 1);
		AT(uint64_t, constants + 24 + 16 * (uint64_t)count) =
			symbol(strchr("WS", *fields) ? "L" : fields, 1);
		const uint8_t numbers[] = { 2 * count + 1, 2 * count + 2, offset + 1, *fields == 'S' ? 9 : 1,
			                    1 };
		memcpy(&AT(char, stream + 6 + sizeof numbers * count), numbers, sizeof numbers);
	}
	AT(uint8_t, stream + 4) = count + 1, AT(uint8_t, stream + 5) = 1;
	AT(uint64_t, constants + OFFSETS.constants_class) = class->address;
	AT(uint64_t, class->address + OFFSETS.class_constants) = constants;
	AT(uint64_t, class->address + OFFSETS.class_fields) = stream;
	AT(uint16_t, class->address + OFFSETS.class_statics) = statics;
}

static struct class define(const char *name, const struct class *super, const char *fields)
{
	struct class class = super ? *super : (struct class){ 0 };
	uint64_t address = class.address = take(&made.native_end, CLASS_BYTES + 8 * MAX_FIELDS);
	add_fields(&class, fields);
	uint32_t *runs = &AT(uint32_t, address + OFFSETS.class_map_words), is_array = *name == '[',
		 shift = name[1] == 'B' ? 0 : 2;
	for (uint64_t i = 0; class.types[i]; i++)
		if (class.types[i] == 'L')
			AT(uint64_t, address + CLASS_BYTES + 8 * (uint64_t)(*runs)++) =
				UINT64_C(1) << 32 | (HEADER + 8 * i);
	AT(uint32_t, address) = is_array ? (shift ? 2U : 3U) << 30 | HEADER << 16 | shift
	                                 : HEADER + 8 * (uint32_t)strlen(class.types);
	AT(uint32_t, address + OFFSETS.class_check) = 16;
	AT(uint64_t, address + 16) = address;
	AT(uint64_t, address + OFFSETS.class_name) = symbol(name, strlen(name));
	AT(uint64_t, address + OFFSETS.class_super) = super ? super->address : 0;
	AT(uint64_t, address + OFFSETS.class_loader) = loader_data;
	AT(uint64_t, address + OFFSETS.class_next) = AT(uint64_t, loader_data + OFFSETS.loader_classes);
	AT(uint64_t, loader_data + OFFSETS.loader_classes) = address;
	mirror_class = mirror_class ? mirror_class : address;
	class.mirror = allocate(&made.old_end, mirror_class, MIRROR_BYTES + 4 * MAX_FIELDS);
	AT(uint64_t, class.mirror + HEADER) = address;
	AT(uint64_t, address + OFFSETS.class_mirror) = native(OF(class.mirror));
	return class;
}

static uint64_t instance(struct class class, const uint64_t *values, size_t count)
{
	uint64_t address = allocate(&made.old_end, class.address, HEADER + 8 * strlen(class.types));
	for (size_t i = 0; i < count; i++)
		AT(uint64_t, address + HEADER + 8 * i) =
			strchr("LW", class.types[i]) ? narrow(values[i]) : values[i];
	return address;
}

static uint64_t array(struct class class, const uint64_t *values, size_t count)
{
	uint64_t address = allocate(&made.old_end, class.address, HEADER + 4 * count);
	AT(uint32_t, address + 12) = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		AT(uint32_t, address + HEADER + 4 * i) = narrow(values[i]);
	return address;
}

static void set_statics(struct class class, const uint64_t *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		AT(uint32_t, class.mirror + MIRROR_BYTES + 4 * i) = narrow(values[i]);
}

static void make_spaces(void)
{
	made.old_region = native(OF(OLD_TAG, YOUNG));
	made.layout.old = (struct hotspot_old_entries){
		.generation = 16, .top = 8, .table_count = 8, .table_shift = 16, .old_mask = OLD_TAG
	};
	made.layout.heap = native(OF(0, 0, native(OF(made.old_region, native(OF(2, 0)), 0)), 3, 18));
	made.collections = &AT(uint32_t, made.layout.heap + OFFSETS.heap_collections);
}

/* It waits in one interpreted frame, whose first local is that object. */
static void make_thread(uint64_t thread, uint64_t local, struct class class)
{
	uint64_t code = native(OF(0)), constants = AT(uint64_t, class.address + OFFSETS.class_constants),
		 method = native(OF(native(OF(constants, 1 << 16)))),
		 stack = native(OF(method, 0, 0, 0, 0, local));
	made.layout.at.interpreter = native(OF(native(OF(code, 8))));
	made.layout.at.threads = native(OF(native(
		OF(1, native(OF(native(OF(native(OF(thread)), stack, code, stack + 24, stack + 48, 48))))))));
}

static void make_global_handle(uint64_t object)
{
	uint64_t storage = native(OF(0)), block = take(&made.native_end, 66 * (uint64_t)8);
	AT(uint64_t, block) = object, AT(uint64_t, block + 512) = 1, AT(uint64_t, block + 520) = storage;
	AT(uint64_t, storage) = native(OF(1, 1, 0, block));
	made.layout.at.global_handles = native(OF(storage));
}

static uint64_t make_orders(struct class objects, struct class order)
{
	uint64_t orders = allocate(&made.young_end, objects.address, HEADER + 4 * MADE_ORDERS);
	AT(uint32_t, orders + 12) = MADE_ORDERS;
	for (uint64_t i = 0; i < MADE_ORDERS; i++)
		AT(uint32_t, orders + HEADER + 4 * i) =
			narrow(allocate(&made.young_end, order.address, HEADER + 8));
	return orders;
}

static void make_collections(struct class objects, struct class item)
{
	struct class map = define("java/util/HashMap", NULL, "Ltable Isize"),
		     node = define("java/util/HashMap$Node", NULL, "Lkey Lvalue Lnext"),
		     tree = define("java/util/TreeMap", NULL, "Lroot Isize"),
		     branch = define("java/util/TreeMap$Entry", NULL, "Lkey Lvalue Lleft Lright"),
		     queue = define("java/util/concurrent/ConcurrentLinkedQueue", NULL, "Lhead"),
		     link = define("java/util/concurrent/ConcurrentLinkedQueue$Node", NULL, "Litem Lnext"),
		     set = define("java/util/HashSet", NULL, "Lmap");
	uint64_t bucket =
		instance(node, OF(instance(item, OF(0)), 0, instance(node, OF(0, instance(item, OF(0))))));
	set_statics(
		define("Stores", NULL, "SSET STREE SQUEUE"),
		OF(instance(set, OF(instance(map, OF(array(objects, OF(0, bucket)), 2)))),
	           instance(tree,
	                    OF(instance(branch, OF(0, 0, instance(branch, OF(instance(item, OF(0)))))), 2)),
	           instance(queue, OF(instance(link, OF(0, instance(link, OF(instance(item, OF(0))))))))));
}

static void make_weak_references(struct class objects, struct class item, struct class shop)
{
	struct class reference = define("java/lang/ref/Reference", NULL, "Wreferent Lnext"),
		     entry = define("java/lang/ThreadLocal$ThreadLocalMap$Entry", &reference, "Lvalue"),
		     locals = define("java/lang/ThreadLocal$ThreadLocalMap", NULL, "Ltable Isize"),
		     cleaner = define("jdk/internal/ref/Cleaner", &reference, "Sfirst Lnext Lprev"),
		     buffer = define("java/nio/DirectByteBuffer", NULL, "Lcleaner Icapacity Lfd"),
		     string = define("java/lang/String", NULL, "Lvalue Bcoder"),
		     thread =
			     define("java/lang/Thread", NULL, "Lname LthreadLocals LinheritableThreadLocals");
	uint64_t key = instance(define("java/lang/ThreadLocal", NULL, ""), NULL, 0),
		 name = array(define("[B", NULL, ""), OF(0, 0)), dropped = instance(buffer, OF(0, 4096)),
		 first = instance(cleaner, OF(dropped)),
		 table = array(
			 objects,
			 OF(instance(entry, OF(key, 0, instance(define("Context", NULL, "Lnext"), OF(0))))));
	memcpy(&AT(char, name + HEADER), "w7", 2);
	AT(uint32_t, dropped + HEADER) = narrow(first);
	set_statics(cleaner, OF(first));
	set_statics(define("Contexts", NULL, "SCURRENT SWEAK"),
	            OF(key, instance(reference, OF(instance(define("Gone", NULL, ""), NULL, 0)))));
	make_thread(instance(thread, OF(instance(string, OF(name)), instance(locals, OF(table, 1)))),
	            instance(item, OF(0)), shop);
}

static uint64_t make_plugin(void)
{
	uint64_t loader = instance(define("java/lang/ClassLoader", NULL, ""), NULL, 0);
	loader_data = native(OF(loader_data, native(OF(loader)), 0, 0));
	struct class plugin = define("Plugin", NULL, "SSTATE");
	set_statics(plugin, OF(instance(plugin, NULL, 0)));
	return instance(plugin, NULL, 0);
}

const struct made_jvm *jvm_make(void)
{
	static bool is_mapped;
	if (!is_mapped && mmap(&AT(char, JVM_BASE), JVM_BYTES, PROT_READ | PROT_WRITE,
	                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
		abort();
	is_mapped = true;
	memset(&AT(char, JVM_BASE), 0, JVM_BYTES);
	made = (struct made_jvm){ { OFFSETS, HOTSPOT_G1, .heap_start = HEAP,
		                    .heap_bytes = JVM_BYTES - REGION_BYTES, .oop_base = JVM_BASE,
		                    .klass_base = JVM_BASE, .oop_bytes = 4, .header_bytes = 12,
		                    .mirror_class = HEADER, .mirror_words = 24 },
		                  JVM_BASE + 8,
		                  HEAP,
		                  YOUNG };
	mirror_class = 0, loader_data = native(OF(0, 0, 0, 0));
	make_spaces();
	define("java/lang/Class", NULL, "Jklass Isize");
	struct class objects = define("[Ljava/lang/Object;", NULL, ""), item = define("Item", NULL, "Lnext"),
		     shop = define("Shop", NULL, "Sserve SORDERS"), order = define("Order", NULL, "Lnext");
	make_collections(objects, item);
	make_weak_references(objects, item, shop);
	make_global_handle(make_plugin());
	set_statics(shop, OF(0, make_orders(objects, order)));
	made.orders_field = &AT(uint32_t, shop.mirror + MIRROR_BYTES + 4);
	made.layout.at.loaders = native(OF(loader_data));
	return &made;
}

struct trace jvm_trace(const struct made_jvm *jvm)
{
	static struct mapping mapping = { JVM_BASE, JVM_BASE + JVM_BYTES, .readable = true, .writable = true,
		                          .path = "" };
	static const struct target_layout layout = { &mapping, 1 };
	static struct target_process process;
	static const struct heap_target target = { &process, &layout, .runtime = RUNTIME_JVM,
		                                   .runtime_path = "" };
	if (!process.pid &&
	    (target_open(&process, getpid(), 0, &(struct error){ 0 }) < 0 || process.pagemap_fd < 0))
		abort();
	struct hotspot_heap *heap = hotspot_walker.open(&target, NULL);
	heap->layout = &jvm->layout;
	return (struct trace){ hotspot_walker.model, heap, { &process } };
}
