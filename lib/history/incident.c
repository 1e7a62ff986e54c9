#include "lib/history/incident.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/host_efficiency.h"
#include "lib/store/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A chart shows this much of the rise's length before and after it. */
#define LEAD_SHARE 0.5
#define TRAIL_SHARE 0.1
#define LEAST_MARGIN_MS (30 * SECOND_MS)

int incident_story_read(const struct store *store, const struct incident *known, int64_t id,
                        struct incident_story *out, struct error *err)
{
	*out = (struct incident_story){ 0 };
	int code = ledger_read_incident(store, id, &out->record, &out->floors, err);
	if (known)
		record_replace(&out->record, record_retain(known));
	if (out->record) {
		out->host = host_efficiency_read(store, out->record);
		return 0;
	}
	return code < 0 ? code : error_set(err, -ENOENT, "there is no incident %" PRId64, id);
}

void incident_story_free(struct incident_story *story)
{
	record_release(story->record);
	free(story->floors.items);
	*story = (struct incident_story){ 0 };
}

/* A leak that was found across restarts belongs to a program, not to one process. */
static enum history_kind kind_of(const struct incident *incident)
{
	if (incident->subject.kind != SUBJECT_PROCESS)
		return incident->subject.kind == SUBJECT_CGROUP ? HISTORY_CGROUP : HISTORY_HOST;
	return incident->subject.start_ticks != UNKNOWN && incident->lives <= 0 ? HISTORY_PROCESS
	                                                                        : HISTORY_SERVICE;
}

struct history_query incident_query(const struct incident *incident, size_t points)
{
	const struct incident_subject *subject = &incident->subject;
	enum history_kind kind = kind_of(incident);
	bool is_open = incident_is_open(incident);
	int64_t onset_ms = MIN(incident->onset_ms, incident->opened_ms);
	double length_ms = (double)(MAX(is_open ? 0 : incident->closed_ms, incident->updated_ms) - onset_ms);
	return (struct history_query){
		.kind = kind,
		.pid = (pid_t)or_zero(subject->pid),
		.start_ticks = or_zero(subject->start_ticks),
		.name = text_or(kind == HISTORY_CGROUP ? subject->cgroup : subject->service, ""),
		.program = subject->program,
		.begin_ms = MAX(onset_ms - MAX(llround(LEAD_SHARE * length_ms), LEAST_MARGIN_MS), 0),
		.end_ms = is_open ? INT64_MAX
		                  : incident->closed_ms +
		                            MAX(llround(TRAIL_SHARE * length_ms), LEAST_MARGIN_MS),
		.points = points,
	};
}

const char *incident_track(const struct incident *incident)
{
	static const char *const by_signal[SIGNAL_COUNT] = {
		[SIGNAL_THREADS] = "threads",
		[SIGNAL_HEAP] = "heap_floor_bytes",
		[SIGNAL_METASPACE] = "metaspace_bytes",
		[SIGNAL_SHARED] = "shmem_bytes",
		[SIGNAL_DESCRIPTORS] = "fds",
		[SIGNAL_KERNEL] = "kernel_bytes",
		[SIGNAL_SLAB] = "slab_unreclaimable_bytes",
		[SIGNAL_VMALLOC] = "vmalloc_bytes",
		[SIGNAL_UNACCOUNTED] = "unaccounted_bytes",
	};
	static const char *const of_memory[HISTORY_KIND_COUNT] = {
		[HISTORY_HOST] = "used_bytes",
		[HISTORY_PROCESS] = "native_bytes",
		[HISTORY_SERVICE] = "largest_bytes",
		[HISTORY_CGROUP] = "private_bytes",
	};
	return text_or(by_signal[incident->signal], of_memory[kind_of(incident)]);
}

bool incident_concerns(const struct incident *incident, const struct history_query *query)
{
	const struct incident_subject *subject = &incident->subject;
	if (query->kind == HISTORY_PROCESS)
		return subject->pid == query->pid ? subject->start_ticks == query->start_ticks
		                                  : incident_has_pid(incident, query->pid);
	if (query->kind == HISTORY_SERVICE)
		return text_equal(subject->service, query->name) &&
		       (!query->program || text_equal(subject->program, query->program));
	if (query->kind != HISTORY_CGROUP)
		return query->kind == HISTORY_HOST;
	const char *below = subject->cgroup ? text_after(subject->cgroup, query->name) : NULL;
	return below && (!*below || *below == '/' || text_equal(query->name, "/"));
}
