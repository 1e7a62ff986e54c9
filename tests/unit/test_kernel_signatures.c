#include "lib/base/alloc.h"
#include "samplers/methods/kernel/signatures.h"
#include "tests/unit/unit.h"

/* A letter for each argument after the call site and the object: size_t, cache, gfp_t, node. */
static bool read_forms(const char *kmalloc, const char *cache_alloc, struct kmem_layout *layout)
{
	struct btf *btf = btf__new_empty();
	int number = btf__add_int(btf, "unsigned long", 8, 0), pointer = btf__add_ptr(btf, 0);
	int cache = btf__add_struct(btf, "kmem_cache", 128);
	btf__add_field(btf, "size", number, 24 * 8, 0);
	btf__add_field(btf, "name", pointer, 96 * 8, 0);
	int types[128] = { ['n'] = number };
	types['s'] = btf__add_typedef(btf, "size_t", number);
	types['g'] = btf__add_typedef(btf, "gfp_t", number);
	types['c'] = btf__add_ptr(btf, cache);
	const char *forms[][2] = { { "btf_trace_kmalloc", kmalloc },
		                   { "btf_trace_kmem_cache_alloc", cache_alloc } };
	for (size_t i = 0; i < ARRAY_SIZE(forms) && forms[i][1]; i++) {
		int function = btf__add_func_proto(btf, 0);
		btf__add_func_param(btf, NULL, pointer);
		btf__add_func_param(btf, NULL, number);
		btf__add_func_param(btf, NULL, pointer);
		for (const char *letter = forms[i][1]; *letter; letter++)
			btf__add_func_param(btf, NULL, types[(int)*letter]);
		btf__add_typedef(btf, forms[i][0], btf__add_ptr(btf, function));
	}
	bool is_known = signatures_read(btf, layout);
	btf__free(btf);
	return is_known;
}

static void each_form_since_linux_5_15_is_read(void **state)
{
	static const struct {
		const char *kmalloc, *cache_alloc;
		struct kmem_layout layout;
	} kernels[] = {
		{ "ssg", "ssg", { { 3, 0, 4 }, { 3, 0, 4 }, 24, 96 } },   /* to 5.19 */
		{ "cssg", "cssg", { { 4, 2, 5 }, { 4, 2, 5 }, 24, 96 } }, /* 6.0 */
		{ "ssgn", "cgn", { { 3, 0, 4 }, { 0, 2, 3 }, 24, 96 } },  /* from 6.1 */
	};
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		struct kmem_layout layout = { 0 };
		assert_true(read_forms(kernels[i].kmalloc, kernels[i].cache_alloc, &layout));
		assert_memory_equal(&layout, &kernels[i].layout, sizeof layout);
	}
}

static void another_form_is_refused(void **state)
{
	struct kmem_layout layout;
	assert_false(read_forms("sg", "cgn", &layout));
	assert_false(read_forms("ssgn", "cn", &layout));
	assert_false(read_forms("ssgn", NULL, &layout));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_since_linux_5_15_is_read),
		cmocka_unit_test(another_form_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
