/* Names each process's user, cgroup, container, program and service. Those files can block for as long as the
 * process is stuck, so a worker reads them and the answer lands in a later sample. */
#include "collectors/collector.h"
#include "collectors/naming/build_id.h"
#include "collectors/naming/container_files.h"
#include "collectors/naming/naming.h"
#include "collectors/naming/program.h"
#include "collectors/naming/users.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/text.h"
#include "lib/base/worker.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
	STUCK_MS = 1000,
	ARGUMENTS_READ = 128 * 1024, /* class paths are long */
	ARGUMENTS_RECORDED = 1024,
};

/* A process can be moved to another cgroup at any time. */
#define REFRESH_MS (5 * MINUTE_MS)
/* After this, a process goes by its short name. */
#define ANSWER_DEADLINE_MS (3 * SECOND_MS)

struct identifier {
	struct worker *worker;
	bool has_asked;
	bool sees_relative_cgroups;
};

struct lookup {
	struct job job;
	char *proc_root, *root;
	char name[PROCESS_NAME_SIZE];
	int64_t process_id;
	pid_t pid, thread;
	uid_t uid;
	bool records_arguments, knows_program, reads_build_id;
	bool lacks_container_name;
	uint64_t command_hash, role_hash;
	uint32_t netns;
	struct identity *found; /* NULL if the process has gone */
};

static char *joined_arguments(const struct buffer *arguments)
{
	size_t length = MIN(arguments->length, (size_t)ARGUMENTS_RECORDED);
	while (length && !arguments->data[length - 1])
		length--;
	char *text = xmemdup(arguments->data, length + 1);
	for (size_t i = 0; i < length; i++)
		if (!text[i])
			text[i] = ' ';
	text[length] = '\0';
	return text;
}

/* Completes the identity with what its container says, and makes it the answer. */
static void answer(struct lookup *lookup, struct identity identity)
{
	struct container_place place;
	if (!container_locate(identity.cgroup, &place)) {
		lookup->found = identity_share(&identity);
		return;
	}
	SCOPED_CONTAINER_NAMES names = container_names_find(lookup->root, &place);
	SCOPED char *service = container_service(&place, names.container, names.pod, names.space);
	/* An interpreter stays the same from one release of a program to the next. */
	SCOPED char *revision =
		identity.runtime != RUNTIME_NATIVE ? container_revision(names.container, names.pod) : NULL;
	place.id[CONTAINER_SHORT_ID_DIGITS] = '\0';
	identity.container = names.container ? names.container : place.id;
	identity.pod = names.pod;
	identity.namespace = names.space;
	identity.service = service ? service : identity.service;
	identity.build_id = revision ? revision : identity.build_id;
	lookup->lacks_container_name = !names.container;
	lookup->found = identity_share(&identity);
}

static void look_up(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	SCOPED char *path =
		xasprintf("%s/%s", lookup->proc_root, proc_path(lookup->pid, lookup->thread, "").text);
	SCOPED_FD dir_fd = directory_open(AT_FDCWD, path);
	if (dir_fd < 0)
		return;
	char executable[PATH_MAX];
	file_read_link(dir_fd, "exe", executable, sizeof executable);
	if (text_ends_with(executable, " (deleted)"))
		*strrchr(executable, ' ') = '\0';
	struct stat netns;
	lookup->netns = fstatat(dir_fd, "ns/net", &netns, 0) == 0 ? (uint32_t)netns.st_ino : 0;
	SCOPED_BUFFER cgroups = { 0 };
	SCOPED_BUFFER arguments = { 0 };
	file_read(dir_fd, "cgroup", &cgroups, ARGUMENTS_READ);
	file_read(dir_fd, "cmdline", &arguments, ARGUMENTS_READ);

	SCOPED char *user = user_name(lookup->root, lookup->uid);
	SCOPED char *build_id = lookup->reads_build_id ? build_id_of_process(dir_fd) : NULL;
	SCOPED char *cgroup = naming_memory_cgroup(cgroups.data);
	SCOPED char *unit = naming_unit(cgroups.data);
	SCOPED char *recorded = lookup->records_arguments ? joined_arguments(&arguments) : NULL;
	struct identity identity = {
		.user = user,
		.cgroup = cgroup,
		.unit = unit,
		.service = unit,
		.build_id = build_id,
		.arguments = recorded,
		.executable = *executable ? executable : NULL,
	};
	struct invocation invocation = {
		.executable = identity.executable,
		.short_name = lookup->name,
		.arguments = arguments.data,
		/* A refresh keeps the program that is known, and so need not look for its script. */
		.length = lookup->knows_program ? 0 : arguments.length,
		.process_fd = dir_fd,
		.host_root = lookup->root,
	};
	SCOPED char *program = program_name(&invocation, &identity);
	identity.program = program;
	lookup->command_hash = hash_bytes(HASH_START, arguments.data, arguments.length);
	lookup->role_hash = hash_without_numbers(HASH_START, arguments.data, arguments.length);
	answer(lookup, identity);
}

static void lookup_release(struct job *job)
{
	struct lookup *lookup = (struct lookup *)job;
	free(lookup->proc_root);
	free(lookup->root);
	identity_release(lookup->found);
	free(lookup);
}

/* The first answer stands for the program: a process may later overwrite its arguments with a title. */
static bool knows_program(const struct process *process)
{
	return process->identity && process->identity->executable;
}

