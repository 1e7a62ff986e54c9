/* Tries what the agent would, as the user who asks. */
#include "cli/client.h"
#include "cli/command.h"
#include "cli/sampler_run.h"
#include "cli/source.h"
#include "collectors/collection.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/helper/spawn.h"
#include "lib/render/json.h"

#include <errno.h>
#include <unistd.h>

static bool as_json;

enum { TRIAL_MS = 500, TRIAL_CHILD_SECONDS = 60 };

/* The remedy is left out when all is well. */
static void report(const char *check, enum collector_state state, const char *reason, const char *remedy)
{
	if (state == COLLECTOR_STATE_OK)
		remedy = NULL;
	if (as_json) {
		SCOPED_JSON *line = json_pack(
			"{ss ss so so}", "check", check, "state", collector_state_names[state], "reason",
			json_text(reason && *reason ? reason : NULL), "remedy", json_text(remedy));
		json_print_line(stdout, line);
		return;
	}
	text_paragraph(stdout, 0, "%-12s%-12s%s", check, collector_state_names[state], reason ? reason : "");
	if (remedy)
		text_paragraph(stdout, 24, "%s", remedy);
}

static char *what_it_sees(const struct collection *collection, const char *collector)
{
	const struct sample *sample = &collection->sample;
	const struct host *host = &collection->host;
	if (text_equal(collector, "process"))
		return xasprintf("%zu processes", sample->processes.count);
	if (text_equal(collector, "cgroup"))
		return xasprintf("%zu cgroups, %s", sample->cgroups.count,
		                 !host->memory_is_v1            ? "v2"
		                 : host->unified_cgroup_fd >= 0 ? "hybrid, with memory on v1"
		                                                : "v1");
	return NULL;
}

static bool check_collectors(const struct config *config)
{
	struct error err;
	struct collection collection;
	bool works = collection_open(&collection, config, &err) == 0;
	if (!works) {
		report("roots", COLLECTOR_STATE_FAILED, err.message,
		       "Correct host.proc_root and host.sys_root.");
		collection_close(&collection);
		return false;
	}
	collection_read(&collection, clock_wall_ms(), clock_boot_ms());
	for (const struct collector_run *run = collection.runs; run < collection.runs + collection.run_count;
	     run++) {
		const char *name = run->collector->name;
		SCOPED char *seen = run->state == COLLECTOR_STATE_OK ? what_it_sees(&collection, name) : NULL;
		bool is_off = config_collector(config, name) == TOGGLE_OFF;
		report(name, run->state, seen ? seen : run->reason.message,
		       is_off ? "Set it to auto to turn it on." : run->collector->remedy);
	}
	const char *hidden_by = collection.sample.hidden_by;
	report("view", hidden_by ? COLLECTOR_STATE_PARTIAL : COLLECTOR_STATE_OK,
	       hidden_by ? hidden_by : "all of the host's processes",
	       "To judge the whole host and its cgroups, run as root in the host's PID namespace.");
	collection_close(&collection);
	return true;
}

static void check_privileges(void)
{
	bool is_root = geteuid() == 0;
	report("privileges", is_root ? COLLECTOR_STATE_OK : COLLECTOR_STATE_PARTIAL,
	       is_root ? "root" : "other users' processes are recorded, but cannot be inspected or sampled",
	       "Run as root.");
}

static int sample_briefly(pid_t pid, struct diagnosis **diagnosis, struct error *err)
{
	struct helper_request request = { .pid = pid, .duration_ms = TRIAL_MS, .probes = true, .budget = 1 };
	struct helper *helper;
	int code = sampler_run_quietly(&request, &helper, diagnosis, err);
	helper_free(helper);
	return code;
}

/* A fork without exec: it needs no program, and does not change while the sampler attaches. */
static pid_t fork_idle_target(void)
{
	pid_t pid = fork();
	if (pid == 0) {
		sleep(TRIAL_CHILD_SECONDS);
		_exit(EXIT_SUCCESS);
	}
	return pid;
}

