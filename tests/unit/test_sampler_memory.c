#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/target/memory.h"
#include "tests/unit/unit.h"

#include <sys/mman.h>

static const char TEXT[] = "main.main";

/* As the last record of a Go program's tables can, where the loader's protection ends. */
static void a_constant_may_span_two_mappings_of_its_file(void **state)
{
	SCOPED_FILE *file = tmpfile();
	uint64_t offset = PAGE_BYTES - sizeof TEXT / 2;
	assert_int_equal(pwrite(fileno(file), TEXT, sizeof TEXT, (off_t)offset), sizeof TEXT);
	char *pages = mmap(NULL, 2 * PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0);
	assert_int_equal(mprotect(pages, PAGE_BYTES, PROT_READ), 0);

	struct target target;
	struct layout layout = { 0 };
	struct error err;
	assert_int_equal(target_open(&target, getpid(), 0, &err), 0);
	assert_int_equal(layout_read(&target, &layout), 0);
	assert_string_equal(pages + offset, TEXT); /* resident, since only root can open a nameless file */
	char text[sizeof TEXT] = "";
	memory_read_constant(&target, &layout, (uintptr_t)pages + offset, text, sizeof text);
	assert_string_equal(text, TEXT);
	layout_free(&layout);
	target_close(&target);
	munmap(pages, 2 * PAGE_BYTES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_constant_may_span_two_mappings_of_its_file),
	};
	return cmocka_run_group_tests_name("sampler_memory", tests, NULL, NULL);
}
