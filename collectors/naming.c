#include "collectors/naming.h"

#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#include <fnmatch.h>
#include <string.h>

enum { GENERATED_HEX_DIGITS = 16 };

char *naming_memory_cgroup(const char *cgroup_file)
{
	char *v1 = cgroup_file_path(cgroup_file, "memory");
	return v1 ? v1 : cgroup_file_path(cgroup_file, "");
}

bool naming_is_within(const char *path, const char *ancestor)
{
	const char *rest = text_after(path, ancestor);
	return rest && (!*rest || *rest == '/' || text_equal(ancestor, "/"));
}

static bool has_generated_id(const char *name)
{
	for (; *name; name++)
		if (strspn(name, "0123456789abcdef") >= GENERATED_HEX_DIGITS)
			return true;
	return false;
}

static bool matches(const char *pattern, const char *name)
{
	return fnmatch(pattern, name, 0) == 0;
}

/* sshd@3-10.0.0.1:22-10.0.0.2:5555.service is one of many; postgresql@15-main.service is its own service. */
static char *without_generated_instance(const char *unit)
{
	const char *at = strchr(unit, '@');
	if (at && (strchr(at, ':') || matches("@[0-9]*-[0-9]*", at) || has_generated_id(at)))
		return xasprintf("%.*s@.service", (int)(at - unit), unit);
	return matches("run-[prui][0-9a-f]*.service", unit) || has_generated_id(unit) ? NULL : xstrdup(unit);
}

char *naming_unit(const char *cgroup_file)
{
	char *v1 = cgroup_file_path(cgroup_file, "name=systemd");
	SCOPED char *path = v1 ? v1 : cgroup_file_path(cgroup_file, "");
	const char *unit = NULL;
	char *rest = path;
	for (char *part; (part = strsep(&rest, "/"));) {
		if (text_ends_with(part, ".service") && !text_after(part, "user@"))
			unit = part;
		else if (text_ends_with(part, ".scope") || has_generated_id(part))
			unit = NULL;
	}
	return unit ? without_generated_instance(unit) : NULL;
}

struct interpreter {
	const char *names; /* each may be followed by a version */
	enum runtime runtime;
	const char *inline_code; /* options after which there is no script */
	const char *with_value;  /* options whose next argument is not the script */
};

static const struct interpreter interpreters[] = {
	{ "java", RUNTIME_JVM, "-version",
	  "-cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules --add-opens "
	  "--add-exports --add-reads --patch-module --limit-modules --enable-native-access --source" },
	{ "node nodejs", RUNTIME_NODE, "-e --eval -p --print",
	  "-r --require --import --loader --experimental-loader -C --conditions --env-file --title "
	  "--max-old-space-size" },
	{ "python pypy", RUNTIME_INTERPRETER, "-c", "-W -X --check-hash-based-pycs" },
	{ "ruby", RUNTIME_INTERPRETER, "-e", "-I -r -C -E" },
	{ "perl", RUNTIME_INTERPRETER, "-e -E", "-I" },
	{ "php", RUNTIME_INTERPRETER, "-r -S", "-d -c -z" },
	{ "lua luajit", RUNTIME_INTERPRETER, "-e", "-l" },
	{ "tclsh", RUNTIME_INTERPRETER, "-", "-encoding" },
	{ "sh bash dash ksh zsh", RUNTIME_INTERPRETER, "-c -s", "-o -O --rcfile --init-file" },
};

static const struct interpreter *find_interpreter(const char *executable_name)
{
	size_t length = strcspn(executable_name, "0123456789.");
	const char *version = executable_name + length;
	SCOPED char *stem = xstrndup(executable_name, length);
	for (size_t i = 0; !version[strspn(version, "0123456789.")] && i < ARRAY_SIZE(interpreters); i++)
		if (text_lists(interpreters[i].names, ' ', '\0', stem))
			return &interpreters[i];
	return NULL;
}

/* Short options can be joined, as in `bash -ec` and `perl -we`. */
static bool starts_inline_code(const struct interpreter *interpreter, const char *option)
{
	size_t length = strlen(option);
	const char last[] = { '-', option[length - 1], '\0' };
	bool joined = interpreter->runtime == RUNTIME_INTERPRETER && option[1] != '-' && length <= 5;
	return length == 1 || text_lists(interpreter->inline_code, ' ', '\0', joined ? last : option);
}

static void note_heap_limit(struct identity *identity, const char *option, const char *next)
{
	struct error ignored;
	const char *value;
	int64_t bytes;
	if ((value = text_after(option, "-Xmx")) || (value = text_after(option, "-XX:MaxHeapSize="))) {
		if (size_parse(value, &bytes, &ignored) == 0 ||
		    number_parse(value, 1, INT64_MAX, &bytes, &ignored) == 0)
			identity->heap_limit_bytes = bytes;
	} else if (matches("--max[-_]old[-_]space[-_]size*", option)) {
		value = strchr(option, '=');
		if (number_parse(value ? value + 1 : next, 1, INT32_MAX, &bytes, &ignored) == 0)
			identity->heap_limit_bytes = bytes * MIB;
	}
}

void naming_program(struct identity *identity, const char *executable_name, const char *arguments,
                    size_t length)
{
	const struct interpreter *interpreter = find_interpreter(executable_name);
	identity->program = executable_name;
	identity->runtime = interpreter ? interpreter->runtime : RUNTIME_NATIVE;
	if (!interpreter)
		return;
	const char *end = arguments + length;
	for (const char *word = arguments + strlen(arguments) + 1; word < end && *word;
	     word += strlen(word) + 1) {
		const char *next = word + strlen(word) + 1 < end ? word + strlen(word) + 1 : "";
		if (word[0] != '-' && word[0] != '@') {
			/* Anything else is a title or code, which may hold secrets. */
			if (!strpbrk(word, " \n=(") && *path_base(word))
				identity->program = path_base(word);
			return;
		}
		if (starts_inline_code(interpreter, word))
			return;
		note_heap_limit(identity, word, next);
		if (*next && text_lists(interpreter->with_value, ' ', '\0', word))
			word = next;
	}
}
