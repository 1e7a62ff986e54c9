#include "lib/model/runtime.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <fnmatch.h>
#include <string.h>

#define AS_NAME(constant, id, ...) [RUNTIME_##constant] = (id),
#define AS_MARKS(constant, id, ...) [RUNTIME_##constant] = { __VA_ARGS__ },
const char *const runtime_names[RUNTIME_COUNT + 1] = { [RUNTIME_NATIVE] = "native", RUNTIMES(AS_NAME) };
const struct runtime_marks runtime_marks[RUNTIME_COUNT] = { RUNTIMES(AS_MARKS) };

/* What packages put after a version: CPython's ABI flags, a kind of build, or an architecture. */
static const char *const VERSION_SUFFIXES[] = { "",      "[dmtu]",     "[dmt][dmu]",   "-dbg",
	                                        "t-dbg", "-debug",     "t-debug",      "-c",
	                                        "-mri",  "-beta[0-9]", "-*-linux-gnu*" };

static bool is_version(const char *text)
{
	const char *suffix = text + strspn(text, "0123456789.");
	for (size_t i = 0; i < ARRAY_SIZE(VERSION_SUFFIXES); i++)
		if (fnmatch(VERSION_SUFFIXES[i], suffix, 0) == 0)
			return true;
	return false;
}

enum runtime runtime_of_program(const char *name)
{
	size_t length = strcspn(name, "0123456789.");
	if (!is_version(name + length))
		return RUNTIME_NATIVE;
	if (length && name[length] && name[length - 1] == '-')
		length--;
	SCOPED char *stem = xstrndup(name, length);
	for (enum runtime runtime = 0; runtime < RUNTIME_COUNT; runtime++) {
		const char *programs = runtime_marks[runtime].programs;
		if (programs && text_lists(programs, ' ', '\0', stem))
			return runtime;
	}
	return RUNTIME_NATIVE;
}
