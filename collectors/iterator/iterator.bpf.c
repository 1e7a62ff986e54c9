/* Runs for each thread in the reader's PID namespace, and writes a record for each process. It takes no lock,
 * so nothing can block it, and whatever it cannot read consistently it leaves untold. */
#include "collectors/iterator/kernel.h"

#include <linux/bpf.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum { MAX_CPUS = 1024, MARK_SLOTS = 1 << 16 };

const volatile struct iterator_settings settings;

/* By PID, a hash of what each process was like when it was last sent. Two in one slot are sent every time. */
__u32 marks[MARK_SLOTS];

__u64 run_began_ns;
long cpu_offsets[MAX_CPUS]; /* from the address of a per-CPU variable to each CPU's copy */
int knows_cpu_offsets;

/* Never written: the addresses of its copies give away where each CPU's area lies. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} landmark SEC(".maps");

/* The verifier allows no arithmetic on most pointers, but does on a copy. */
static __always_inline char *untyped(const void *pointer)
{
	char *copy;
	bpf_probe_read_kernel(&copy, sizeof copy, &pointer);
	return copy;
}

/* A plain load is much faster than a helper's, and several can wait for memory at once. */
#ifdef CAN_CAST
extern void *bpf_rdonly_cast(const void *address, __u32 type_id) __ksym;
#define CAST(address, type) ((type *)bpf_rdonly_cast(address, bpf_core_type_id_kernel(type)))
#define MEMBER(pointer, member) ((pointer)->member)
#define ADDRESS(pointer) ((char *)(pointer))
#else
#define CAST(address, type) ((type *)(address))
#define MEMBER(pointer, member) BPF_CORE_READ(pointer, member)
#define ADDRESS(pointer) untyped(pointer)
#endif

#define TASK_OF(node, member) \
	CAST(ADDRESS(node) - bpf_core_field_offset(((struct task_struct *)0)->member), struct task_struct)

static __always_inline struct upid *upid_at(struct pid *pid, unsigned level)
{
	/* The mask only shows the verifier a bound. */
	__u64 offset = (__u64)level * bpf_core_type_size(struct upid);
	barrier_var(offset);
	return CAST((void *)pid->numbers + (offset & 0xfff), struct upid);
}

static __always_inline int number_at(struct pid *pid, unsigned level)
{
	return level == 0 ? pid->numbers[0].nr : MEMBER(upid_at(pid, level), nr);
}

/* 0 for a parent outside the reader's namespace, which can only lie above it. */
static __always_inline int parent_number(struct task_struct *task, unsigned level)
{
	struct pid *pid = task->real_parent->group_leader->thread_pid;
	return pid->level < level ? 0 : number_at(pid, level);
}

static __always_inline unsigned reader_level(void)
{
	return bpf_get_current_task_btf()->thread_pid->level;
}

static __always_inline unsigned sequence_of(struct signal_struct *signal)
{
	barrier();
	unsigned sequence = signal->stats_lock.seqcount.seqcount.sequence;
	barrier();
	return sequence;
}

/* A thread that exits moves its counts into the signal_struct, under a sequence lock. */
static __always_inline int sum_threads(struct task_struct *task, struct task_record *out)
{
	struct signal_struct *signal = task->signal;
	unsigned sequence = sequence_of(signal);
	out->threads = signal->nr_threads;
	if (out->threads > ITERATOR_MAX_THREADS)
		return 0;
	out->cpu_ns = signal->sum_sched_runtime + task->se.sum_exec_runtime;
	out->minor_faults = signal->min_flt + task->min_flt;
	out->major_faults = signal->maj_flt + task->maj_flt;
	struct list_head *node = signal->thread_head.next;
	for (unsigned i = 0; i < ITERATOR_MAX_THREADS && i < out->threads && out->threads > 1; i++) {
		struct task_struct *thread = TASK_OF(node, thread_node);
		if (thread != task) {
			out->cpu_ns += MEMBER(thread, se.sum_exec_runtime);
			out->minor_faults += MEMBER(thread, min_flt);
			out->major_faults += MEMBER(thread, maj_flt);
		}
		node = MEMBER(thread, thread_node.next);
	}
	return !(sequence & 1) && sequence == sequence_of(signal);
}

