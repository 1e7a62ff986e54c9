/* memfloor-loader: loads the task iterator, and sends its link to the agent through standard output, or else
 * a sentence. libbpf and the kernel's types take more memory than the whole agent, so they stay out of it. */
#include "collectors/iterator/record.h"
#include "lib/base/clock.h"
#include "lib/base/embed.h"
#include "lib/base/exit.h"
#include "lib/base/units.h"
#include "lib/helper/fd_passing.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

EMBED(casting_image, "collectors/iterator/casting.bpf.o");
EMBED(iterator_image, "collectors/iterator/iterator.bpf.o");

static int attach(struct bpf_object *object, const struct iterator_settings *settings)
{
	int code = bpf_map__set_initial_value(bpf_object__find_map_by_name(object, ".rodata"), settings,
	                                      sizeof *settings);
	if (code == 0)
		code = bpf_object__load(object);
	if (code < 0)
		return code;
	struct bpf_link *link = bpf_program__attach_iter(bpf_object__next_program(object, NULL), NULL);
	code = link ? fd_send(STDOUT_FILENO, bpf_link__fd(link)) : -errno;
	bpf_link__destroy(link);
	return code;
}

static int load(const char *image, const char *image_end, const struct iterator_settings *settings)
{
	struct bpf_object *object =
		bpf_object__open_mem(image, (uintptr_t)image_end - (uintptr_t)image, NULL);
	int code = object ? attach(object, settings) : -errno;
	bpf_object__close(object);
	return code;
}

int main(int argc, char **argv)
{
	int64_t refresh_ms;
	if (argc != 2 || number_parse(argv[1], 0, DAY_MS, &refresh_ms, &(struct error){ 0 }) < 0) {
		fputs("Usage: memfloor-loader REFRESH_MS\nmemfloord starts this program.\n", stderr);
		return EXIT_USAGE;
	}
	libbpf_set_print(NULL);
	struct iterator_settings settings = { (__u64)MAX(refresh_ms * 1000000, 1),
		                              (__u32)libbpf_num_possible_cpus() };
	int code = load(casting_image, casting_image_end, &settings);
	if (code < 0)
		code = load(iterator_image, iterator_image_end, &settings);
	if (code == -EPERM)
		printf("BPF needs root, or CAP_BPF and CAP_PERFMON");
	else if (code < 0)
		printf("the task iterator needs Linux 5.11 with BTF (%s)", strerror(-code));
	return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
