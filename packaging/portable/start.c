/* The entry point of each program in the portable tarball. The kernel takes only a fixed path for a program's
 * dynamic loader, so these name none, and this maps the one in lib/ beside them as the kernel would have.
 * Running the loader from a script would cost the process its name and its /proc/self/exe.
 *
 * Nothing is relocated yet: this code can call no library, and use no pointer that is stored in data. */
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#if defined __x86_64__
#define LOADER "lib/ld-linux-x86-64.so.2"
__asm__(".pushsection .text; .globl portable_start\n"
        "portable_start: mov %rsp, %rdi; call prepare_loader; jmp *%rax\n"
        "system_call: mov 8(%rsp), %rax; mov %rcx, %r10; syscall; ret\n"
        ".popsection");
#elif defined __aarch64__
#define LOADER "lib/ld-linux-aarch64.so.1"
__asm__(".pushsection .text; .globl portable_start; .balign 4\n"
        "portable_start: mov x0, sp; bl prepare_loader; mov x16, x0; br x16\n"
        "system_call: mov x8, x6; svc 0; ret\n"
        ".popsection");
#endif

#pragma GCC visibility push(hidden)
long system_call(long a, long b, long c, long d, long e, long f, long number);
uintptr_t prepare_loader(uintptr_t *stack);
extern const Elf64_Ehdr own_header __asm__("__ehdr_start");
void usual_start(void) __asm__("_start");
#pragma GCC visibility pop

enum { MOST_SEGMENTS = 24, CANNOT_RUN = 127 };

static char loader_path[PATH_MAX];
static Elf64_Phdr own_segments[MOST_SEGMENTS];

/* Gives the result of a system call, unless that failed. */
static long checked(long result)
{
	static const char complaint[] = "memfloor: cannot load libexec/memfloor/" LOADER
					". Keep the unpacked folder whole, and have /proc mounted.\n";
	if (result < 0) {
		system_call(2, (long)complaint, sizeof complaint - 1, 0, 0, 0, SYS_write);
		system_call(CANNOT_RUN, 0, 0, 0, 0, 0, SYS_exit_group);
	}
	return result;
}

static long open_loader(void)
{
	long length = checked(system_call(AT_FDCWD, (long)"/proc/self/exe", (long)loader_path,
	                                  sizeof loader_path - sizeof LOADER, 0, 0, SYS_readlinkat));
	while (length > 0 && loader_path[length - 1] != '/')
		length--;
	for (size_t i = 0; i < sizeof LOADER; i++)
		loader_path[length + i] = LOADER[i];
	return checked(system_call(AT_FDCWD, (long)loader_path, O_RDONLY, 0, 0, 0, SYS_openat));
}

static void map_segment(long fd, long base, const Elf64_Phdr *segment, long page_bytes)
{
	long protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
	                  (segment->p_flags & PF_X ? PROT_EXEC : 0);
	long start = base + (long)segment->p_vaddr, before = start % page_bytes;
	if (segment->p_memsz > segment->p_filesz)
		checked(system_call(start - before, before + (long)segment->p_memsz, protection, 0, 0, 0,
		                    SYS_mprotect));
	checked(system_call(start - before, before + (long)segment->p_filesz, protection,
	                    MAP_PRIVATE | MAP_FIXED, fd, (long)segment->p_offset - before, SYS_mmap));
	/* The loader's first allocations count on zeros up to the end of the page. */
	if (segment->p_memsz > segment->p_filesz)
		for (long at = start + (long)segment->p_filesz; at % page_bytes; at++)
			*(volatile char *)at = 0;
}

/* Gives its entry point. */
static uintptr_t map_loader(uint64_t *base, long page_bytes)
{
	static struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[MOST_SEGMENTS];
	} file;
	long fd = open_loader(), span = 0;
	checked(system_call(fd, (long)&file, sizeof file, 0, 0, 0, SYS_read) - (long)sizeof file);
	checked(MOST_SEGMENTS - file.header.e_phnum);
	const Elf64_Phdr *end = file.segments + file.header.e_phnum;
	for (const Elf64_Phdr *segment = file.segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD)
			span = (long)(segment->p_vaddr + segment->p_memsz);
	*base = checked(system_call(0, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0, SYS_mmap));
	for (const Elf64_Phdr *segment = file.segments; segment < end; segment++)
		if (segment->p_type == PT_LOAD)
			map_segment(fd, (long)*base, segment, page_bytes);
	system_call(fd, 0, 0, 0, 0, 0, SYS_close);
	return *base + file.header.e_entry;
}

/* The loader learns the program's address and its own name from two headers that the file does not have.
 * Gives the number of headers. */
static size_t complete_own_segments(void)
{
	uintptr_t base = (uintptr_t)&own_header;
	const Elf64_Phdr *in_file = (const Elf64_Phdr *)(base + own_header.e_phoff);
	size_t count = 0;
	checked(MOST_SEGMENTS - 2 - own_header.e_phnum);
	own_segments[count].p_type = PT_PHDR;
	own_segments[count++].p_vaddr = (uintptr_t)own_segments - base;
	own_segments[count].p_type = PT_INTERP;
	own_segments[count++].p_vaddr = (uintptr_t)loader_path - base;
	for (size_t i = 0; i < own_header.e_phnum; i++)
		if (in_file[i].p_type != PT_PHDR)
			own_segments[count++] = in_file[i];
	return count;
}

/* The kernel always gives those that are asked for here. */
static uint64_t *auxiliary_value(Elf64_auxv_t *entry, uint64_t type)
{
	while (entry->a_type != type)
		entry++;
	return &entry->a_un.a_val;
}

/* The stack holds argc, the arguments and the environment, each ended by 0, and the auxiliary vector. */
uintptr_t prepare_loader(uintptr_t *stack)
{
	uintptr_t *environment = stack + 1 + stack[0] + 1;
	while (*environment)
		environment++;
	Elf64_auxv_t *vector = (Elf64_auxv_t *)(environment + 1);
	*auxiliary_value(vector, AT_PHNUM) = complete_own_segments();
	*auxiliary_value(vector, AT_PHDR) = (uintptr_t)own_segments;
	*auxiliary_value(vector, AT_ENTRY) = (uintptr_t)usual_start;
	return map_loader(auxiliary_value(vector, AT_BASE), (long)*auxiliary_value(vector, AT_PAGESZ));
}