/* Apart from sum_threads(), so that a sleeper does not pay for it. */
static __always_inline int sum_usage(struct task_struct *task, struct task_record *out)
{
	struct signal_struct *signal = task->signal;
	unsigned sequence = sequence_of(signal);
	int has_io = bpf_core_field_exists(task->ioac.read_bytes),
	    has_wait = bpf_core_field_exists(task->sched_info.run_delay);
	out->child_faults = signal->cmin_flt;
	out->gone_io[0] = has_io ? (__s64)signal->ioac.read_bytes : -1;
	out->gone_io[1] = has_io ? (__s64)signal->ioac.write_bytes : -1;
	out->wait_ns = has_wait ? 0 : -1;
	struct list_head *node = signal->thread_head.next;
	for (unsigned i = 0; i < ITERATOR_MAX_THREADS && i < out->threads; i++) {
		struct task_struct *thread = TASK_OF(node, thread_node);
		if (has_io) {
			out->live_io[0] += (__s64)MEMBER(thread, ioac.read_bytes);
			out->live_io[1] += (__s64)MEMBER(thread, ioac.write_bytes);
		}
		if (has_wait)
			out->wait_ns += (__s64)MEMBER(thread, sched_info.run_delay);
		node = MEMBER(thread, thread_node.next);
	}
	return !(sequence & 1) && sequence == sequence_of(signal) &&
	       out->threads == (__u32)signal->nr_threads;
}

static __always_inline int has_percpu_counts(void)
{
	return bpf_core_field_exists(((struct mm_struct *)0)->rss_stat[0].count);
}

#define EACH_KIND(DO) DO(PAGES_FILE) DO(PAGES_ANON) DO(PAGES_SWAP) DO(PAGES_SHARED)

static __always_inline void count_pages(struct mm_struct *mm, struct task_record *out)
{
#define COUNT(kind) \
	out->pages[kind] = has_percpu_counts() ? mm->rss_stat[kind].count \
	                                       : BPF_CORE_READ((struct mm_struct___atomic *)mm, \
	                                                       rss_stat.count[kind].counter);
	EACH_KIND(COUNT)
}

static __always_inline void find_cpu_offsets(void)
{
	struct bpf_array *array = (struct bpf_array *)untyped(&landmark);
	char *origin;
	bpf_probe_read_kernel(&origin, sizeof origin, &array->pptrs);
	for (__u32 cpu = 0; cpu < MAX_CPUS && cpu < settings.cpus; cpu++)
		cpu_offsets[cpu] =
			untyped(bpf_map_lookup_percpu_elem(&landmark, &(__u32){ 0 }, cpu)) - origin;
	knows_cpu_offsets = 1;
}

/* Each CPU holds back up to 32 pages of each count, or more on a large machine. */
static __always_inline void add_held_back_pages(struct mm_struct *mm, struct task_record *out)
{
#define FIND(kind) [kind] = untyped(mm->rss_stat[kind].counters),
	char *counters[PAGE_KINDS] = { EACH_KIND(FIND) };
	for (__u32 cpu = 0; cpu < MAX_CPUS && cpu < settings.cpus; cpu++) {
/* A cast needs a struct, and this one begins with an int. */
#define ADD(kind) out->pages[kind] += MEMBER(CAST(counters[kind] + cpu_offsets[cpu], struct upid), nr);
		EACH_KIND(ADD)
	}
}

static __always_inline __u32 mark_of(struct task_struct *task, const struct task_record *record)
{
	/* Each process has its own phase, which spreads the sleepers over the samples. */
	__u64 round = (run_began_ns + (__u64)record->pid * 2654435761U) / settings.refresh_ns;
	__u64 parts[] = { round,
		          record->cpu_ns,
		          task->real_parent->tgid,
		          record->pages[PAGES_FILE],
		          record->pages[PAGES_ANON],
		          record->pages[PAGES_SWAP],
		          record->pages[PAGES_SHARED] };
	__u64 hash = record->pid;
	for (unsigned i = 0; i < sizeof parts / sizeof *parts; i++)
		hash = (hash + parts[i]) * 0x9e3779b97f4a7c15;
	return hash >> 32;
}

