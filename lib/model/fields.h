/* Every recorded field: id, kind, unit, title, help. Recordings are read by column name, so rows may be added
 * anywhere. docs/fields.md is tested against these tables. */
#pragma once

#include "lib/model/field.h"

// clang-format off
/* The same six in both tables, in this order. */
#define PRESSURE_FIELDS(X) \
	X(psi_cpu_some_seconds,    COUNTER, SECONDS, NULL,     "Time in which some task waited for a CPU") \
	X(psi_cpu_full_seconds,    COUNTER, SECONDS, NULL,     "Time in which all busy tasks waited for a CPU") \
	X(psi_memory_some_seconds, COUNTER, SECONDS, "MEMPSI", "Time in which some task waited for memory") \
	X(psi_memory_full_seconds, COUNTER, SECONDS, NULL,     "Time in which all busy tasks waited for memory") \
	X(psi_io_some_seconds,     COUNTER, SECONDS, NULL,     "Time in which some task waited for I/O") \
	X(psi_io_full_seconds,     COUNTER, SECONDS, NULL,     "Time in which all busy tasks waited for I/O")

#define HOST_FIELDS(X) \
	X(mem_total_bytes,          GAUGE,   BYTES,   NULL,     "Usable RAM") \
	X(mem_available_bytes,      GAUGE,   BYTES,   "AVAIL",  "Memory obtainable without swapping") \
	X(mem_free_bytes,           GAUGE,   BYTES,   NULL,     "Unused memory") \
	X(anon_bytes,               GAUGE,   BYTES,   "ANON",   "Anonymous memory of all processes") \
	X(cached_bytes,             GAUGE,   BYTES,   "CACHE",  "Page cache, shared memory included") \
	X(buffers_bytes,            GAUGE,   BYTES,   NULL,     "Cached blocks of raw devices") \
	X(dirty_bytes,              GAUGE,   BYTES,   NULL,     "Page cache waiting to be written") \
	X(shmem_bytes,              GAUGE,   BYTES,   "SHMEM",  "Shared memory and tmpfs files") \
	X(slab_reclaimable_bytes,   GAUGE,   BYTES,   NULL,     "Kernel slab that can be reclaimed") \
	X(slab_unreclaimable_bytes, GAUGE,   BYTES,   "SLAB",   "Kernel slab that cannot be reclaimed") \
	X(vmalloc_bytes,            GAUGE,   BYTES,   NULL,     "Kernel vmalloc memory") \
	X(page_tables_bytes,        GAUGE,   BYTES,   NULL,     "Page tables") \
	X(kernel_stack_bytes,       GAUGE,   BYTES,   NULL,     "Kernel stacks") \
	X(hugetlb_bytes,            GAUGE,   BYTES,   NULL,     "Reserved huge pages") \
	X(swap_cache_bytes,         GAUGE,   BYTES,   NULL,     "Swap cache that no process maps") \
	X(zram_bytes,               GAUGE,   BYTES,   NULL,     "RAM that zram devices take") \
	X(zswap_bytes,              GAUGE,   BYTES,   NULL,     "RAM that zswap's pool takes") \
	X(socket_bytes,             GAUGE,   BYTES,   NULL,     "Buffers of TCP and UDP sockets") \
	X(percpu_bytes,             GAUGE,   BYTES,   NULL,     "Kernel per-CPU variables") \
	X(secondary_tables_bytes,   GAUGE,   BYTES,   NULL,     "Page tables of virtual machines and IOMMUs") \
	X(free_per_cpu_bytes,       GAUGE,   BYTES,   NULL,     "Unused memory on per-CPU lists, which mem_free_bytes leaves out") \
	X(balloon_bytes,            GAUGE,   BYTES,   NULL,     "Usable RAM that a hypervisor has taken back") \
	X(gpu_bytes,                GAUGE,   BYTES,   NULL,     "RAM that GPU drivers report") \
	X(zfs_bytes,                GAUGE,   BYTES,   NULL,     "ZFS's cache, outside slab and vmalloc") \
	X(unaccounted_bytes,        GAUGE,   BYTES,   NULL,     "Used memory that none of the kernel's counters explains") \
	X(committed_bytes,          GAUGE,   BYTES,   NULL,     "Address space promised to processes") \
	X(swap_total_bytes,         GAUGE,   BYTES,   NULL,     "Swap space") \
	X(swap_used_bytes,          GAUGE,   BYTES,   "SWAP",   "Swap space in use") \
	X(minor_faults,             COUNTER, COUNT,   "MINFLT", "Page faults served from memory") \
	X(major_faults,             COUNTER, COUNT,   "MAJFLT", "Page faults that waited for I/O") \
	X(pages_scanned_background, COUNTER, COUNT,   NULL,     "Pages that kswapd scanned") \
	X(pages_scanned_direct,     COUNTER, COUNT,   NULL,     "Pages that allocating tasks had to scan") \
	X(pages_reclaimed,          COUNTER, COUNT,   NULL,     "Pages reclaimed") \
	X(refaults,                 COUNTER, COUNT,   NULL,     "Evicted pages that were needed again") \
	X(pages_swapped_in,         COUNTER, COUNT,   NULL,     "Pages read from swap") \
	X(pages_swapped_out,        COUNTER, COUNT,   NULL,     "Pages written to swap") \
	X(oom_kills,                COUNTER, COUNT,   "OOM",    "Processes that the OOM killer ended") \
	X(cpus,                     GAUGE,   COUNT,   NULL,     "Online CPUs") \
	X(cpu_user_seconds,         COUNTER, SECONDS, NULL,     "CPU time in user mode, niced included") \
	X(cpu_system_seconds,       COUNTER, SECONDS, NULL,     "CPU time in the kernel, interrupts included") \
	X(cpu_idle_seconds,         COUNTER, SECONDS, NULL,     "Idle CPU time") \
	X(cpu_iowait_seconds,       COUNTER, SECONDS, NULL,     "Idle CPU time with I/O outstanding") \
	X(cpu_steal_seconds,        COUNTER, SECONDS, NULL,     "CPU time that the hypervisor withheld") \
	X(instructions_per_cycle,   GAUGE,   DECIMAL, NULL,     "Instructions in a CPU cycle, since the sample before") \
	X(cache_mpki,               GAUGE,   DECIMAL, NULL,     "Cache misses in 1,000 instructions, since the sample before") \
	X(tlb_mpki,                 GAUGE,   DECIMAL, NULL,     "Data TLB misses in 1,000 instructions, since the sample before") \
	X(forks,                    COUNTER, COUNT,   NULL,     "Processes and threads created") \
	X(unrecorded_exits,         COUNTER, COUNT,   NULL,     "Exits that came too fast to be recorded one by one") \
	X(load1,                    GAUGE,   DECIMAL, "LOAD",   "Load average over 1 minute") \
	X(load5,                    GAUGE,   DECIMAL, NULL,     "Load average over 5 minutes") \
	X(load15,                   GAUGE,   DECIMAL, NULL,     "Load average over 15 minutes") \
	X(disk_read_bytes,          COUNTER, BYTES,   NULL,     "Read from all disks") \
	X(disk_written_bytes,       COUNTER, BYTES,   NULL,     "Written to all disks") \
	X(net_received_bytes,       COUNTER, BYTES,   NULL,     "Received on all physical interfaces") \
	X(net_sent_bytes,           COUNTER, BYTES,   NULL,     "Sent on all physical interfaces") \
	X(loopback_bytes,           COUNTER, BYTES,   NULL,     "Sent over the loopback interface") \
	X(tcp_sent_segments,        COUNTER, COUNT,   NULL,     "TCP segments sent, retransmissions excluded") \
	X(tcp_retransmits,          COUNTER, COUNT,   NULL,     "TCP segments sent again") \
	PRESSURE_FIELDS(X)

