#include "agent/http/metrics.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/json.h"
#include "lib/render/prometheus.h"

#include <math.h>

static void write_one(struct buffer *out, const char *name, enum field_kind kind, const char *help,
                      double value)
{
	struct metric metric = metric_begin(name, kind, help);
	metric_add(&metric, value, NULL);
	metric_end(&metric, out);
}

static void write_agent(const struct snapshot *snapshot, struct buffer *out)
{
	const struct agent_status *status = snapshot->status;
	struct metric metric = metric_begin("build_info", KIND_GAUGE, "The agent's version");
	metric_add(&metric, 1, "version", PACKAGE_VERSION, NULL);
	metric_end(&metric, out);
	write_one(out, "samples", KIND_COUNTER, "Samples taken", status->samples);
	write_one(out, "lost_samples", KIND_COUNTER, "Samples that could not be stored",
	          status->store->lost_samples);
	write_one(out, "last_sample_timestamp_seconds", KIND_GAUGE, "When the last sample was taken",
	          (double)status->time_ms / SECOND_MS);
	write_one(out, "stalled", KIND_GAUGE, "1 if sampling has stalled", snapshot_is_stalled(snapshot));
	write_one(out, "store_bytes", KIND_GAUGE, "Size of the store", status->store->bytes);
	write_one(out, "processes", KIND_GAUGE, "Processes seen", status->processes->seen);

	metric = metric_begin("collector_state", KIND_GAUGE, "1 for the state that each collector is in");
	for (size_t i = 0; i < status->collectors.count; i++)
		metric_add(&metric, 1, "collector", status->collectors.items[i]->name, "state",
		           status->collectors.items[i]->state, NULL);
	metric_end(&metric, out);
}

// clang-format off
#define LEAK_LABELS(X) \
	X("kind",      subject_kind_names[leak->subject.kind]), \
	X("service",   leak->subject.service), \
	X("name",      leak->subject.name), \
	X("signal",    signal_names[leak->signal]), \
	X("state",     leak->contained ? "contained" : state_names[leak->state]), \
	X("severity",  severity_names[leak->severity]), \
	X("program",   leak->subject.program), \
	X("build_id",  leak->subject.build_id), \
	X("namespace", leak->subject.namespace), \
	X("pod",       leak->subject.pod), \
	X("container", leak->subject.container)
// clang-format on
#define AS_VALUE(name, value) text_or(value, "")
#define AS_LABEL(name, value) name, text_or(value, "")

/* No PID is a label, so sibling workers share their series, and count once towards the bound. */
static bool has_series(json_t *listed_labels, const struct incident *leak)
{
	const char *const values[] = { LEAK_LABELS(AS_VALUE) };
	SCOPED_BUFFER labels = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		buffer_printf(&labels, "%s\n", values[i]);
	if (json_object_size(listed_labels) < MAX_LISTED)
		json_object_set_new(listed_labels, labels.data, json_null());
	return json_object_get(listed_labels, labels.data);
}

static void add_for_leak(struct metric *metric, double value, const struct incident *leak)
{
	metric_add(metric, value, LEAK_LABELS(AS_LABEL), NULL);
}

