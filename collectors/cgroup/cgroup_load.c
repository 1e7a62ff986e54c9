/* Each cgroup's CPU time, throttling and disk I/O. On v1 they come from the cgroup of the same path in the
 * other hierarchies, where there is one. */
#include "collectors/collector.h"
#include "collectors/devices/disk_type.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

enum { FIRST_FIELD = CGROUP_cpu_seconds, FIELD_COUNT = CGROUP_written_bytes - FIRST_FIELD + 1 };
enum { NUMBER_SIZE = 24, MAX_KNOWN_DISKS = 1024 };

/* Dirty pages are written out for this long after a cgroup's processes have stopped. */
#define WRITEBACK_MS MINUTE_MS

struct known_disk {
	char number[NUMBER_SIZE]; /* as 254:0 */
	bool is_real;
};

struct load_reader {
	int cpuacct_fd, cpu_fd, blkio_fd; /* the v1 hierarchies; negative where there is none */
	struct {
		struct known_disk *items;
		size_t count, capacity;
	} disks;
};

enum load_file { V1_USAGE, V1_CPU, V1_IO, V2_CPU, V2_IO };
static const char *const file_names[] = { "cpuacct.usage", "cpu.stat",
	                                  "blkio.throttle.io_service_bytes_recursive", "cpu.stat",
	                                  "io.stat" };

/* The file's text, good until the next is read, or NULL. What a cgroup lacks, those below it lack too. */
static const char *read_text(const struct host *host, int root_fd, struct cgroup *cgroup, enum load_file file)
{
	uint8_t bit = (uint8_t)(1 << file);
	const char *text = NULL;
	int code = -ENOENT;
	if (root_fd >= 0 && !(cgroup->parent && cgroup->parent->missing_files & bit)) {
		char path[PATH_MAX];
		snprintf(path, sizeof path, "%s/%s", cgroup->path[1] ? cgroup->path : "", file_names[file]);
		code = file_cache_read(host->files, root_fd, "", path + 1, &text);
	}
	cgroup->missing_files |= code == -ENOENT ? bit : 0;
	return code < 0 ? NULL : text;
}

static void read_cpu(const struct host *host, struct load_reader *reader, struct cgroup *cgroup)
{
	enum { USED_US, THROTTLED_US, THROTTLED_NS, PERIODS, SLOT_COUNT };
	static const struct key keys[] = {
		{ "usage_usec", USED_US },
		{ "throttled_usec", THROTTLED_US },
		{ "throttled_time", THROTTLED_NS },
		{ "nr_throttled", PERIODS },
		{ NULL, 0 },
	};
	int64_t slots[SLOT_COUNT];
	values_forget(slots, SLOT_COUNT);
	const char *text = text_or(read_text(host, reader->cpuacct_fd, cgroup, V1_USAGE), "");
	int64_t used_ns = strtoll(text, NULL, 10);
	if (*text && used_ns >= 0)
		slots[USED_US] = used_ns / 1000;
	else
		keyed_parse(keys, text_or(read_text(host, host->unified_cgroup_fd, cgroup, V2_CPU), ""),
		            slots);
	keyed_parse(keys, text_or(read_text(host, reader->cpu_fd, cgroup, V1_CPU), ""), slots);
	cgroup->value[CGROUP_cpu_seconds] = cpu_time_rounded(slots[USED_US]);
	cgroup->value[CGROUP_throttled_seconds] =
		slots[THROTTLED_NS] == UNKNOWN ? slots[THROTTLED_US] : slots[THROTTLED_NS] / 1000;
	cgroup->value[CGROUP_throttled_periods] = slots[PERIODS];
}