#define PROCESS_FIELDS(X) \
	X(anon_bytes,       GAUGE,   BYTES,   "ANON",   "Resident anonymous memory") \
	X(swap_bytes,       GAUGE,   BYTES,   "SWAP",   "Anonymous memory in swap") \
	X(file_bytes,       GAUGE,   BYTES,   "FILE",   "Resident mapped files") \
	X(shmem_bytes,      GAUGE,   BYTES,   "SHMEM",  "Resident shared memory") \
	X(vsize_bytes,      GAUGE,   BYTES,   "VSIZE",  "Address space") \
	X(minor_faults,     COUNTER, COUNT,   "MINFLT", "Page faults served from memory") \
	X(major_faults,     COUNTER, COUNT,   "MAJFLT", "Page faults that waited for I/O") \
	X(threads,          GAUGE,   COUNT,   "THR",    "Threads") \
	X(cpu_seconds,      COUNTER, SECONDS, "CPU",    "CPU time of all threads") \
	X(cpu_wait_seconds,  COUNTER, SECONDS, "WAIT",  "Time that its threads waited for a CPU") \
	X(read_bytes,        COUNTER, BYTES,   "READ",  "Read from storage") \
	X(written_bytes,     COUNTER, BYTES,   "WRITE", "Written to storage, or to page cache that is bound for it") \
	X(children_io_bytes, COUNTER, BYTES,   NULL,    "Read and written by its children that have exited") \
	X(fds,              GAUGE,   COUNT,   NULL,     "Open descriptors, for suspects and for processes that have had over 64") \
	X(peak_bytes,       GAUGE,   BYTES,   NULL,     "The most resident memory of a process that lived between two samples") \
	X(lazy_free_bytes,  GAUGE,   BYTES,   NULL,     "Anonymous memory given up with MADV_FREE, once inspected") \
	X(heap_floor_bytes,    GAUGE, BYTES,  NULL,     "Java or Go heap that is live after collection") \
	X(heap_limit_bytes,    GAUGE, BYTES,  NULL,     "The size of its heap at which a JVM or Node.js dies") \
	X(heap_resident_bytes, GAUGE, BYTES,  NULL,     "The part of anonymous and swapped memory that is Java or Go heap") \
	X(metaspace_bytes,     GAUGE, BYTES,  NULL,     "Memory committed to a JVM's classes")