/* `leaks` has the most urgent first. */
static void write_leaks(const struct incident_list *leaks, struct buffer *out)
{
	struct metric open = metric_begin("open_incidents", KIND_GAUGE, "Open incidents in each state");
	struct metric omitted =
		metric_begin("omitted_incidents", KIND_GAUGE, "Those too many to have series");
	struct metric count = metric_begin("leak_incidents", KIND_GAUGE, "Open incidents of a service");
	struct metric rate =
		metric_begin("leak_rate_bytes_per_second", KIND_GAUGE, "How fast their floors rise together");
	struct metric to_limit = metric_begin("leak_time_to_limit_seconds", KIND_GAUGE,
	                                      "Time until the first of them reaches a limit");
	struct metric to_kill =
		metric_begin("leak_time_to_kill_seconds", KIND_GAUGE, "The same, where that limit kills");
	struct metric signature = metric_begin("leak_signature_info", KIND_GAUGE,
	                                       "1 for each bug that a build is known to have here");
	signature.merge = to_limit.merge = to_kill.merge = MERGE_MIN;
	for (enum state state = STATE_SUSPECT; state <= STATE_LEAKING; state++)
		metric_add(&open, 0, "state", state_names[state], NULL);
	for (enum severity severity = 0; severity < SEVERITY_COUNT; severity++)
		metric_add(&omitted, 0, "severity", severity_names[severity], NULL);
	SCOPED_JSON *listed_labels = json_object();
	for (size_t i = 0; i < leaks->count; i++) {
		const struct incident *leak = leaks->items[i];
		struct urgency urgency = incident_urgency(leak);
		metric_add(&open, 1, "state", state_names[urgency.state], NULL);
		if (!has_series(listed_labels, leak)) {
			metric_add(&omitted, 1, "severity", severity_names[urgency.severity], NULL);
			continue;
		}
		add_for_leak(&count, 1, leak);
		add_for_leak(&rate,
		             incident_is_paused(leak)
		                     ? 0
		                     : fmax(leak->total_rate_bytes_per_hour, leak->rate_bytes_per_hour) /
		                               3600,
		             leak);
		if (leak->signature && leak->state == STATE_LEAKING)
			metric_add(&signature, 1, "service", incident_service(leak), "program",
			           text_or(leak->subject.program, ""), "build_id",
			           text_or(leak->subject.build_id, ""), "signature", leak->signature, NULL);
		add_for_leak(&to_limit, urgency.seconds_to_limit, leak);
		add_for_leak(&to_kill, urgency.limit_kills ? urgency.seconds_to_limit : NAN, leak);
	}
	struct metric *all[] = { &open, &omitted, &count, &rate, &to_limit, &to_kill, &signature };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		metric_end(all[i], out);
}

static void write_alerts(const struct alerts_status *alerts, struct buffer *out)
{
	struct metric delivered = metric_begin("alerts_delivered", KIND_COUNTER, "Alerts delivered");
	struct metric failures = metric_begin("alert_failures", KIND_COUNTER, "Failed attempts to deliver");
	struct metric dropped = metric_begin("alerts_dropped", KIND_COUNTER, "Alerts given up");
	struct metric waiting = metric_begin("alerts_waiting", KIND_GAUGE, "Alerts not yet delivered");
	write_one(out, "open_alerts", KIND_GAUGE, "Services with an open alert", alerts->open);
	for (size_t i = 0; i < alerts->channels.count; i++) {
		const char *name = alerts->channels.items[i]->name;
		const struct channel_status *channel = alerts->channels.items[i]->status;
		if (!channel)
			continue;
		metric_add(&delivered, channel->delivered, "channel", name, NULL);
		metric_add(&failures, channel->failures, "channel", name, NULL);
		metric_add(&dropped, channel->dropped, "channel", name, NULL);
		metric_add(&waiting, channel->waiting, "channel", name, NULL);
	}
	struct metric *all[] = { &delivered, &failures, &dropped, &waiting };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		metric_end(all[i], out);
}

static void write_responses(const struct agent_status *status, struct buffer *out)
{
	const struct action_counts *results = status->actions->results;
	write_alerts(status->alerts, out);
	write_one(out, "silences", KIND_GAUGE, "Silences in force", (double)status->silences.count);
	struct metric metric = metric_begin("actions", KIND_COUNTER, "Actions, by their result");
	metric_add(&metric, results->done, "result", "done", NULL);
	metric_add(&metric, results->dry_run, "result", "dry_run", NULL);
	metric_add(&metric, results->refused, "result", "refused", NULL);
	metric_add(&metric, results->failed, "result", "failed", NULL);
	metric_end(&metric, out);
}

static void write_host(const struct snapshot *snapshot, struct buffer *out)
{
	for (size_t field = 0; field < HOST_FIELD_COUNT; field++) {
		struct metric metric = metric_of_field("host", &host_fields.items[field]);
		metric_add(&metric, metric_value(snapshot->host[field]), NULL);
		metric_end(&metric, out);
	}
	struct metric metric = metric_begin("pmc_events", KIND_COUNTER,
	                                    "Events counted on all CPUs, scaled for multiplexing");
	for (size_t i = 0; i < snapshot->pmc_count; i++)
		metric_add(&metric, metric_value(snapshot->pmcs[i].count), "event", snapshot->pmcs[i].event,
		           NULL);
	metric_end(&metric, out);
}

static void add_for_program(struct metric *metric, double value, const struct identity *identity)
{
	metric_add(metric, value, "service", identity->service, "program", identity->program, "build_id",
	           identity->build_id, "namespace", identity->namespace, "pod", identity->pod, "container",
	           identity->container, NULL);
}

