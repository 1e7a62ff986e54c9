#include "lib/base/alloc.h"
#include "samplers/target/demangle.h"
#include "samplers/target/symbols.h"
#include "samplers/target/variables.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <unistd.h>

static bool is_library_code(const char *function, const char *file)
{
	struct stack_frame frame = { .function = (char *)function,
		                     .module = "/srv/shop",
		                     .file = (char *)file };
	return symbols_is_library_code(&frame);
}

static void rusts_library_is_told_from_the_program(void **state)
{
	assert_true(is_library_code("<u64 as core::fmt::Display>::fmt", NULL));
	assert_true(is_library_code("<&T as core::fmt::Debug>::fmt", NULL));
	assert_true(is_library_code("<str>::repeat", NULL));
	assert_true(is_library_code("<&mut alloc::string::String as core::fmt::Write>::write_str",
	                            "library/core/src/fmt/mod.rs"));
	assert_false(is_library_code("<shop::Order as core::fmt::Display>::fmt", "src/order.rs"));
	assert_false(is_library_code("<u64 as shop::Price>::label", NULL));
	assert_false(is_library_code("<shop::Order>::new", NULL));
}

/* A word for each frame: its function or "?", after a ':' if it is in an installed library, and before a '+'
 * if it has a source line. */
static size_t own_frame_of(const char *words)
{
	SCOPED char *copy = xstrdup(words);
	SCOPED_LIST struct stack_frame_list frames = { 0 };
	for (char *rest = copy, *word; (word = strsep(&rest, " "));) {
		struct stack_frame *frame = LIST_ADD(&frames, stack_frame);
		frame->module = xstrdup(*word == ':' ? "/usr/lib/libother.so.1" : "/srv/shop");
		word += *word == ':';
		frame->file = strchr(word, '+') ? xstrdup("shop.c") : NULL;
		frame->function = *word == '?' ? NULL : xasprintf("%.*s", (int)strcspn(word, "+"), word);
	}
	return symbols_own_frame(&frames);
}

static void in_stripped_code_the_most_telling_name_is_the_own_frame(void **state)
{
	assert_int_equal(own_frame_of("? ? lua_load luaL_loadbuffer add_script serve main"), 4);
	assert_int_equal(own_frame_of("PoolAlloc ? copyTree PreparePlan ? main"), 3);
	assert_int_equal(own_frame_of("? PoolAlloc ? main"), 1);
	assert_int_equal(own_frame_of(":? :parse_key :? ? main"), 1);
	assert_int_equal(own_frame_of(":? :parse_key :? greet+ main+"), 3);
}

static void a_distant_or_needless_name_is_not_taken(void **state)
{
	assert_int_equal(own_frame_of("? ? main"), 0);
	assert_int_equal(own_frame_of("? :run_loop ? main"), 0);
	assert_int_equal(own_frame_of("copy_order serve main"), 0);
}

static void expect_name(const char *expected, const char *symbol)
{
	SCOPED char *name = demangle_function(symbol);
	assert_string_equal(name, expected);
}

static void only_a_long_name_loses_its_template_arguments(void **state)
{
	expect_name("std::vector<int, std::allocator<int> >::push_back",
	            "_ZNSt6vectorIiSaIiEE9push_backERKi");
	expect_name("std::map<...>::operator[]", "_ZNSt3mapINSt7__cxx1112basic_stringIcSt11char_"
	                                         "traitsIcESaIcEEEiSt4lessIS5_ESaISt4pairIKS5_iEEEixERS9_");
	expect_name("shop::operator<< <...>",
	            "_ZN4shoplsISt6vectorIS1_IS1_IiSaIiEESaIS3_EESaIS5_EEEEvRNS_3LogERKT_");
}

static void expect_variable(const char *expected, const char *symbol)
{
	SCOPED char *name = variable_name(&(struct variable){ .symbol = symbol });
	assert_string_equal(name, expected);
}

static void a_variable_loses_the_compilers_suffixes(void **state)
{
	expect_variable("sessions", "sessions.0");
	expect_variable("sessions", "sessions.llvm.1234");
	expect_variable("environ", "environ@GLIBC_2.2.5");
	expect_variable("main.orders", "main.orders");
	expect_variable("shop::orders", "_ZN4shop6ordersB5cxx11E");
	/* The target chooses its symbols. */
	expect_variable(".1", ".1");
	expect_variable("", "@GLIBC_2.2.5");
}

static void a_library_that_takes_the_place_of_another_gets_none_of_its_names(void **state)
{
	struct target_process target;
	struct target_layout layout = { 0 };
	struct modules modules;
	assert_int_equal(target_open(&target, getpid(), 0, &(struct error){ 0 }), 0);
	assert_int_equal(layout_read(&target, &layout), 0);
	modules_open(&modules, &target);
	modules_update(&modules, &target, &layout);
	uint64_t in_library = (uintptr_t)dlsym(RTLD_NEXT, "getppid"), in_program = (uintptr_t)expect_variable;
	assert_contains(modules_find(&modules, in_library)->path, "/libc");

	uint64_t inode = layout_find(&layout, in_library)->inode;
	for (size_t i = 0; i < layout.count; i++)
		layout.items[i].inode += layout.items[i].inode == inode;
	modules_update(&modules, &target, &layout);
	assert_null(modules_find(&modules, in_library));
	assert_non_null(modules_find(&modules, in_program));
	modules_close(&modules);
	layout_free(&layout);
	target_close(&target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rusts_library_is_told_from_the_program),
		cmocka_unit_test(in_stripped_code_the_most_telling_name_is_the_own_frame),
		cmocka_unit_test(a_distant_or_needless_name_is_not_taken),
		cmocka_unit_test(only_a_long_name_loses_its_template_arguments),
		cmocka_unit_test(a_variable_loses_the_compilers_suffixes),
		cmocka_unit_test(a_library_that_takes_the_place_of_another_gets_none_of_its_names),
	};
	return cmocka_run_group_tests_name("sampler_names", tests, NULL, NULL);
}
