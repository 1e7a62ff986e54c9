/* One process's `stat` and `status` files. */
#pragma once

#include "lib/model/sample.h"

struct proc_stat {
	char name[PROCESS_NAME_SIZE];
	char state;
	bool is_zombie; /* its main thread, at least, has exited */
	bool is_kernel_thread;
	pid_t ppid;
	int64_t minor_faults, major_faults, cpu_microseconds, threads, start_ticks;
	int64_t child_faults; /* the minor ones of its reaped children */
	uint64_t image;       /* changes with exec; 0 if unknown */
};

enum status_line {
	STATUS_UID,
	STATUS_DESCRIPTOR_SLOTS,
	STATUS_VSIZE,
	STATUS_ANON,
	STATUS_FILE,
	STATUS_SHMEM,
	STATUS_SWAP,
	STATUS_LINE_COUNT
};

struct proc_status {
	int64_t line[STATUS_LINE_COUNT];
	pid_t thread; /* whose file was read */
};

/* Each gives a negative errno on failure. An odd field is UNKNOWN and spares the others. */
int proc_stat_read(int proc_fd, pid_t pid, struct proc_stat *out);
/* A main thread that has exited shows no memory, so then a live thread is read. */
int proc_status_read(int proc_fd, pid_t pid, bool main_thread_exited, struct proc_status *out);

/* exec moves the code and the stack; a new title does not. 0 where the kernel hides them. */
uint64_t proc_image(int64_t code_start, int64_t code_end, int64_t stack_start);

struct proc_path {
	char text[64];
};
/* The path of a process's file, through `thread` if that is not the main one. */
struct proc_path proc_path(pid_t pid, pid_t thread, const char *file);
/* The PID that a directory entry names, or 0. */
pid_t proc_entry_pid(const char *name);
