#include "lib/gauges/jvm_counters.h"

#include "lib/base/alloc.h"
#include "lib/model/field.h"

#include <errno.h>

static int read_unshared(const struct gauge_reader *reader, const int64_t *values, struct hsperf *out)
{
	int64_t length = difference(values[GAUGE_COUNTERS_END], values[GAUGE_COUNTERS_START]);
	if (length <= 0 || length > HSPERF_MAX_BYTES)
		return -EBADMSG;
	SCOPED char *bytes = xreallocarray(NULL, (size_t)length, 1);
	int code = gauge_reader_copy(reader, (uint64_t)values[GAUGE_COUNTERS_START], bytes, (size_t)length);
	return code < 0 ? code : hsperf_parse(bytes, (size_t)length, out);
}

/* With -XX:-UsePerfData, the collector's own variables stand in. */
static struct hsperf infer(const struct gauge_map *map, const int64_t *values)
{
	int64_t limit = or_zero(values[GAUGE_LIMIT]);
	return (struct hsperf){
		.gc = (enum gc_kind)map->gc,
		.is_inferred = true,
		.has_no_floor = values[GAUGE_USED] == UNKNOWN && values[GAUGE_LIVE] == UNKNOWN,
		.is_pretouched = map->is_pretouched,
		.young_pauses = values[GAUGE_USED] == UNKNOWN ? 0 : or_zero(values[GAUGE_COLLECTIONS]),
		.old_used = or_zero(values[GAUGE_USED]),
		.old_committed = values[GAUGE_COMMITTED] == UNKNOWN ? limit : values[GAUGE_COMMITTED],
		.old_limit = limit,
	};
}

static int read_from_memory(int process_fd, const struct jvm_file *file, const struct gauge_map *map,
                            struct hsperf *out)
{
	int64_t values[GAUGE_COUNT];
	SCOPED_GAUGE_READER reader;
	int code = gauge_reader_open(&reader, process_fd, map);
	if (code < 0 || (code = gauges_read(&reader, map, values)) < 0)
		return code;
	if (!file->inode && values[GAUGE_COUNTERS_START] != UNKNOWN)
		code = read_unshared(&reader, values, out);
	else if (!file->inode)
		*out = infer(map, values);
	/* The counters of ZGC in Java 11 do not say whose they are. */
	out->gc = out->gc == GC_UNKNOWN ? (enum gc_kind)map->gc : out->gc;
	out->marked = or_zero(values[GAUGE_LIVE]);
	return code;
}

bool jvm_counters_need_gauges(const struct jvm_file *file, const struct hsperf *counters)
{
	return !file->inode || counters->gc == GC_Z || counters->gc == GC_UNKNOWN;
}

int jvm_counters_read(int process_fd, const struct jvm_file *file, const struct gauge_map *map,
                      struct hsperf *out)
{
	*out = (struct hsperf){ 0 };
	int code = file->inode ? jvm_file_read(process_fd, file, out) : map->count ? 0 : -ENODATA;
	if (code == 0 && map->count && jvm_counters_need_gauges(file, out)) {
		code = read_from_memory(process_fd, file, map, out);
		/* The file is enough to go on with. */
		code = file->inode ? 0 : code;
	}
	return code == 0 && out->gc == GC_UNKNOWN ? -EOPNOTSUPP : code;
}