static void write_programs(const struct snapshot *snapshot, struct buffer *out)
{
	struct metric metric =
		metric_begin("program_info", KIND_GAUGE, "1 for each program of a service, with its build");
	metric.merge = MERGE_MIN;
	for (size_t i = 0; i < snapshot->services.count; i++)
		add_for_program(&metric, 1, snapshot->services.items[i].identity);
	metric_end(&metric, out);
	metric = metric_begin("last_oom_kill_timestamp_seconds", KIND_GAUGE,
	                      "When a service last lost a process to the OOM killer, for an hour");
	metric.merge = MERGE_MAX;
	for (size_t i = 0; i < snapshot->victims.count; i++)
		add_for_program(&metric, (double)snapshot->victims.items[i].time_ms / 1000,
		                snapshot->victims.items[i].identity);
	metric_end(&metric, out);
}

/* A counter is kept by program, since a service's would fall when one of its programs ends. */
static void write_services(const struct snapshot *snapshot, struct buffer *out)
{
	const struct listed_service *services = snapshot->services.items;
	struct metric metric = metric_begin("service_processes", KIND_GAUGE, "Processes");
	for (size_t i = 0; i < snapshot->services.count; i++)
		metric_add(&metric, services[i].processes, "service", services[i].identity->service, NULL);
	metric_end(&metric, out);
	for (size_t field = 0; field < PROCESS_FIELD_COUNT; field++) {
		bool is_counter = process_fields.items[field].kind == KIND_COUNTER;
		metric = metric_of_field("service", &process_fields.items[field]);
		for (size_t i = 0; i < snapshot->services.count; i++)
			metric_add(&metric, metric_value(services[i].value[field]), "service",
			           services[i].identity->service, is_counter ? "program" : NULL,
			           services[i].identity->program, NULL);
		metric_end(&metric, out);
	}
}

static void write_cgroups(const struct snapshot *snapshot, struct buffer *out)
{
	const struct listed_cgroup *cgroups = snapshot->cgroups.items;
	for (size_t field = 0; field < CGROUP_FIELD_COUNT; field++) {
		struct metric metric = metric_of_field("cgroup", &cgroup_fields.items[field]);
		for (size_t i = 0; i < snapshot->cgroups.count; i++)
			metric_add(&metric, metric_value(cgroups[i].value[field]), "cgroup", cgroups[i].path,
			           NULL);
		metric_end(&metric, out);
	}
}

static void write_devices(const struct device_list *devices, const struct field_table *fields,
                          struct buffer *out)
{
	for (size_t field = 0; field < fields->count; field++) {
		struct metric metric = metric_of_field(fields->subject, &fields->items[field]);
		for (size_t i = 0; i < devices->count; i++) {
			const struct device *device = devices->items[i];
			metric_add(&metric, metric_value(device_values(device)[field]), "name", device->name,
			           "type", device->type, "label", device->label, NULL);
		}
		metric_end(&metric, out);
	}
}

static void write_omitted(const struct snapshot *snapshot, struct buffer *out)
{
	double programs = snapshot->status->processes->programs;
	double cgroups = snapshot->status->cgroups;
	struct metric metric =
		metric_begin("omitted_subjects", KIND_GAUGE,
	                     "Programs, cgroups, devices and OOM victims too many to have series");
	metric_add(&metric, programs - (double)snapshot->services.count, "kind", "program", NULL);
	metric_add(&metric, cgroups - (double)snapshot->cgroups.count, "kind", "cgroup", NULL);
	metric_add(&metric, snapshot->victims.omitted, "kind", "oom_victim", NULL);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		metric_add(&metric, (double)snapshot->omitted_devices[kind], "kind",
		           device_classes[kind].fields.subject, NULL);
	metric_end(&metric, out);
}

void metrics_write(const struct snapshot *snapshot, struct buffer *out)
{
	write_agent(snapshot, out);
	write_leaks(&snapshot->status->leaks, out);
	write_responses(snapshot->status, out);
	write_host(snapshot, out);
	write_programs(snapshot, out);
	write_services(snapshot, out);
	write_cgroups(snapshot, out);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		write_devices(&snapshot->devices[kind], &device_classes[kind].fields, out);
	write_omitted(snapshot, out);
}
