/* The methods for a JVM: its counters, which are only read, and class histograms, which pause it. */
#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/advice/collection.h"
#include "samplers/core/method.h"
#include "samplers/gauges/locate.h"
#include "samplers/methods/jvm/attach.h"
#include "samplers/methods/jvm/socket.h"
#include "samplers/methods/jvm/state.h"
#include "samplers/timing.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { COUNTER_READINGS = 60 };

static const double NEGLIGIBLE_PAUSE_S = 0.25;
static const double START_UP_SHARE = 0.4, RETRY_S = 0.5; /* of the window, in which the JVM may get ready */

static bool may_be_starting(const struct session *session, double now_s)
{
	return !session_has_ended(session) && now_s < START_UP_SHARE * session->request.duration_s;
}

static int64_t major_pauses(const struct hsperf *counters)
{
	return counters->full_pauses + counters->cycle_pauses;
}

static void locate(struct session *session, double now_s)
{
	struct jvm_state *jvm = session->runtime.jvm;
	struct gauge_target target = { &session->target, &session->layout,
		                       modules_find_path(&session->modules, session->runtime.path) };
	jvm->has_located = gauges_locate(&target, RUNTIME_JVM, &jvm->map) != -EAGAIN || jvm->map.count ||
	                   !may_be_starting(session, now_s);
}

static int read_counters(struct session *session, double now_s)
{
	struct jvm_state *jvm = session->runtime.jvm;
	struct hsperf counters;
	if (!jvm->file.inode && !jvm->map.count)
		jvm_file_find(session->target.thread_fd, &jvm->file);
	int code = jvm_counters_read(session->target.thread_fd, &jvm->file, &jvm->map, &counters);
	if (!jvm->has_located && jvm_counters_need_gauges(&jvm->file, &counters)) {
		locate(session, now_s);
		code = jvm_counters_read(session->target.thread_fd, &jvm->file, &jvm->map, &counters);
	}
	if (code < 0)
		return code;
	if (counters.is_in_pause)
		return 0;
	if (!jvm->heap.has_reading)
		jvm->first_major_pauses = major_pauses(&counters);
	jvm_heap_update(&jvm->heap, &counters, (int64_t)session->status.private_bytes);
	jvm->major_pauses = major_pauses(&counters) - jvm->first_major_pauses;
	if (jvm->heap.confirmed) {
		double allocated = (double)jvm_heap_allocated(&jvm->heap);
		jvm->least_allocated = jvm->floor.count ? fmin(jvm->least_allocated, allocated) : allocated;
		jvm->most_allocated = fmax(jvm->most_allocated, allocated);
		readings_add(&jvm->floor, now_s, (double)jvm->heap.confirmed);
	}
	if (jvm->heap.has_floor)
		readings_add(&jvm->presumed_floor, now_s, (double)jvm->heap.floor);
	readings_add(&jvm->metaspace, now_s, (double)counters.metaspace_committed);
	readings_add(&jvm->native, now_s, (double)jvm->heap.native);
	return 0;
}

static void step_counters(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_JVM_COUNTERS];
	if (!session->runtime.jvm)
		session->runtime.jvm = xcalloc(1, sizeof *session->runtime.jvm);
	if (!session_is_due(session, ROUTE_JVM_COUNTERS, now_s))
		return;
	int code = read_counters(session, now_s);
	route->due_s = now_s + (code < 0 ? RETRY_S : session->request.duration_s / COUNTER_READINGS);
	if (code < 0 && !may_be_starting(session, now_s) && !session->runtime.jvm->heap.has_reading)
		route->code = error_set(&route->why, code,
		                        code == -ENODATA
		                                ? "it publishes none, and they were not found in its memory"
		                                : "they cannot be read or understood");
}

static int take_histogram(struct session *session, struct error *why)
{
	struct jvm_state *jvm = session->runtime.jvm;
	SCOPED_BUFFER answer = { 0 };
	SCOPED_FD fd = jvm_attach(&session->target, &session->layout, &session->modules,
	                          modules_find_path(&session->modules, session->runtime.path), why);
	if (fd < 0)
		return fd;
	double cpu_before_s = clock_seconds(session->target.cpu_clock), asked_s = session_account(session);
	int code = attach_socket_ask(fd, "inspectheap", "-live", &answer, why);
	/* At most: only the JVM knows when it stood still. */
	double pause_s = session_account(session) - asked_s;
	jvm->histogram_cpu_s = fmax(clock_seconds(session->target.cpu_clock) - cpu_before_s, 0);
	governor_charge(&session->governor, jvm->histogram_cpu_s);
	jvm->forced_collections++;
	jvm->paused_s += pause_s;
	jvm->longest_pause_s = fmax(jvm->longest_pause_s, pause_s);
	if (code < 0)
		return code;
	/* With the garbage still in it, a histogram would show anything. */
	if (strstr(answer.data, "GC locker is held"))
		return error_set(why, -EAGAIN, "native code kept the JVM from collecting");
	size_t index = jvm->histograms.taken;
	if (histograms_add(&jvm->histograms, answer.data) < 0)
		return error_set(why, -EBADMSG, "the JVM's answer is no whole histogram");
	read_counters(session, session_account(session));
	jvm->histogram_time_s[index] = asked_s;
	jvm->metaspace_after[index] = (double)jvm->heap.last.metaspace_committed;
	return 0;
}

/* One more, half way, tells a warm-up from a leak. It is taken only where it costs next to nothing. */
static double next_due_s(const struct session *session, double now_s)
{
	const struct jvm_state *jvm = session->runtime.jvm;
	bool is_cheap = jvm->histograms.taken == 1 && jvm->paused_s <= NEGLIGIBLE_PAUSE_S;
	return is_cheap ? (now_s + session->request.duration_s) / 2 : INFINITY;
}

static void step_histograms(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_HISTOGRAMS];
	size_t taken = session->runtime.jvm->histograms.taken;
	if (!session_is_due(session, ROUTE_HISTOGRAMS, now_s))
		return;
	/* One histogram alone shows nothing. If the window ended before a retry, the last refusal stands. */
	if (session_has_ended(session) && !taken) {
		route->code = *route->why.message ? -EAGAIN : 0;
		return;
	}
	int code = taken ? 0 : collection_check(session, &route->why);
	if (code == 0)
		code = take_histogram(session, &route->why);
	now_s = session_account(session);
	route->due_s = code < 0 ? now_s + RETRY_S : next_due_s(session, now_s);
	if (code != -EAGAIN || !may_be_starting(session, now_s) ||
	    session->runtime.jvm->forced_collections > taken + 1)
		route->code = code;
}

/* The CPU time that the histograms still to come will take from the target. */
static double reserved_s(const struct session *session)
{
	const struct route_state *route = &session->routes[ROUTE_HISTOGRAMS];
	const struct jvm_state *jvm = session->runtime.jvm;
	return jvm && route->code == 0 ? (isinf(route->due_s) ? 1 : 2) * jvm->histogram_cpu_s : 0;
}

static void jvm_close(struct session *session)
{
	struct jvm_state *jvm = session->runtime.jvm;
	if (!jvm)
		return;
	free(jvm->floor.items);
	free(jvm->presumed_floor.items);
	free(jvm->metaspace.items);
	free(jvm->native.items);
	histograms_free(&jvm->histograms);
	free(jvm);
}

const struct method jvm_counters_method = { "JVM counters", .needs_window = true, .step = step_counters,
	                                    .close = jvm_close };
const struct method histograms_method = { "class histograms", .needs_window = true, .step = step_histograms,
	                                  .reserved_s = reserved_s };
