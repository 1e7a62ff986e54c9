#include "agent/web/bundle.h"
#include "agent/web/page.h"
#include "cli/atomic_file.h"
#include "cli/export.h"
#include "lib/render/json.h"

static int write_report(const struct export_job *job, const char *path, struct error *err)
{
	struct bundle_scope scope = { job->store, job->status, job->begin_ms, job->end_ms, job->incident };
	SCOPED_JSON *bundle = NULL;
	SCOPED_BUFFER page = { 0 };
	int code = bundle_make(&scope, &bundle, err);
	if (code == 0)
		code = page_write_standalone(&page, bundle, err);
	return code < 0 ? code : atomic_file_fill(&page, path, err);
}

static int run(const struct store *store, char **operands)
{
	return export_run(store, write_report);
}

static const struct usage usage = {
	.name = "memfloor report",
	.synopsis = "-o FILE.html [OPTION]...",
	.description = "Write the web page for an incident or a time range as one file, which only you can "
		       "read. It opens in any browser, without memfloor and without a network.",
	.options = export_options,
	.examples = WORDS("memfloor report --incident 7 -o leak.html",
	                  "memfloor report -b 'yesterday 22:00' -e 06:00 -o night.html"),
	.check = export_check,
};

const struct command report_command = { "Write the web page, with its data, as one file", &usage,
	                                .run_on_store = run };
