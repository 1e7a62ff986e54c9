#include "samplers/core/scheduler.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "samplers/core/method.h"
#include "samplers/core/outlook.h"
#include "samplers/methods/holders.h"
#include "samplers/methods/probes/constructors.h"
#include "samplers/runtimes/route.h"
#include "samplers/target/pressure.h"
#include "samplers/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>

enum { MAX_STATUS_POINTS = 400 };

static const double TICK_S = 0.1, PRESSURE_INTERVAL_S = 1, PROGRESS_INTERVAL_S = 0.25;
static const double LATEST_PROBES_SHARE = 0.15;
static const double TEARDOWN_S = 0.3; /* what a process does just before it exits is not its trend */

struct timers {
	double status_s, pressure_s, progress_s;
};

static void give_up(struct session *session, enum route_kind route, int code, const struct error *why)
{
	if (session->routes[route].code == 0 || code == -EBUSY) {
		session->routes[route].code = code;
		session->routes[route].why = *why;
	}
}

static void give_up_all(struct session *session, int code, const struct error *why)
{
	for (enum route_kind route = 0; route < ROUTE_COUNT; route++)
		give_up(session, route, code, why);
	holders_abandon(session);
}

static void check_pressure(struct session *session)
{
	struct error why;
	SCOPED_FD root_fd = directory_open(AT_FDCWD, "/");
	int code = pressure_check(root_fd, session->target.process_fd, &why);
	if (code < 0)
		give_up_all(session, code, &why);
}

static void open_history(struct session *session)
{
	struct history *history = &session->evidence.history;
	const struct mapping *first = session->layout.count ? session->layout.items : &(struct mapping){ 0 };
	history->identity = hash_word(hash_word((uint64_t)session->target.pid, first->start), first->inode);
	history->began_s = session->origin_s;
	if (session->request.history)
		history_load(history, session->request.history, session->origin_s);
	session->evidence.known_bytes_per_second = session->request.known_bytes_per_second;
}

int scheduler_open(struct session *session, const struct session_request *request, struct error *err)
{
	*session = (struct session){ .request = *request,
		                     .modules.root_fd = -1,
		                     .ending = ENDING_NONE,
		                     .origin_s = monotonic_s(),
		                     .governor = { request->budget, request->duration_s > 0
		                                                            ? request->duration_s
		                                                            : request->limit_s } };
	int code = target_open(&session->target, request->pid, request->start_ticks, err);
	if (code < 0)
		return code;
	session->target_cpu_origin_s = clock_seconds(session->target.cpu_clock);
	waits_start(&session->waits, &session->target);
	modules_open(&session->modules, &session->target);
	session_read_layout(session, true);
	open_history(session);
	struct error why;
	if (!session->layout.count || !memory_is_readable(&session->target))
		give_up_all(session,
		            error_set(&why, -EPERM, "reading this process needs root or CAP_SYS_PTRACE"),
		            &why);
	check_pressure(session);
	allocators_find(&session->allocators, &session->modules);
	if (request->probes && session->runtime.kind == RUNTIME_CPYTHON)
		constructors_find(&session->allocators, &session->modules, session->runtime.path);
	if (request->probes && (code = stacks_open(&session->stacks, &session->modules, &why)) < 0) {
		give_up(session, ROUTE_ALLOCATIONS, code, &why);
		give_up(session, ROUTE_FAULTS, code, &why);
	}
	return 0;
}

static void read_status(struct session *session, double now_s)
{
	struct sample_evidence *evidence = &session->evidence;
	if (target_status(&session->target, &session->status) < 0) {
		session->ending = ENDING_TARGET_GONE;
		return;
	}
	if (session->is_following_up)
		return;
	if (evidence->private_bytes.count) {
		double passed_s =
			now_s - evidence->private_bytes.items[evidence->private_bytes.count - 1].time_s;
		double rate = (session->status.faults - session->faults_before) / passed_s;
		/* The mean of all so far, or of the last second or so. */
		session->faults_per_second +=
			(rate - session->faults_per_second) * fmin(passed_s / fmin(now_s, 1), 1);
	}
	session->faults_before = session->status.faults;
	readings_add(&evidence->private_bytes, now_s, session->status.private_bytes);
	readings_add(&evidence->shared_bytes, now_s, session->status.shared_bytes);
	readings_add(&evidence->threads, now_s, session->status.threads);
}

