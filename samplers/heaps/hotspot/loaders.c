#include "samplers/heaps/hotspot/loaders.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/hotspot/classes.h"
#include "samplers/heaps/hotspot/cleaners.h"
#include "samplers/heaps/hotspot/fields.h"
#include "samplers/heaps/hotspot/names.h"

#include <errno.h>

enum { MAX_LOADERS = 200000, MAX_CLASSES = 200000, FEW_LOADERS = 32, MAX_MIRROR_WORDS = 1 << 17 };

static uint64_t first_class(struct hotspot_heap *heap, const struct hotspot_loader *loader)
{
	return hotspot_native(heap, loader->data + heap->layout->at.loader_classes, WORD);
}

static uint64_t next_class(struct hotspot_heap *heap, uint64_t class)
{
	return hotspot_native(heap, class + heap->layout->at.class_next, WORD);
}

static uint64_t mirror_of(struct hotspot_heap *heap, uint64_t class)
{
	return hotspot_load_root(heap, hotspot_native(heap, class + heap->layout->at.class_mirror, WORD));
}

static const struct hotspot_class *class_of_mirror(struct hotspot_heap *heap, uint64_t mirror)
{
	uint64_t class = 0;
	return hotspot_read(heap, mirror, heap->layout->mirror_class, &class, sizeof class)
	               ? hotspot_class(heap, class)
	               : NULL;
}

static bool is_permanent(struct hotspot_heap *heap, const struct hotspot_loader *loader)
{
	const struct hotspot_class *class = loader->object.class;
	if (!class)
		return !hotspot_native(heap, loader->data + heap->layout->at.loader_object, WORD);
	return text_after(
		hotspot_symbol(heap, hotspot_native(heap, class->address + heap->layout->at.class_name, WORD))
			.text,
		"jdk/internal/loader/ClassLoaders$");
}

static uint32_t count_in(struct hash_table *counts, uint64_t key)
{
	uint32_t *count = hash_table_at(counts, key);
	return *count = *count == NO_INDEX ? 1 : *count + 1;
}

/* Loaders that have loaded the same code again began with the same class. A name has one Symbol. */
static uint64_t oldest_name(struct hotspot_heap *heap, const struct hotspot_loader *loader)
{
	uint64_t oldest = 0;
	for (uint64_t class = first_class(heap, loader), i = 0; class && i < MAX_CLASSES;
	     class = next_class(heap, class), i++)
		oldest = class;
	return hotspot_native(heap, oldest + heap->layout->at.class_name, WORD);
}

static void find_unique_loaders(struct hotspot_heap *heap)
{
	struct hash_table counts = { 0 };
	SCOPED uint64_t *names = xcalloc(heap->loaders.count + 1, sizeof *names);
	struct hotspot_loader *loaders = heap->loaders.items;
	for (size_t i = 0; i < heap->loaders.count; i++)
		if (loaders[i].object.class && !loaders[i].is_of_hidden_class)
			count_in(&counts, loaders[i].object.class->address);
	for (size_t i = 0; i < heap->loaders.count; i++)
		if (loaders[i].scope == LOADER_ONE_OF_MANY && loaders[i].object.class &&
		    !loaders[i].is_of_hidden_class &&
		    hash_table_get(&counts, loaders[i].object.class->address) <= FEW_LOADERS &&
		    (names[i] = oldest_name(heap, &loaders[i])))
			count_in(&counts, names[i]);
	for (size_t i = 0; i < heap->loaders.count; i++)
		if (names[i] && hash_table_get(&counts, names[i]) == 1)
			loaders[i].scope = LOADER_UNIQUE;
	hash_table_free(&counts);
}

/* A class of the boot loader must be the class that its own mirror stands for. */
static int verify(struct hotspot_heap *heap, struct error *why)
{
	const struct hotspot_loader *boot =
		heap->loaders.count ? &heap->loaders.items[heap->loaders.count - 1] : NULL;
	if (heap->is_torn)
		return hotspot_moves_end(heap, why);
	if (!boot || boot->scope != LOADER_PERMANENT || boot->object.id)
		return error_set(why, -EAGAIN, "its class loaders changed while they were read");
	uint64_t class = first_class(heap, boot);
	for (int i = 0; i < FEW_LOADERS && class; i++, class = next_class(heap, class)) {
		struct hotspot_object mirror = hotspot_object(heap, mirror_of(heap, class));
		const struct hotspot_class *mirrored =
			hotspot_is(mirror, KNOWN_MIRROR) ? class_of_mirror(heap, mirror.id) : NULL;
		if (mirrored && mirrored->address == class)
			return 0;
	}
	return error_set(why, -EAGAIN, "its classes are in swap, or are not laid out as the JVM says");
}

