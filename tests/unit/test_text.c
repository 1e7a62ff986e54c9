#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

static void expect(char *(*convert)(const char *), const char *text, const char *expected)
{
	SCOPED char *converted = convert(text);
	assert_string_equal(converted, expected);
}

static void valid_text_is_unchanged(void **state)
{
	expect(text_repaired, "na\xc3\xafve \xf0\x9f\x98\x80\n", "na\xc3\xafve \xf0\x9f\x98\x80\n");
	expect(text_printable, "na\xc3\xafve <b>", "na\xc3\xafve <b>");
	expect(text_printable, "", "");
}

static void broken_utf8_is_repaired(void **state)
{
	expect(text_repaired, "cut\xe6\x97", "cut\xef\xbf\xbd\xef\xbf\xbd");
	expect(text_repaired, "\xc0\xaf", "\xef\xbf\xbd\xef\xbf\xbd");
	expect(text_repaired, "\xed\xa0\x80", "\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd");
}

static void control_characters_become_text(void **state)
{
	expect(text_printable, "\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f");
	expect(text_printable, "\xc2\x9b!", "\\xc2\\x9b!");
	expect(text_printable, "\xe2\x80\xa8", "\\xe2\\x80\\xa8");
	expect(text_printable, "cut\xe6", "cut\\xe6");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(valid_text_is_unchanged),
		cmocka_unit_test(broken_utf8_is_repaired),
		cmocka_unit_test(control_characters_become_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
