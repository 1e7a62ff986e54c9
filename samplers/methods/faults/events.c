#include "samplers/methods/faults/events.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/target/memory.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

enum { STACK_BYTES = 8192, MAX_EVENTS = 8192, ALL_RINGS_BYTES = 8 << 20, MIN_RING_BYTES = 128 << 10 };
/* Most threads never fault, so their rings share what those of many CPUs would take, and grow when they fill.
 * The least holds one sample. */
enum {
	MAX_THREADS = 2048,
	THREAD_RINGS_BYTES = 16 << 20,
	LEAST_RING_BYTES = 16 << 10,
	MAX_RING_BYTES = 256 << 10,
	RING_GROWTH = 4
};

#ifdef __aarch64__
/* perf numbers them as DWARF does. */
#define SAMPLED_REGISTERS ((UINT64_C(1) << REGISTER_COUNT) - 1)
#define DWARF_NUMBER(place) (place)
#else
/* perf's registers of x86-64 without the flags and segments, and the DWARF number of each. */
#define SAMPLED_REGISTERS UINT64_C(0xff01ff)
static const uint8_t REGISTER_ORDER[REGISTER_COUNT] = { REG_AX, REG_BX, REG_CX, REG_DX, REG_SI, REG_DI,
	                                                REG_BP, REG_SP, REG_IP, 8,      9,      10,
	                                                11,     12,     13,     14,     15 };
#define DWARF_NUMBER(place) REGISTER_ORDER[place]
#endif

struct fault_record {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t address, abi, registers[REGISTER_COUNT];
	uint64_t stack_room;
	uint8_t stack[STACK_BYTES];
	uint64_t stack_bytes;
};

static int open_event(pid_t thread, int cpu, uint64_t period, bool threads_only)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_PAGE_FAULTS,
		.sample_period = period,
		.sample_type =
			PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = SAMPLED_REGISTERS,
		.sample_stack_user = STACK_BYTES,
		.inherit = cpu >= 0,
		.exclude_hv = 1,
		/* Faults in read() and its kin count too, where that is allowed. */
		.exclude_kernel = geteuid() != 0,
	};
	/* inherit_thread, which headers before Linux 5.13 do not name. The flags follow read_format. */
	uint64_t flags;
	char *flags_at = (char *)&attributes + offsetof(struct perf_event_attr, read_format) + sizeof flags;
	memcpy(&flags, flags_at, sizeof flags);
	flags |= (uint64_t)threads_only << 35;
	memcpy(flags_at, &flags, sizeof flags);
	int fd = (int)syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static bool map_ring(struct fault_ring *ring, size_t bytes)
{
	void *mapped = mmap(NULL, PAGE_BYTES + bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	ring->mapped = mapped == MAP_FAILED ? NULL : mapped;
	ring->bytes = bytes;
	return ring->mapped;
}

static void close_ring(const struct fault_ring *ring)
{
	if (ring->mapped)
		munmap(ring->mapped, PAGE_BYTES + ring->bytes);
	close(ring->fd);
}

static int add_ring(struct fault_events *events, int fd, pid_t thread, size_t bytes)
{
	struct fault_ring ring = { fd, thread };
	if (!map_ring(&ring, MAX(bytes, PAGE_BYTES))) {
		close(fd);
		return -ENOMEM;
	}
	*ARRAY_PUSH(&events->rings) = ring;
	return 0;
}

struct thread_ids {
	pid_t *items; /* in order */
	size_t count, capacity;
};

static int compare_ids(const void *a, const void *b)
{
	return *(const pid_t *)a - *(const pid_t *)b;
}

/* The caller frees the items. */
static struct thread_ids list_threads(const struct target_process *target)
{
	struct thread_ids ids = { 0 };
	SCOPED_DIR *threads = target_list_threads(target);
	for (pid_t thread; ids.count <= MAX_EVENTS && (thread = target_next_thread(threads));)
		*ARRAY_PUSH(&ids) = thread;
	if (ids.count)
		qsort(ids.items, ids.count, sizeof *ids.items, compare_ids);
	return ids;
}

/* An event on the process would miss the threads that it already has. The first event gets the ring, and the
 * others write into it. */
static int open_on_cpu(struct fault_events *events, const struct thread_ids *threads, int cpu,
                       size_t ring_bytes)
{
	int ring_fd = -1, code = 0;
	for (size_t i = 0; code == 0 && i < threads->count; i++) {
		int fd = open_event(threads->items[i], cpu, events->period, true);
		if (fd == -EINVAL) /* before Linux 5.13 */
			fd = open_event(threads->items[i], cpu, events->period, false);
		if (fd < 0) {
			/* A thread that is gone and a CPU that is offline are no errors. */
			code = fd == -ESRCH || fd == -ENODEV ? 0 : fd;
		} else if (ring_fd < 0) {
			ring_fd = fd;
			code = add_ring(events, fd, 0, ring_bytes);
		} else {
			*ARRAY_PUSH(&events->fds) = fd;
			code = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0 ? -errno : 0;
		}
	}
	return code;
}

static int open_by_cpu(struct fault_events *events, const struct thread_ids *threads, uint64_t period,
                       int cpus)
{
	int code = -ENOMEM;
	size_t bytes = ALL_RINGS_BYTES / 4;
	while (bytes > MIN_RING_BYTES && bytes * (size_t)cpus > ALL_RINGS_BYTES)
		bytes /= 2;
	/* An ordinary user may lock only a little memory. */
	for (; code == -ENOMEM && bytes >= MIN_RING_BYTES; bytes /= 2) {
		*events = (struct fault_events){ .period = period };
		code = 0;
		for (int cpu = 0; code == 0 && cpu < cpus; cpu++)
			code = open_on_cpu(events, threads, cpu, bytes);
		if (code < 0)
			fault_events_close(events);
	}
	return code;
}

/* Leaves a ring for each of the threads, and no other. */
static int match_threads(struct fault_events *events, const struct thread_ids *threads)
{
	SCOPED bool *has_ring = xcalloc(threads->count, sizeof *has_ring);
	size_t kept = 0;
	for (size_t i = 0; i < events->rings.count; i++) {
		const struct fault_ring *ring = &events->rings.items[i];
		const pid_t *found = threads->count && ring->mapped
		                             ? bsearch(&ring->thread, threads->items, threads->count,
		                                       sizeof(pid_t), compare_ids)
		                             : NULL;
		if (found) {
			has_ring[found - threads->items] = true;
			events->rings.items[kept++] = *ring;
		} else {
			close_ring(ring);
		}
	}
	events->rings.count = kept;
	size_t bytes = MIN_RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes * threads->count > THREAD_RINGS_BYTES)
		bytes /= 2;
	for (size_t i = 0; i < threads->count; i++) {
		if (has_ring[i])
			continue;
		int fd = events->rings.count < MAX_THREADS
		                 ? open_event(threads->items[i], -1, events->period, false)
		                 : -EMFILE;
		int code = fd < 0 ? fd : add_ring(events, fd, threads->items[i], bytes);
		if (code < 0 && code != -ESRCH)
			return code;
	}
	return 0;
}

