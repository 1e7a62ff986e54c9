/* Every whole block device. A partition's I/O is in that of its disk. */
#include "collectors/collector.h"
#include "collectors/devices/device_table.h"
#include "collectors/devices/disk_type.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <string.h>

enum { NAME_SIZE = 64, SECTOR_BYTES = 512, MILLISECOND_US = 1000 };

/* The columns of diskstats after the name. A factor of 0 leaves one out. */
static const struct {
	enum device_field field;
	int64_t factor;
} columns[] = {
	{ DEVICE_reads, 1 },
	{ 0 },
	{ DEVICE_read_bytes, SECTOR_BYTES },
	{ DEVICE_wait_seconds, MILLISECOND_US },
	{ DEVICE_writes, 1 },
	{ 0 },
	{ DEVICE_written_bytes, SECTOR_BYTES },
	{ DEVICE_wait_seconds, MILLISECOND_US },
	{ 0 },
	{ DEVICE_busy_seconds, MILLISECOND_US },
};

/* Gives whether the line has a name. */
static bool parse_line(const char *cursor, char *name, int64_t *values)
{
	for (int i = 0; i < 2; i++)
		if (scan_number(&cursor) < 0)
			return false;
	cursor += strspn(cursor, " ");
	size_t length = strcspn(cursor, " \n");
	if (!length || length >= NAME_SIZE)
		return false;
	*(char *)mempcpy(name, cursor, length) = '\0';
	cursor += length;
	values_forget(values, DEVICE_FIELD_COUNT);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		int64_t number = scan_number(&cursor), *value = &values[columns[i].field];
		if (columns[i].factor && number >= 0 && number <= INT64_MAX / 16 / columns[i].factor)
			*value = or_zero(*value) + number * columns[i].factor;
	}
	return true;
}

/* The kernel lists a disk's partitions right after it, as sda1 or nvme0n1p1. */
static bool is_partition_of(const char *name, const char *disk)
{
	const char *rest = *disk ? text_after(name, disk) : NULL;
	if (rest && isdigit((unsigned char)rest[-1]))
		rest = text_after(rest, "p");
	return rest && *rest && !rest[strspn(rest, "0123456789")];
}

static void describe(const struct host *host, struct device_table *table, struct device *disk)
{
	char volume[256];
	SCOPED char *path = xasprintf("block/%s/dm/name", disk->name);
	file_read_head(host->sys_fd, path, volume, sizeof volume);
	volume[strcspn(volume, "\n")] = '\0';
	device_table_describe(table, disk, disk_type(host->sys_fd, disk->name), *volume ? volume : NULL);
	disk->is_virtual = !text_equal(disk->type, DISK_TYPE_REAL);
}

static int disk_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	const char *text;
	int code = file_cache_read(host->files, host->proc_fd, "", "diskstats", &text);
	if (code < 0)
		return error_system(err, code, "reading %s/diskstats", host->config->proc_root);
	struct device_table table = { sample, DEVICE_DISK };
	char name[NAME_SIZE], whole[NAME_SIZE] = "";
	int64_t values[DEVICE_FIELD_COUNT];
	for (const char *line = text; *line; line = next_line(line)) {
		if (!parse_line(line, name, values) || is_partition_of(name, whole))
			continue;
		memcpy(whole, name, sizeof whole);
		/* Most hosts have spare loop devices. */
		if (!values[DEVICE_reads] && !values[DEVICE_writes] &&
		    !text_equal(disk_type_by_name(name), DISK_TYPE_REAL))
			continue;
		struct device *disk = device_table_note(&table, name, values);
		if (disk && disk->is_new)
			describe(host, &table, disk);
	}
	if (device_table_finish(&table)) {
		sample->host[HOST_disk_read_bytes] = sample->device_totals[DEVICE_read_bytes];
		sample->host[HOST_disk_written_bytes] = sample->device_totals[DEVICE_written_bytes];
	}
	return 0;
}

static void disk_withdraw(struct sample *sample)
{
	device_table_clear(sample, DEVICE_DISK);
}

const struct collector disk_collector = {
	.name = "disk",
	.remedy = "Mount the whole of /proc (no subset=pid), or point host.proc_root at it.",
	.is_only_context = true,
	.read = disk_read,
	.withdraw = disk_withdraw,
};
