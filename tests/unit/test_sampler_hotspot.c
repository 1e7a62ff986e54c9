/* The walker of HotSpot on a made JVM, whose collections come at chosen moments of a trace. */
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "tests/fuzz/hotspot_heap.h"
#include "tests/unit/unit.h"

#include <errno.h>

static const struct made_jvm *jvm;
static struct trace trace;
static struct object_model model;
static void (*collect)(void);
static int inspections_left;

static bool inspect(void *heap, struct managed_object *object)
{
	if (collect && !inspections_left--) {
		collect();
		page_cache_clear(&trace.cache);
	}
	return hotspot_walker.model->inspect(heap, object);
}

static int run(void (*collection)(void), int after_inspections)
{
	if (trace.heap)
		hotspot_walker.close(trace.heap), trace_free(&trace);
	trace = jvm_trace(jvm = jvm_make());
	model = *trace.model, model.inspect = inspect, trace.model = &model;
	collect = collection, inspections_left = after_inspections;
	return trace_run(&trace, FULL_DETAIL, &(struct error){ 0 });
}

/* Of the objects of that type, by a reference of that name if one is given. */
static double count(const char *type, const char *name)
{
	double sum = 0;
	for (const struct traced *object = trace.items; object != trace.items + trace.count; object++) {
		SCOPED char *own_type =
			object->is_object ? model.describe(trace.heap, object->type).name : NULL;
		SCOPED char *own_name =
			name && object->name ? model.name(trace.heap, object->name).text : NULL;
		sum += text_equal(own_type, type) && text_equal(own_name, name) ? object->weight : 0;
	}
	return sum;
}

static void every_kind_of_root_and_collection_is_followed(void **state)
{
	size_t owners;
	assert_int_equal(run(NULL, 0), 0);
	assert_float_equal(count("Order", NULL), MADE_ORDERS, 1);
	assert_float_equal(count("Item", NULL), 5, 0);
	assert_float_equal(count("Item", "a local variable of Shop.serve"), 1, 0);
	assert_float_equal(count("threads", "thread \"w*\""), 1, 0);
	assert_float_equal(count("Context", NULL), 1, 0);
	assert_float_equal(count("Plugin", "static Plugin.STATE"), 1, 0);
	assert_float_equal(count("Gone", NULL) + count("DirectByteBuffer", NULL), 0, 0);
	assert_float_equal(model.native_owners(trace.heap, &owners)->bytes, 4096, 0);
}

/* The old copies are overwritten at once. */
static void move_young_objects(void)
{
	uint32_t *from = (uint32_t *)(uintptr_t)(JVM_BASE + *jvm->orders_field),
		 *to = from + REGION_BYTES / sizeof *from;
	memcpy(to, from, REGION_BYTES);
	memset(from, 0x55, REGION_BYTES);
	for (int i = 0; i < MADE_ORDERS; i++)
		to[4 + i] += REGION_BYTES;
	*jvm->orders_field += REGION_BYTES;
	jvm->collections[0]++;
}

static void a_young_collection_loses_nothing_whenever_it_comes(void **state)
{
	for (int moment = 0; moment < MADE_ORDERS + 300; moment += 1 + moment / 8) {
		assert_int_equal(run(move_young_objects, moment), 0);
		assert_true(inspections_left < 0);
		assert_float_equal(count("Order", NULL), MADE_ORDERS, 1);
	}
}

static void collect_fully(void)
{
	jvm->collections[0]++, jvm->collections[1]++;
}

static void free_the_old_region(void)
{
	*(uint32_t *)(uintptr_t)jvm->old_region = 0;
	jvm->collections[0]++;
}

static void wipe_unannounced(void)
{
	memset((char *)(uintptr_t)(JVM_BASE + *jvm->orders_field) + 4 * (size_t)(MADE_ORDERS + 4), 0,
	       REGION_BYTES);
}

static void a_trace_is_discarded_if_old_objects_move_or_make_no_sense(void **state)
{
	assert_int_equal(run(collect_fully, 20), -EAGAIN);
	assert_int_equal(run(free_the_old_region, 20), -EAGAIN);
	assert_int_equal(run(wipe_unannounced, 20), -EAGAIN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_kind_of_root_and_collection_is_followed),
		cmocka_unit_test(a_young_collection_loses_nothing_whenever_it_comes),
		cmocka_unit_test(a_trace_is_discarded_if_old_objects_move_or_make_no_sense),
	};
	return cmocka_run_group_tests_name("sampler_hotspot", tests, NULL, NULL);
}