/* Only attaching them shows whether probes work. */
static void check_probes(void)
{
	pid_t target = fork_idle_target();
	struct error err;
	SCOPED_RECORD struct diagnosis *diagnosis = NULL;
	int code = target < 0 ? error_system(&err, -errno, "starting a process to try them on")
	                      : sample_briefly(target, &diagnosis, &err);
	if (target > 0)
		child_kill(target);
	const struct missing_route *missing = diagnosis ? LIST_AT(&diagnosis->missing, 0) : NULL;
	if (code < 0)
		report("probes", COLLECTOR_STATE_FAILED, err.message,
		       "Install memfloor-sampler with the other programs.");
	else
		report("probes", missing ? COLLECTOR_STATE_PARTIAL : COLLECTOR_STATE_OK,
		       missing ? missing->reason : "allocation and page-fault stacks",
		       "To name call stacks, run as root, on Linux 5.15 or later with BPF, uprobes and perf "
		       "events.");
}

static void check_protection(const struct protection *protection)
{
	const char *lack = NULL;
	if (!protection->memory_locked)
		lack = "the agent can be swapped out";
	else if (!protection->oom_last_choice)
		lack = "the OOM killer can take the agent like any process";
	else if (!protection->pressure_trigger)
		lack = "memory pressure is noticed only at the next sample";
	report("protection", lack ? COLLECTOR_STATE_PARTIAL : COLLECTOR_STATE_OK, lack,
	       "Run it as root, with CAP_IPC_LOCK and CAP_SYS_RESOURCE, on a kernel with PSI.");
}

static void check_agent(const struct store *store)
{
	struct error err;
	SCOPED_RECORD struct agent_status *status = NULL;
	int code = client_ask_status(store, &status, &err);
	const char *failure = status ? status->store->error : NULL;
	report("store", failure ? COLLECTOR_STATE_FAILED : COLLECTOR_STATE_OK,
	       failure ? failure : store->path,
	       "Free some space there, or move store.path. Detection goes on meanwhile.");
	if (!status)
		report("agent", code == -ECONNREFUSED ? COLLECTOR_STATE_DISABLED : COLLECTOR_STATE_FAILED,
		       err.message, "Start memfloord.");
	else if (status->stalled)
		report("agent", COLLECTOR_STATE_FAILED, "sampling has stalled",
		       "See its log, and restart it.");
	else if (status->reload_error)
		report("agent", COLLECTOR_STATE_PARTIAL, status->reload_error,
		       "It runs on its old settings. Correct the file and send SIGHUP again.");
	else
		report("agent", COLLECTOR_STATE_OK, text_or(status->url, "running"), NULL);
	if (status)
		check_protection(status->protection);
}

static void check_store(const char *path)
{
	struct error err;
	SCOPED_STORE store = STORE_UNOPENED;
	int code = store_open(&store, path, &err);
	if (code == 0)
		check_agent(&store);
	else if (code == -ENOENT)
		report("store", COLLECTOR_STATE_DISABLED, err.message, "Start memfloord, which creates it.");
	else
		report("store", code == -EACCES ? COLLECTOR_STATE_DENIED : COLLECTOR_STATE_FAILED,
		       err.message, "Use sudo, or name another store with --store.");
}

static int run(char **operands)
{
	SCOPED_CONFIG config = { 0 };
	int status = source_load_config(&config);
	if (status != EXIT_SUCCESS)
		return status;
	bool works = check_collectors(&config);
	check_privileges();
	check_probes();
	check_store(config.store_path);
	return works ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct usage_option options[] = {
	{ "json", NULL, "one JSON object a check", .flag = &as_json },
	SOURCE_OPTIONS,
	{ 0 },
};

static const struct usage usage = {
	.name = "memfloor doctor",
	.synopsis = "[OPTION]...",
	.description = "As the present user, try every collector, try the sampler on a child process, and "
		       "look at the store and the agent. It needs no agent and changes nothing.",
	.options = options,
	.examples = WORDS("sudo memfloor doctor", "memfloor doctor --json | jq 'select(.state != \"ok\")'"),
};

const struct command doctor_command = { "Say what works on this host, what does not, and the remedy", &usage,
	                                .run = run };
