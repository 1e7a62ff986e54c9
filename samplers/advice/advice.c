#include "samplers/advice/advice.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "samplers/advice/collection.h"
#include "samplers/advice/room.h"
#include "samplers/advice/tools.h"
#include "samplers/core/finding.h"
#include "samplers/methods/go/go.h"
#include "samplers/methods/jvm/findings.h"
#include "samplers/methods/traces.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

enum { GO_COLLECTS_EVERY_S = 120, PATIENT_TRACES = 5 };
static const char FOR_THE_STACK[] = "For the call stack, run";

/* A tool, another sample, or nothing. */
struct advice {
	const struct tool *tool;
	const char *sample_purpose;
	double duration_s; /* of a longer sample, or 0 */
	bool forces_gc;
};

static struct advice sample_again(const char *purpose)
{
	return (struct advice){ .sample_purpose = purpose };
}

static struct advice sample_longer(const char *purpose, double duration_s)
{
	return (struct advice){ .sample_purpose = purpose, .duration_s = ceil(duration_s) };
}

static bool lacks_rights(const struct session *session, enum route_kind route)
{
	return session->routes[route].code == -EPERM && geteuid() != 0;
}

static struct advice for_a_stack(const struct session *session, const struct finding *finding)
{
	int code = session->routes[ROUTE_ALLOCATIONS].code;
	if (finding_own_frame(finding))
		return (struct advice){ 0 };
	if (!session->request.probes || lacks_rights(session, ROUTE_ALLOCATIONS))
		return sample_again(FOR_THE_STACK);
	/* In a managed process, a stack that was seen may have been the runtime's. */
	if (!finding || (code < 0 && code != -EDQUOT) || (session->runtime.kind && finding->samples > 0))
		return (struct advice){ 0 };
	return sample_longer(FOR_THE_STACK, 4 * ceil(session->request.duration_s));
}

static struct advice sample_with_histograms(const struct jvm_state *jvm)
{
	enum gc_kind gc = jvm ? jvm->heap.last.gc : GC_UNKNOWN;
	const char *purpose = gc == GC_Z || gc == GC_SHENANDOAH
	                              ? "The heaps of ZGC and Shenandoah cannot be read while they run. To "
	                                "name the class that grows, run"
	                              : "Its heap could not be read. To name the class that grows, run";
	return (struct advice){ .sample_purpose = purpose, .forces_gc = true };
}

static struct advice for_a_jvm(const struct session *session, const struct finding *finding)
{
	const struct jvm_state *jvm = session->runtime.jvm;
	enum area area = finding ? finding->area : AREA_UNKNOWN;
	bool by_runtime = finding && finding->by_runtime;
	bool is_walked = traces_are_possible(session);
	if (finding_own_frame(finding) ||
	    (finding && (finding->retention || finding->cause == CAUSE_GARBAGE)))
		return (struct advice){ 0 };
	if (lacks_rights(session, ROUTE_REGIONS))
		return sample_again("To name what grows, run");
	if (area != AREA_NATIVE && !is_walked && !jvm_has_histograms(jvm))
		return session->request.force_gc && !lacks_rights(session, ROUTE_HISTOGRAMS)
		               ? (struct advice){ 0 }
		               : sample_with_histograms(jvm);
	if (area == AREA_METASPACE)
		return (struct advice){ &jvm_class_loaders };
	if (area == AREA_HEAP || (by_runtime && jvm_gains_direct_buffers(jvm)))
		return (struct advice){ &jvm_heap_dump };
	if (by_runtime && session->request.probes)
		return (struct advice){ &jvm_native_memory };
	return finding ? for_a_stack(session, finding) : (struct advice){ 0 };
}

static struct advice for_go(const struct session *session, const struct finding *finding)
{
	int code = session->routes[ROUTE_GO_PROFILE].code;
	double duration_s = session->request.duration_s;
	if (lacks_rights(session, ROUTE_GO_PROFILE))
		return sample_again(FOR_THE_STACK);
	if (code == -ETIME)
		return sample_longer(FOR_THE_STACK, 4 * duration_s);
	if (!finding && go_sees_heap(session) && duration_s < 3 * GO_COLLECTS_EVERY_S)
		return sample_longer("For a slow leak, which takes several collections to show, run",
		                     5 * GO_COLLECTS_EVERY_S);
	return (struct advice){ 0 };
}

/* For objects that could not be traced. No runtime can be asked safely without a restart. */
static struct advice for_an_interpreter(const struct session *session)
{
	static const struct tool *const tools[RUNTIME_COUNT] = {
		[RUNTIME_NODE] = &node_heap_profile,
		[RUNTIME_CPYTHON] = &python_memray,
		[RUNTIME_RUBY] = &ruby_object_dump,
		[RUNTIME_PHP] = &php_xdebug,
	};
	return (struct advice){ tools[session->runtime.kind] };
}

