#include "samplers/target/unwind.h"

#include "lib/base/alloc.h"
#include "samplers/target/epilogue.h"
#include "samplers/target/instruction.h"

#include <errno.h>
#include <string.h>

enum { ONLY_THREAD = 1 }; /* libdw is shown one copy at a time */
enum { MAX_FRAMES_WITHOUT_TABLE = 8 };

static pid_t next_thread(Dwfl *dwfl, void *stacks, void **thread)
{
	if (*thread)
		return 0;
	*thread = stacks;
	return ONLY_THREAD;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *stacks)
{
	const struct thread_copy *copy = ((const struct stacks *)stacks)->current;
	uint64_t offset = address - copy->registers[REG_SP];
	/* In an epilogue, the unwind table still places popped registers below the stack pointer. */
	if (address < copy->registers[REG_SP]) {
		*out = 0;
		return true;
	}
	if (offset >= copy->stack_bytes || copy->stack_bytes - offset < sizeof *out)
		return false;
	memcpy(out, (const char *)copy->stack + offset, sizeof *out);
	/* libdw takes a signed return address as it is. Of the other words it needs only addresses. */
	*out &= ((const struct stacks *)stacks)->address_mask;
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *stacks)
{
	const struct thread_copy *copy = ((const struct stacks *)stacks)->current;
	dwfl_thread_state_register_pc(thread, copy->registers[REG_IP]);
	return dwfl_thread_state_registers(thread, 0, REG_IP, copy->registers);
}

int stacks_open(struct stacks *stacks, const struct modules *modules, struct error *err)
{
	static const Dwfl_Thread_Callbacks callbacks = { .next_thread = next_thread,
		                                         .memory_read = read_word,
		                                         .set_initial_registers = set_registers };
	GElf_Ehdr header;
	*stacks = (struct stacks){ .modules = modules, .address_mask = instruction_address_mask() };
	if (!modules->count)
		return error_set(err, -ENOENT, "the program's files cannot be opened");
	Elf *elf = module_elf(&modules->items[0]);
	if (!gelf_getehdr(elf, &header) || header.e_machine != ARCHITECTURE.elf_machine ||
	    gelf_getclass(elf) != ELFCLASS64)
		return error_set(err, -ENOTSUP, "only %s programs can be unwound", ARCHITECTURE.name);
	if (!dwfl_attach_state(modules->dwfl, elf, ONLY_THREAD, &callbacks, stacks))
		return error_set(err, -EIO, "libdw: %s", dwfl_errmsg(-1));
	return 0;
}

static int add_frame(Dwfl_Frame *frame, void *argument)
{
	struct call_stack *stack = argument;
	Dwarf_Addr address;
	bool interrupted;
	if (!dwfl_frame_pc(frame, &address, &interrupted))
		return DWARF_CB_ABORT;
	stack->addresses[stack->depth++] = interrupted ? address : address - 1;
	return stack->depth < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static bool table_covers(Dwarf_CFI *(*open_table)(Dwfl_Module *, Dwarf_Addr *), Dwfl_Module *module,
                         uint64_t address)
{
	Dwarf_Addr bias;
	Dwarf_Frame *frame = NULL;
	Dwarf_CFI *table = open_table(module, &bias);
	bool covers = table && dwarf_cfi_addrframe(table, address - bias, &frame) == 0;
	free(frame);
	return covers;
}

/* Makes the copy that of the caller, if the innermost function has no unwind table. libdw would assume a
 * frame pointer. */
static bool leave_function_without_table(struct stacks *stacks, struct thread_copy *copy)
{
	Dwfl *dwfl = stacks->modules->dwfl;
	uint64_t address = copy->registers[REG_IP], top = copy->registers[REG_SP];
	const struct module *module = modules_find(stacks->modules, address);
	struct epilogue epilogue;
	if (!module || table_covers(dwfl_module_eh_cfi, module->dwfl, address) ||
	    table_covers(dwfl_module_dwarf_cfi, module->dwfl, address) ||
	    !epilogue_find(module, address, &epilogue) || (size_t)epilogue.frame_bytes > copy->stack_bytes)
		return false;
	struct thread_copy caller = *copy;
	for (int i = 0; i < REGISTER_COUNT; i++)
		if (epilogue.saved_at[i] >= 0)
			read_word(dwfl, top + (uint64_t)epilogue.saved_at[i], &caller.registers[i], stacks);
	caller.registers[REG_IP] = caller.registers[REG_LINK];
	caller.registers[REG_SP] += (uint64_t)epilogue.frame_bytes;
	caller.stack = (const char *)copy->stack + epilogue.frame_bytes;
	caller.stack_bytes -= (size_t)epilogue.frame_bytes;
	if (!modules_find(stacks->modules, caller.registers[REG_IP]))
		return false;
	*copy = caller;
	return true;
}

static void unwind(struct stacks *stacks, struct thread_copy copy, struct call_stack *stack)
{
	uint64_t address = copy.return_address ? copy.return_address - 1 : copy.registers[REG_IP];
	stacks->current = &copy;
	copy.registers[REG_LINK] &= stacks->address_mask;
	while (stack->depth < MAX_FRAMES_WITHOUT_TABLE && leave_function_without_table(stacks, &copy)) {
		stack->addresses[stack->depth++] = address;
		address = copy.registers[REG_IP] - 1;
	}
	size_t first = stack->depth;
	dwfl_getthread_frames(stacks->modules->dwfl, ONLY_THREAD, add_frame, stack);
	stack->depth += stack->depth == first;
	stack->addresses[first] = address;
	stacks->current = NULL;
}

uint32_t stacks_unwind(struct stacks *stacks, const struct thread_copy *copy)
{
	struct call_stack stack = { 0 };
	uint64_t hash = 0;
	/* Probes may be slowing the target now, and must not stay for a download. */
	debuginfod_pause(stacks->modules->debuginfod, true);
	unwind(stacks, *copy, &stack);
	debuginfod_pause(stacks->modules->debuginfod, false);
	/* Past generated code or a hijacked return address, libdw guesses. */
	for (size_t i = 1; i < stack.depth; i++)
		if (!modules_find(stacks->modules, stack.addresses[i]))
			stack.depth = i;
	for (size_t i = 0; i < stack.depth; i++)
		hash = hash_word(hash, stack.addresses[i]);
	uint32_t *index = hash_table_at(&stacks->by_hash, hash);
	if (*index == NO_INDEX) {
		*index = (uint32_t)stacks->count;
		*ARRAY_PUSH(stacks) = stack;
	}
	return *index;
}

void stacks_close(struct stacks *stacks)
{
	free(stacks->items);
	hash_table_free(&stacks->by_hash);
}
