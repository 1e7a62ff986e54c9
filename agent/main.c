/* memfloord: the process and its event loop. */
#include "agent/agent.h"
#include "agent/arguments.h"
#include "agent/host/notify.h"
#include "lib/base/alloc.h"
#include "lib/base/exit.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/options.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* Suspects are read more often, to catch the minima of a fast sawtooth. */
enum { SUSPECT_READS_PER_INTERVAL = 5, SHORTEST_SUSPECT_INTERVAL_MS = 200 };

/* An order brings the next sample forward, so that it is recorded at the time it was given. */
enum { SHORTEST_ORDERED_INTERVAL_MS = 250 };

/* Returns the descriptor on which signals arrive. */
static int prepare_process(void)
{
	umask(027);
	/* Fixed, so that the memory of a large frame goes back to the system. */
	mallopt(M_MMAP_THRESHOLD, 128 * 1024);
	/* SQLite would take a lock for each allocation, only to count it. */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = MAX(files.rlim_cur, MIN(files.rlim_max, 65536));
		setrlimit(RLIMIT_NOFILE, &files);
	}
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigset_t handled;
	sigemptyset(&handled);
	sigaddset(&handled, SIGHUP);
	sigaddset(&handled, SIGINT);
	sigaddset(&handled, SIGTERM);
	sigprocmask(SIG_BLOCK, &handled, NULL);
	return signalfd(-1, &handled, SFD_CLOEXEC);
}

static bool reload(struct agent *agent)
{
	struct config config;
	struct error err;
	if (arguments_load_config(&config, &err) < 0 || agent_reconfigure(agent, config, &err) < 0) {
		agent->reload_failure = err;
		log_error("%s; keeping the old settings", err.message);
		return false;
	}
	agent->reload_failure.message[0] = '\0';
	log_info("reloaded the configuration");
	return true;
}

/* When to wake next, if nothing else happens. */
static int64_t wake_ms(const struct agent *agent, int64_t due_ms)
{
	int64_t step_ms =
		MAX(agent->config.interval_ms / SUSPECT_READS_PER_INTERVAL, SHORTEST_SUSPECT_INTERVAL_MS);
	int64_t steps_left = (due_ms - clock_boot_ms() - step_ms / 2) / step_ms;
	return tracker_has_suspects(&agent->tracker) && steps_left > 0 ? due_ms - steps_left * step_ms
	                                                               : due_ms;
}

/* Now, or as soon as the last sample is `interval_ms` old. */
static int64_t brought_forward(const struct agent *agent, int64_t due_ms, int64_t interval_ms)
{
	return MIN(due_ms, MAX(agent->last_sample.boot_ms + interval_ms, clock_boot_ms()));
}

/* Returns the exit status. */
static int event_loop(struct agent *agent, struct notifier *notifier, int signal_fd)
{
	notify_ready(notifier, agent->store.path, &agent->reload_failure);
	int64_t due_ms = agent->last_sample.boot_ms + agent->config.interval_ms;
	for (;;) {
		enum { SIGNALS, DIAGNOSER, INBOX, RESPONDER, PRESSURE, QUERY };
		struct pollfd sources[] = { { signal_fd, POLLIN },
			                    { diagnoser_fd(&agent->diagnoser), POLLIN },
			                    { agent->inbox.fd, POLLIN },
			                    { agent->responder.fd, POLLIN },
			                    { agent->pressure.trigger_fd, POLLPRI },
			                    { agent->shared.query.fd, POLLIN } };
		/* Each pass takes the sample that is due, so the watchdog is fed only while sampling works.
		 */
		int64_t watchdog_wait_ms = notify_alive(notifier);
		int64_t wait_ms = MIN(wake_ms(agent, due_ms) - clock_boot_ms(), watchdog_wait_ms);
		int ready = poll(sources, ARRAY_SIZE(sources), (int)MAX(wait_ms, 0));
		struct signalfd_siginfo received;
		if (sources[SIGNALS].revents &&
		    read(signal_fd, &received, sizeof received) == sizeof received) {
			if (received.ssi_signo != SIGHUP)
				return EXIT_SUCCESS;
			notify_reloading(notifier);
			if (reload(agent))
				due_ms = clock_boot_ms();
			notify_ready(notifier, agent->store.path, &agent->reload_failure);
		}
		if (sources[DIAGNOSER].revents)
			diagnoser_read(&agent->diagnoser, &agent->tracker);
		if (sources[RESPONDER].revents && responder_work(&agent->responder))
			inbox_wake(&agent->inbox);
		if (sources[INBOX].revents) {
			inbox_acknowledge(&agent->inbox);
			due_ms = brought_forward(agent, due_ms, SHORTEST_ORDERED_INTERVAL_MS);
		}
		if (sources[QUERY].revents)
			agent_answer_query(agent);
		if (sources[PRESSURE].revents) {
			pressure_watch_fired(&agent->pressure, sources[PRESSURE].revents, clock_boot_ms());
			due_ms = brought_forward(agent, due_ms, agent->config.pressure_interval_ms);
		}
		if (clock_boot_ms() >= due_ms) {
			agent_sample(agent);
			due_ms = pace_next_ms(due_ms, clock_boot_ms(), agent_interval_ms(agent));
		} else if (ready == 0 && tracker_has_suspects(&agent->tracker)) {
			agent_sample_suspects(agent);
		}
		/* The unit's sandbox can write only to the directory that was there at the start. */
		if (notifier->fd >= 0 && agent_needs_restart(agent)) {
			log_error("the store is out of reach; stopping, so that systemd restarts the agent "
			          "with it");
			return EXIT_FAILURE;
		}
	}
}

static int start(void)
{
	struct config config;
	struct error err;
	if (arguments_load_config(&config, &err) < 0) {
		log_error("%s", err.message);
		return EXIT_USAGE;
	}
	SCOPED_ACCESS access = { 0 };
	if (access_load(&access, &config.http, &err) < 0) {
		log_error("%s", err.message);
		config_free(&config);
		return EXIT_USAGE;
	}
	if (arguments_check_config) {
		config_print(&config, stdout);
		config_free(&config);
		return EXIT_SUCCESS;
	}
	access_set_proc_root(&access, config.proc_root);
	SCOPED_FD signal_fd = prepare_process();
	struct notifier notifier;
	notifier_open(&notifier);
	struct agent agent;
	int code = agent_open(&agent, config, &access, &err);
	if (code == 0 && signal_fd < 0)
		code = error_set(&err, -EMFILE, "there is no descriptor left to receive signals");
	int status = EXIT_FAILURE;
	if (code == 0) {
		status = event_loop(&agent, &notifier, signal_fd);
		notify_stopping(&notifier);
	} else {
		log_error("%s", err.message);
	}
	agent_close(&agent);
	notifier_close(&notifier);
	return status;
}

int main(int argc, char **argv)
{
	char **operands;
	int status = options_parse(&agent_usage, argc, argv, &operands);
	return status == OPTIONS_PARSED ? start() : status;
}
