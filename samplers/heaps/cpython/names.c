#include "samplers/heaps/cpython/names.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "samplers/heaps/cpython/code.h"

#include <ctype.h>
#include <limits.h>

enum { MANY_GLOBALS = 512 };

char *python_copy_text(struct python *python, uint64_t string)
{
	char text[PATH_MAX];
	return python_text(python, string, text, sizeof text) ? xstrdup(text) : NULL;
}

/* Names that the compiler makes have brackets, as in <lambda>. */
char *python_copy_name(struct python *python, uint64_t string)
{
	char text[MAX_NAME_BYTES];
	size_t length = python_text(python, string, text, sizeof text);
	for (size_t i = 0; i < length; i++)
		if (!(text[i] & 0x80) && !isalnum(text[i]) && !(text[i] && strchr("_.<>", text[i])))
			return NULL;
	return length ? xstrdup(text) : NULL;
}

/* A package's own file goes with its folder. */
static const char *short_path(const char *path)
{
	const char *start = path_base(path);
	if (start > path && !strcmp(start, "__init__.py"))
		for (start--; start > path && start[-1] != '/';)
			start--;
	return start;
}

char *source_place(const char *path, int line)
{
	if (!path)
		return NULL;
	return line > 0 ? xasprintf("%s:%d", short_path(path), line) : xstrdup(short_path(path));
}

char *code_name(struct python *python, uint64_t code)
{
	char *name = python_copy_name(python, python_word(python, code + python->layout->code.name));
	return name ? name : xstrdup("a function");
}

char *code_place(struct python *python, uint64_t code)
{
	SCOPED char *path = python_copy_text(python, python_word(python, code + python->layout->code.file));
	return source_place(path, python_int(python, code + python->layout->code.first_line));
}

/* A name chosen at run time may be the user's data, so such a module goes by its file. */
static char *module_name(struct python *python, const struct python_module *module)
{
	char *name = module->is_dynamic ? python_copy_text(python, module->file)
	                                : python_copy_name(python, module->name);
	if (name && module->is_dynamic) {
		SCOPED char *path = name;
		name = xstrndup(short_path(path), strcspn(short_path(path), "./"));
	}
	return name ? name : xstrdup("<module>");
}

static char *global_text(struct python_heap *heap, uint64_t handle, const char *module_text)
{
	struct python *python = &heap->python;
	uint64_t key = handle_address(handle), dict = heap->modules.items[handle_index(handle)].dict;
	if (handle_form(handle) == NAME_STATE)
		return xasprintf("the state of module %s", module_text);
	if (!key)
		return xasprintf("the globals of %s", module_text);
	/* setattr interns its names too, so those of a large module may be data. */
	bool is_code = dict_table_of(python, dict).count < MANY_GLOBALS || code_uses_name(heap, key);
	SCOPED char *name = is_code ? python_copy_name(python, key) : NULL;
	return xasprintf("%s.%s", module_text, text_or(name, "*"));
}

static struct managed_name global_name(struct python_heap *heap, uint64_t handle)
{
	const struct python_module *module = &heap->modules.items[handle_index(handle)];
	SCOPED char *module_text = module_name(&heap->python, module);
	struct managed_name name = { global_text(heap, handle, module_text) };
	if (module->is_dynamic || !strcmp(module_text, "__main__"))
		name.file = python_copy_text(&heap->python, module->file);
	return name;
}

static char *attribute_name(struct python_heap *heap, uint64_t handle)
{
	uint64_t string = handle_address(handle);
	SCOPED char *name = code_uses_name(heap, string) ? python_copy_name(&heap->python, string) : NULL;
	if (!handle_index(handle))
		return text_copy(name);
	return name ? xasprintf("context variable `%s`", name) : xstrdup("a context variable");
}

static char *local_name(struct python *python, uint64_t handle)
{
	uint64_t code = handle_address(handle);
	SCOPED char *variable = python_copy_name(python, code_variable(python, code, handle_index(handle)));
	SCOPED char *function = code_name(python, code);
	SCOPED char *place = code_place(python, code);
	if (handle_form(handle) == NAME_GLOBALS)
		return xasprintf("the globals of %s (%s)", function, text_or(place, "?"));
	return xasprintf("local `%s` of %s (%s)", text_or(variable, "?"), function, text_or(place, "?"));
}

struct managed_name handle_describe(struct python_heap *heap, uint64_t handle)
{
	struct python *python = &heap->python;
	uint64_t address = handle_address(handle);
	char text[MAX_NAME_BYTES];
	switch (handle_form(handle)) {
	case NAME_ATTRIBUTE:
		return (struct managed_name){ attribute_name(heap, handle) };
	case NAME_MEMBER:
		return (struct managed_name){ python_c_string(python, address, text, sizeof text)
			                              ? xstrdup(text)
			                              : NULL };
	case NAME_OWN:
		return (struct managed_name){ xstrdup((const char *)(uintptr_t)address) };
	case NAME_VARIABLE:
		return (struct managed_name){ python_copy_name(
			python, code_variable(python, address, handle_index(handle))) };
	case NAME_LOCAL:
	case NAME_GLOBALS:
		return (struct managed_name){ local_name(python, handle) };
	default:
		return global_name(heap, handle);
	}
}
