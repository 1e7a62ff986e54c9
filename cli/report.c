#include "agent/web/bundle.h"
#include "agent/web/page.h"
#include "cli/handover.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

extern const struct command report_command;

static int write_report(const struct handover *handover, const char *path, struct error *err)
{
	SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return error_system(err, -errno, "creating it");
	struct bundle_scope scope = { &handover->store, handover->status, handover->begin_ms,
		                      handover->end_ms, handover->incident };
	SCOPED_JSON *bundle = NULL;
	SCOPED_BUFFER page = { 0 };
	int code = bundle_make(&scope, &bundle, err);
	if (code == 0)
		code = page_write_standalone(&page, bundle, err);
	if (code < 0)
		return code;
	code = file_write_all(fd, page.data, page.length);
	return code < 0 ? error_system(err, code, "filling it") : 0;
}

static int run(int argc, char **argv)
{
	return handover_run(&report_command, argc, argv, write_report);
}

const struct command report_command = {
	.name = "report",
	.summary = "Write the web page, with its data, as one file",
	.help = "Usage: memfloor report -o FILE.html [OPTION]...\n"
		"Write the web page for an incident or a time range as one file, which only you can read.\n"
		"It opens in any browser, without memfloor and without a network.\n"
		"\n"
		"  -o, --output FILE\n" HANDOVER_HELP "\n"
		"Examples:\n"
		"  memfloor report --incident 7 -o leak.html\n"
		"  memfloor report -b 'yesterday 22:00' -e 06:00 -o night.html\n",
	.run = run,
};
