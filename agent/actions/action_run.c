#include "agent/actions/action_run.h"

#include "agent/alerts/delivery.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/helper/subprocess.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

const char *const action_result_names[ACTION_RESULT_COUNT] = { "done", "dry_run", "refused", "failed" };

/* The pidfd is opened first. If the start time still matches after that, the PID has not been reused. */
int signal_process(int proc_fd, pid_t pid, int64_t start_ticks, int number, struct error *err)
{
	SCOPED_FD pid_fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (pid_fd < 0)
		return error_system(err, -errno, "opening a pidfd");
	struct proc_stat stat;
	if (proc_stat_read(proc_fd, pid, &stat) < 0 || stat.start_ticks != start_ticks)
		return error_set(err, -ESRCH, "the process has ended");
	if (syscall(SYS_pidfd_send_signal, pid_fd, number, NULL, 0) < 0)
		return error_system(err, -errno, "sending the signal");
	return 0;
}

/* The subject's own cgroup, never the ancestor that it may be charged to, which holds other services. */
static const char *cgroup_of(const struct watch *watch)
{
	return watch_subject(watch).cgroup;
}

static char *title_of(const struct action *action, const struct watch *watch)
{
	if (action_kind(action) == ACTION_COMMAND)
		return xasprintf("run %s", action->command.items[0]);
	if (action_kind(action) == ACTION_CAP)
		return xasprintf("cap cgroup %s", cgroup_of(watch) ? cgroup_of(watch) : "(none)");
	return watch->process
	               ? xasprintf("send SIG%s to PID %d", signal_name(action->signal), watch->process->pid)
	               : xasprintf("send SIG%s", signal_name(action->signal));
}

/* memfloor-cap makes the checks that read files, which can block. */
static const char *reason_to_refuse(const struct action *action, const struct tracked_incident *incident,
                                    const struct host *host)
{
	const struct process *process = incident->watch->process;
	enum action_kind kind = action_kind(action);
	if (process && process->pid == 1)
		return "PID 1 is never acted on";
	if (process && host->has_own_pids && process->pid == getpid())
		return "the agent is never acted on";
	if (kind != ACTION_COMMAND && !host->has_own_pids)
		return "the agent is not in the PID namespace of host.proc_root";
	if (kind == ACTION_SIGNAL && !process)
		return "the incident has no process";
	if (kind == ACTION_CAP && !cgroup_of(incident->watch))
		return "the incident has no cgroup";
	if (kind == ACTION_CAP && !signal_is_bytes(incident->signal))
		return "what leaks is not memory";
	return NULL;
}

/* Writing a lower limit blocks while the kernel reclaims memory, so a helper does it. */
static struct subprocess *start_cap(const struct action *action, const struct watch *watch)
{
	SCOPED char *bytes = xasprintf("%s%" PRId64, action->cap.is_relative ? "+" : "", action->cap.bytes);
	SCOPED char *member = xasprintf("%d", watch->process ? watch->process->pid : 0);
	char *argv[] = { "memfloor-cap",
		         action->is_dry_run ? "try" : "set",
		         (char *)cgroup_of(watch),
		         bytes,
		         member,
		         NULL };
	return subprocess_start(
		&(struct subprocess_options){ argv, action->timeout_ms, .is_helper = true, .input = "" });
}

void action_run_start(struct action_run *run, const struct action *action, struct tracked_incident *incident,
                      const struct tracker *tracker)
{
	const struct watch *watch = incident->watch;
	incident->holds++;
	*run = (struct action_run){ incident, .title = title_of(action, watch),
		                    .result = action->is_dry_run ? ACTION_DRY_RUN : ACTION_DONE };
	const char *refusal = reason_to_refuse(action, incident, tracker->host);
	if (refusal) {
		run->result = error_set(&run->outcome, ACTION_REFUSED, "%s", refusal);
	} else if (action_kind(action) == ACTION_CAP) {
		run->child = start_cap(action, watch);
	} else if (action_kind(action) == ACTION_SIGNAL) {
		if (signal_process(tracker->host->proc_fd, watch->process->pid, watch->process->start_ticks,
		                   action->is_dry_run ? 0 : action->signal, &run->outcome) < 0)
			run->result = ACTION_FAILED;
	} else if (!action->is_dry_run) {
		SCOPED_RECORD struct message *message = message_new(
			incident->record, ALERT_ACTION, incident->record->severity, tracker->sample->time_ms);
		run->child = message_run_command(message, &action->command, action->timeout_ms);
	}
}

bool action_run_check(struct action_run *run)
{
	int code = subprocess_collect(&run->child, &run->outcome);
	if (code < 0)
		run->result = code == -ECANCELED ? ACTION_REFUSED : ACTION_FAILED;
	return !run->child;
}

void action_run_free(struct action_run *run)
{
	subprocess_free(run->child);
	free(run->title);
	run->incident->holds--;
}
