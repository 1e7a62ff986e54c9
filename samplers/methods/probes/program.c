#include "samplers/methods/probes/program.h"

#include "lib/base/embed.h"
#include "samplers/target/instruction.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#define STACKS_BYTES (NURSERY_SLOTS * sizeof(struct newborn_stack))

EMBED(program_image, "samplers/methods/probes/probes.bpf.o");

static void *share(const struct program *program, const char *name, size_t bytes, int protection)
{
	int fd = bpf_object__find_map_fd_by_name(program->object, name);
	void *memory = mmap(NULL, bytes, protection, MAP_SHARED, fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static int load(struct program *program)
{
	libbpf_set_print(NULL);
	program->object = bpf_object__open_mem(program_image,
	                                       (uintptr_t)program_image_end - (uintptr_t)program_image, NULL);
	if (!program->object)
		return -errno;
	struct bpf_program *code = bpf_object__next_program(program->object, NULL);
	if (program->multi)
		bpf_program__set_expected_attach_type(code, (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int loaded = bpf_object__load(program->object);
	if (loaded < 0)
		return loaded;
	program->fd = bpf_program__fd(code);
	program->watched_fd = bpf_object__find_map_fd_by_name(program->object, "watched");
	program->state = share(program, "state", sizeof *program->state, PROT_READ | PROT_WRITE);
	program->stacks = share(program, "stacks", STACKS_BYTES, PROT_READ);
	if (!program->state || !program->stacks)
		return -ENOMEM;
	program->state->address_mask = instruction_address_mask();
	return 0;
}

int program_load(struct program *program, bool multi, struct error *err)
{
	*program = (struct program){ .multi = multi };
	int code = load(program);
	if (code == 0)
		return 0;
	program_unload(program);
	if (code == -EPERM)
		return error_set(err, code, "BPF needs root, or CAP_BPF and CAP_PERFMON");
	return error_system(err, code, "loading the BPF program, which needs Linux 5.15");
}

void program_unload(struct program *program)
{
	if (program->state)
		munmap((void *)program->state, sizeof *program->state);
	if (program->stacks)
		munmap((void *)program->stacks, STACKS_BYTES);
	bpf_object__close(program->object);
	*program = (struct program){ 0 };
}

struct probe_counters program_counters(const struct program *program)
{
	struct probe_counters sum = { 0 };
	for (int i = 0; i < COUNTER_ROWS; i++) {
		const volatile struct probe_counters *row = &program->state->counters[i];
		sum.emulated += row->emulated;
		sum.stepped += row->stepped;
		sum.recorded += row->recorded;
		sum.dropped += row->dropped;
	}
	return sum;
}

void program_arm(struct program *program, unsigned burst)
{
	for (int i = 0; i < NURSERY_SLOTS; i++)
		program->state->nursery[i].address = 0;
	program->state->recording = true;
	program->state->burst = burst;
}

void program_disarm(struct program *program)
{
	program->state->recording = false;
	program->state->burst = 0;
}
