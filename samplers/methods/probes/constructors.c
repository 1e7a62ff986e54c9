#include "samplers/methods/probes/constructors.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

enum { BLANK_CONSTRUCTORS = 7 };
/* Each returns a new object. The first ones leave it blank. */
static const char *const CONSTRUCTORS[] = {
	"PyTuple_New",
	"PyList_New",
	"PyUnicode_New",
	"PyType_GenericAlloc",
	"PyType_GenericNew",
	"_PyObject_GC_New",
	"_PyObject_New",
	"PyByteArray_FromStringAndSize",
	"PyBytes_FromString",
	"PyBytes_FromStringAndSize",
	"PyCapsule_New",
	"PyDict_New",
	"PyFloat_FromDouble",
	"PyLong_FromLong",
	"PyLong_FromLongLong",
	"PyLong_FromSsize_t",
	"PyLong_FromString",
	"PyLong_FromUnsignedLong",
	"PyLong_FromUnsignedLongLong",
	"PyObject_Repr",
	"PyObject_Str",
	"PySet_New",
	"PyTuple_Pack",
	"PyUnicode_AsEncodedString",
	"PyUnicode_AsUTF8String",
	"PyUnicode_Concat",
	"PyUnicode_Decode",
	"PyUnicode_DecodeUTF8",
	"PyUnicode_FromFormat",
	"PyUnicode_FromKindAndData",
	"PyUnicode_FromString",
	"PyUnicode_FromStringAndSize",
	"PyUnicode_FromWideChar",
	"Py_BuildValue",
	"_Py_BuildValue_SizeT",
};

void constructors_find(struct allocators *allocators, const struct modules *modules, const char *runtime_path)
{
	const struct module *runtime = modules_find_path(modules, runtime_path);
	struct wanted_symbol defined[ARRAY_SIZE(CONSTRUCTORS)] = { 0 },
			     imported[ARRAY_SIZE(CONSTRUCTORS)] = { 0 };
	Dwarf_Addr start = 0, end = 0;
	if (!runtime)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(CONSTRUCTORS); i++)
		defined[i].name = imported[i].name = CONSTRUCTORS[i];
	module_find_symbols(runtime, SHT_DYNSYM, defined, ARRAY_SIZE(defined));
	for (const struct module *module = modules->items; module < modules->items + modules->count; module++)
		if (module != runtime && !strstr(module->path, "/lib-dynload/"))
			module_find_symbols(module, SHT_DYNSYM, imported, ARRAY_SIZE(imported));
	dwfl_module_info(runtime->dwfl, NULL, &start, &end, NULL, NULL, NULL, NULL);
	allocators->runtime_start = start;
	allocators->runtime_bytes = end - start;
	for (size_t i = 0; i < ARRAY_SIZE(CONSTRUCTORS); i++) {
		bool is_wanted = defined[i].address && imported[i].is_imported;
		/* The linker folds functions whose code is the same. */
		for (size_t k = 0; k < allocators->count; k++)
			is_wanted &= allocators->items[k].address != defined[i].address;
		if (is_wanted)
			*ARRAY_PUSH(allocators) =
				(struct allocator_function){ defined[i].address,
				                             i < BLANK_CONSTRUCTORS ? ROLE_CONSTRUCT_BLANK
				                                                    : ROLE_CONSTRUCT,
				                             SOURCE_OTHER_ALLOCATOR,
				                             { REG_ARG1, REG_ARG1 } };
	}
}
