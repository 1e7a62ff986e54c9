#include "lib/helper/helper.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/helper/fd_passing.h"
#include "lib/helper/subprocess.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

enum {
	DEFAULT_GRACE_MS = 30000, /* reading the debug information of a large program takes seconds */
	MAX_ERRNO = 4095,
	OPERANDS = 6,
};

struct helper {
	struct subprocess *child;
	int64_t grace_ms;
	struct helper_progress progress;
	/* The answer is held until the helper has gone, and its probes with it. */
	struct diagnosis *diagnosis;
	struct heap_profile *profile;
	char *history;
	double cpu_s;
};

static struct subprocess *start_sampler(const struct helper_request *request, int64_t grace_ms)
{
	double budget = request->budget > 0 ? request->budget : HELPER_DEFAULT_BUDGET;
	char *chosen = secure_getenv("MEMFLOOR_SAMPLER");
	char *program = chosen && *chosen ? chosen : "memfloor-sampler";
	SCOPED char *target = xasprintf("%d", request->pid);
	SCOPED char *start_ticks = xasprintf("%" PRId64, request->start_ticks);
	SCOPED char *duration_ms = xasprintf("%" PRId64, request->duration_ms);
	SCOPED char *budget_ppm = xasprintf("%.0f", ceil(budget * 1e6));
	SCOPED char *limit = xasprintf("limit=%" PRId64, request->limit_ms);
	SCOPED char *rate = xasprintf("rate=%.0f", request->bytes_per_hour);
	SCOPED char *cgroup = request->cgroup ? xasprintf("cgroup=%s", request->cgroup) : NULL;
	char *mode = request->heap_profile ? "heap" : request->probes ? "probes" : "passive";
	char *options[] = {
		request->limit_ms ? limit : NULL,        request->bytes_per_hour > 0 ? rate : NULL,
		request->all_sites ? "all-sites" : NULL, request->is_known_leak ? "known-leak" : NULL,
		request->history ? "history" : NULL,     request->until_answer ? "until-answer" : NULL,
		request->staleness ? "staleness" : NULL, request->strings ? "strings" : NULL,
		request->force_gc ? "force-gc" : NULL,   cgroup
	};
	char *argv[OPERANDS + ARRAY_SIZE(options) + 1] = { program,     mode,        target,
		                                           start_ticks, duration_ms, budget_ppm };
	for (size_t i = 0, count = OPERANDS; i < ARRAY_SIZE(options); i++)
		if (options[i])
			argv[count++] = options[i];
	return subprocess_start(
		&(struct subprocess_options){ argv, MAX(request->duration_ms, request->limit_ms) + grace_ms,
	                                      .is_helper = true, .name = "the sampler" });
}

/* In a file in memory, so that neither side waits for the other. Without it, the sampler starts afresh. */
static void send_history(const struct subprocess *child, const char *history)
{
	SCOPED_FD fd = memfd_create("history", MFD_CLOEXEC);
	if (fd >= 0 && file_write_all(fd, history, strlen(history)) == 0)
		fd_send(child->socket_fd, fd);
	shutdown(child->socket_fd, SHUT_WR);
}

int helper_start(const struct helper_request *request, struct helper **out, struct error *err)
{
	struct helper *helper = xcalloc(1, sizeof *helper);
	helper->grace_ms = request->grace_ms > 0 ? request->grace_ms : DEFAULT_GRACE_MS;
	helper->grace_ms += request->force_gc ? 2 * HELPER_LONGEST_PAUSE_S * 1000 : 0;
	helper->child = start_sampler(request, helper->grace_ms);
	int code = helper->child->state;
	if (code < 0) {
		*err = helper->child->error;
		helper_free(helper);
		*out = NULL;
		return code;
	}
	if (request->history)
		send_history(helper->child, request->history);
	*out = helper;
	return 0;
}

int helper_fd(const struct helper *helper)
{
	return helper->child->poll_fd;
}

struct helper_progress helper_progress(const struct helper *helper)
{
	return helper->progress;
}

const struct heap_profile *helper_heap_profile(const struct helper *helper)
{
	return helper->profile;
}

const char *helper_history(const struct helper *helper)
{
	return helper->history;
}

double helper_cpu_s(const struct helper *helper)
{
	return helper->cpu_s;
}

static int take_message(struct helper *helper, size_t length, struct error *err)
{
	json_auto_t *message = json_loadb(helper->child->output.data, length, 0, NULL);
	json_t *progress = json_object_get(message, "progress");
	json_t *heap = json_object_get(message, "heap");
	json_t *answer = json_object_get(message, "diagnosis");
	const char *failure = json_string_value(json_object_get(message, "error"));
	if (json_is_number(progress)) {
		helper->progress.share = fmin(fmax(json_number_value(progress), 0), 1);
		helper->progress.seconds_left = json_number_value(json_object_get(message, "seconds_left"));
		return HELPER_RUNNING;
	}
	if (json_is_object(heap)) {
		record_replace(&helper->profile, RECORD_OF_JSON(heap_profile, heap));
		return HELPER_RUNNING;
	}
	if (json_is_array(json_object_get(answer, "findings"))) {
		record_replace(&helper->diagnosis, RECORD_OF_JSON(diagnosis, answer));
		helper->cpu_s = fmax(json_number_value(json_object_get(message, "cpu_seconds")), 0);
		text_replace(&helper->history, json_string_value(json_object_get(message, "history")));
		return HELPER_RUNNING;
	}
	if (!failure)
		return error_set(err, -EBADMSG, "the sampler's answer makes no sense");
	json_int_t number = json_integer_value(json_object_get(message, "errno"));
	return error_set(err, number > 0 && number <= MAX_ERRNO ? -(int)number : -EIO, "%s", failure);
}

static int take_lines(struct helper *helper, struct error *err)
{
	struct buffer *pending = &helper->child->output;
	const char *end;
	while ((end = memchr(pending->data, '\n', pending->length))) {
		size_t length = (size_t)(end - pending->data) + 1;
		int state = take_message(helper, length, err);
		if (state != HELPER_RUNNING)
			return state;
		pending->length -= length;
		memmove(pending->data, end + 1, pending->length);
	}
	return HELPER_RUNNING;
}

static int explain_end(const struct subprocess *child, struct error *err)
{
	if (child->state == SUBPROCESS_EXITED)
		return error_set(err, -ECHILD, "the sampler exited with status %d and no answer",
		                 child->exit_status);
	if (child->state == -ETIMEDOUT)
		return error_set(err, -ETIMEDOUT, "the sampler did not answer in time and was killed");
	*err = child->error;
	return child->state;
}

int helper_read(struct helper *helper, struct diagnosis **diagnosis, struct error *err)
{
	bool has_ended = subprocess_check(helper->child) != SUBPROCESS_RUNNING;
	int state = take_lines(helper, err);
	if (state == HELPER_RUNNING && has_ended)
		state = explain_end(helper->child, err);
	*diagnosis = NULL;
	if (state == HELPER_RUNNING)
		return state;
	/* An answer stands, however the helper ended afterwards. */
	*diagnosis = record_retain(helper->diagnosis);
	return helper->diagnosis || helper->profile ? HELPER_DONE : state;
}

void helper_finish_early(struct helper *helper)
{
	subprocess_terminate(helper->child, helper->grace_ms);
}

void helper_free(struct helper *helper)
{
	if (!helper)
		return;
	subprocess_free(helper->child);
	record_release(helper->diagnosis);
	record_release(helper->profile);
	free(helper->history);
	free(helper);
}
