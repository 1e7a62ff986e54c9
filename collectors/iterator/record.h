/* What the BPF task iterator writes for each process, in the order of PIDs. */
#pragma once

#include <linux/types.h>

enum task_record_kind {
	TASK_PARTIAL,   /* it exists, and the rest has to come from /proc */
	TASK_UNCHANGED, /* since the last run */
	TASK_FULL,      /* only then does the record go on past `cpu_ns` */
};

/* In the kernel's order. */
enum { PAGES_FILE, PAGES_ANON, PAGES_SWAP, PAGES_SHARED, PAGE_KINDS };
enum { TASK_NAME_SIZE = 16, ITERATOR_MAX_THREADS = 64 };

struct task_record {
	__s32 pid;
	__u32 kind;
	__u64 cpu_ns; /* as its CPU clock has it */

	__u64 start_ns, minor_faults, major_faults;
	__u64 image[3]; /* the start and end of its code, and the start of its stack */
	__s64 mapped_pages, pages[PAGE_KINDS];
	__u64 child_faults;
	/* Negative where the kernel does not count them. */
	__s64 gone_io[2],
		live_io[2]; /* read and written, by exited threads and reaped children, and by the rest */
	__s64 wait_ns;
	__s32 ppid;
	__u32 uid, threads, descriptor_slots;
	__u32 is_kernel_thread, state;
	char name[TASK_NAME_SIZE];
};

#define TASK_RECORD_HEAD __builtin_offsetof(struct task_record, start_ns)

/* Set by the loader. */
struct iterator_settings {
	__u64 refresh_ns; /* every process is sent in full at least this often */
	__u32 cpus;
};
