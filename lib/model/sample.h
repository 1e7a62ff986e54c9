/* The host at one moment. The collectors update one sample in place, and a replay rebuilds the same thing. */
#pragma once

#include "lib/model/device.h"
#include "lib/model/efficiency.h"
#include "lib/model/event.h"
#include "lib/model/identity.h"
#include "lib/model/signal.h"

#include <stdbool.h>
#include <sys/types.h>

enum { PROCESS_NAME_SIZE = 48, MAX_MARK_BYTES = 1000 };

/* What a runtime reports about its heap, beyond the recorded fields. All 0 if the heap cannot be seen. */
struct heap_facts {
	enum runtime runtime;
	float growth;             /* of Go's resident size, for each byte that stays live */
	int64_t presumed_bytes;   /* the part of the floor that no major collection has confirmed */
	int64_t allocated_bytes;  /* between ZGC's last two cycles, if its floor includes garbage */
	int64_t old_bytes;        /* Node's old generation, garbage included */
	int64_t soft_limit_bytes; /* GOMEMLIMIT */
};

/* Only a process that may have a runtime has one. */
struct process_heap {
	struct heap_facts facts;
	const char *hidden_by; /* why this JVM's heap cannot be seen, or NULL */
	void *notes;           /* the heap collector's, in one block; may be NULL */
};

/* The store's last row of a process's rarely changing fields. See lib/store/packing.h. */
struct stored_rest {
	int64_t number;
	uint64_t hash;
};

/* One program in one process: exec ends it and starts another with the same pid. */
struct process {
	struct subject subject;
	int64_t start_ticks;       /* with the boot id and the pid, it tells a reused pid apart */
	int64_t started_ms;        /* wall time */
	struct identity *identity; /* NULL for kernel threads, and at first */
	int64_t value[PROCESS_FIELD_COUNT];
	char name[PROCESS_NAME_SIZE];
	int64_t *exit_value; /* by enum exit_field; NULL unless the kernel has reported its exit */
	pid_t pid, ppid;
	uid_t uid;
	char state; /* of its main thread, as ps shows it; 0 if unknown */

	/* Not recorded. What several collectors look at in every sample comes first, next to the pid. */
	bool descriptors_are_counted : 1; /* since it last ran */
	bool heap_is_starting : 1;        /* the JVM may be touching its heap, and has no counters yet */
	bool heap_is_presumed : 1;        /* no major collection has confirmed most of the heap's rise */
	bool awaits_identity : 1;
	bool is_kernel_thread : 1;
	bool ran : 1;       /* it used CPU since the sample before */
	bool ran_early : 1; /* the same, as seen by a reading between two samples */
	bool suspect : 1;   /* collectors may spend more on it */
	bool replaced : 1;  /* it departed by exec */
	bool is_brief : 1; /* it began and ended since the sample before, and is recorded in this one alone */
	bool was_oom_killed : 1;
	uint32_t netns; /* the inode of its network namespace; 0 if unknown */
	int descriptor_slots;
	int64_t identify_clock_ms; /* when its identity is due to be read again */
	int64_t cpu_clock_ns;
	struct process_heap *heap; /* may be NULL */
	int64_t born_clock_ms;
	uint64_t command_hash; /* tells a restart from another job of the same program */
	uint64_t role_hash;    /* the same without numbers, which workers of one kind share */
	uint64_t image;        /* changes with exec; 0 if unknown */
	pid_t first_ppid;      /* stored in place of `ppid`, or an orphan would never have had its parent */
	pid_t live_thread;     /* the pid, unless the main thread has exited */
	struct process_tally *tally; /* the process collector's, in one block; may be NULL */
	struct stored_rest stored_rest;
};

/* What v1 says of a cgroup's kernel memory, and the state of collectors/cgroup/cgroup_kernel.c. */
struct cgroup_kmem {
	int64_t bytes;                            /* reclaimable slab and children included; may be UNKNOWN */
	int64_t below_bytes, below_unreclaimable; /* of its children */
	bool has_mark;
	struct kmem_mark {
		int64_t own, own_unreclaimable, host_reclaimable, host_unreclaimable;
	} mark;
};

struct cgroup {
	struct subject subject;
	char *path;
	int64_t value[CGROUP_FIELD_COUNT];

	/* Not recorded. */
	struct cgroup *parent;
	struct cgroup_kmem kmem;
	int64_t previous[CGROUP_FIELD_COUNT];
	int64_t oom_clock_ms;      /* when its count of kills last rose, or 0 */
	int64_t unexplained_kills; /* the recent ones that have no victim yet */
	int64_t cpu_microseconds;
	int64_t due_clock_ms;  /* when it is read again, if its CPU time stands still */
	int64_t busy_clock_ms; /* when it was last seen to use a CPU or a disk */
	bool is_idle;          /* its files were not read for this sample */
	bool was_slow;
	uint8_t missing_files;   /* in this sample, a bit for each of those that cgroup_load.c reads */
	int64_t resume_clock_ms; /* a cgroup that is slow to read is skipped until then */
};