void fault_events_follow(struct fault_events *events, const struct target_process *target)
{
	if (!events->is_by_thread)
		return;
	struct thread_ids threads = list_threads(target);
	match_threads(events, &threads);
	free(threads.items);
}

int fault_events_open(struct fault_events *events, const struct target_process *target, uint64_t period,
                      int cpus, struct error *err)
{
	struct thread_ids threads = list_threads(target);
	*events = (struct fault_events){ 0 };
	int code = threads.count * (size_t)cpus <= MAX_EVENTS ? open_by_cpu(events, &threads, period, cpus)
	                                                      : -EMFILE;
	if (code == -EMFILE && threads.count <= MAX_THREADS) {
		*events = (struct fault_events){ .is_by_thread = true, .period = period };
		if ((code = match_threads(events, &threads)) < 0)
			fault_events_close(events);
	}
	free(threads.items);
	if (code == -EACCES || code == -EPERM)
		return error_set(err, code,
		                 "perf events need root or CAP_PERFMON (see kernel.perf_event_paranoid)");
	if (code == -EMFILE)
		return error_set(err, code, "one perf event for each of its threads would be too many");
	return code < 0 ? error_system(err, code, "opening perf events") : 0;
}

static void copy_from_ring(void *out, const char *data, size_t ring_bytes, uint64_t position, size_t length)
{
	size_t offset = position % ring_bytes, first = MIN(length, ring_bytes - offset);
	memcpy(out, data + offset, first);
	memcpy((char *)out + first, data, length - first);
}

/* Under a limit on locked memory it keeps its size. */
static void grow_ring(struct fault_ring *ring)
{
	size_t bytes = ring->bytes;
	munmap(ring->mapped, PAGE_BYTES + bytes);
	if (!map_ring(ring, MIN(bytes * RING_GROWTH, MAX_RING_BYTES)))
		map_ring(ring, bytes);
}

void fault_events_drain(struct fault_events *events, pid_t pid, fault_taker *take, void *context)
{
	struct fault_record sample;
	for (size_t index = 0; index < events->rings.count; index++) {
		struct fault_ring *own = &events->rings.items[index];
		struct perf_event_mmap_page *ring = own->mapped;
		if (!ring)
			continue;
		const char *data = (const char *)ring + PAGE_BYTES;
		uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
		bool was_full = head - ring->data_tail + sizeof sample > own->bytes;
		for (uint64_t tail = ring->data_tail; tail < head; tail += sample.header.size) {
			copy_from_ring(&sample.header, data, own->bytes, tail, sizeof sample.header);
			if (sample.header.type != PERF_RECORD_SAMPLE || sample.header.size != sizeof sample)
				continue;
			copy_from_ring(&sample, data, own->bytes, tail, sizeof sample);
			struct thread_copy copy = { .stack = sample.stack,
				                    .stack_bytes = MIN(sample.stack_bytes, STACK_BYTES) };
			for (int i = 0; i < REGISTER_COUNT; i++)
				copy.registers[DWARF_NUMBER(i)] = sample.registers[i];
			if ((pid_t)sample.pid == pid)
				take(context, sample.address, &copy);
		}
		__atomic_store_n(&ring->data_tail, head, __ATOMIC_RELEASE);
		if (was_full && own->thread && own->bytes < MAX_RING_BYTES)
			grow_ring(own);
	}
}

void fault_events_close(struct fault_events *events)
{
	for (size_t i = 0; i < events->rings.count; i++)
		close_ring(&events->rings.items[i]);
	for (size_t i = 0; i < events->fds.count; i++)
		close(events->fds.items[i]);
	free(events->fds.items);
	free(events->rings.items);
	*events = (struct fault_events){ 0 };
}