static void ask(struct worker *worker, const struct host *host, const struct process *process)
{
	struct lookup *lookup = xcalloc(1, sizeof *lookup);
	*lookup = (struct lookup){
		.job = { .run = look_up, .release = lookup_release },
		.proc_root = xstrdup(host->config->proc_root),
		.root = xstrdup(host->config->root),
		.process_id = process->subject.id,
		.pid = process->pid,
		.thread = process->live_thread,
		.uid = process->uid,
		.records_arguments = host->config->record_arguments,
		.knows_program = knows_program(process),
		/* `memfloor watch` judges its own descendants, and the helper would be one. */
		.reads_build_id = host->config->only_under_pid != getpid(),
	};
	memcpy(lookup->name, process->name, sizeof lookup->name);
	worker_submit(worker, &lookup->job);
}

static void stop_helper(struct job *job)
{
	build_id_stop_helper();
}

/* Stops the build-id helper once the worker has done this sample's lookups. */
static void end_batch(struct worker *worker)
{
	struct lookup *lookup = xcalloc(1, sizeof *lookup);
	lookup->job = (struct job){ .run = stop_helper, .release = lookup_release };
	worker_submit(worker, &lookup->job);
}

static void adopt(struct process *process, struct identity found)
{
	const struct identity *known = process->identity;
	if (knows_program(process)) {
		found.executable = known->executable;
		found.program = known->program;
		found.runtime = known->runtime;
		found.build_id = found.build_id ? found.build_id : known->build_id;
		found.heap_limit_bytes = known->heap_limit_bytes;
	}
	SCOPED char *fallback = found.service ? NULL : xasprintf("%s@%s", found.program, found.user);
	found.service = found.service ? found.service : fallback;
	if (identity_equal(known, &found))
		return;
	struct identity *shared = identity_share(&found);
	identity_release(process->identity);
	process->identity = shared;
	process->subject.relabelled = true;
}

static void adopt_short_name(struct process *process)
{
	SCOPED char *user = xasprintf("%u", process->uid);
	SCOPED char *program = program_of_short_name(process->name);
	adopt(process, (struct identity){ .program = program, .user = user });
}

static int64_t refresh_after_ms(const struct lookup *lookup, const struct process *process, int64_t clock_ms)
{
	int64_t usual_ms = REFRESH_MS + process->pid * SECOND_MS % MINUTE_MS;
	/* A new container gets its name a moment later, or never: the wait doubles with its age. */
	return lookup->lacks_container_name ? MIN(usual_ms, MAX(clock_ms - process->born_clock_ms, SECOND_MS))
	                                    : usual_ms;
}

static void take_answers(struct identifier *identifier, struct sample *sample)
{
	for (struct job *job; (job = worker_take(identifier->worker)); job->release(job)) {
		const struct lookup *lookup = (struct lookup *)job;
		struct process *process = sample_find_process(sample, lookup->pid);
		if (!process || process->subject.id != lookup->process_id)
			continue;
		if (lookup->found) {
			const char *cgroup = lookup->found->cgroup;
			identifier->sees_relative_cgroups |= cgroup && text_after(cgroup, "/../");
			if (!knows_program(process)) {
				process->command_hash = lookup->command_hash;
				process->role_hash = lookup->role_hash;
			}
			process->netns = lookup->netns;
			adopt(process, identity_draft(lookup->found));
		}
		process->awaits_identity = false;
		process->identify_clock_ms =
			sample->clock_ms + refresh_after_ms(lookup, process, sample->clock_ms);
	}
}

static int identity_read(const struct host *host, void *state, struct sample *sample, struct error *err)
{
	struct identifier *identifier = state;
	/* Before the answers, so that none can arrive in between and be taken for blocked. */
	bool is_catching_up = worker_is_catching_up(identifier->worker);
	take_answers(identifier, sample);
	const struct process *stuck = NULL;
	bool has_batch = false;
	for (size_t i = 0; i < sample->processes.count; i++) {
		struct process *process = sample->processes.items[i];
		if (process->is_kernel_thread ||
		    (identifier->has_asked && sample->clock_ms < process->identify_clock_ms))
			continue;
		if (identifier->has_asked && process->awaits_identity) {
			if (is_catching_up)
				continue;
			stuck = process;
			if (!process->identity)
				adopt_short_name(process);
			continue;
		}
		ask(identifier->worker, host, process);
		has_batch = process->awaits_identity = true;
		process->identify_clock_ms = sample->clock_ms + ANSWER_DEADLINE_MS;
	}
	if (has_batch)
		end_batch(identifier->worker);
	identifier->has_asked = true;
	if (stuck)
		return error_set(err, COLLECTOR_PARTIAL, "reading the command line of PID %d blocks",
		                 stuck->pid);
	if (identifier->sees_relative_cgroups)
		return error_set(err, COLLECTOR_PARTIAL,
		                 "a cgroup namespace hides which cgroup, and so which limit, a process has");
	return 0;
}

static int identity_open(const struct host *host, void **state, struct error *err)
{
	struct identifier *identifier = xcalloc(1, sizeof *identifier);
	identifier->worker = worker_new("identity", STUCK_MS);
	*state = identifier;
	return 0;
}

static void identity_close(void *state)
{
	struct identifier *identifier = state;
	worker_free(identifier->worker);
	build_id_stop_helper();
	free(identifier);
}

const struct collector identity_collector = {
	.name = "identity",
	.remedy = "A process that is stuck in the kernel is still recorded, under its short name. In a "
		  "container, run the agent in the host's cgroup namespace.",
	.open = identity_open,
	.read = identity_read,
	.close = identity_close,
};