static struct advice choose(const struct session *session, const struct finding *finding)
{
	enum runtime kind = session->runtime.kind;
	if (session->ending == ENDING_TARGET_GONE)
		return (struct advice){ 0 };
	if (kind == RUNTIME_JVM)
		return for_a_jvm(session, finding);
	if (kind == RUNTIME_GO)
		return for_go(session, finding);
	if (!kind)
		return for_a_stack(session, finding);
	/* The holder is the answer, and another tool would tell no more. */
	if (finding && finding->area == AREA_HEAP &&
	    (finding->cause == CAUSE_RETAINED || finding->cause == CAUSE_GARBAGE))
		return (struct advice){ 0 };
	if (finding && finding->area == AREA_HEAP && finding_own_frame(finding))
		return (struct advice){ 0 };
	/* The probes have not seen an extension make these objects. */
	if (finding && finding->area == AREA_HEAP && session->evidence.blocks.bursts.count)
		return for_an_interpreter(session);
	if (!lacks_rights(session, ROUTE_REGIONS) && (!finding || finding->by_runtime))
		return for_an_interpreter(session);
	struct advice native = for_a_stack(session, finding);
	bool is_native = finding && finding->area == AREA_NATIVE;
	return native.sample_purpose || is_native ? native : for_an_interpreter(session);
}

static void withhold(struct diagnosis *diagnosis, const char *what, int code, const struct error *why)
{
	diagnosis->next_withheld =
		xasprintf("%s is not suggested: %s. It is safe to %s.", what, why->message,
	                  code == -ENODATA ? "sample it again from the host, as root"
	                                   : "make room or restart it, and sample it again");
}

static void offer_sample(struct diagnosis *diagnosis, const struct session *session, struct advice advice)
{
	diagnosis->next_purpose = xstrdup(advice.sample_purpose);
	diagnosis->next_cost = xstrdup(diagnosis_sample_cost);
	if (advice.duration_s > 0) {
		diagnosis->next_command = xasprintf("sudo memfloor sample %d --duration %.0fs",
		                                    session->request.pid, advice.duration_s);
		diagnosis->next_duration_seconds = advice.duration_s;
	} else {
		diagnosis->next_command = xasprintf("sudo memfloor sample %d", session->request.pid);
	}
}

static void offer_histograms(struct diagnosis *diagnosis, const struct session *session, const char *purpose)
{
	struct error why;
	int code = collection_check(session, &why);
	if (code < 0) {
		withhold(diagnosis, "A sample with --force-gc", code, &why);
		return;
	}
	diagnosis->next_purpose = xstrdup(purpose);
	diagnosis->next_cost =
		xasprintf("At this size, --force-gc stops the JVM two or three times, for up to %s each.",
	                  duration_format(seconds_to_ms(collection_pause_s(session))).text);
	diagnosis->next_command = xasprintf("sudo memfloor sample %d --force-gc", session->request.pid);
}

static char *fill_in(const char *command, pid_t pid, const char *directory)
{
	struct buffer text = { 0 };
	for (const char *rest; *command; command = rest) {
		if ((rest = text_after(command, "{pid}"))) {
			buffer_printf(&text, "%d", pid);
		} else if ((rest = text_after(command, "{tmp}"))) {
			buffer_puts(&text, directory);
		} else {
			buffer_append(&text, command, 1);
			rest = command + 1;
		}
	}
	return text.data;
}

static double bytes_per_second(const struct finding_list *findings)
{
	double sum = 0;
	for (size_t i = 0; i < findings->count; i++)
		sum += finding_rate(findings->items[i]) / SECONDS_PER_HOUR;
	return sum;
}

static void offer_tool(struct diagnosis *diagnosis, const struct session *session, const struct tool *tool)
{
	struct tool_fit fit;
	struct error why;
	double growth = tool->is_live ? bytes_per_second(&diagnosis->findings) : 0;
	int code = room_check(session, tool->footprint, growth, &fit, &why);
	if (code < 0) {
		withhold(diagnosis, tool->name, code, &why);
		return;
	}
	SCOPED_BUFFER cost = { 0 };
	buffer_printf(&cost, "%s %s", tool->name, tool->effect);
	if (tool->pause_s_per_byte > 0) {
		double pause_s = ceil(tool->pause_s_per_byte * room_size_bytes(session));
		buffer_printf(&cost, " for about %s", duration_format(seconds_to_ms(pause_s)).text);
	}
	buffer_printf(&cost, ". At this size it takes up to %s more memory",
	              size_format(fit.memory_bytes).text);
	if (fit.file_bytes > 0)
		buffer_printf(&cost, ", and leaves a private file of up to %s under %s",
		              size_format(fit.file_bytes).text, fit.directory);
	if (tool->is_live) {
		diagnosis->next_expires_ms = clock_wall_ms() + seconds_to_ms(fit.lasts_s);
		buffer_printf(&cost, ". Run it before %s, while there is room",
		              time_format(diagnosis->next_expires_ms).text);
	}
	diagnosis->next_purpose = xstrdup(tool->purpose);
	diagnosis->next_cost = xasprintf("%s.", cost.data);
	diagnosis->next_command = fill_in(tool->command, session->request.pid, fit.directory);
}

void advice_add(struct diagnosis *diagnosis, const struct session *session)
{
	struct advice advice = choose(session, diagnosis_first_finding(diagnosis));
	/* The next few traces will probably name the holder, without the restart that a tool needs. */
	if (advice.tool && diagnosis->next_look_ms != NEVER && session->places.trace &&
	    session->evidence.history.traces.count < PATIENT_TRACES)
		return;
	if (advice.tool)
		offer_tool(diagnosis, session, advice.tool);
	else if (advice.forces_gc)
		offer_histograms(diagnosis, session, advice.sample_purpose);
	else if (advice.sample_purpose)
		offer_sample(diagnosis, session, advice);
}