#define CGROUP_FIELDS(X) \
	X(usage_bytes,      GAUGE,   BYTES, "USAGE",  "All memory charged") \
	X(limit_bytes,      GAUGE,   BYTES, "LIMIT",  "The limit that kills") \
	X(high_bytes,       GAUGE,   BYTES, NULL,     "The limit that throttles (v2)") \
	X(anon_bytes,       GAUGE,   BYTES, "ANON",   "Anonymous memory") \
	X(file_bytes,       GAUGE,   BYTES, "FILE",   "Page cache, shared memory included") \
	X(shmem_bytes,      GAUGE,   BYTES, "SHMEM",  "Shared memory and tmpfs files") \
	X(kernel_bytes,     GAUGE,   BYTES, NULL,     "Kernel memory that cannot be reclaimed; on v1 an estimate") \
	X(swap_bytes,       GAUGE,   BYTES, "SWAP",   "Swap space in use") \
	X(swap_limit_bytes, GAUGE,   BYTES, NULL,     "The limit on swap space") \
	X(minor_faults,     COUNTER, COUNT, NULL,     "Page faults served from memory") \
	X(major_faults,     COUNTER, COUNT, "MAJFLT", "Page faults that waited for I/O") \
	X(refaults,         COUNTER, COUNT, NULL,     "Evicted pages that were needed again") \
	X(high_events,      COUNTER, COUNT, NULL,     "Times that it was throttled (v2)") \
	X(limit_events,     COUNTER, COUNT, NULL,     "Times that it reached its limit") \
	X(oom_kills,        COUNTER, COUNT, "OOM",    "Its processes that the OOM killer ended") \
	X(cpu_seconds,       COUNTER, SECONDS, "CPU",      "CPU time") \
	X(throttled_seconds, COUNTER, SECONDS, "THROTTLE", "Time for which its CPU limit stopped it, summed over the CPUs") \
	X(throttled_periods, COUNTER, COUNT,   NULL,       "Periods in which it reached its CPU limit") \
	X(read_bytes,        COUNTER, BYTES,   "READ",     "Read from disks") \
	X(written_bytes,     COUNTER, BYTES,   "WRITE",    "Written to disks") \
	PRESSURE_FIELDS(X)

/* Of an `exit` event, where the kernel reported on it. */
#define EXIT_FIELDS(X) \
	X(exit_status,  GAUGE,   COUNT,   NULL, "The status that it exited with") \
	X(exit_signal,  GAUGE,   COUNT,   NULL, "The signal that ended it") \
	X(peak_bytes,   GAUGE,   BYTES,   NULL, "The most resident memory that it had") \
	X(minor_faults, COUNTER, COUNT,   NULL, "Page faults served from memory") \
	X(major_faults, COUNTER, COUNT,   NULL, "Page faults that waited for I/O") \
	X(cpu_seconds,  COUNTER, SECONDS, NULL, "CPU time of all threads") \
	X(cpu_wait_seconds, COUNTER, SECONDS, NULL, "Time that its threads waited for a CPU") \
	X(read_bytes,       COUNTER, BYTES,   NULL, "Read from storage") \
	X(written_bytes,    COUNTER, BYTES,   NULL, "Written to storage, or to page cache that is bound for it")

