/* Puts a file of the build directory into the program, from NAME up to NAME_end, where a NUL follows. */
#pragma once

/* The symbols are global, as link-time optimisation may move their users to another object. */
// NOLINTBEGIN(bugprone-macro-parentheses)
#define EMBED(name, path) \
	__asm__(".pushsection .rodata\n.balign 8\n.globl " #name ", " #name "_end\n" #name \
	        ": .incbin \"" path "\"\n" #name "_end: .byte 0\n.popsection"); \
	extern const char name[] __attribute__((visibility("hidden"))), \
		name##_end[] __attribute__((visibility("hidden")))
// NOLINTEND(bugprone-macro-parentheses)
