/* Samples the allocations of chosen slab caches, and forgets those that are freed. It runs at every
 * allocation and free of the kernel, so each path first does the cheapest test that can end it. */
#include "samplers/methods/kernel/abi.h"

#include <asm/ptrace.h>
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum {
	SOURCE_BITS = 10,
	GFP_RECLAIMABLE = 0x10,
	LOWEST_ADDRESS = 4096, /* below it are failures, empty blocks and offsets */
	MOST_IN_BULK = 64,
	EVENTS_PER_KPROBE = 4, /* what it costs, in tracepoints */
};

/* A call site in the processes of one name. Each gets about as many samples, so a rare leak is not lost in
 * busy churn. */
struct source {
	__u32 epoch, count, count_before;
};

#define MAP(name, kind, value_type, count, flags) \
	struct { \
		__uint(type, kind); \
		__uint(max_entries, count); \
		__uint(map_flags, flags); \
		__uint(key_size, sizeof(__u32)); \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

MAP(state, BPF_MAP_TYPE_ARRAY, struct kmem_state, 1, BPF_F_MMAPABLE);
MAP(allocations, BPF_MAP_TYPE_ARRAY, struct kmem_allocation, KMEM_SLOTS, BPF_F_MMAPABLE);
MAP(sources, BPF_MAP_TYPE_PERCPU_ARRAY, struct source, 1 << SOURCE_BITS, 0);

const volatile struct kmem_layout layout;

static __always_inline __u32 scatter(__u64 word, int bits)
{
	return word * 0x9e3779b97f4a7c15 >> (64 - bits);
}

static __always_inline struct kmem_counters *counters_of(struct kmem_state *shared)
{
	return &shared->counters[bpf_get_smp_processor_id() % KMEM_CPU_ROWS];
}

static __always_inline struct kmem_state *count_events(__u64 events)
{
	__u32 first = 0;
	struct kmem_state *shared = bpf_map_lookup_elem(&state, &first);
	if (shared)
		counters_of(shared)->events += events;
	return shared;
}

static __always_inline void forget(struct kmem_state *shared, __u64 address)
{
	__u64 *slot = &shared->watched[scatter(address, KMEM_SLOT_BITS)];
	if (address && *slot == address)
		*slot = 0;
}

/* The verifier drops the branches that the layout rules out, so none reads past the last argument. */
static __always_inline __u64 argument(struct bpf_raw_tracepoint_args *context, __u32 place)
{
	volatile __u64 *arguments = context->args;
	__u64 value = 0;
#pragma unroll
	for (__u32 i = 2; i <= 5; i++)
		if (place == i) {
			value = arguments[i];
			asm volatile("" : "+r"(value) : "i"(i));
		}
	return value;
}

/* 0 if this allocation is not to be sampled. */
static __always_inline __u32 draw_weight(struct kmem_state *shared, __u64 call_site)
{
	__u64 name[2];
	bpf_get_current_comm(name, sizeof name);
	__u32 index = scatter(call_site ^ name[0] ^ name[1] << 1, SOURCE_BITS), epoch = shared->epoch;
	struct source *source = bpf_map_lookup_elem(&sources, &index);
	if (!source || shared->samples_left <= 0)
		return 0;
	if (source->epoch != epoch)
		*source = (struct source){ epoch, 0, source->epoch + 1 == epoch ? source->count : 0 };
	__u64 count = ++source->count > source->count_before ? source->count : source->count_before;
	__u64 weight = count * shared->thinning / (KMEM_THINNING_ONE / KMEM_WEIGHT_ONE);
	if (weight <= KMEM_WEIGHT_ONE)
		return KMEM_WEIGHT_ONE;
	weight = weight < 1U << 31 ? weight : 1U << 31;
	return bpf_get_prandom_u32() * weight >> 32 < KMEM_WEIGHT_ONE ? weight : 0;
}

static __always_inline int note_allocation(struct bpf_raw_tracepoint_args *context,
                                           const volatile struct kmem_signature *signature, int is_kmalloc)
{
	struct kmem_state *shared = count_events(1);
	__u64 call_site = context->args[0], address = context->args[1];
	const char *cache = (const char *)argument(context, signature->cache), *name = 0;
	__u32 size = argument(context, signature->size);
	if (!signature->size)
		bpf_probe_read_kernel(&size, sizeof size, cache + layout.cache_size_offset);
	__u32 class = is_kmalloc && size > KMEM_LARGEST_CACHED ? KMEM_LARGE : kmem_size_class(size);
	asm volatile("" : "+r"(class));
	if (!shared || !shared->is_wanted[class % KMEM_SIZE_CLASSES] || address < LOWEST_ADDRESS)
		return 0;
	/* Whatever was there has been freed, if by a path that fires nothing. */
	forget(shared, address);
	counters_of(shared)->chosen++;
	if (argument(context, signature->flags) & GFP_RECLAIMABLE)
		return 0;
	__u32 index = scatter(address, KMEM_SLOT_BITS), weight = draw_weight(shared, call_site);
	if (!weight || __sync_val_compare_and_swap(&shared->watched[index], 0, address))
		return 0;
	struct kmem_allocation *allocation = bpf_map_lookup_elem(&allocations, &index);
	if (!allocation)
		return 0;
	shared->samples_left--;
	allocation->time_ns = bpf_ktime_get_ns();
	allocation->call_site = call_site;
	allocation->cgroup_id = bpf_get_current_cgroup_id();
	allocation->size = size;
	allocation->pid = bpf_get_current_pid_tgid() >> 32;
	allocation->weight = weight;
	allocation->is_kmalloc = is_kmalloc;
	bpf_get_current_comm(allocation->comm, sizeof allocation->comm);
	if (cache)
		bpf_probe_read_kernel(&name, sizeof name, cache + layout.cache_name_offset);
	if (!name || bpf_probe_read_kernel_str(allocation->cache, sizeof allocation->cache, name) < 0)
		allocation->cache[0] = '\0';
	long bytes = bpf_get_stack(context, allocation->frames, sizeof allocation->frames, 0);
	allocation->frame_count = bytes > 0 ? (__u64)bytes / sizeof(__u64) : 0;
	allocation->address = address;
	struct kmem_counters *counters = counters_of(shared);
	counters->samples++;
	counters->sample_ns += bpf_ktime_get_ns() - allocation->time_ns;
	return 0;
}

SEC("raw_tp")
int on_kmalloc(struct bpf_raw_tracepoint_args *context)
{
	return note_allocation(context, &layout.kmalloc, 1);
}

SEC("raw_tp")
int on_cache_alloc(struct bpf_raw_tracepoint_args *context)
{
	return note_allocation(context, &layout.cache_alloc, 0);
}

SEC("raw_tp")
int on_free(struct bpf_raw_tracepoint_args *context)
{
	struct kmem_state *shared = count_events(1);
	if (shared)
		forget(shared, context->args[1]);
	return 0;
}

/* kvfree_call_rcu(head, object). Before Linux 6.3 the second is the head's offset in the object. */
SEC("kprobe")
int on_free_by_rcu(struct pt_regs *registers)
{
	struct kmem_state *shared = count_events(EVENTS_PER_KPROBE);
	__u64 head = PT_REGS_PARM1(registers), object = PT_REGS_PARM2(registers);
	if (shared)
		forget(shared, object < LOWEST_ADDRESS ? head - object : object);
	return 0;
}

/* kmem_cache_free_bulk(cache, count, objects) */
SEC("kprobe")
int on_free_in_bulk(struct pt_regs *registers)
{
	__u64 count = PT_REGS_PARM2(registers) < MOST_IN_BULK ? PT_REGS_PARM2(registers) : MOST_IN_BULK;
	const __u64 *objects = (const __u64 *)PT_REGS_PARM3(registers);
	struct kmem_state *shared = count_events(EVENTS_PER_KPROBE + count / 2);
	for (__u64 i = 0; shared && i < MOST_IN_BULK && i < count; i++) {
		__u64 address;
		bpf_probe_read_kernel(&address, sizeof address, objects + i);
		forget(shared, address);
	}
	return 0;
}

/* Never attached, but run for one address. /proc/kallsyms takes 0.1 s to read, and a hardened unit hides it.
 */
SEC("raw_tp")
int name_address(struct bpf_raw_tracepoint_args *context)
{
	struct kmem_state *shared = count_events(0);
	__u64 address = context->args[0];
	if (shared)
		bpf_snprintf(shared->symbol, sizeof shared->symbol, (const char *)layout.symbol_format,
		             &address, sizeof address);
	return 0;
}

/* The kernel lends bpf_get_stack only to programs under a licence compatible with its own. */
char licence[] SEC("license") = "Dual MIT/GPL";