bool scheduler_uses(const struct session *session, enum route_kind route)
{
	const struct method *method = methods[route];
	return (session->request.probes || !method->needs_probes) &&
	       (session->request.duration_s > 0 || !method->needs_window) &&
	       runtime_has_route(session, route);
}

static bool may_step(const struct session *session, enum route_kind route)
{
	const struct method *method = methods[route];
	int code = session->routes[route].code;
	if (!scheduler_uses(session, route) || (code < 0 && !method->outlives_failure) ||
	    (method->needs_window && session->is_following_up))
		return false;
	if (route == ROUTE_REACH && session_is_searching(session) && session->snapshot_is_paced)
		return governor_credit_s(&session->governor) > 0;
	return method->is_urgent || (session->ending != ENDING_TARGET_GONE &&
	                             !(session->bursts && bursts_are_costly(session->bursts)));
}

static void step(struct session *session, enum route_kind route, double now_s)
{
	if (!may_step(session, route))
		return;
	double began_s = clock_thread_cpu_s();
	methods[route]->step(session, now_s);
	session->routes[route].spent_s += clock_thread_cpu_s() - began_s;
}

static void step_all(struct session *session, double now_s, bool with_urgent)
{
	double reserved_s = 0;
	for (enum route_kind route = 0; route < ROUTE_COUNT; route++) {
		/* The first probes wait for the first snapshot, which has to be early, but not for long. */
		if (!methods[route]->is_urgent ||
		    (with_urgent && (session->bursts || !session_is_searching(session) ||
		                     now_s > LATEST_PROBES_SHARE * session->request.duration_s)))
			step(session, route, now_s);
		if (methods[route]->reserved_s && scheduler_uses(session, route) &&
		    session->routes[route].code == 0)
			reserved_s += methods[route]->reserved_s(session);
	}
	session->governor.reserved_s = session->is_following_up ? 0 : reserved_s;
}

/* True once in each interval. */
static bool every(double interval_s, double *due_s, double now_s)
{
	if (now_s < *due_s)
		return false;
	*due_s = now_s + interval_s * random_between(0.8, 1.2);
	return true;
}

static void keep_watch(struct session *session, struct timers *timers, double now_s, double left_s)
{
	if (every(PRESSURE_INTERVAL_S, &timers->pressure_s, now_s) && now_s > PRESSURE_INTERVAL_S / 2) {
		check_pressure(session);
		session->governor.waiting_share =
			fmin(waits_longest_s(&session->waits, &session->target) / now_s, 1);
	}
	if (every(PROGRESS_INTERVAL_S, &timers->progress_s, now_s))
		session->request.report_progress(now_s / (now_s + fmax(left_s, TICK_S)), fmax(left_s, 0));
}

static void rest(const struct session *session, double now_s)
{
	double wait_s = session->bursts ? bursts_max_wait_s(session->bursts) : TICK_S;
	if (session_is_searching(session) && may_step(session, ROUTE_REACH))
		wait_s = fmin(wait_s, session->routes[ROUTE_REACH].due_s - now_s);
	if (wait_s > 0)
		pause_for(wait_s);
}

static void drop_teardown(struct session *session)
{
	struct sample_evidence *evidence = &session->evidence;
	struct readings *all[] = { &evidence->private_bytes, &evidence->mature_bytes, &evidence->shared_bytes,
		                   &evidence->threads };
	struct censuses *censuses = &evidence->history.censuses;
	double end_s = session_account(session) - TEARDOWN_S;
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		while (all[i]->count && all[i]->items[all[i]->count - 1].time_s > end_s)
			all[i]->count--;
	while (censuses->count && censuses_last(censuses)->time_s > session->origin_s + end_s)
		census_free(&censuses->items[--censuses->count]);
}

static void run_window(struct session *session, struct timers *timers)
{
	const struct session_request *request = &session->request;
	for (;;) {
		double now_s = session_account(session);
		if (now_s >= request->duration_s || *request->interrupted)
			session->ending = *request->interrupted ? ENDING_INTERRUPTED : ENDING_COMPLETE;
		if (every(fmax(request->duration_s / MAX_STATUS_POINTS, TICK_S), &timers->status_s, now_s) ||
		    session_has_ended(session))
			read_status(session, now_s);
		if (session_has_ended(session))
			break;
		keep_watch(session, timers, now_s, request->duration_s - now_s);
		step_all(session, now_s, true);
		rest(session, now_s);
	}
	session->evidence.duration_s = session_account(session);
	holders_abandon(session);
	for (enum route_kind route = 0; route < ROUTE_COUNT; route++)
		if (methods[route]->is_urgent)
			step(session, route, session->evidence.duration_s);
	step_all(session, session_account(session), false);
}

