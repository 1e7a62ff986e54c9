/* Runs at the allocator's functions and where they return to. It reads only user registers and memory, whose
 * layout is fixed, so it depends on no kernel's types. */
#include "samplers/methods/probes/abi.h"

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum { THREAD_SLOTS = 4096, MAX_ERRNO = 4095 };

/* The allocation that a thread is in the middle of. */
struct thread {
	__u32 id, burst, round;
	union probe_cookie call;
	__u64 entry_sp; /* 0 outside an allocation */
	__u64 return_address, bytes, result_at;
	__u64 old_block_freed; /* by the thread's last call, or 0 */
	__u64 last_freed;      /* since its last allocation */
	__u64 stack_top;
};

#define ARRAY(name, value_type, count, flags) \
	struct { \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(max_entries, count); \
		__uint(map_flags, flags); \
		__uint(key_size, sizeof(__u32)); \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

#define ADDRESS_TABLE(name, count) \
	struct { \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__uint(max_entries, count); \
		__uint(key_size, sizeof(__u64)); \
		__uint(value_size, sizeof(__u32)); \
	} name SEC(".maps")

ARRAY(state, struct probe_state, 1, BPF_F_MMAPABLE);
ARRAY(stacks, struct newborn_stack, NURSERY_SLOTS, BPF_F_MMAPABLE);
ARRAY(threads, struct thread, THREAD_SLOTS, 0);
ADDRESS_TABLE(watched, MAX_WATCHED); /* gives the index into probe_state.freed */
ADDRESS_TABLE(known_sites, MAX_RETURN_SITES);

static __always_inline __u32 scatter(__u64 word)
{
	return word * 0x9e3779b97f4a7c15 >> 40;
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word = 0;
	bpf_probe_read_user(&word, sizeof word, (void *)address);
	return word;
}

static __always_inline int constructs(union probe_cookie call)
{
	return call.role == ROLE_CONSTRUCT || call.role == ROLE_CONSTRUCT_BLANK;
}

#ifdef __aarch64__

/* A function saves its return address somewhere in its own frame. */
enum { RETURN_ADDRESS_PLACES = 32 };

static __always_inline void copy_registers(__u64 *out, const struct pt_regs *in)
{
#pragma unroll
	for (int i = 0; i < REGISTER_COUNT; i++)
		out[i] = ((const volatile __u64 *)in)[i];
}

static __always_inline __u64 return_address_at(const struct pt_regs *registers, __u64 entry_sp)
{
	return ((const struct user_pt_regs *)registers)->regs[REG_LINK];
}

#else

enum { RETURN_ADDRESS_PLACES = 1 };

static __always_inline void copy_registers(__u64 *out, const struct pt_regs *in)
{
	out[0] = in->rax, out[1] = in->rdx, out[2] = in->rcx, out[3] = in->rbx;
	out[4] = in->rsi, out[5] = in->rdi, out[6] = in->rbp, out[7] = in->rsp;
	out[8] = in->r8, out[9] = in->r9, out[10] = in->r10, out[11] = in->r11;
	out[12] = in->r12, out[13] = in->r13, out[14] = in->r14, out[15] = in->r15;
	out[REG_IP] = in->rip;
}

static __always_inline __u64 return_address_at(const struct pt_regs *registers, __u64 entry_sp)
{
	return read_word(entry_sp);
}

#endif

static __always_inline void mark_freed(struct probe_state *shared, __u64 address)
{
	const __u32 *index = bpf_map_lookup_elem(&watched, &address);
	if (!index)
		return;
	shared->freed[*index % MAX_WATCHED] = 1;
	bpf_map_delete_elem(&watched, &address);
}

/* Of the calls that share an entry, the most frequent keeps it. */
static __always_inline void count_eviction(struct probe_state *shared, __u64 return_address)
{
	struct evictor *evictor = &shared->evictors[scatter(return_address) % EVICTORS];
	if (evictor->frees <= 0)
		evictor->return_address = return_address;
	evictor->frees += evictor->return_address == return_address ? 1 : -1;
}

static __always_inline void on_free(struct probe_state *shared, struct thread *thread, __u64 caller,
                                    __u64 address)
{
	struct newborn *slot = &shared->nursery[scatter(address) % NURSERY_SLOTS];
	if (address <= SLOT_BEING_FILLED)
		return;
	/* operator delete may pass its block on to free, which must not take it for a second, old one. */
	int is_repeat = thread->last_freed == address;
	thread->last_freed = address;
	if (slot->address == address && __sync_bool_compare_and_swap(&slot->address, address, 0))
		return;
	if (slot->turned_away == address) {
		slot->turned_away = 0;
		return;
	}
	mark_freed(shared, address);
	if (is_repeat)
		return;
	thread->old_block_freed = address;
	if (shared->recording)
		count_eviction(shared, caller);
}

/* A failed read costs a kernel fault, so the page that ended the thread's last copy is not tried again. */
static __always_inline void copy_stack(struct newborn_stack *out, struct thread *thread, __u64 sp)
{
	__u64 first = STACK_PAGE_BYTES - sp % STACK_PAGE_BYTES;
	out->bytes = 0;
	if (bpf_probe_read_user(out->copy, first, (void *)sp) < 0)
		return;
	out->bytes = first;
#pragma unroll
	for (__u64 page = 1; page < STACK_PAGES; page++) {
		__u64 done = first + (page - 1) * STACK_PAGE_BYTES;
		if (sp + done == thread->stack_top)
			return;
		if (bpf_probe_read_user(out->copy + done, STACK_PAGE_BYTES, (void *)(sp + done)) < 0) {
			thread->stack_top = sp + done;
			return;
		}
		out->bytes = done + STACK_PAGE_BYTES;
	}
}

static __always_inline __u16 site_of(const struct thread *thread)
{
	__u64 rough_size = thread->bytes < 1024 ? thread->bytes / 64 : 16 + (thread->bytes >= 65536);
	return scatter((thread->return_address * 31 + thread->entry_sp) * 31 + rough_size) % SITES;
}

static __always_inline void record(struct probe_state *shared, struct probe_counters *counters,
                                   struct thread *thread, const struct pt_regs *registers, __u64 address)
{
	__u32 index = scatter(address) % NURSERY_SLOTS;
	struct newborn *slot = &shared->nursery[index];
	struct newborn_stack *stack = bpf_map_lookup_elem(&stacks, &index);
	__u64 expected = slot->address == address ? address : 0;
	if (!stack || !__sync_bool_compare_and_swap(&slot->address, expected, SLOT_BEING_FILLED)) {
		counters->dropped++;
		slot->turned_away = address;
		return;
	}
	if (slot->turned_away == address)
		slot->turned_away = 0;
	__u16 site = site_of(thread);
	counters->recorded++;
	shared->site_births[site]++;
	copy_registers(stack->registers, registers);
	stack->return_address = thread->return_address;
	copy_stack(stack, thread, PT_REGS_SP(registers));
	slot->bytes = thread->bytes;
	slot->object.is_object = constructs(thread->call);
	slot->object.is_complete = thread->call.role == ROLE_CONSTRUCT;
	if (slot->object.is_object)
		bpf_probe_read_user(slot->object.words, sizeof slot->object.words, (void *)address);
	slot->round = shared->round;
	slot->site = site;
	slot->source = thread->call.source;
	slot->resized = thread->call.role == ROLE_REALLOCATE;
	slot->replaces = thread->old_block_freed == address;
	__sync_lock_test_and_set(&slot->address, address);
}

static __always_inline void on_return(struct probe_state *shared, struct probe_counters *counters,
                                      struct thread *thread, const struct pt_regs *registers, __u64 result)
{
	if (thread->call.role == ROLE_ALLOCATE_INTO)
		result = (int)result == 0 ? read_word(thread->result_at) : 0;
	if (result > SLOT_BEING_FILLED && result < (__u64)-MAX_ERRNO) {
		/* Whoever had this address before has freed it, even if that went unseen. */
		mark_freed(shared, result);
		if (shared->recording && (__s64)thread->bytes > 0)
			record(shared, counters, thread, registers, result);
	}
	thread->entry_sp = thread->old_block_freed = 0;
}

/* A mapping that the allocator makes is part of the allocation. Its return may have gone unseen, so the call
 * counts as open only while it is recent and its return address is still on the stack. */
static __always_inline int is_nested(const struct probe_state *shared, const struct thread *thread, __u64 sp)
{
	if (thread->burst != shared->burst || shared->round - thread->round > 1 || sp >= thread->entry_sp)
		return 0;
	__u64 place = thread->entry_sp + CALL_PUSHES_BYTES - sizeof place;
	for (int i = 0; i < RETURN_ADDRESS_PLACES && place >= sp; i++, place -= sizeof place)
		if ((read_word(place) & shared->address_mask) == thread->return_address)
			return 1;
	return 0;
}

static __always_inline void report_return_site(struct probe_state *shared, __u64 address)
{
	if (!address || bpf_map_lookup_elem(&known_sites, &address) ||
	    bpf_map_update_elem(&known_sites, &address, &(__u32){ 0 }, BPF_NOEXIST) < 0)
		return;
	shared->return_sites[__sync_fetch_and_add(&shared->return_site_count, 1) % MAX_RETURN_SITES] =
		address;
}

/* Where one of the allocator's functions calls another, the inner call is the one that is followed.
 * Not so in musl, whose aligned_alloc returns an address within the block that malloc gave it. */
static __always_inline void on_entry(struct probe_state *shared, struct thread *thread,
                                     union probe_cookie call, __u64 sp, __u64 caller, __u64 first,
                                     __u64 second)
{
	if ((call.source == SOURCE_KERNEL || call.source == SOURCE_MUSL) && is_nested(shared, thread, sp))
		return;
	if (call.role == ROLE_REALLOCATE)
		on_free(shared, thread, caller, first);
	thread->last_freed = 0;
	thread->burst = shared->burst;
	thread->round = shared->round;
	thread->call = call;
	thread->entry_sp = sp;
	thread->return_address = caller;
	thread->result_at = first;
	thread->bytes = call.role == ROLE_ALLOCATE         ? first
	                : constructs(call)                 ? sizeof(__u64)
	                : call.role == ROLE_ALLOCATE_ARRAY ? first * second
	                                                   : second;
}

/* Other paths lead past a return site too, and a signal handler may have made calls of its own. */
static __always_inline int ends_call(const struct probe_state *shared, const struct thread *thread,
                                     __u64 return_address, __u64 sp)
{
	return thread->burst == shared->burst && sp == thread->entry_sp + CALL_PUSHES_BYTES &&
	       return_address == thread->return_address;
}

SEC("uprobe")
int on_probe(struct pt_regs *registers)
{
	union probe_cookie probe = { bpf_get_attach_cookie(registers) };
	__u32 zero = 0, id = bpf_get_current_pid_tgid(), thread_slot = id % THREAD_SLOTS;
	struct probe_state *shared = bpf_map_lookup_elem(&state, &zero);
	struct thread *thread = bpf_map_lookup_elem(&threads, &thread_slot);
	if (!shared || !thread)
		return 0;
	struct probe_counters *counters = &shared->counters[bpf_get_smp_processor_id() % COUNTER_ROWS];
	counters->stepped += probe.stepped;
	counters->emulated += !probe.stepped;
	struct probe_hits *hits = &shared->hits[probe.index % MAX_PROBES];
	hits->all++;
	__u64 sp = PT_REGS_SP(registers) + probe.pushed_bytes;
	__u64 caller = probe.role == ROLE_RETURN_SITE
	                       ? PT_REGS_IP(registers) - probe.distance
	                       : return_address_at(registers, sp) & shared->address_mask;
	if (constructs(probe) && caller - shared->runtime_start < shared->runtime_bytes)
		return 0;
	/* Also while the probes are put in and taken out, since a rare caller has few chances. */
	if (probe.role < ROLE_FREE)
		report_return_site(shared, caller);
	if (!shared->burst)
		return 0;
	if (thread->id != id)
		*thread = (struct thread){ .id = id };

	__u64 values[REGISTER_COUNT];
	copy_registers(values, registers);
	__u64 first = values[probe.registers[0] % REG_IP], second = values[probe.registers[1] % REG_IP];
	if (probe.role == ROLE_FREE) {
		on_free(shared, thread, caller, first);
	} else if (probe.role != ROLE_RETURN_SITE) {
		on_entry(shared, thread, probe, sp, caller, first, second);
	} else if (ends_call(shared, thread, caller, sp)) {
		hits->returns++;
		on_return(shared, counters, thread, registers, first);
	}
	return 0;
}

/* The kernel lends bpf_probe_read_user only to programs under a licence compatible with its own. */
char licence[] SEC("license") = "Dual MIT/GPL";
