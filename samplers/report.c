#include "samplers/report.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/render/json.h"
#include "samplers/findings.h"
#include "samplers/reach/explain.h"
#include "samplers/reach/staleness.h"

#include <errno.h>
#include <math.h>

static const char *const ROUTE_NAMES[ROUTE_COUNT] = { "mappings", "heap census", "reachability",
	                                              "allocation stacks", "fault stacks" };
static const char *const ENDING_NAMES[] = { NULL, "complete", "interrupted", "target exited" };

static json_t *seconds(double value)
{
	return json_seconds(llround(value * SECOND_MS));
}

static json_t *share(double value)
{
	return json_measure(round(value * 1e4) / 1e4);
}

static const char *why_missing(const struct session *session, enum route route)
{
	if (session->routes[route].code < 0)
		return session->routes[route].why.message;
	if (route == ROUTE_ALLOCATIONS && session->request.probes && !session->evidence.blocks.bursts.count &&
	    session->ending == ENDING_COMPLETE)
		return "the budget was too small for one burst of probes";
	return NULL;
}

static json_t *missing_routes(const struct session *session)
{
	json_t *missing = json_array();
	for (enum route route = 0; route < (session->request.probes ? ROUTE_COUNT : ROUTE_ALLOCATIONS);
	     route++)
		if (why_missing(session, route))
			json_array_append_new(missing,
			                      json_pack("{ss so}", "route", ROUTE_NAMES[route], "reason",
			                                json_text(why_missing(session, route))));
	return missing;
}

static json_t *cost(struct session *session)
{
	const struct governor *governor = &session->governor;
	const struct blocks *blocks = &session->evidence.blocks;
	double probed_s = 0;
	for (size_t i = 0; i < blocks->bursts.count; i++)
		probed_s += blocks->bursts.items[i].end_s - blocks->bursts.items[i].start_s;
	session_account(session);
	return json_pack("{so so so so sI so}", "share", share(governor_share(governor)), "budget",
	                 share(governor->budget), "sampler_cpu_seconds", seconds(governor->sampler_s),
	                 "target_cpu_seconds", seconds(governor->imposed_s), "bursts",
	                 (json_int_t)blocks->bursts.count, "probed_seconds", seconds(probed_s));
}

static json_t *summarise(const struct session *session, const struct growth *growth, const json_t *findings)
{
	SCOPED char *text = NULL;
	struct unit_text window = duration_format(llround(session->evidence.duration_s) * SECOND_MS);
	if (json_array_size(findings))
		return json_incref(json_object_get(json_array_get(findings, 0), "summary"));
	if (session->evidence.private_bytes.count < TREND_MIN_POINTS)
		return json_string("The sample was too short to tell");
	text = xasprintf("No steady growth in %s%s%s", window.text, growth->remark ? ": " : "",
	                 growth->remark ? growth->remark : "");
	return json_text(text);
}

/* What would get a stack, where the diagnosis has none and another run could do better. */
static json_t *next_command(const struct session *session, const json_t *findings)
{
	const struct session_request *request = &session->request;
	int code = session->routes[ROUTE_ALLOCATIONS].code;
	bool has_stack = json_array_size(json_object_get(json_array_get(findings, 0), "stack")) > 0;
	if (has_stack || session->ending == ENDING_TARGET_GONE)
		return json_null();
	if (!request->probes || (code == -EPERM && geteuid() != 0))
		return json_sprintf("sudo memfloor sample %d", request->pid);
	if (!json_array_size(findings) || (code < 0 && code != -EDQUOT))
		return json_null();
	return json_sprintf("sudo memfloor sample %d --duration %.0fs", request->pid,
	                    4 * ceil(request->duration_s));
}

json_t *report_diagnosis(struct session *session)
{
	const struct evidence *evidence = &session->evidence;
	struct growth growth;
	growth_judge(&growth, evidence);
	json_t *findings = findings_describe(evidence, &growth, &session->stacks, session->reach);
	json_t *out = json_object();
	json_object_set_new(out, "pid", json_integer(session->request.pid));
	json_object_set_new(out, "name", json_text(session->target.name));
	json_object_set_new(out, "time", json_seconds(clock_wall_ms()));
	json_object_set_new(out, "mode", json_string(session->request.probes ? "probes" : "passive"));
	json_object_set_new(out, "duration_seconds", seconds(evidence->duration_s));
	json_object_set_new(out, "ended", json_string(ENDING_NAMES[session->ending]));
	json_object_set_new(out, "allocator",
	                    json_text(session->allocators.has_go_runtime ? "go" : session->allocators.name));
	json_object_set_new(out, "summary", summarise(session, &growth, findings));
	json_object_set_new(out, "findings", findings);
	json_object_set_new(out, "heap", explain_heap(session->reach));
	if (session->request.staleness)
		json_object_set_new(out, "staleness",
		                    staleness_measure(session, json_array_get(findings, 0)));
	json_object_set_new(out, "missing", missing_routes(session));
	json_object_set_new(out, "next_command", next_command(session, findings));
	json_object_set_new(out, "cost", cost(session));
	growth_free(&growth);
	return out;
}
