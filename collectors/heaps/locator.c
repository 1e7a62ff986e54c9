#include "collectors/heaps/locator.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/helper/subprocess.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <string.h>

enum { MAX_REQUESTS = 512, TIMEOUT_MS = 30000 };
/* Each recent request raises the age that a process needs for the next. So a host that keeps starting short
 * jobs soon spends nothing on them, while its long-running services are still located. */
enum { AGE_MS_PER_REQUEST = 250 };
/* The time constant with which requests stop counting as recent. */
#define DECAY_MS (10 * MINUTE_MS)

bool locator_ask(struct locator *locator, const struct process *process, int64_t clock_ms)
{
	if (locator->helper || locator->requests.count == MAX_REQUESTS ||
	    (double)(clock_ms - process->born_clock_ms) < locator->recent_requests * AGE_MS_PER_REQUEST)
		return false;
	*ARRAY_PUSH(&locator->requests) =
		(struct locator_request){ process->subject.id, process->start_ticks, process->pid };
	return true;
}

void locator_run(struct locator *locator, int64_t clock_ms)
{
	size_t count = locator->requests.count;
	locator->recent_requests *= exp(-fmax((double)(clock_ms - locator->clock_ms), 0) / DECAY_MS);
	locator->clock_ms = clock_ms;
	if (locator->helper || !count)
		return;
	SCOPED char **argv = xcalloc(2 * count + 2, sizeof *argv);
	argv[0] = xstrdup("memfloor-gauges");
	for (size_t i = 0; i < count; i++) {
		argv[2 * i + 1] = xasprintf("%d", locator->requests.items[i].pid);
		argv[2 * i + 2] = xasprintf("%" PRId64, locator->requests.items[i].start_ticks);
	}
	locator->helper =
		subprocess_start(&(struct subprocess_options){ argv, TIMEOUT_MS, .is_helper = true });
	locator->recent_requests += (double)count;
	for (size_t i = 0; argv[i]; i++)
		free(argv[i]);
}

static void read_all_output(struct subprocess *helper)
{
	size_t length;
	do {
		length = helper->output.length;
		subprocess_check(helper);
	} while (helper->output.length != length);
}

void locator_wait(struct locator *locator)
{
	while (locator->helper && subprocess_check(locator->helper) == SUBPROCESS_RUNNING)
		poll(&(struct pollfd){ locator->helper->poll_fd, POLLIN }, 1, -1);
}

static void end_run(struct locator *locator)
{
	subprocess_free(locator->helper);
	locator->helper = NULL;
	locator->requests.count = locator->answered = 0;
}

/* False if the answer has not come yet. When a run fails, the first unanswered process is blamed (-ECHILD),
 * and those after it may be asked for again (-EAGAIN). */
static bool next_answer(struct locator *locator, struct gauge_answer *answer)
{
	const struct subprocess *helper = locator->helper;
	const struct locator_request *request = &locator->requests.items[locator->answered];
	size_t written = helper->output.length / sizeof *answer;
	if (locator->answered < written) {
		memcpy(answer, helper->output.data + locator->answered * sizeof *answer, sizeof *answer);
		/* A hostile process may have compromised the helper. */
		if (answer->version != GAUGE_ANSWER_VERSION || answer->pid != request->pid ||
		    !gauge_map_is_valid(&answer->map))
			*answer = (struct gauge_answer){ .code = -EBADMSG };
		return true;
	}
	if (helper->state == SUBPROCESS_RUNNING)
		return false;
	*answer = (struct gauge_answer){ .code = locator->answered == written ? -ECHILD : -EAGAIN };
	if (answer->code == -ECHILD)
		log_warning("the heap of PID %d could not be located: %s", request->pid,
		            helper->state < 0 ? helper->error.message : "memfloor-gauges gave no answer");
	return true;
}

struct process *locator_take(struct locator *locator, const struct sample *sample,
                             struct gauge_answer *answer)
{
	if (!locator->helper)
		return NULL;
	read_all_output(locator->helper);
	while (locator->answered < locator->requests.count && next_answer(locator, answer)) {
		const struct locator_request *request = &locator->requests.items[locator->answered++];
		struct process *process = sample_find_process(sample, request->pid);
		if (process && process->subject.id == request->process_id)
			return process;
	}
	if (locator->helper->state != SUBPROCESS_RUNNING)
		end_run(locator);
	return NULL;
}

bool locator_rules_out(const struct locator *locator, const struct process *process)
{
	const char *build = process->identity->build_id;
	for (size_t i = 0; build && i < LOCATOR_BUILDS && locator->plain_builds[i]; i++)
		if (text_equal(locator->plain_builds[i], build))
			return true;
	return false;
}

void locator_rule_out(struct locator *locator, const struct process *process)
{
	if (process->identity && process->identity->build_id && !locator_rules_out(locator, process))
		text_replace(&locator->plain_builds[locator->next_build++ % LOCATOR_BUILDS],
		             process->identity->build_id);
}

void locator_free(struct locator *locator)
{
	end_run(locator);
	free(locator->requests.items);
	for (size_t i = 0; i < LOCATOR_BUILDS; i++)
		free(locator->plain_builds[i]);
}
