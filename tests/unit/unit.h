/* cmocka, with the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define assert_contains(text, part) \
	do { \
		const char *whole = (text); \
		if (!whole || !strstr(whole, (part))) \
			fail_msg("\"%s\" lacks \"%s\"", whole ? whole : "(null)", (part)); \
	} while (0)

/* cmocka's report has no place for a reason, so tests/run.py takes it from the output. */
#define skip_because(reason) \
	do { \
		print_message("skipped: %s\n", reason); \
		skip(); \
	} while (0)
