/* Who the OOM killer ended, and at which limit. It runs after the processes are read: the kernel logs a kill
 * before its victim can go, so the victim is still among them, or among those that left in this sample. */
#include "collectors/cgroup/cgroup_memory.h"
#include "collectors/collector.h"
#include "collectors/oom/oom_counters.h"
#include "collectors/oom/oom_log.h"
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* A report has a line for every process. */
enum { MAX_RECORDS_PER_SAMPLE = 50000, MAX_KILLS_PER_SAMPLE = 1000, LONGEST_RECORD = 8192 };

struct oom_reader {
	int log_fd;
	struct error why_no_log;
	struct oom_log log;
	struct oom_counters counters;
};

static int oom_open(const struct host *host, void **state, struct error *err)
{
	struct oom_reader *reader = *state = xcalloc(1, sizeof *reader);
	reader->counters = OOM_COUNTERS_UNREAD;
	reader->log_fd = -1;
	if (!host->has_initial_pids)
		error_set(&reader->why_no_log, 0, "the kernel's log has the PIDs of another namespace");
	else if ((reader->log_fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC)) < 0)
		error_system(&reader->why_no_log, -errno, "opening /dev/kmsg");
	else
		lseek(reader->log_fd, 0, SEEK_END);
	return 0;
}

static void add_kill(const struct host *host, struct sample *sample, struct oom_kill kill)
{
	kill.process = sample_find_departed(sample, kill.pid);
	if (!kill.process)
		kill.process = sample_find_process(sample, kill.pid);
	/* The first victim of a group is reported twice. */
	bool is_new = kill.process ? !kill.process->was_oom_killed : !host->config->only_under_pid;
	if (kill.process)
		kill.process->was_oom_killed = true;
	if (is_new && sample->oom_kills.count < MAX_KILLS_PER_SAMPLE)
		*ARRAY_PUSH(&sample->oom_kills) = kill;
	else
		oom_kill_free(&kill);
}

/* The counters were read before the processes, so they may lack the kill of one that has left. */
static void update_counters(const struct host *host, struct sample *sample)
{
	int64_t *known = &sample->host[HOST_oom_kills], kills = UNKNOWN;
	if (!sample->departed_processes.count || *known == UNKNOWN)
		return;
	keyed_read(host->proc_fd, "vmstat", (const struct key[]){ { "oom_kill", 0 }, { NULL, 0 } }, &kills);
	if (kills <= *known)
		return;
	*known = kills;
	for (size_t i = 0; i < sample->cgroups.count; i++)
		if (sample->cgroups.items[i]->value[CGROUP_oom_kills] != UNKNOWN)
			cgroup_memory_read_kills(host, sample->cgroups.items[i]);
}

static int oom_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct oom_reader *reader = state;
	if (reader->log_fd < 0) {
		update_counters(host, sample);
		oom_counters_infer(&reader->counters, sample);
		return error_set(err, COLLECTOR_PARTIAL, "%s, so victims are inferred from the kill counters",
		                 reader->why_no_log.message);
	}
	for (int i = 0; i < MAX_RECORDS_PER_SAMPLE; i++) {
		char record[LONGEST_RECORD];
		ssize_t length = read(reader->log_fd, record, sizeof record - 1);
		/* EPIPE: the oldest records were overwritten, and the next read has the rest. */
		if (length < 0 && errno == EPIPE)
			continue;
		if (length <= 0)
			break;
		record[length] = '\0';
		struct oom_kill kill;
		if (oom_log_take(&reader->log, record, &kill))
			add_kill(host, sample, kill);
	}
	return 0;
}

static void oom_close(void *state)
{
	struct oom_reader *reader = state;
	fd_release(&reader->log_fd);
	oom_log_free(&reader->log);
	free(reader);
}

const struct collector oom_collector = {
	.name = "oom",
	.remedy = "Run as root (CAP_SYSLOG), in the host's PID namespace and with its /dev/kmsg.",
	.is_only_context = true,
	.open = oom_open,
	.read = oom_read,
	.close = oom_close,
};
