#include "lib/helper/errand.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/units.h"
#include "lib/helper/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child's own alarm only matters once the caller has been killed. */
enum { ALARM_MARGIN_S = 5 };

struct errand {
	char *program;
	pid_t pid; /* a negative errno if it did not start, and 0 once it is reaped */
	int output_fd;
	int64_t began_ms, timeout_ms;
};

static size_t count_words(char *const *words)
{
	size_t count = 0;
	while (words && words[count])
		count++;
	return count;
}

/* The words are not copied. */
static char **joined(char *const *first, char *const *second)
{
	size_t first_count = count_words(first), count = first_count + count_words(second);
	char **words = xcalloc(count + 1, sizeof *words);
	for (size_t i = 0; i < count; i++)
		words[i] = i < first_count ? first[i] : second[i - first_count];
	return words;
}

/* Files in memory: unlike a pipe, neither side ever waits for the other. */
static pid_t start(struct errand *errand, const struct errand_request *request)
{
	SCOPED_FD input_fd = memfd_create("input", MFD_CLOEXEC);
	if (input_fd < 0)
		return -errno;
	errand->output_fd = request->is_helper ? memfd_create("output", MFD_CLOEXEC)
	                                       : open("/dev/null", O_RDWR | O_CLOEXEC);
	int code = errand->output_fd < 0 ? -errno
	                                 : file_write_all(input_fd, request->input, strlen(request->input));
	if (code < 0)
		return code;
	lseek(input_fd, 0, SEEK_SET);
	SCOPED char **argv = joined((char *[]){ errand->program, NULL }, request->argv + 1);
	SCOPED char **environment = joined(request->variables, environ);
	unsigned lifetime_s = (unsigned)(request->timeout_ms / SECOND_MS) + ALARM_MARGIN_S;
	return child_start(
		&(struct child_request){ argv, environment, input_fd, errand->output_fd, lifetime_s });
}

struct errand *errand_start(const struct errand_request *request)
{
	struct errand *errand = xcalloc(1, sizeof *errand);
	*errand = (struct errand){
		.program = request->is_helper ? helper_program_path(request->argv[0])
		                              : xstrdup(request->argv[0]),
		.output_fd = -1,
		.began_ms = clock_awake_ms(),
		.timeout_ms = request->timeout_ms,
	};
	errand->pid = start(errand, request);
	return errand;
}

static int explain(const struct errand *errand, int status, struct error *outcome)
{
	if (WIFSIGNALED(status))
		return error_set(outcome, -ECHILD, "%s was killed by signal %d", errand->program,
		                 WTERMSIG(status));
	int code = WEXITSTATUS(status) == EXIT_SUCCESS ? ERRAND_DONE : -ECHILD;
	char said[sizeof outcome->message] = { 0 };
	if (pread(errand->output_fd, said, sizeof said - 1, 0) > 0)
		return error_set(outcome, WEXITSTATUS(status) == ERRAND_EXIT_DECLINED ? -ECANCELED : code,
		                 "%.*s", (int)strcspn(said, "\n"), said);
	return error_set(outcome, code, "%s exited with status %d%s", errand->program, WEXITSTATUS(status),
	                 WEXITSTATUS(status) == CHILD_NOT_FOUND        ? " (not found)"
	                 : WEXITSTATUS(status) == CHILD_NOT_EXECUTABLE ? " (not executable)"
	                                                               : "");
}

static int check(struct errand *errand, struct error *outcome)
{
	if (errand->pid < 0)
		return error_system(outcome, errand->pid, "starting %s", errand->program);
	int status;
	pid_t ended = waitpid(errand->pid, &status, WNOHANG);
	if (ended == 0 && clock_awake_ms() - errand->began_ms < errand->timeout_ms)
		return ERRAND_RUNNING;
	if (ended == 0)
		return error_set(outcome, -ETIMEDOUT, "it timed out after %s",
		                 duration_format(errand->timeout_ms).text);
	errand->pid = 0;
	return ended < 0 ? error_system(outcome, -errno, "waiting for %s", errand->program)
	                 : explain(errand, status, outcome);
}

int errand_collect(struct errand **errand, struct error *outcome)
{
	int code = *errand ? check(*errand, outcome) : ERRAND_RUNNING;
	if (code != ERRAND_RUNNING) {
		errand_free(*errand);
		*errand = NULL;
	}
	return code;
}

void errand_free(struct errand *errand)
{
	if (!errand)
		return;
	if (errand->pid > 0)
		child_kill(errand->pid);
	fd_release(&errand->output_fd);
	free(errand->program);
	free(errand);
}
