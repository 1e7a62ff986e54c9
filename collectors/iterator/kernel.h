/* The members of the kernel's types that the iterator reads. libbpf finds their offsets in the running
 * kernel. */
#pragma once

#include "collectors/iterator/record.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
	struct list_head *next;
};

typedef struct {
	int counter;
} atomic_t;

struct hlist_head {
	void *first;
};

struct upid {
	int nr;
};

struct pid {
	unsigned level;
	struct hlist_head tasks[1];
	struct upid numbers[1];
};

struct cred {
	struct {
		__u32 val;
	} uid;
};

struct fdtable {
	unsigned max_fds;
};

struct files_struct {
	struct fdtable *fdt;
};

struct percpu_counter {
	__s64 count;
	__s32 *counters;
};

struct mm_struct {
	unsigned long total_vm, start_code, end_code, start_stack;
	struct percpu_counter rss_stat[PAGE_KINDS];
};

/* Before Linux 6.2. */
struct mm_struct___atomic {
	struct mm_rss_stat {
		struct {
			__s64 counter;
		} count[PAGE_KINDS];
	} rss_stat;
};

struct task_io_accounting {
	__u64 read_bytes, write_bytes;
};

struct signal_struct {
	int nr_threads;
	struct list_head thread_head;
	struct {
		struct {
			struct seqcount {
				unsigned sequence;
			} seqcount;
		} seqcount;
	} stats_lock;
	/* Of the threads that have exited. */
	unsigned long min_flt, maj_flt;
	unsigned long long sum_sched_runtime;
	struct task_io_accounting ioac; /* and of the reaped children */
	unsigned long cmin_flt;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay;
};

/* Before Linux 5.14. */
struct task_struct___long_state {
	long state;
};

struct task_struct {
	unsigned __state; // NOLINT(bugprone-reserved-identifier): the kernel's name
	struct {
		atomic_t refs;
	} usage;
	unsigned flags;
	struct list_head tasks;
	struct sched_entity se;
	struct sched_info sched_info;
	struct task_io_accounting ioac;
	struct mm_struct *mm;
	int exit_state;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct list_head thread_node;
	__u64 start_boottime;
	unsigned long min_flt, maj_flt;
	const struct cred *real_cred;
	char comm[TASK_NAME_SIZE];
	struct files_struct *files;
	struct signal_struct *signal;
};

struct bpf_array {
	void *pptrs[0];
};

struct bpf_iter_meta {
	struct seq_file *seq;
	__u64 seq_num;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

enum { PF_KTHREAD = 0x200000 };
