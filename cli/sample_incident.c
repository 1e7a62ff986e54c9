#include "cli/sample_incident.h"

#include "cli/client.h"
#include "cli/source.h"
#include "collectors/process/proc_pid.h"
#include "lib/base/alloc.h"
#include "lib/base/cgroup_file.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/render/record_json.h"
#include "lib/store/ledger.h"

#include <fcntl.h>
#include <inttypes.h>

struct incident_search {
	struct sample_incident *found;
	struct helper_request *request;
	int64_t start_ticks;
};

static void match_incident(void *context, const char *subject, struct incident *incident)
{
	struct incident_search *search = context;
	if (!incident_is_open(incident) ||
	    !incident_is_about(incident, search->request->pid, search->start_ticks))
		return;
	search->found->id = incident->id;
	search->request->start_ticks = search->start_ticks;
	search->request->is_known_leak = incident->state == STATE_LEAKING;
	search->request->bytes_per_hour = incident_heap_rate(incident);
}

int sample_incident_join(struct sample_incident *incident, struct helper_request *request)
{
	struct error err;
	if (source_store_path || command_settings.path) {
		int status = source_open(&incident->store);
		if (status != EXIT_SUCCESS)
			return status;
	} else if (!source_open_if_there(&incident->store)) {
		return EXIT_SUCCESS;
	}
	SCOPED_FD proc_fd = directory_open(AT_FDCWD, "/proc");
	struct proc_stat stat;
	if (proc_stat_read(proc_fd, request->pid, &stat) < 0)
		return EXIT_SUCCESS;
	struct incident_search search = { incident, request, stat.start_ticks };
	if (ledger_read_incidents(&incident->store, match_incident, &search, &err) < 0 && source_store_path)
		log_warning("%s", err.message);
	int64_t sampled_pid = 0;
	if (incident->id)
		incident->history = ledger_read_investigation(&incident->store, incident->id, &sampled_pid);
	request->history = sampled_pid == request->pid ? incident->history : NULL;
	return EXIT_SUCCESS;
}

struct kernel_search {
	struct sample_incident *found;
	const struct finding *finding;
};

static void match_kernel_incident(void *context, const char *subject, struct incident *incident)
{
	const struct kernel_search *search = context;
	const char *scope = incident->subject.cgroup, *cgroup = search->finding->cgroup;
	if (incident_is_open(incident) && signal_has_slab(incident->signal) &&
	    (scope ? cgroup && cgroup_is_within(cgroup, scope) : !search->found->id) &&
	    search->finding->rate_bytes_per_hour >= incident->rate_bytes_per_hour / 4)
		search->found->id = incident->id;
}

void sample_incident_match_kernel(struct sample_incident *incident, const struct diagnosis *diagnosis)
{
	struct kernel_search search = { incident, diagnosis_first_finding(diagnosis) };
	if (search.finding && incident->store.path)
		ledger_read_incidents(&incident->store, match_kernel_incident, &search, &(struct error){ 0 });
}

/* The texts in the blocks may be secret, and are never stored. */
static struct diagnosis *without_strings(const struct diagnosis *diagnosis)
{
	struct diagnosis *copy = record_copy(diagnosis);
	for (size_t i = 0; i < copy->findings.count; i++) {
		copy->findings.items[i] = record_unshare(copy->findings.items[i]);
		records_free(&copy->findings.items[i]->strings);
	}
	return copy;
}

void sample_incident_file(const struct sample_incident *incident, const struct diagnosis *diagnosis,
                          const char *history)
{
	struct error err;
	if (!incident->id)
		return;
	SCOPED_RECORD struct diagnosis *stored = without_strings(diagnosis);
	SCOPED_JSON *order = json_pack("{sI so ss*}", "incident", (json_int_t)incident->id, "diagnosis",
	                               json_of_record(stored), "history", history);
	SCOPED char *body = json_format(order);
	if (client_post(&incident->store, "/diagnosis", body, &err) < 0)
		log_warning("this was not filed with incident %" PRId64 ": %s", incident->id, err.message);
	else
		fprintf(stderr, "Filed with incident %" PRId64 ".\n", incident->id);
}

void sample_incident_close(struct sample_incident *incident)
{
	store_close(&incident->store);
	free(incident->history);
}