#define DISK_FIELDS(X) \
	X(read_bytes,    COUNTER, BYTES,   "READ",   "Read") \
	X(written_bytes, COUNTER, BYTES,   "WRITE",  "Written") \
	X(reads,         COUNTER, COUNT,   "READS",  "Completed reads") \
	X(writes,        COUNTER, COUNT,   "WRITES", "Completed writes") \
	X(busy_seconds,  COUNTER, SECONDS, "BUSY",   "Time in which it had a request to serve") \
	X(wait_seconds,  COUNTER, SECONDS, NULL,     "Time that its reads and writes took, the queue included")

#define INTERFACE_FIELDS(X) \
	X(received_bytes,   COUNTER, BYTES, "IN",      "Received") \
	X(sent_bytes,       COUNTER, BYTES, "OUT",     "Sent") \
	X(received_packets, COUNTER, COUNT, "PKTIN",   "Packets received") \
	X(sent_packets,     COUNTER, COUNT, "PKTOUT",  "Packets sent") \
	X(receive_errors,   COUNTER, COUNT, "ERRIN",   "Bad packets received") \
	X(send_errors,      COUNTER, COUNT, "ERROUT",  "Packets that could not be sent") \
	X(receive_drops,    COUNTER, COUNT, "DROPIN",  "Packets dropped on the way in") \
	X(send_drops,       COUNTER, COUNT, "DROPOUT", "Packets dropped on the way out")

#define FILESYSTEM_FIELDS(X) \
	X(size_bytes,      GAUGE, BYTES, "SIZE",  "Space in all") \
	X(used_bytes,      GAUGE, BYTES, "USED",  "Space in use") \
	X(available_bytes, GAUGE, BYTES, "AVAIL", "Space left for users other than root") \
	X(inodes,          GAUGE, COUNT, NULL,    "Inodes in all") \
	X(used_inodes,     GAUGE, COUNT, NULL,    "Inodes in use")

/* A device has those of its kind. */
#define DEVICE_FIELDS(X) DISK_FIELDS(X) INTERFACE_FIELDS(X) FILESYSTEM_FIELDS(X)
// clang-format on

#define AS_HOST_ID(id, ...) HOST_##id,
#define AS_PROCESS_ID(id, ...) PROCESS_##id,
#define AS_CGROUP_ID(id, ...) CGROUP_##id,
#define AS_EXIT_ID(id, ...) EXIT_##id,
#define AS_DEVICE_ID(id, ...) DEVICE_##id,
enum host_field { HOST_FIELDS(AS_HOST_ID) HOST_FIELD_COUNT };
enum process_field { PROCESS_FIELDS(AS_PROCESS_ID) PROCESS_FIELD_COUNT };
enum cgroup_field { CGROUP_FIELDS(AS_CGROUP_ID) CGROUP_FIELD_COUNT };
enum exit_field { EXIT_FIELDS(AS_EXIT_ID) EXIT_FIELD_COUNT };
enum device_field { DEVICE_FIELDS(AS_DEVICE_ID) DEVICE_FIELD_COUNT };

extern const struct field_table host_fields, process_fields, cgroup_fields, exit_fields, device_fields;

/* NETNS is a network namespace other than the agent's, such as a container's. */
enum device_kind { DEVICE_DISK, DEVICE_INTERFACE, DEVICE_NETNS, DEVICE_FILESYSTEM, DEVICE_KIND_COUNT };

/* The part of the device fields that one kind has. The table's subject is the kind's name. */
struct device_class {
	struct field_table fields;
	enum device_field first;
};
extern const struct device_class device_classes[DEVICE_KIND_COUNT];

#define AS_COUNTER(id, kind, ...) +(KIND_##kind == KIND_COUNTER) // NOLINT(bugprone-macro-parentheses): a term
enum { PROCESS_COUNTER_COUNT = 0 PROCESS_FIELDS(AS_COUNTER) };
