#include "agent/web/treemap.h"
#include "cli/atomic_file.h"
#include "cli/command.h"
#include "cli/sampler_run.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/heap_text.h"
#include "lib/render/record_json.h"

#include <errno.h>

/* A person is waiting, so it may take a whole core. */
static struct helper_request asked = { .heap_profile = true, .limit_ms = HOUR_MS, .budget = 1 };
static const char *page_path;
static bool as_json;

static int read_profile(struct heap_profile **profile, struct error *err)
{
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	struct helper *helper;
	int code = sampler_run(&asked, &helper, &diagnosis, err);
	*profile = code < 0 ? NULL : record_retain(helper_heap_profile(helper));
	helper_free(helper);
	if (code < 0)
		return code;
	return *profile ? 0 : error_set(err, -EBADMSG, "the sampler's answer has no heap profile");
}

static int write_page(const struct heap_profile *profile, struct error *err)
{
	SCOPED_BUFFER page = { 0 };
	int code = treemap_write(&page, profile, err);
	return code < 0 ? code : atomic_file_write(page_path, atomic_file_fill, &page, err);
}

static int run(char **operands)
{
	struct error err;
	SCOPED_RECORD struct heap_profile *profile = NULL;
	if ((page_path && atomic_file_check(page_path, &err) < 0) || read_profile(&profile, &err) < 0)
		return command_failed(&err);
	/* The file first, as a pipe that closes early ends the command. */
	int code = page_path ? write_page(profile, &err) : 0;
	if (as_json)
		record_print_json(stdout, profile);
	else
		heap_print(stdout, profile);
	return code < 0 ? command_failed(&err) : EXIT_SUCCESS;
}

static int take_budget(const char *text, struct error *err)
{
	return command_parse_budget(text, &asked.budget, err);
}

static int check(char **operands, struct error *err)
{
	if (page_path && (!page_path[0] || text_equal(page_path, "-")))
		return error_set(err, -EINVAL, "-o takes the name of a file");
	if (!operands[0] || operands[1])
		return error_set(err, -EINVAL, "give the PID of one process");
	return command_parse_pid(operands[0], &asked.pid, err);
}

static const struct usage_option options[] = {
	{ "output", "FILE", "also write a treemap, as one HTML file that needs no network", .letter = 'o',
	  .text = &page_path, .completion = COMPLETE_FILES },
	{ "budget", "PERCENT",
	  "the most CPU that reading may cost: of one core, or of the process's CPU if that is more (100%)",
	  .parse = take_budget },
	{ "json", NULL, "print the profile as one JSON object", .flag = &as_json },
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor heap",
	.synopsis = "PID [OPTION]...",
	.description = "Say what a process's memory holds now, growing or not: its resident memory by kind, "
		       "how much of the heap is in use and how much is freed but still resident, and the "
		       "largest types and holders. No agent is needed. The process is only read, and not "
		       "stopped. Ctrl-C ends early with what is known.",
	.options = options,
	.examples = WORDS("sudo memfloor heap 4242", "sudo memfloor heap 4242 -o heap.html",
	                  "sudo memfloor heap 4242 --budget 10% --json"),
	.most_operands = ANY_OPERANDS,
	.operand_completion = COMPLETE_PIDS,
	.check = check,
};

const struct command heap_command = { "Say what a process's memory holds now, and why it is this big", &usage,
	                              .run = run };
