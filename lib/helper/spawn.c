#include "lib/helper/spawn.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM_NAME "memfloor-sampler"

static char *find_program(const struct helper_request *request)
{
	static const char *const places[] = { ".", "../libexec/memfloor" };
	const char *chosen = request->program ? request->program : secure_getenv("MEMFLOOR_SAMPLER");
	if (chosen && *chosen)
		return xstrdup(chosen);
	char self[PATH_MAX];
	if (file_read_link(AT_FDCWD, "/proc/self/exe", self, sizeof self) > 0) {
		const char *directory = dirname(self);
		for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
			char *path = xasprintf("%s/%s/" PROGRAM_NAME, directory, places[i]);
			if (access(path, X_OK) == 0)
				return path;
			free(path);
		}
	}
	return xstrdup(PKGLIBEXECDIR "/" PROGRAM_NAME);
}

/* In a group of its own, so that Ctrl-C reaches only the caller, and with no inherited signal state. */
static int spawn_program(char *const *argv, int input_fd, int output_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none, all;
	sigemptyset(&none);
	sigfillset(&all);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes,
	                         POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
	int code = posix_spawn(pid, argv[0], &actions, &attributes, argv, environ);
	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -code;
}

static int spawn_request(const struct helper_request *request, int input_fd, int output_fd, pid_t *pid,
                         struct error *err)
{
	double budget = request->budget > 0 ? request->budget : HELPER_DEFAULT_BUDGET;
	SCOPED char *program = find_program(request);
	SCOPED char *target = xasprintf("%d", request->pid);
	SCOPED char *start_ticks = xasprintf("%" PRId64, request->start_ticks);
	SCOPED char *duration_ms = xasprintf("%" PRId64, request->duration_ms);
	SCOPED char *budget_ppm = xasprintf("%.0f", ceil(budget * 1e6));
	char *mode = request->probes ? "probes" : "passive";
	char *argv[] = { program, mode, target, start_ticks, duration_ms, budget_ppm, NULL };
	int code = spawn_program(argv, input_fd, output_fd, pid);
	return code < 0 ? error_system(err, code, "starting %s", program) : 0;
}

int helper_process_start(const struct helper_request *request, struct helper_process *out, struct error *err)
{
	int lifeline[2], output[2];
	*out = (struct helper_process){ .output_fd = -1, .lifeline_fd = -1 };
	if (pipe2(lifeline, O_CLOEXEC) < 0)
		return error_system(err, -errno, "making a pipe");
	SCOPED_FD their_input = lifeline[0];
	out->lifeline_fd = lifeline[1];
	if (pipe2(output, O_CLOEXEC) < 0)
		return error_system(err, -errno, "making a pipe");
	SCOPED_FD their_output = output[1];
	out->output_fd = output[0];
	int code = spawn_request(request, their_input, their_output, &out->pid, err);
	if (code < 0)
		return code;
	/* PR_SET_PDEATHSIG would follow the calling thread. The end of a pipe follows the process. */
	if (fcntl(their_input, F_SETOWN, out->pid) < 0 || fcntl(their_input, F_SETSIG, SIGKILL) < 0 ||
	    fcntl(their_input, F_SETFL, O_ASYNC) < 0 || fcntl(out->output_fd, F_SETFL, O_NONBLOCK) < 0)
		return error_system(err, -errno, "tying the sampler to this process");
	return 0;
}

static void *reap(void *pid)
{
	TEMP_FAILURE_RETRY(waitpid((pid_t)(intptr_t)pid, NULL, 0));
	return NULL;
}

/* A killed helper can take seconds to go: the kernel first removes its probes. */
static void reap_in_background(pid_t pid)
{
	pthread_t thread;
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(&thread, NULL, reap, (void *)(intptr_t)pid);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code == 0)
		pthread_detach(thread);
	else
		reap((void *)(intptr_t)pid);
}

void helper_process_end(struct helper_process *process)
{
	if (process->pid > 0) {
		kill(-process->pid, SIGKILL);
		if (waitpid(process->pid, NULL, WNOHANG) == 0)
			reap_in_background(process->pid);
	}
	process->pid = 0;
	fd_release(&process->output_fd);
	fd_release(&process->lifeline_fd);
}
