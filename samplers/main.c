/* memfloor-sampler: samples one process and writes the lines that lib/helper/helper.h describes. It parses
 * memory and ELF files that strangers wrote, which is why it is a process of its own, under limits. */
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/exit.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/helper/fd_passing.h"
#include "lib/render/record_json.h"
#include "samplers/confine.h"
#include "samplers/core/profile.h"
#include "samplers/core/report.h"
#include "samplers/core/scheduler.h"
#include "samplers/methods/kernel/kernel.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum { MILLION = 1000000, MAX_HISTORY_BYTES = 512 << 10 };

static volatile sig_atomic_t interrupted;

static void note_interruption(int signal_number)
{
	interrupted = true;
}

static void send_message(json_t *message)
{
	json_print_line(stdout, message);
	fflush(stdout);
	json_decref(message);
}

static void send_progress(double share, double left_s)
{
	send_message(json_pack("{sf sf}", "progress", share, "seconds_left", left_s));
}

static bool parse_option(const char *word, struct session_request *out, bool *has_history)
{
	const char *limit = text_after(word, "limit="), *rate = text_after(word, "rate=");
	const struct {
		const char *name;
		bool *flag;
	} flags[] = { { "known-leak", &out->is_known_leak },  { "history", has_history },
		      { "until-answer", &out->until_answer }, { "all-sites", &out->all_sites },
		      { "staleness", &out->staleness },       { "strings", &out->strings },
		      { "force-gc", &out->force_gc } };
	int64_t number;
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (text_equal(word, flags[i].name))
			return *flags[i].flag = true;
	if (text_after(word, "cgroup="))
		return (out->cgroup = text_after(word, "cgroup="));
	if (!(limit || rate) ||
	    number_parse(limit ? limit : rate, 0, INT64_MAX, &number, &(struct error){ 0 }) < 0)
		return false;
	if (limit)
		out->limit_s = (double)number / SECOND_MS;
	else
		out->known_bytes_per_second = (double)number * SECOND_MS / HOUR_MS;
	return true;
}

static bool parse_request(int argc, char **argv, struct session_request *out, bool *has_history)
{
	int64_t pid, duration_ms, budget_ppm;
	struct error ignored;
	if (argc < 6 || number_parse(argv[2], 0, INT_MAX, &pid, &ignored) < 0 ||
	    number_parse(argv[3], 0, INT64_MAX, &out->start_ticks, &ignored) < 0 ||
	    number_parse(argv[4], 0, INT_MAX, &duration_ms, &ignored) < 0 ||
	    number_parse(argv[5], 1, MILLION, &budget_ppm, &ignored) < 0)
		return false;
	for (int i = 6; i < argc; i++)
		if (!parse_option(argv[i], out, has_history))
			return false;
	out->probes = text_equal(argv[1], "probes");
	out->heap_profile = text_equal(argv[1], "heap");
	out->pid = (pid_t)pid;
	out->duration_s = (double)duration_ms / SECOND_MS;
	out->budget = (double)budget_ppm / MILLION;
	return (out->probes || out->heap_profile || text_equal(argv[1], "passive")) &&
	       out->duration_s + out->limit_s > 0;
}

/* It comes as a descriptor, on the socket that is the standard output. */
static void receive_history(struct buffer *text)
{
	SCOPED_FD fd = -1;
	char byte;
	if (fd_receive(STDOUT_FILENO, &byte, 1, 0, &fd) > 0 && fd >= 0 && lseek(fd, 0, SEEK_SET) == 0)
		file_read_all(fd, text, MAX_HISTORY_BYTES);
}

static json_t *answer(struct session *session)
{
	if (session->request.heap_profile) {
		SCOPED_RECORD struct heap_profile *profile = profile_make(session);
		return json_pack("{so}", "heap", json_of_record(profile));
	}
	SCOPED_RECORD struct diagnosis *diagnosis = report_diagnosis(session);
	SCOPED char *history = history_save(&session->evidence.history);
	return json_pack("{so sf ss*}", "diagnosis", json_of_record(diagnosis), "cpu_seconds",
	                 clock_seconds(CLOCK_PROCESS_CPUTIME_ID) + session->governor.imposed_s, "history",
	                 strlen(history) < MAX_HISTORY_BYTES ? history : NULL);
}

static json_t *failure(int code, const struct error *err)
{
	return json_pack("{so si}", "error", json_text(err->message), "errno", -code);
}

static int answer_for_kernel(const struct session_request *request)
{
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	struct error err;
	double cpu_s;
	int code = kernel_sample(request, &diagnosis, &cpu_s, &err);
	send_message(code < 0 ? failure(code, &err)
	                      : json_pack("{so sf}", "diagnosis", json_of_record(diagnosis), "cpu_seconds",
	                                  cpu_s));
	return code < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct session_request request = { .interrupted = &interrupted, .report_progress = send_progress };
	SCOPED_BUFFER history = { 0 };
	bool has_history = false;
	if (!parse_request(argc, argv, &request, &has_history)) {
		fputs("Usage: memfloor-sampler passive|probes|heap PID START_TICKS DURATION_MS BUDGET_PPM\n"
		      "       [limit=MS] [rate=BYTES_PER_HOUR] [known-leak] [history] [until-answer] "
		      "[all-sites] [staleness] "
		      "[strings] [force-gc] [cgroup=PATH]\n"
		      "PID 0 is the kernel. "
		      "memfloor and memfloord start this program. Use 'memfloor sample'.\n",
		      stderr);
		return EXIT_USAGE;
	}
	sigaction(SIGTERM, &(struct sigaction){ .sa_handler = note_interruption, .sa_flags = SA_RESTART },
	          NULL);
	srand48(clock_wall_ms());
	confine(fmax(request.duration_s, request.limit_s));
	if (!request.pid)
		return answer_for_kernel(&request);
	if (has_history)
		receive_history(&history);
	request.history = history.data;

	SCOPED struct session *session = xcalloc(1, sizeof *session);
	struct error err;
	int code = scheduler_open(session, &request, &err);
	if (code == 0)
		scheduler_run(session);
	if (code == 0 && request.heap_profile && session->ending == ENDING_TARGET_GONE)
		code = error_set(&err, -ESRCH, "process %d has exited", request.pid);
	json_t *message = code == 0 ? answer(session) : failure(code, &err);
	scheduler_close(session);
	send_message(message);
	return code == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