struct process_list {
	struct process **items;
	size_t count, capacity;
};

struct cgroup_list {
	struct cgroup **items;
	size_t count, capacity;
};

enum oom_limit { OOM_LIMIT_UNKNOWN, OOM_LIMIT_HOST, OOM_LIMIT_CGROUP, OOM_LIMIT_NODES };

/* What is not known is UNKNOWN, NULL or a pid of 0. */
struct oom_kill {
	pid_t pid;
	char name[PROCESS_NAME_SIZE];
	struct process *process; /* among the present or the departed */
	int64_t anon_bytes, limit_bytes;
	enum oom_limit limit;
	char *limit_cgroup, *victim_cgroup;
	bool is_inferred; /* from counters: the kernel did not name the victim */
};

struct sample {
	int64_t seq;
	int64_t time_ms;     /* wall time */
	int64_t clock_ms;    /* the store's monotonic clock */
	int64_t interval_ms; /* the configured time to the next sample */
	int64_t host[HOST_FIELD_COUNT];
	struct pmc pmcs[MAX_PMCS];
	size_t pmc_count;
	struct process_list processes;                 /* by pid */
	struct cgroup_list cgroups;                    /* by path, so a parent precedes its children */
	struct device_list devices[DEVICE_KIND_COUNT]; /* by name */

	/* What happened since the sample before. */
	struct process_list departed_processes;
	struct cgroup_list departed_cgroups;
	struct device_list departed_devices;
	struct {
		struct event *items;
		size_t count, capacity;
	} events;
	struct {
		struct oom_kill *items;
		size_t count, capacity;
	} oom_kills; /* the agent turns them into events */

	struct device_list omitted_devices[DEVICE_KIND_COUNT]; /* by name: too many and too quiet to record */
	int64_t device_totals[DEVICE_FIELD_COUNT];             /* of the real disks and interfaces */
	int64_t last_id;
	int64_t resident_lag_bytes; /* by how much a process's resident size in /proc can be off */
	const char *why_not_bpf;    /* why the processes were read from /proc and not through BPF, or NULL */
	const char *hidden_by;      /* why some of the host's processes cannot be seen, or NULL */
};

struct process *process_new(int64_t id);
void process_free(struct process *process);
/* Finds it, or makes it. */
struct process_heap *process_heap(struct process *process);
struct cgroup *cgroup_new(int64_t id, const char *path);
void cgroup_release(struct cgroup *cgroup);

static inline void process_set(struct process *process, enum process_field field, int64_t value)
{
	process->subject.changed |= process->value[field] != value;
	process->value[field] = value;
}

static inline const struct heap_facts *process_heap_facts(const struct process *process)
{
	static const struct heap_facts none;
	return process->heap ? &process->heap->facts : &none;
}

static inline const char *process_heap_hidden_by(const struct process *process)
{
	return process->heap ? process->heap->hidden_by : NULL;
}

static inline int64_t process_private_bytes(const struct process *process)
{
	return process_memory(process->value, MEMORY_PRIVATE);
}

/* The value that the detector judges. UNKNOWN for a signal that a process's fields do not give. */
static inline int64_t process_signal(const struct process *process, enum signal signal)
{
	switch (signal) {
	case SIGNAL_MEMORY:
		return process->heap_is_starting ? UNKNOWN : process_memory(process->value, MEMORY_NATIVE);
	case SIGNAL_HEAP:
		return process->value[PROCESS_heap_floor_bytes];
	case SIGNAL_METASPACE:
		return process->value[PROCESS_metaspace_bytes];
	case SIGNAL_THREADS:
		return process->value[PROCESS_threads];
	case SIGNAL_DESCRIPTORS:
		return process->value[PROCESS_fds];
	default:
		return UNKNOWN;
	}
}

/* NULL if there is none. */
struct process *sample_find_process(const struct sample *sample, pid_t pid);
struct cgroup *sample_find_cgroup(const struct sample *sample, const char *path);
/* The process that exited under this pid. */
struct process *sample_find_departed(const struct sample *sample, pid_t pid);
/* Among the present and then the departed. */
struct cgroup *sample_find_any_cgroup(const struct sample *sample, const char *path);

/* By enum exit_field. NULL for other events, and for an exit that the kernel did not report on. */
const int64_t *event_exit_values(const struct event *event);
void oom_kill_free(struct oom_kill *kill);

/* Gives it, for its other fields, until the next one is added. */
struct event *sample_add_event(struct sample *sample, enum event_kind kind, const struct process *process,
                               const char *detail);
/* Drops the events, and the departed processes, cgroups and devices. */
void sample_forget_events(struct sample *sample);
/* Call when a sample has been used: drops its events and change marks. */
void sample_settle(struct sample *sample);
void sample_free(struct sample *sample);