int hotspot_loaders_read(struct hotspot_heap *heap, struct error *why)
{
	const struct hotspot_entries *at = &heap->layout->at;
	/* The newest may be younger than the copy of its page. */
	page_cache_clear(heap->cache);
	for (uint64_t data = hotspot_native(heap, at->loaders, WORD);
	     data && heap->loaders.count < MAX_LOADERS &&
	     hash_table_get(&heap->loaders.index, data) == NO_INDEX;
	     data = hotspot_native(heap, data + at->loader_next, WORD)) {
		*hash_table_at(&heap->loaders.index, data) = (uint32_t)heap->loaders.count;
		*ARRAY_PUSH(&heap->loaders) = (struct hotspot_loader){
			data, .is_of_hidden_class = hotspot_native(heap, data + at->loader_is_hidden, 1)
		};
	}
	if (heap->loaders.count == MAX_LOADERS)
		return error_set(why, -E2BIG, "it has more than %d class loaders", MAX_LOADERS);
	for (uint32_t i = 0; i < heap->loaders.count; i++) {
		struct hotspot_loader *loader = &heap->loaders.items[i];
		loader->object = hotspot_object(
			heap, hotspot_load_root(
				      heap, hotspot_native(heap, loader->data + at->loader_object, WORD)));
		if (loader->object.class && !loader->is_of_hidden_class)
			*hash_table_at(&heap->loaders.index, loader->object.id) = i;
	}
	for (size_t i = 0; i < heap->loaders.count; i++)
		heap->loaders.items[i].scope =
			is_permanent(heap, &heap->loaders.items[i]) ? LOADER_PERMANENT : LOADER_ONE_OF_MANY;
	find_unique_loaders(heap);
	return verify(heap, why);
}

static void emit_loader(struct hotspot_heap *heap, const struct hotspot_loader *loader)
{
	hotspot_emit(heap, (struct managed_reference){ loader->object.id,
	                                               hotspot_name(NAME_LOADER, loader->object.class, 0),
	                                               .kind = REFERENCE_ANCHOR });
}

static void emit_classes(struct hotspot_heap *heap, const struct hotspot_loader *loader)
{
	struct managed_reference mirror = { .kind = REFERENCE_HIDDEN };
	if (loader->scope != LOADER_ONE_OF_MANY) {
		mirror = (struct managed_reference){
			.name = hotspot_name(NAME_CLASSES, loader->object.class, 0), .kind = REFERENCE_ANCHOR
		};
		emit_loader(heap, loader);
	}
	for (uint64_t class = first_class(heap, loader), i = 0; class && i < MAX_CLASSES;
	     class = next_class(heap, class), i++) {
		mirror.address = mirror_of(heap, class);
		hotspot_emit(heap, mirror);
	}
}

/* The newest loader comes first, so the program's fields name an object before the JDK's do. */
void hotspot_emit_permanent_classes(struct hotspot_heap *heap)
{
	for (size_t i = 0; i < heap->loaders.count; i++)
		if (heap->loaders.items[i].scope == LOADER_PERMANENT &&
		    !heap->loaders.items[i].is_of_hidden_class)
			emit_classes(heap, &heap->loaders.items[i]);
}

void hotspot_emit_classes_of(struct hotspot_heap *heap, struct hotspot_object loader)
{
	uint32_t index = hash_table_get(&heap->loaders.index, loader.id);
	if (index != NO_INDEX && heap->loaders.items[index].scope != LOADER_PERMANENT)
		emit_classes(heap, &heap->loaders.items[index]);
}

void hotspot_emit_class_of(struct hotspot_heap *heap, struct hotspot_object object)
{
	const struct hotspot_loader *loader =
		object.class->loader == NO_INDEX ? NULL : &heap->loaders.items[object.class->loader];
	if (loader && loader->scope == LOADER_UNIQUE)
		emit_loader(heap, loader);
	else if (loader && loader->scope == LOADER_ONE_OF_MANY)
		hotspot_emit(heap, (struct managed_reference){
					   loader->object.id, hotspot_name(NAME_ITS_LOADER, NULL, 0),
					   .kind = REFERENCE_VARIABLE, .is_last_resort = true });
}

/* They follow the fields of java.lang.Class, the references first. */
void hotspot_emit_statics(struct hotspot_heap *heap, struct hotspot_object mirror)
{
	const struct hotspot_class *class = class_of_mirror(heap, mirror.id);
	if (!class || class->element_bytes || class->loader == NO_INDEX)
		return;
	const struct hotspot_loader *loader = &heap->loaders.items[class->loader];
	bool is_anchor = loader->scope != LOADER_ONE_OF_MANY && !loader->is_of_hidden_class;
	uint64_t count = hotspot_native(heap, class->address + heap->layout->at.class_statics, 2);
	/* That list has every object with a finalizer, and holds none. */
	uint32_t unfinalized = class->known->kind == KNOWN_FINALIZER
	                               ? hotspot_field_named(heap, class, "unfinalized", true).offset
	                               : 0;
	for (uint32_t i = 0, offset = mirror.class->bytes; i < count; i++, offset += heap->layout->oop_bytes)
		hotspot_emit(heap, (struct managed_reference){
					   offset == unfinalized ? 0 : hotspot_load(heap, mirror.id, offset),
					   hotspot_name(NAME_STATIC, class, offset),
					   .kind = is_anchor ? REFERENCE_ANCHOR : REFERENCE_VARIABLE });
	if (class->known->kind == KNOWN_BUFFER_CLEANER)
		hotspot_emit_cleaners(heap, mirror, hotspot_field_named(heap, class, "first", true).offset);
}

uint64_t hotspot_mirror_bytes(struct hotspot_heap *heap, struct hotspot_object mirror)
{
	const struct hotspot_class *class = class_of_mirror(heap, mirror.id);
	uint32_t words = 0;
	hotspot_read(heap, mirror.id, heap->layout->mirror_words, &words, sizeof words);
	/* The boot loader's classes are mostly in a shared archive. */
	bool has_metaspace =
		class && class->loader != NO_INDEX && heap->loaders.items[class->loader].object.id;
	return (uint64_t)(words < MAX_MIRROR_WORDS ? words : 0) * WORD +
	       (has_metaspace ? hotspot_class_bytes(heap, class) : 0);
}
