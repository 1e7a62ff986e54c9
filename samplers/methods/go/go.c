#include "samplers/methods/go/go.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/core/finding.h"
#include "samplers/core/method.h"
#include "samplers/heaps/go/functions.h"
#include "samplers/methods/go/site_growth.h"

#include <math.h>
#include <string.h>

enum { MIN_READINGS = 4, MAX_CANDIDATES = 16 };
static const double BUDGET_SHARE = 0.3, SAME_LEAK_SHARE = 0.4;

static void go_open(struct session *session)
{
	struct route_state *route = &session->routes[ROUTE_GO_PROFILE];
	struct go *go = xcalloc(1, sizeof *go);
	route->code = go_image_open(&go->image, &session->target, &session->layout,
	                            modules_find_path(&session->modules, session->runtime.path), &route->why);
	if (route->code < 0) {
		free(go);
		return;
	}
	session->runtime.go = go;
	route->code = go_profile_open(&go->profile, &go->image, &route->why);
}

static void go_step(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_GO_PROFILE];
	double duration_s = session->request.duration_s,
	       allowance_s = BUDGET_SHARE * session_budget_s(session);
	if (!session->runtime.go)
		go_open(session);
	struct go *go = session->runtime.go;
	if (route->code < 0 || !session_is_due(session, ROUTE_GO_PROFILE, now_s))
		return;
	double began_s = clock_thread_cpu_s();
	route->code = go_profile_read(&go->profile, &go->image, now_s, session->status.private_bytes,
	                              allowance_s / MIN_READINGS, &route->why);
	if (route->code == 0 && session_has_ended(session))
		route->code = go_profile_check_in_use(&go->profile, &route->why);
	double cost_s = clock_thread_cpu_s() - began_s;
	go->spent_s += cost_s;
	double affordable = fmax((allowance_s - go->spent_s) / cost_s, 1);
	route->due_s = now_s + fmax((duration_s - now_s) / affordable, duration_s / (GO_MAX_READINGS - 2));
}

bool go_sees_heap(const struct session *session)
{
	const struct go *go = session->runtime.go;
	return go && session->routes[ROUTE_GO_PROFILE].code == 0 &&
	       go->profile.reading_count >= MIN_READINGS - 1;
}

static struct stack_frame_list describe_stack(const struct go_image *image, const struct call_stack *stack)
{
	struct stack_frame_list frames = { 0 };
	for (size_t i = 0; i < stack->depth; i++) {
		SCOPED_RECORD struct stack_frame *frame = go_frame(image, stack->addresses[i]);
		if (!frame || text_equal(frame->function, "runtime.main") ||
		    text_equal(frame->function, "runtime.goexit"))
			continue;
		bool is_allocator = text_equal(frame->function, "runtime.mallocgc") ||
		                    text_equal(frame->function, "runtime.newobject");
		if (frames.count || !is_allocator)
			*ARRAY_PUSH(&frames) = record_retain(frame);
	}
	return frames;
}

struct growing_site {
	const struct go_site *site;
	struct go_growth growth;
};

static int fastest_first(const void *a, const void *b)
{
	double left = ((const struct growing_site *)a)->growth.bytes_per_second,
	       right = ((const struct growing_site *)b)->growth.bytes_per_second;
	return (left < right) - (left > right);
}

static void add_site(struct finding_list *findings, const struct go *go, const struct growing_site *candidate)
{
	const struct go_amounts *last = &candidate->site->at[go->profile.reading_count - 1];
	struct stack_frame_list stack = describe_stack(&go->image, &candidate->site->stack);
	size_t own = go_own_frame(&go->image, &stack);
	SCOPED char *place = stack.count ? frame_text(stack.items[own]) : xstrdup("the runtime");
	double rate = candidate->growth.bytes_per_second, object_bytes = last->live / last->live_objects;
	struct finding *finding = finding_add(findings, AREA_HEAP, rate);
	finding_set_stack(finding, BASIS_ALLOCATED, stack, own);
	finding->block_bytes = object_bytes;
	finding->blocks_per_hour = rate / object_bytes * SECONDS_PER_HOUR;
	finding->samples = last->live_samples;
	finding->reachability = REACHABILITY_RETAINED;
	finding_summarise(
		finding, "The Go heap grows by %s/h, allocated in %s%s", finding_rate_text(finding).text,
		place,
		candidate->growth.is_presumed
			? "; no collection ran meanwhile, but earlier ones freed none of its objects"
			: "");
}

static void add_sites(struct finding_list *findings, const struct go *go)
{
	SCOPED struct growing_site *candidates = xcalloc(go->profile.count + 1, sizeof *candidates);
	for (size_t i = 0; i < go->profile.count; i++)
		candidates[i] = (struct growing_site){ &go->profile.items[i],
			                               go_site_growth(&go->profile, &go->profile.items[i]) };
	qsort(candidates, go->profile.count, sizeof *candidates, fastest_first);
	for (size_t i = 0; i < MAX_CANDIDATES && candidates[i].growth.bytes_per_second > 0; i++)
		add_site(findings, go, &candidates[i]);
}

const char *go_add_findings(const struct session *session, struct finding_list *findings)
{
	const struct go *go = session->runtime.go;
	if (!go_sees_heap(session))
		return NULL;
	add_sites(findings, go);
	return go_collections(&go->profile) < 2 ? "Go collected too seldom to tell what survives" : NULL;
}

static bool is_same_leak(const struct finding *held, const struct finding *made)
{
	return made->stack.count && finding_rate(made) >= SAME_LEAK_SHARE * finding_rate(held) &&
	       finding_rate(held) >= SAME_LEAK_SHARE * finding_rate(made);
}

/* The profile says where objects were made, and a trace what holds them. A stack can be matched only to a
 * single holder. With several holders, the stacks stay findings of their own. */
void go_join_findings(const struct session *session, struct finding_list *findings)
{
	struct finding *held = NULL;
	size_t holders = 0, first = findings->count;
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i]->retention && findings->items[i]->by_runtime)
			held = findings->items[i], holders++;
	if (!held || !go_sees_heap(session))
		return;
	add_sites(findings, session->runtime.go);
	while (findings->count > first &&
	       finding_rate(findings->items[findings->count - 1]) < SAME_LEAK_SHARE * finding_rate(held))
		records_remove(findings, findings->count - 1, 1);
	if (holders > 1 || findings->count == first || held->stack.count ||
	    !is_same_leak(held, findings->items[first]))
		return;
	struct finding *made = findings->items[first];
	SCOPED char *place = frame_text(finding_own_frame(made));
	finding_set_stack(held, BASIS_ALLOCATED, made->stack, (size_t)made->own_frame);
	made->stack = (struct stack_frame_list){ 0 };
	finding_summarise(held, "%s, allocated in %s", held->summary, place);
	records_remove(findings, first, 1);
}

static void go_close(struct session *session)
{
	struct go *go = session->runtime.go;
	if (!go)
		return;
	go_profile_free(&go->profile);
	go_image_close(&go->image);
	free(go);
}

const struct method go_profile_method = { "Go heap profile", .needs_window = true, .step = go_step,
	                                  .close = go_close };
