#include "cli/sampler_run.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/units.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };

static void draw_progress(const struct helper_request *request, struct helper_progress progress,
                          bool finishing)
{
	int filled = (int)lround(progress.share * BAR_WIDTH);
	SCOPED char *target = request->pid ? xasprintf("%d", request->pid) : xstrdup("the kernel");
	fprintf(stderr, "\r\033[K%s %s [", request->heap_profile ? "Reading" : "Sampling", target);
	for (int i = 0; i < BAR_WIDTH; i++)
		fputc(i < filled ? '#' : '.', stderr);
	if (finishing)
		fputs("] finishing", stderr);
	else
		fprintf(stderr, "] %s left; Ctrl-C ends early",
		        duration_format(seconds_to_ms(ceil(progress.seconds_left))).text);
}

static int await_diagnosis(const struct helper_request *request, struct helper *helper, int signal_fd,
                           struct diagnosis **diagnosis, struct error *err)
{
	bool show_bar = isatty(STDERR_FILENO), finishing = false;
	int state = HELPER_RUNNING;
	while (state == HELPER_RUNNING) {
		struct pollfd watched[] = { { helper_fd(helper), POLLIN }, { signal_fd, POLLIN } };
		struct signalfd_siginfo received;
		poll(watched, ARRAY_SIZE(watched), -1);
		bool signalled = read(signal_fd, &received, sizeof received) > 0;
		state = signalled && finishing ? error_set(err, -EINTR, "interrupted")
		                               : helper_read(helper, diagnosis, err);
		if (signalled)
			helper_finish_early(helper);
		finishing |= signalled;
		if (show_bar)
			draw_progress(request, helper_progress(helper), finishing);
	}
	if (show_bar)
		fputs("\r\033[K", stderr);
	return state;
}

int sampler_run(const struct helper_request *request, struct helper **helper, struct diagnosis **diagnosis,
                struct error *err)
{
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	SCOPED_FD signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	int code = helper_start(request, helper, err);
	return code < 0 ? code : await_diagnosis(request, *helper, signal_fd, diagnosis, err);
}

int sampler_run_quietly(const struct helper_request *request, struct helper **helper,
                        struct diagnosis **diagnosis, struct error *err)
{
	int code = helper_start(request, helper, err);
	if (code < 0)
		return code;
	do {
		poll(&(struct pollfd){ helper_fd(*helper), POLLIN }, 1, -1);
		code = helper_read(*helper, diagnosis, err);
	} while (code == HELPER_RUNNING);
	return code;
}