/* I/O to a volume is listed again under the disks below it. */
static bool is_of_real_disk(const struct host *host, struct load_reader *reader, const char *line)
{
	struct known_disk disk = { 0 };
	size_t length = strspn(line, "0123456789:");
	if (!length || length >= NUMBER_SIZE)
		return false;
	memcpy(disk.number, line, length);
	for (size_t i = 0; i < reader->disks.count; i++)
		if (strcmp(reader->disks.items[i].number, disk.number) == 0)
			return reader->disks.items[i].is_real;
	char place[PATH_MAX];
	SCOPED char *link = xasprintf("dev/block/%s", disk.number);
	file_read_link(host->sys_fd, link, place, sizeof place);
	const char *name = path_base(place);
	/* A multipath NVMe disk has the only number: its paths have none. */
	disk.is_real = !*name || text_after(name, "nvme") ||
	               text_equal(disk_type(host->sys_fd, name), DISK_TYPE_REAL);
	if (reader->disks.count == MAX_KNOWN_DISKS)
		reader->disks.count = 0;
	*ARRAY_PUSH(&reader->disks) = disk;
	return disk.is_real;
}

static void add_labelled(int64_t *sum, const char *line, const char *label)
{
	const char *cursor = memmem(line, (size_t)(next_line(line) - line), label, strlen(label));
	if (cursor && *sum < INT64_MAX / 16)
		*sum += or_zero(difference(number_labelled(cursor, label), 0));
}

static void read_io(const struct host *host, struct load_reader *reader, struct cgroup *cgroup)
{
	bool is_v1 = reader->blkio_fd >= 0;
	const char *text = is_v1 ? read_text(host, reader->blkio_fd, cgroup, V1_IO)
	                         : read_text(host, host->unified_cgroup_fd, cgroup, V2_IO);
	int64_t *read = &cgroup->value[CGROUP_read_bytes], *written = &cgroup->value[CGROUP_written_bytes];
	*read = *written = text ? 0 : UNKNOWN;
	for (; text && *text; text = next_line(text)) {
		if (!is_of_real_disk(host, reader, text))
			continue;
		add_labelled(read, text, is_v1 ? " Read" : " rbytes=");
		add_labelled(written, text, is_v1 ? " Write" : " wbytes=");
	}
	/* On v1 some kernels count only what they throttle. */
	if (is_v1 && !*read && !*written)
		*read = *written = UNKNOWN;
}

static int load_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		struct cgroup *cgroup = sample->cgroups.items[i];
		cgroup->missing_files = 0;
		if (!cgroup->is_idle)
			read_cpu(host, state, cgroup);
		if (!cgroup->is_idle || sample->clock_ms - cgroup->busy_clock_ms < WRITEBACK_MS)
			read_io(host, state, cgroup);
		/* That it has just been found is no sign of work. */
		if (!cgroup->subject.relabelled &&
		    memcmp(&cgroup->value[FIRST_FIELD], &cgroup->previous[FIRST_FIELD],
		           FIELD_COUNT * sizeof(int64_t)) != 0)
			cgroup->busy_clock_ms = sample->clock_ms;
	}
	return 0;
}

static int load_open(const struct host *host, void **state, struct error *err)
{
	if (host->memory_cgroup_fd < 0)
		return error_set(err, -ENOENT, "no cgroup hierarchy under %s/fs/cgroup",
		                 host->config->sys_root);
	struct load_reader *reader = *state = xcalloc(1, sizeof *reader);
	/* On v2 a cgroup could have one of these names. */
	reader->cpuacct_fd = host->memory_is_v1 ? directory_open(host->sys_fd, "fs/cgroup/cpuacct") : -1;
	reader->cpu_fd = host->memory_is_v1 ? directory_open(host->sys_fd, "fs/cgroup/cpu") : -1;
	reader->blkio_fd = host->memory_is_v1 ? directory_open(host->sys_fd, "fs/cgroup/blkio") : -1;
	return 0;
}

static void load_close(void *state)
{
	struct load_reader *reader = state;
	fd_release(&reader->cpuacct_fd);
	fd_release(&reader->cpu_fd);
	fd_release(&reader->blkio_fd);
	free(reader->disks.items);
	free(reader);
}

static void load_withdraw(struct sample *sample)
{
	for (size_t i = 0; i < sample->cgroups.count; i++)
		values_forget(&sample->cgroups.items[i]->value[FIRST_FIELD], FIELD_COUNT);
}

const struct collector cgroup_load_collector = {
	.name = "cgroup_load",
	.remedy = "Mount cgroups, or point host.sys_root at the host's /sys.",
	.is_only_context = true,
	.open = load_open,
	.read = load_read,
	.withdraw = load_withdraw,
	.close = load_close,
};
