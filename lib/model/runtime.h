/* The language runtimes, and the marks by which each is known. */
#pragma once

#include "lib/model/record.h"

/* The agent goes by names alone. Only the sampler looks inside a file. Any mark may be NULL. */
struct runtime_marks {
	const char *programs;    /* names of executables, each of which may be followed by a version */
	const char *library;     /* the name of the file that other launchers load */
	const char *symbol;      /* exported for extensions, so it survives stripping and embedding */
	const char *sections[3]; /* patterns for the names of ELF sections */
};

/* Constant, id, marks. A file with the marks of several belongs to the first. PyPy is started as CPython is,
 * but lacks its symbol. */
// clang-format off
#define RUNTIMES(X) \
	X(GO,      "go",      .sections = { ".go.*", ".note.go.*", "*.gopclntab" }) \
	X(JVM,     "jvm",     .programs = "java", .library = "libjvm.so", .symbol = "JVM_FindClassFromBootLoader") \
	X(NODE,    "node",    .programs = "node nodejs", .symbol = "node_module_register") \
	X(CPYTHON, "cpython", .programs = "python platform-python system-python pypy", .symbol = "PyGC_Collect") \
	X(RUBY,    "ruby",    .programs = "ruby ruby-mri", .symbol = "ruby_init_loadpath") \
	X(PHP,     "php",     .programs = "php zts-php", .symbol = "zend_register_extension") \
	X(PERL,    "perl",    .programs = "perl") \
	X(LUA,     "lua",     .programs = "lua luajit") \
	X(TCL,     "tcl",     .programs = "tclsh") \
	X(SHELL,   "shell",   .programs = "sh ash bash dash ksh zsh")
// clang-format on

#define AS_RUNTIME(constant, ...) RUNTIME_##constant,
enum runtime { RUNTIME_UNKNOWN = NO_CHOICE, RUNTIME_NATIVE, RUNTIMES(AS_RUNTIME) RUNTIME_COUNT };
#undef AS_RUNTIME

extern const char *const runtime_names[RUNTIME_COUNT + 1]; /* NULL ends them */
extern const struct runtime_marks runtime_marks[RUNTIME_COUNT];

/* From the base name of an executable. RUNTIME_NATIVE for one that is no runtime's. */
enum runtime runtime_of_program(const char *name);
