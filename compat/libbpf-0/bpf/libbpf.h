/* Makes libbpf 0.3 to 0.8 behave as 1.0 does, as far as memfloor uses it. */
#pragma once
#pragma GCC system_header

#include_next <bpf/libbpf.h>

#include <errno.h>
#include <string.h>

/* These versions give an error as a pointer. */
static inline void *null_on_error(void *result)
{
	long code = libbpf_get_error(result);
	if (!code)
		return result;
	errno = (int)-code;
	return NULL;
}

/* They also take a section's name for a type of program only if a slash follows. */
static inline struct bpf_object *with_program_types(struct bpf_object *object)
{
	static const struct {
		const char *section;
		enum bpf_prog_type type;
	} types[] = {
		{ "kprobe", BPF_PROG_TYPE_KPROBE },
		{ "uprobe", BPF_PROG_TYPE_KPROBE },
		{ "raw_tp", BPF_PROG_TYPE_RAW_TRACEPOINT },
	};
	for (struct bpf_program *program = NULL; object && (program = bpf_program__next(program, object));)
		for (size_t i = 0; i < sizeof types / sizeof *types; i++)
			if (strcmp(bpf_program__section_name(program), types[i].section) == 0)
				bpf_program__set_type(program, types[i].type);
	return object;
}

#define bpf_object__open_mem(...) with_program_types(null_on_error(bpf_object__open_mem(__VA_ARGS__)))
#define bpf_object__next_program(object, previous) bpf_program__next(previous, object)
#define bpf_program__attach_iter(...) null_on_error(bpf_program__attach_iter(__VA_ARGS__))
#define bpf_program__attach_kprobe(...) null_on_error(bpf_program__attach_kprobe(__VA_ARGS__))
#define bpf_program__attach_raw_tracepoint(...) null_on_error(bpf_program__attach_raw_tracepoint(__VA_ARGS__))