/* Starts what is due. Gives whether anything is left to do or to wait for, and then by when it may all be
 * done. */
static bool plan_follow_up(struct session *session, double *end_s)
{
	const struct session_request *request = &session->request;
	struct outlook outlook = outlook_of(session);
	/* The sampled blocks are of use only in a snapshot that was taken after them. */
	bool owes_snapshot = !(session->snapshot && session->snapshot_has_blocks) &&
	                     ((request->heap_profile && !session->places.trace) ||
	                      (session->evidence.blocks.count && session->evidence.history.snapshots.count));
	bool may_search = session->routes[ROUTE_REACH].code == 0 && runtime_has_route(session, ROUTE_REACH) &&
	                  (request->until_answer || !session->snapshot_has_blocks);
	*end_s = outlook.answer_s - session->origin_s;
	if (may_search && (owes_snapshot || outlook.snapshot_s <= monotonic_s()))
		holders_start(session, true);
	session->routes[ROUTE_CENSUS].due_s =
		request->until_answer ? outlook_next_s(&outlook) - session->origin_s : INFINITY;
	return session_is_searching(session) || (session->routes[ROUTE_CENSUS].due_s < request->limit_s &&
	                                         session->routes[ROUTE_CENSUS].code != -EBUSY);
}

static void follow_up(struct session *session, struct timers *timers)
{
	const struct session_request *request = &session->request;
	struct route_state *census = &session->routes[ROUTE_CENSUS];
	double end_s = 0;
	session->is_following_up = true;
	session->governor.duration_s = fmax(request->limit_s, request->duration_s);
	census->due_s = request->duration_s > 0 ? INFINITY : 0;
	for (bool has_news = true;;) {
		double now_s = session_account(session);
		bool is_searching = session_is_searching(session),
		     must_stop = *request->interrupted || (now_s >= request->limit_s && census->due_s > 0);
		if (every(TICK_S, &timers->status_s, now_s) || !is_searching)
			read_status(session, now_s);
		if (session->ending == ENDING_TARGET_GONE ||
		    (must_stop && (!is_searching || session->snapshot_is_paced)))
			break;
		if (!is_searching && has_news && census->due_s > now_s && !plan_follow_up(session, &end_s))
			break;
		is_searching = session_is_searching(session);
		double search_s =
			is_searching ? holders_left_s(session) / governor_planned_share(&session->governor)
				     : 0;
		keep_watch(session, timers, now_s,
		           request->until_answer && isfinite(end_s) ? fmax(end_s - now_s, search_s)
		                                                    : search_s);
		/* A census in the midst of a search would only hold it up. */
		has_news = is_searching || census->due_s <= now_s;
		census->due_s = is_searching ? INFINITY : census->due_s;
		step_all(session, now_s, false);
		census->due_s = has_news ? INFINITY : census->due_s;
		if (session_is_searching(session) || !has_news)
			rest(session, session_account(session));
	}
	if (*request->interrupted && session->ending == ENDING_COMPLETE)
		session->ending = ENDING_INTERRUPTED;
	holders_abandon(session);
}

void scheduler_run(struct session *session)
{
	struct timers timers = { 0 };
	if (session->request.duration_s > 0)
		run_window(session, &timers);
	else
		session->ending = ENDING_COMPLETE;
	if (session->ending != ENDING_TARGET_GONE)
		follow_up(session, &timers);
	if (session->ending == ENDING_TARGET_GONE)
		drop_teardown(session);
}

void scheduler_close(struct session *session)
{
	struct sample_evidence *evidence = &session->evidence;
	for (enum route_kind route = 0; route < ROUTE_COUNT; route++)
		if (methods[route]->close)
			methods[route]->close(session);
	free(evidence->private_bytes.items);
	free(evidence->mature_bytes.items);
	free(evidence->shared_bytes.items);
	free(evidence->threads.items);
	free(evidence->touched.items);
	history_free(&evidence->history);
	named_types_free(&evidence->types);
	page_snapshot_free(&evidence->old_pages);
	blocks_free(&evidence->blocks);
	types_free(&session->types);
	stacks_close(&session->stacks);
	allocators_free(&session->allocators);
	modules_close(&session->modules);
	layout_free(&session->layout);
	target_close(&session->target);
}
