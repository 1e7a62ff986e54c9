#include "samplers/methods/probes/trials.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "samplers/methods/probes/links.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <unistd.h>

enum { CALLS = 40, ROUNDS = 5 };

/* Each gives its argument back. They differ in their first instruction, and in the probes that they get. */
#ifdef __aarch64__
__asm__(".pushsection .text\n.balign 4\n"
        "trial_emulated: adr x1, .; ret\n"
        "trial_stepped: mov x1, x0; ret\n"
        "trial_allocate: adr x1, .; ret\n"
        "trial_caller: mov x2, x30; bl trial_allocate\n"
        "trial_return_site: adr x1, .; mov x30, x2; ret\n"
        ".popsection");
#else
__asm__(".pushsection .text\n"
        "trial_emulated: push %rdi; pop %rax; ret\n"
        "trial_stepped: mov %rdi, %rax; ret\n"
        "trial_allocate: push %rdi; pop %rax; ret\n"
        "trial_caller: call trial_allocate\n"
        "trial_return_site: push %rax; pop %rax; ret\n"
        ".popsection");
#endif
typedef uintptr_t trial_function(uintptr_t);
__attribute__((visibility("hidden"))) trial_function trial_emulated, trial_stepped, trial_allocate,
	trial_caller, trial_return_site;

/* Turns an address in the executable, which is listed first, into an offset in its file. */
static int to_file_offset(struct dl_phdr_info *object, size_t size, void *address_then_offset)
{
	uint64_t *place = address_then_offset, address = *place - object->dlpi_addr;
	for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
	     segment++)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			*place = address - segment->p_vaddr + segment->p_offset;
	return 1;
}

static struct probe probe_on(int self_fd, trial_function *function, enum probe_role role)
{
	struct probe probe = { (uintptr_t)function, .file_fd = self_fd };
	probe.cookie.role = role;
	probe.cookie.registers[0] = role == ROLE_RETURN_SITE ? REG_RESULT : REG_ARG1;
	dl_iterate_phdr(to_file_offset, &probe.offset);
	return probe;
}

/* The best round, since the others were disturbed. */
static double time_calls(trial_function *function)
{
	double best_s = INFINITY;
	for (int round = 0; round < ROUNDS; round++) {
		double began_s = clock_thread_cpu_s();
		for (int i = 0; i < CALLS; i++)
			function((uintptr_t)&best_s);
		best_s = fmin(best_s, clock_thread_cpu_s() - began_s);
	}
	return best_s / CALLS;
}

int trial_measure_costs(struct program *program, struct probe_costs *out, struct error *err)
{
	SCOPED_FD self_fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	struct probe probes[] = {
		probe_on(self_fd, trial_return_site, ROLE_RETURN_SITE),
		probe_on(self_fd, trial_allocate, ROLE_ALLOCATE),
		probe_on(self_fd, trial_emulated, ROLE_FREE),
		probe_on(self_fd, trial_stepped, ROLE_FREE),
	};
	struct links links = { 0 };
	int code = links_attach(&links, program, getpid(), probes, ARRAY_SIZE(probes), err);
	program_arm(program, UINT32_MAX);
	out->emulated_s = time_calls(trial_emulated);
	out->stepped_s = time_calls(trial_stepped);
	out->record_s = fmax(time_calls(trial_caller) - 2 * out->emulated_s, 0);
	program_disarm(program);
	links_close(&links, program);
	size_t probe_count = ARRAY_SIZE(probes);
	out->lingering_s = links.lingered_s / (double)probe_count;
	if (code == 0 && !program_counters(program).recorded)
		return error_set(err, -ENOTSUP, "uprobes attach here but do not fire");
	return code;
}

double probe_costs_total_s(const struct probe_costs *costs, const struct probe_counters *counters)
{
	return costs->emulated_s * (double)counters->emulated + costs->stepped_s * (double)counters->stepped +
	       costs->record_s * (double)counters->recorded;
}
