#include "cli/watch_run.h"

#include "detectors/options.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SHORTEST_INTERVAL_MS 20
#define LONGEST_INTERVAL_MS (10 * SECOND_MS)
#define GRACE_MS (10 * SECOND_MS)
#define KILL_TIMEOUT_MS (5 * SECOND_MS)

/* A run is this many times the detector's min_duration. */
enum { MIN_DURATIONS_PER_RUN = 3 };
/* A run has this many samples in its latest part. */
enum { INTERVALS_PER_RUN = 500 };
/* Sampling takes at most one part in this many of a core. */
enum { CPU_PARTS = 20 };

/* Unlike a subprocess, the user's command keeps the terminal, the descriptors and the process group, has no
 * deadline, and is followed to its last descendant. */
struct foreground_job {
	struct watched_run *run;
	struct tree *tree;
	sigset_t signals;
	int64_t start_ms;
	pid_t command; /* 0 once it has been reaped */
	bool has_children;
	struct {
		pid_t *items;
		size_t count, capacity;
	} asked_to_end;
};

int64_t run_fitting_duration_ms(int64_t span_ms, int64_t most_ms)
{
	return MIN(MAX(span_ms, SHORTEST_RUN_MS) / MIN_DURATIONS_PER_RUN, most_ms);
}

int64_t run_min_duration_ms(const struct watched_run *run)
{
	return run->min_duration_ms ? run->min_duration_ms
	                            : run_fitting_duration_ms(run->observed_ms, DEFAULT_MIN_DURATION_MS);
}

bool run_failed(const struct watched_run *run)
{
	return !run->stopped && run->wait_status != 0;
}

static int64_t elapsed_ms(const struct foreground_job *job)
{
	return clock_awake_ms() - job->start_ms;
}

