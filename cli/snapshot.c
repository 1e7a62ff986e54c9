#include "lib/store/snapshot.h"

#include "cli/export.h"
#include "lib/base/units.h"

#include <inttypes.h>

static int write_snapshot(const struct export_job *job, const char *path, struct error *err)
{
	struct slice slice = { job->begin_ms, job->end_ms };
	int code = snapshot_write(job->store, &slice, path, err);
	if (code == 0)
		printf("Samples: %" PRId64 ", incidents: %" PRId64 ", size: %s\n", slice.samples,
		       slice.incidents, size_format((double)store_file_bytes(path)).text);
	return code;
}

static int run(const struct store *store, char **operands)
{
	return export_run(store, write_snapshot);
}

static const struct usage usage = {
	.name = "memfloor snapshot",
	.synopsis = "-o FILE [OPTION]...",
	.description = "Copy the samples and incidents of a time range into one file, which only you can "
		       "read. Every command that reads history opens it with --store FILE, on any machine.",
	.options = export_options,
	.examples = WORDS("memfloor snapshot -b 02:30 -e 03:30 -o night.db",
	                  "memfloor leaks --all --store night.db"),
	.check = export_check,
};

const struct command snapshot_command = { "Copy a slice of the recording into one file", &usage,
	                                  .run_on_store = run };
