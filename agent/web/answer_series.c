#include "agent/web/answers.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define STORAGE "read_bytes,written_bytes"
#define OF_PROCESSES \
	"private_bytes,native_bytes,largest_bytes,swap_bytes,file_bytes,shmem_bytes,heap_floor_bytes," \
	"heap_limit_bytes,metaspace_bytes,minor_faults,major_faults,cpu_seconds,cpu_wait_seconds,threads," \
	"fds,processes,children_io_bytes," STORAGE
#define PRESSURE \
	"psi_memory_some_seconds,psi_memory_full_seconds,psi_cpu_some_seconds,psi_io_some_seconds,major_" \
	"faults"

/* A device gets all that it has. */
static const char *const usual_fields[HISTORY_KIND_COUNT] = {
	[HISTORY_HOST] =
		"used_bytes,mem_total_bytes,anon_bytes,cached_bytes,shmem_bytes,swap_used_bytes,"
		"slab_unreclaimable_bytes,vmalloc_bytes,socket_bytes,unaccounted_bytes,refaults,cpus,"
		"cpu_busy_seconds,cpu_system_seconds,cpu_steal_seconds,disk_read_bytes,disk_written_bytes,"
		"net_received_bytes,net_sent_bytes,loopback_bytes,tcp_retransmits,instructions_per_cycle,"
		"cache_mpki,tlb_mpki," PRESSURE,
	[HISTORY_PROCESS] = OF_PROCESSES,
	[HISTORY_SERVICE] = OF_PROCESSES,
	[HISTORY_CGROUP] = "private_bytes,usage_bytes,limit_bytes,high_bytes,file_bytes,shmem_bytes,"
			   "kernel_bytes,refaults,cpu_seconds,throttled_seconds," STORAGE "," PRESSURE,
};

json_t *subject_parameters(const struct history_query *query)
{
	bool is_process = query->kind == HISTORY_PROCESS, is_service = query->kind == HISTORY_SERVICE;
	return json_pack("{ss so so so so}", "kind", history_kind_names[query->kind], "pid",
	                 json_known(is_process ? query->pid : UNKNOWN), "start_ticks",
	                 json_known(is_process && query->start_ticks ? query->start_ticks : UNKNOWN), "name",
	                 json_text(is_process || query->kind == HISTORY_HOST ? NULL : query->name), "program",
	                 json_text(is_service ? query->program : NULL));
}

/* More digits than these would only lengthen the answer. */
static json_t *rounded(double value)
{
	if (fabs(value) < 9e18 && (fabs(value) >= 1e4 || value == round(value)))
		return json_integer(llround(value));
	return json_measure(round(value * 1e4) / 1e4);
}

/* Null if nothing is known at any point. */
static json_t *describe_track(const struct track *track, size_t count)
{
	static const char *const units[] = { "bytes", "count", "seconds", "number" };
	size_t first_known = 0;
	while (first_known < count && isnan(track->values[first_known].mean))
		first_known++;
	if (first_known == count)
		return json_null();
	json_t *low = json_array(), *mean = json_array(), *high = json_array();
	for (size_t i = 0; i < count; i++) {
		json_array_append_new(low, rounded(track->values[i].low));
		json_array_append_new(mean, rounded(track->values[i].mean));
		json_array_append_new(high, rounded(track->values[i].high));
	}
	return json_pack("{ss sb so so so}", "unit", units[track->field->unit], "per_second",
	                 track->field->kind == KIND_COUNTER, "min", low, "mean", mean, "max", high);
}

static int add_tracks(json_t *answer, const struct history *history, const char *fields, const char *usual,
                      struct error *err)
{
	json_t *tracks = json_object(), *available = json_object();
	json_object_set_new(answer, "fields", tracks);
	json_object_set_new(answer, "available", available);
	for (const struct track *track = history->tracks; track < history->tracks + history->track_count;
	     track++) {
		json_object_set_new(available, track->field->id, json_string(track->field->help));
		if (!fields && (!usual || text_lists(usual, ',', '\0', track->field->id)))
			json_object_set_new(tracks, track->field->id, describe_track(track, history->count));
	}
	SCOPED char *list = text_copy(fields);
	char *rest = list;
	for (int count = 1; rest; count++) {
		const char *id = strsep(&rest, ",");
		const struct track *track = history_track(history, id);
		if (count > MAX_SERIES_FIELDS)
			return error_set(err, -EINVAL, "fields: at most %d at a time", MAX_SERIES_FIELDS);
		if (!track)
			return error_set(err, -EINVAL, "fields: this kind of subject has no '%s'", id);
		json_object_set_new(tracks, id, describe_track(track, history->count));
	}
	return 0;
}

static void add_points(json_t *answer, const struct history *history)
{
	json_t *times = json_array(), *gaps = json_array();
	for (size_t i = 0; i < history->count; i++) {
		json_array_append_new(times, json_seconds(history->points[i].time_ms));
		if (history->points[i].after_gap)
			json_array_append_new(gaps, json_integer((json_int_t)i));
	}
	json_object_set_new(answer, "time", times);
	json_object_set_new(answer, "gaps", gaps);
}

static json_t *describe_events(const struct recorded_event_list *events)
{
	json_t *all = json_array();
	for (size_t i = 0; i < events->count; i++) {
		json_t *event = json_of_record(events->items[i]);
		json_object_set_new(event, "title",
		                    json_string(event_kind_titles[events->items[i]->event.kind]));
		json_array_append_new(all, event);
	}
	return all;
}

/* Arguments may hold secrets, and any user of this machine can ask. */
static json_t *describe_process(const struct process *process)
{
	if (!process)
		return json_null();
	const struct identity *identity = process->identity ? process->identity : &(struct identity){ 0 };
	return json_pack("{si sI so so so so so so so}", "pid", process->pid, "start_ticks",
	                 (json_int_t)process->start_ticks, "name", json_text(process->name), "started",
	                 json_seconds(process->started_ms), "service", json_text(identity->service),
	                 "program", json_text(identity->program), "cgroup", json_text(identity->cgroup),
	                 "user", json_text(identity->user), "executable", json_text(identity->executable));
}

static json_t *describe_device(const struct device *device)
{
	return device ? json_pack("{so so}", "type", json_text(device->type), "label",
	                          json_text(device->label))
	              : json_null();
}

int answer_series(const struct store *store, const struct history_query *query, const char *fields,
                  json_t **out, struct error *err)
{
	SCOPED_HISTORY history = { 0 };
	int code = history_read(store, query, &history, err);
	if (code < 0)
		return code;
	*out = json_pack("{so so so so so sI sb}", "subject", subject_parameters(query), "process",
	                 describe_process(history.process), "begin", json_seconds(history.begin_ms), "end",
	                 json_seconds(history.end_ms), "step_seconds", json_seconds(history.step_ms),
	                 "samples", (json_int_t)history.samples, "thinned", history.is_thinned);
	json_object_set_new(*out, "resolution_seconds", json_seconds(history.resolution_ms));
	json_object_set_new(*out, "device", describe_device(history.device));
	json_object_set_new(*out, "last_seen", json_seconds(history.last_seen_ms));
	add_points(*out, &history);
	json_object_set_new(*out, "events", describe_events(&history.events));
	json_object_set_new(*out, "events_cut", json_boolean(history.lacks_events));
	return add_tracks(*out, &history, fields, usual_fields[query->kind], err);
}
