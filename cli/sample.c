#include "cli/command.h"
#include "cli/sample_incident.h"
#include "cli/sample_profile.h"
#include "cli/sampler_run.h"
#include "cli/source.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/helper/helper.h"
#include "lib/render/diagnosis_text.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_DURATION_MS (30 * SECOND_MS)
#define LONGEST_WAIT_MS HOUR_MS

struct profile_file {
	void (*render)(struct buffer *out, const struct diagnosis *diagnosis);
	const char *path;
	int fd;
};

static struct helper_request asked;
static struct profile_file folded = { profile_folded, .fd = -1 }, pprof = { profile_pprof, .fd = -1 };
static bool of_kernel, passive, as_json;

/* Before sampling, so that a bad path costs no sample. */
static int profile_open(struct profile_file *file, struct error *err)
{
	if (file->path && (file->fd = open(file->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) < 0)
		return error_system(err, -errno, "creating %s", file->path);
	return 0;
}

static int profile_write(const struct profile_file *file, const struct diagnosis *diagnosis,
                         struct error *err)
{
	SCOPED_BUFFER content = { 0 };
	if (!file->path)
		return 0;
	file->render(&content, diagnosis);
	int code = file_write_all(file->fd, content.data, content.length);
	return code < 0 ? error_system(err, code, "writing %s", file->path) : 0;
}

static void print_diagnosis(const struct diagnosis *diagnosis)
{
	SCOPED_RECORD struct section *section = RECORD_NEW(section);
	diagnosis_tell(section, diagnosis, false);
	section_print_lines(stdout, section, 0);
}

static int sample(struct sample_incident *incident, struct error *err)
{
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	struct helper *helper;
	int code;
	if ((code = profile_open(&folded, err)) < 0 || (code = profile_open(&pprof, err)) < 0)
		return code;
	code = sampler_run(&asked, &helper, &diagnosis, err);
	if (code >= 0) {
		if (as_json)
			record_print_json(stdout, diagnosis);
		else
			print_diagnosis(diagnosis);
		fflush(stdout);
		if (of_kernel)
			sample_incident_match_kernel(incident, diagnosis);
		sample_incident_file(incident, diagnosis, helper_history(helper));
		code = profile_write(&folded, diagnosis, err);
	}
	helper_free(helper);
	return code < 0 ? code : profile_write(&pprof, diagnosis, err);
}

static int run(char **operands)
{
	struct error err;
	struct sample_incident incident = SAMPLE_INCIDENT_NONE;
	int status = sample_incident_join(&incident, &asked);
	asked.probes = asked.all_sites = !passive;
	/* A script that names no duration can count on the default one. */
	asked.until_answer =
		!of_kernel && !asked.duration_ms && isatty(STDERR_FILENO) && isatty(STDIN_FILENO);
	asked.limit_ms = asked.until_answer ? LONGEST_WAIT_MS : 0;
	asked.duration_ms = asked.duration_ms ? asked.duration_ms : DEFAULT_DURATION_MS;
	if (status == EXIT_SUCCESS && sample(&incident, &err) < 0)
		status = command_failed(&err);
	sample_incident_close(&incident);
	fd_release(&folded.fd);
	fd_release(&pprof.fd);
	return status;
}

static int take_duration(const char *text, struct error *err)
{
	int code = duration_parse(text, &asked.duration_ms, err);
	if (code == 0 && (asked.duration_ms < SECOND_MS || asked.duration_ms > DAY_MS))
		code = error_set(err, -ERANGE, "expected from 1s to 1d");
	return code < 0 ? error_prefix(err, code, "--duration") : 0;
}

static int take_budget(const char *text, struct error *err)
{
	return command_parse_budget(text, &asked.budget, err);
}

static int check(char **operands, struct error *err)
{
	if (asked.strings && as_json)
		return error_set(err, -EINVAL, "--strings is for the terminal, and does not go with --json");
	if (asked.force_gc && passive)
		return error_set(err, -EINVAL, "--force-gc pauses a JVM, and does not go with --passive");
	if (of_kernel && (operands[0] || asked.strings || asked.staleness || asked.force_gc))
		return error_set(err, -EINVAL, "--kernel takes no PID, --strings, --staleness or --force-gc");
	if (of_kernel)
		return 0;
	if (!operands[0] || operands[1])
		return error_set(err, -EINVAL, "give the PID of one process, or --kernel");
	return command_parse_pid(operands[0], &asked.pid, err);
}

static const struct usage_option options[] = {
	{ "kernel", NULL, "instead of a process: the stack and the process behind a growing slab cache",
	  .flag = &of_kernel },
	{ "duration", "D",
	  "how long to watch (30s, and on a terminal until there is an answer); Ctrl-C ends early with what "
	  "is known",
	  .letter = 'd', .parse = take_duration },
	{ "budget", "PERCENT",
	  "the most CPU that sampling may cost, the process's share included: of one core, or of the "
	  "process's CPU if that is more (5%)",
	  .parse = take_budget },
	{ "passive", NULL, "only read: no probes or perf events, so call stacks only for Go",
	  .flag = &passive },
	{ "force-gc", NULL,
	  "make a JVM run two or three full collections, to count its classes; each can pause it for 12s for "
	  "each GiB of heap in use, whatever the budget",
	  .flag = &asked.force_gc },
	{ "strings", NULL, "also show the commonest text in the growing blocks; it may be secret",
	  .flag = &asked.strings },
	{ "staleness", NULL,
	  "then measure for up to 10s how much of the growing region is left untouched; this can slow the "
	  "process down",
	  .flag = &asked.staleness },
	{ "json", NULL, "print the diagnosis as one JSON object", .flag = &as_json },
	{ "folded", "FILE", "also write folded stacks, for a flame graph", .text = &folded.path,
	  .completion = COMPLETE_FILES },
	{ "pprof", "FILE", "also write a profile for 'go tool pprof'", .text = &pprof.path,
	  .completion = COMPLETE_FILES },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor sample",
	.synopsis = "PID|--kernel [OPTION]...",
	.description =
		"Watch a running process, and say what grows, how fast, where it is allocated and "
		"what holds it. No agent is needed; if one has an incident for the process, the sample "
		"builds on its counts and is filed with it. Call stacks need root. The process is not "
		"stopped.",
	.options = options,
	.examples = WORDS("sudo memfloor sample 4242",
	                  "sudo memfloor sample 4242 --duration 5m --budget 1% --pprof leak.pb",
	                  "memfloor sample 4242 --passive --json", "sudo memfloor sample --kernel"),
	.most_operands = ANY_OPERANDS,
	.operand_completion = COMPLETE_PIDS,
	.check = check,
};

const struct command sample_command = { "Name the call stack that leaks in a running process", &usage,
	                                .run = run };
