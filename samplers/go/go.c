#include "samplers/go/go.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis.h"
#include "lib/render/json.h"
#include "samplers/finding.h"
#include "samplers/go/verdict.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MIN_READINGS = 4, MAX_CANDIDATES = 16 };
static const double BUDGET_SHARE = 0.5;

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
	goroutines_find(&go->goroutines, &go->image);
	route->code = go_profile_open(&go->profile, &go->image, &route->why);
}

void go_step(struct session *session, double now_s)
{
	struct route_state *route = &session->routes[ROUTE_GO_PROFILE];
	double duration_s = session->request.duration_s,
	       allowance_s = BUDGET_SHARE * session_budget_s(session);
	if (route->code == 0 && !session->runtime.go)
		go_open(session);
	struct go *go = session->runtime.go;
	if (!go || !session_is_due(session, ROUTE_GO_PROFILE, now_s))
		return;
	double began_s = clock_thread_cpu_s();
	goroutines_count(&go->goroutines, &go->image, now_s);
	if (route->code == 0)
		route->code = go_profile_read(&go->profile, &go->image, now_s, session->status.private_bytes,
		                              allowance_s / MIN_READINGS, &route->why);
	if (route->code == 0 && session->ending)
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

/* The path of any other package starts with a host name, unless it is of the main module. */
static bool is_in_standard_library(const json_t *frame, const char *root)
{
	const char *function = json_text_at(frame, "function", ""), *file = json_text_at(frame, "file", "");
	if (text_after(function, "main."))
		return false;
	return *root ? text_after(file, root) != NULL : !memchr(file, '.', strcspn(file, "/"));
}

/* Where the standard library's sources were, or "" for a build with -trimpath. The caller frees it. */
static char *source_root(const struct go_image *image)
{
	/* The runtime and what it imports come first in the code. */
	SCOPED_JSON *frame = go_image_frame(image, image->code.start + 1);
	const char *file = json_text_at(frame, "file", ""), *end = NULL;
	for (const char *found = file; *file == '/' && (found = strstr(found, "/src/")); found++)
		end = found + strlen("/src/");
	return xasprintf("%.*s", end ? (int)(end - file) : 0, file);
}

static size_t own_frame(const struct go_image *image, const json_t *stack)
{
	SCOPED char *root = source_root(image);
	size_t count = json_array_size(stack), outside_runtime = 0;
	for (size_t i = 0; i < count; i++)
		if (!is_in_standard_library(json_array_get(stack, i), root))
			return i;
	while (outside_runtime < count &&
	       text_after(json_text_at(json_array_get(stack, outside_runtime), "function", ""), "runtime."))
		outside_runtime++;
	return outside_runtime < count ? outside_runtime : 0;
}

static json_t *describe_stack(const struct go_image *image, const struct call_stack *stack)
{
	json_t *frames = json_array();
	for (size_t i = 0; i < stack->depth; i++) {
		json_t *frame = go_image_frame(image, stack->addresses[i]);
		const char *function = json_text_at(frame, "function", NULL);
		bool is_scaffolding =
			text_equal(function, "runtime.main") || text_equal(function, "runtime.goexit") ||
			(!json_array_size(frames) && (text_equal(function, "runtime.mallocgc") ||
		                                      text_equal(function, "runtime.newobject")));
		if (frame && !is_scaffolding)
			json_array_append(frames, frame);
		json_decref(frame);
	}
	return frames;
}

struct candidate {
	const struct go_site *site;
	struct go_growth growth;
};

static int fastest_first(const void *a, const void *b)
{
	double left = ((const struct candidate *)a)->growth.bytes_per_second,
	       right = ((const struct candidate *)b)->growth.bytes_per_second;
	return (left < right) - (left > right);
}

static void add_site(json_t *findings, const struct go *go, const struct candidate *candidate)
{
	const struct go_amounts *last = &candidate->site->at[go->profile.reading_count - 1];
	json_t *stack = describe_stack(&go->image, &candidate->site->stack);
	size_t own = own_frame(&go->image, stack);
	SCOPED char *place = json_array_size(stack) ? diagnosis_frame_text(json_array_get(stack, own))
	                                            : xstrdup("the runtime");
	double rate = candidate->growth.bytes_per_second, object_bytes = last->live / last->live_objects;
	json_t *finding = finding_new(AREA_HEAP, rate);
	finding_set_stack(finding, "allocated", stack, own);
	finding_set_number(finding, "block_bytes", object_bytes);
	finding_set_number(finding, "blocks_per_hour", rate / object_bytes * SECONDS_PER_HOUR);
	finding_set_number(finding, "samples", last->live_samples);
	json_object_set_new(finding, "reachability", json_string("retained"));
	finding_summarise(
		finding, "The Go heap grows by %s/h, allocated in %s%s", finding_rate_text(finding).text,
		place,
		candidate->growth.is_presumed
			? "; no collection ran meanwhile, but earlier ones freed none of its objects"
			: "");
	json_array_append_new(findings, finding);
}

static void add_sites(json_t *findings, const struct go *go)
{
	SCOPED struct candidate *candidates = xcalloc(go->profile.count + 1, sizeof *candidates);
	for (size_t i = 0; i < go->profile.count; i++)
		candidates[i] = (struct candidate){ &go->profile.items[i],
			                            go_site_growth(&go->profile, &go->profile.items[i]) };
	qsort(candidates, go->profile.count, sizeof *candidates, fastest_first);
	for (size_t i = 0; i < MAX_CANDIDATES && candidates[i].growth.bytes_per_second > 0; i++)
		add_site(findings, go, &candidates[i]);
}

static void add_goroutines(json_t *findings, const struct go *go)
{
	struct goroutine_pile pile = goroutines_judge(&go->goroutines, &go->image);
	if (pile.per_second <= 0)
		return;
	json_t *stack = describe_stack(&go->image, &(struct call_stack){ { pile.started_at }, 1 });
	SCOPED char *place = json_array_size(stack) ? diagnosis_frame_text(json_array_get(stack, 0)) : NULL;
	json_t *finding = finding_new(AREA_GOROUTINES, pile.per_second * pile.stack_bytes);
	finding_set_stack(finding, "allocated", stack, 0);
	finding_set_number(finding, "block_bytes", pile.stack_bytes);
	finding_set_number(finding, "blocks_per_hour", pile.per_second * SECONDS_PER_HOUR);
	finding_summarise(finding, "Goroutines pile up, and their stacks grow by %s/h%s%s",
	                  finding_rate_text(finding).text, place ? ", started in " : "", place ? place : "");
	json_array_append_new(findings, finding);
}

const char *go_add_findings(const struct session *session, json_t *findings)
{
	const struct go *go = session->runtime.go;
	if (go)
		add_goroutines(findings, go);
	if (!go_sees_heap(session))
		return NULL;
	add_sites(findings, go);
	return go_collections(&go->profile) < 2 ? "Go collected too seldom to tell what survives" : NULL;
}

void go_free(struct go *go)
{
	if (!go)
		return;
	go_profile_free(&go->profile);
	free(go->goroutines.counts.items);
	free(go);
}