/* Blocks the signals that are passed on, so that they arrive only in await_signal(). */
static int start(struct foreground_job *job, struct error *err)
{
	static const int handled[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	char **command = job->run->command;
	sigset_t original;
	sigemptyset(&job->signals);
	for (size_t i = 0; i < ARRAY_SIZE(handled); i++)
		sigaddset(&job->signals, handled[i]);
	sigprocmask(SIG_BLOCK, &job->signals, &original);
	signal(SIGCHLD, SIG_DFL);
	/* Orphans become our children, and so stay in the tree. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return error_system(err, -errno, "adopting orphans");

	posix_spawnattr_t attributes;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &original);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	if (job->run->output_to_stderr)
		posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
	int code = -posix_spawnp(&job->command, command[0], &actions, &attributes, command, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	job->start_ms = clock_awake_ms();
	job->has_children = true;
	return code < 0 ? error_system(err, code, "running %s", command[0]) : 0;
}

static void reap(struct foreground_job *job)
{
	int status;
	pid_t pid;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		if (pid == job->command) {
			job->run->wait_status = status;
			job->command = 0;
		}
	job->has_children = pid == 0;
}

/* Waits for at most `ms`. Passes a signal on, and gives whether it asks to end the run. */
static bool await_signal(struct foreground_job *job, int64_t ms)
{
	struct timespec timeout = timespec_of_ms(ms);
	siginfo_t info;
	int number = sigtimedwait(&job->signals, &info, &timeout);
	if (number == SIGCHLD)
		reap(job);
	if (number < 0 || number == SIGCHLD)
		return false;
	/* The terminal sends Ctrl-C to the whole process group, so the command has it already. */
	bool from_keyboard = info.si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT);
	if (job->command && !(from_keyboard && getpgid(job->command) == getpgrp()))
		kill(job->command, number);
	return number == SIGINT || number == SIGTERM || (!job->command && number == SIGHUP);
}

/* Gives the time of the next sample. */
static int64_t take_sample(struct foreground_job *job)
{
	struct watched_run *run = job->run;
	double before_s = clock_thread_cpu_s();
	run->observed_ms = elapsed_ms(job);
	tree_sample(job->tree, run->observed_ms, run_min_duration_ms(run));
	int64_t affordable_ms = (int64_t)((clock_thread_cpu_s() - before_s) * CPU_PARTS * SECOND_MS);
	int64_t fitting_ms =
		MIN(run->observed_ms, run_min_duration_ms(run) * MIN_DURATIONS_PER_RUN) / INTERVALS_PER_RUN;
	int64_t next_ms = run->observed_ms +
	                  MIN(MAX(MAX(fitting_ms, affordable_ms), SHORTEST_INTERVAL_MS), LONGEST_INTERVAL_MS);
	return run->duration_ms ? MIN(next_ms, run->duration_ms) : next_ms;
}

/* A command that succeeds at once and leaves processes behind has started a daemon. */
static bool follows_orphans(const struct foreground_job *job)
{
	const struct watched_run *run = job->run;
	if (!job->has_children || run->wait_status != 0)
		return false;
	if (!run->duration_ms && run->observed_ms < SHORTEST_RUN_MS)
		log_info("the command has ended; watching the processes that it left until they end or "
		         "Ctrl-C");
	return run->duration_ms || run->observed_ms < SHORTEST_RUN_MS;
}

enum run_end { ENDED_BY_ITSELF, ENDED_BY_DURATION, ENDED_BY_SIGNAL };

static enum run_end observe(struct foreground_job *job)
{
	const struct watched_run *run = job->run;
	for (int64_t next_ms = 0; job->has_children;) {
		if (elapsed_ms(job) >= next_ms)
			next_ms = take_sample(job);
		if (run->duration_ms && run->observed_ms >= run->duration_ms)
			return ENDED_BY_DURATION;
		bool was_running = job->command;
		int64_t wait_ms = next_ms - elapsed_ms(job);
		if (await_signal(job, MAX(wait_ms, 0)))
			return ENDED_BY_SIGNAL;
		if (was_running && !job->command && !follows_orphans(job))
			break;
	}
	return ENDED_BY_ITSELF;
}

static bool was_asked_to_end(const struct foreground_job *job, pid_t pid)
{
	for (size_t i = 0; i < job->asked_to_end.count; i++)
		if (job->asked_to_end.items[i] == pid)
			return true;
	return false;
}

/* Signals only our own children, whose PIDs cannot be reused before we reap them. A master thus gets to stop
 * its workers in order, and those that it leaves become our children in turn. */
static void signal_children(struct foreground_job *job, int number)
{
	const struct process_list *processes = tree_list(job->tree, elapsed_ms(job));
	for (size_t i = 0; i < processes->count; i++) {
		pid_t pid = processes->items[i]->pid;
		siginfo_t info;
		bool is_child = waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
		if (!is_child || (number == SIGTERM && was_asked_to_end(job, pid)))
			continue;
		kill(pid, number);
		if (number == SIGTERM)
			*ARRAY_PUSH(&job->asked_to_end) = pid;
	}
}

/* A second Ctrl-C cuts the grace short. */
static void end_tree(struct foreground_job *job)
{
	int64_t kill_ms = elapsed_ms(job) + GRACE_MS;
	while (job->has_children && elapsed_ms(job) < kill_ms + KILL_TIMEOUT_MS) {
		signal_children(job, elapsed_ms(job) < kill_ms ? SIGTERM : SIGKILL);
		if (await_signal(job, 100))
			kill_ms = MIN(kill_ms, elapsed_ms(job));
	}
}

int run_observe(struct watched_run *run, struct tree *tree, struct error *err)
{
	struct foreground_job job = { run, tree };
	int code = start(&job, err);
	if (code < 0)
		return code;
	enum run_end ending = observe(&job);
	run->stopped = ending != ENDED_BY_ITSELF && job.command;
	if (ending == ENDED_BY_SIGNAL)
		*ARRAY_PUSH(&job.asked_to_end) = job.command;
	if (ending != ENDED_BY_ITSELF)
		end_tree(&job);
	run->left_behind = job.has_children;
	free(job.asked_to_end.items);
	return 0;
}