static __always_inline void describe(struct task_struct *task, struct mm_struct *mm, struct task_record *out)
{
	out->start_ns = task->start_boottime;
	out->ppid = parent_number(task, reader_level());
	out->state = bpf_core_field_exists(task->__state)
	                     ? task->__state
	                     : (__u32)BPF_CORE_READ((struct task_struct___long_state *)task, state);
	if (!mm)
		return;
	if (has_percpu_counts())
		add_held_back_pages(mm, out);
	out->mapped_pages = (__s64)mm->total_vm;
	out->image[0] = mm->start_code;
	out->image[1] = mm->end_code;
	out->image[2] = mm->start_stack;
	out->uid = task->real_cred->uid.val;
	out->descriptor_slots = task->files->fdt->max_fds;
	bpf_probe_read_kernel(out->name, sizeof out->name, task->comm);
}

static __always_inline enum task_record_kind fill_record(struct task_struct *task, struct task_record *out,
                                                         __u32 *mark)
{
	out->is_kernel_thread = !!(task->flags & PF_KTHREAD);
	/* A kernel thread may have borrowed one. */
	struct mm_struct *mm = out->is_kernel_thread ? NULL : task->mm;
	if (task->exit_state || !(mm || out->is_kernel_thread) || !sum_threads(task, out))
		return TASK_PARTIAL;
	if (mm)
		count_pages(mm, out);
	*mark = mark_of(task, out);
	if (*mark == marks[(__u32)out->pid % MARK_SLOTS])
		return TASK_UNCHANGED;
	if (!sum_usage(task, out))
		return TASK_PARTIAL;
	describe(task, mm, out);
	/* It may have begun to exit meanwhile, and given back its memory. */
	return !mm || BPF_CORE_READ(task, mm) ? TASK_FULL : TASK_PARTIAL;
}

#ifdef CAN_CAST
#define TOUCH(place) (void)*(volatile typeof(place) *)&(place)

/* Between two runs a sleeper falls out of the CPU's caches, and its visit would wait for memory four times in
 * a row: for its PID, its task's count of users, the rest of its task, and what that points to. The list of
 * processes is in the order of their birth, and so mostly in that of the visits. Fetching the next two at
 * once leaves one wait. */
static __always_inline void prefetch(struct task_struct *task, unsigned level)
{
	struct task_struct *next = TASK_OF(task->tasks.next, tasks),
			   *after = TASK_OF(next->tasks.next, tasks);
	TOUCH(after->tasks.next);
	TOUCH(after->usage.refs.counter);
	TOUCH(after->se.sum_exec_runtime);
	TOUCH(after->mm);
	TOUCH(after->tgid);
	TOUCH(after->thread_pid);
	TOUCH(after->min_flt);
	TOUCH(after->signal);
	TOUCH(next->thread_pid->tasks[0].first);
	TOUCH(upid_at(next->thread_pid, level)->nr);
	struct signal_struct *signal = next->signal;
	TOUCH(signal->nr_threads);
	TOUCH(signal->stats_lock.seqcount.seqcount.sequence);
	TOUCH(signal->min_flt);
	TOUCH(signal->sum_sched_runtime);
	struct mm_struct *mm = next->mm;
#define TOUCH_COUNT(kind) TOUCH(mm->rss_stat[kind].count);
	EACH_KIND(TOUCH_COUNT)
}
#else
#define prefetch(task, level)
#endif

SEC("iter/task")
int visit(struct bpf_iter__task *context)
{
	struct seq_file *seq = context->meta->seq;
	struct task_struct *task = context->task;
	if (!task || task->pid != task->tgid)
		return 0;
	if (context->meta->seq_num == 0)
		run_began_ns = bpf_ktime_get_ns();
	if (has_percpu_counts() && !knows_cpu_offsets)
		find_cpu_offsets();
	prefetch(task, reader_level());
	struct task_record record;
	__builtin_memset(&record, 0, sizeof record);
	__u32 mark = 0;
	record.pid = number_at(task->thread_pid, reader_level());
	record.kind = fill_record(task, &record, &mark);
	/* A record that does not fit is dropped, and this runs again, so the mark comes last. */
	if (record.kind != TASK_FULL)
		bpf_seq_write(seq, &record, TASK_RECORD_HEAD);
	else if (bpf_seq_write(seq, &record, sizeof record) == 0)
		marks[(__u32)record.pid % MARK_SLOTS] = mark;
	return 0;
}

char licence[] SEC("license") = "Dual MIT/GPL";
