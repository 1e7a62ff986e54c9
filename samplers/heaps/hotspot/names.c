#include "samplers/heaps/hotspot/names.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/hotspot/classes.h"
#include "samplers/heaps/hotspot/fields.h"
#include "samplers/heaps/hotspot/frames.h"

static const char *const FIXED[] = {
	[NAME_SUSPENDED_LOCAL] = "a local variable",
	[NAME_ITS_LOADER] = "its class loader",
	[NAME_VALUE] = "the value of a live key",
	[NAME_GLOBAL_HANDLES] = "the global references of JNI",
};

static char *name_field(struct hotspot_heap *heap, const struct hotspot_class *class, uint32_t offset,
                        bool is_static)
{
	struct symbol field = hotspot_field_name(heap, class, offset, is_static);
	SCOPED char *class_name = is_static ? hotspot_class_name(heap, class) : NULL;
	return !*field.text ? NULL
	       : is_static  ? xasprintf("static %s.%s", class_name, field.text)
	                    : xstrdup(field.text);
}

/* Its method is known only while the thread waits, so its type is what tells it from others. */
static struct managed_name name_local(struct hotspot_heap *heap, const struct frame_slot *slot)
{
	SCOPED char *method = hotspot_method_of_slot(heap, slot);
	return (struct managed_name){ xasprintf("a local variable%s%s", method ? " of " : "",
		                                text_or(method, "")),
		                      .identity = hash_text(0, heap->types.items[slot->type].name) };
}

struct managed_name hotspot_name_text(struct hotspot_heap *heap, uint64_t name)
{
	enum name_kind kind = name >> NAME_KIND_SHIFT;
	uint32_t number = (uint32_t)name,
		 index = (name & ((UINT64_C(1) << NAME_KIND_SHIFT) - 1)) >> NAME_CLASS_SHIFT;
	const struct hotspot_class *class = index ? heap->classes.items[index - 1] : NULL;
	const char *loader = class ? heap->types.items[class->type].name : "the boot loader";
	switch (kind) {
	case NAME_FIELD:
	case NAME_STATIC:
		return (struct managed_name){ class ? name_field(heap, class, number, kind == NAME_STATIC)
			                            : NULL };
	case NAME_LOADER:
		return (struct managed_name){ xasprintf("class loader %s", loader) };
	case NAME_CLASSES:
		return (struct managed_name){ xasprintf("the metaspace of %s", loader) };
	case NAME_THREADS:
		return (struct managed_name){ xasprintf("thread \"%s\"", heap->groups.items[number].name) };
	case NAME_LOCAL:
		return name_local(heap, &heap->locals.items[number]);
	default:
		return (struct managed_name){ text_copy(FIXED[kind]) };
	}
}
