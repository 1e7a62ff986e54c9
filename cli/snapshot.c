#include "lib/store/snapshot.h"

#include "cli/handover.h"
#include "lib/base/units.h"

#include <inttypes.h>

extern const struct command snapshot_command;

static int write_snapshot(const struct handover *handover, const char *path, struct error *err)
{
	struct slice slice = { handover->begin_ms, handover->end_ms };
	int code = snapshot_write(&handover->store, &slice, path, err);
	if (code == 0)
		printf("Samples: %" PRId64 ", incidents: %" PRId64 ", size: %s\n", slice.samples,
		       slice.incidents, size_format((double)store_file_bytes(path)).text);
	return code;
}

static int run(int argc, char **argv)
{
	return handover_run(&snapshot_command, argc, argv, write_snapshot);
}

const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "Copy a slice of the recording into one file",
	.help = "Usage: memfloor snapshot -o FILE [OPTION]...\n"
		"Copy the samples and incidents of a time range into one file, which only you can read.\n"
		"Every command that reads history opens it with --store FILE, on any machine.\n"
		"\n"
		"  -o, --output FILE\n" HANDOVER_HELP "\n"
		"Examples:\n"
		"  memfloor snapshot -b 02:30 -e 03:30 -o night.db\n"
		"  memfloor leaks --all --store night.db\n",
	.run = run,
};
