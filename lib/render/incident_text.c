#include "lib/render/incident_text.h"

#include "lib/base/alloc.h"
#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/render/diagnosis_text.h"
#include "lib/render/old_sentences.h"

#include <inttypes.h>
#include <math.h>

char *incident_culprit(const struct incident *incident)
{
	const struct stack_frame *frame = finding_own_frame(diagnosis_first_finding(incident->diagnosis));
	return frame ? frame_text(frame) : NULL;
}

const char *incident_state_word(const struct incident *incident)
{
	const struct finding *finding = diagnosis_first_finding(incident->diagnosis);
	if (!incident_is_open(incident) && incident->follow_up &&
	    incident->follow_up->result != FOLLOW_UP_WAITING)
		return follow_up_result_names[incident->follow_up->result];
	if (!incident_is_open(incident))
		return incident->outcome == OUTCOME_OOM_KILLED ? "killed" : "closed";
	if (incident_is_paused(incident))
		return "paused";
	if (incident->contained)
		return "contained";
	if (finding && (finding->cause == CAUSE_FRAGMENTATION ||
	                (finding->cause == CAUSE_GARBAGE && incident->state != STATE_LEAKING)))
		return cause_names[finding->cause];
	return state_names[incident->state];
}

struct unit_text incident_amount(const struct incident *incident, double value)
{
	return incident->unit == SIGNAL_IN_BYTES ? size_format(value) : count_format(value);
}

struct unit_text incident_time_left(double seconds)
{
	return seconds < 1e12 ? seconds_format(seconds) : (struct unit_text){ "never" };
}

char *incident_limit_text(const struct incident *incident)
{
	static const char *const words[] = {
		[LIMIT_HOST] = "the host's memory and swap",
		[LIMIT_CGROUP] = "the limit of cgroup ",
		[LIMIT_CGROUP_HIGH] = "the memory.high limit of cgroup ",
		[LIMIT_HEAP] = "its heap limit",
		[LIMIT_ADDRESS_SPACE] = "its address-space limit",
		[LIMIT_OPEN_FILES] = "its limit on open files",
		[LIMIT_TASKS] = "the limit on tasks",
		[LIMIT_NODES] = "the memory of its NUMA nodes",
	};
	const struct incident_limit *limit = incident->limit;
	return limit && limit->kind != LIMIT_NONE
	               ? xasprintf("%s%s", words[limit->kind], text_or(limit->name, ""))
	               : NULL;
}

static void tell_forecast(struct section *section, const struct incident *incident)
{
	const struct incident_limit *limit = incident->limit;
	SCOPED char *name = incident_limit_text(incident);
	if (name)
		section_add(section, LINE_TEXT, "It reaches %s (%s) in %s (%s to %s). %s %s left%s.", name,
		            incident_amount(incident, limit->size).text,
		            incident_time_left(incident->seconds_to_limit).text,
		            incident_time_left(incident->seconds_to_limit_low).text,
		            incident_time_left(incident->seconds_to_limit_high).text,
		            incident_amount(incident, limit->headroom).text,
		            incident->unit == SIGNAL_IN_BYTES ? "is" : "are",
		            limit->kind <= LIMIT_CGROUP_HIGH ? ", shared with any other leak under that limit"
		                                             : "");
}

static void tell_workers(struct section *section, const struct incident *incident)
{
	enum { MOST_NAMED = 12 };
	const struct integer_list *pids = &incident->pids;
	SCOPED_BUFFER list = { 0 };
	for (size_t i = 0; i < pids->count && i < MOST_NAMED; i++)
		buffer_printf(&list, "%s%" PRId64, i ? ", " : "", pids->items[i]);
	SCOPED char *total = isnan(incident->total_rate_bytes_per_hour)
	                             ? NULL
	                             : xasprintf(" Together they gain %s an hour.",
	                                         size_format(incident->total_rate_bytes_per_hour).text);
	if (pids->count > 1)
		section_add(section, LINE_TEXT, "%zu processes share it: %s%s.%s", pids->count, list.data,
		            pids->count > MOST_NAMED ? " and more" : "", text_or(total, ""));
}

static void tell_open(struct section *section, const struct incident *incident)
{
	const struct restart_advice *restart = incident->restart;
	if (incident_is_paused(incident))
		section_add(section, LINE_TEXT,
		            "It has paused. %s The incident closes unless the growth resumes.",
		            incident->ending);
	else if (incident->contained)
		section_add(section, LINE_TEXT,
		            "It is contained: the process is restarted before it reaches a limit, so nobody "
		            "is alerted.");
	tell_forecast(section, incident);
	if (restart)
		section_add(section, LINE_TEXT,
		            "Of the %" PRId64
		            " leaks under that limit, restart this one %s. That frees about %s.",
		            restart->leaks, restart->order == 1 ? "first" : "after the larger ones",
		            size_format(restart->frees_bytes).text);
}

void incident_tell_evidence(struct section *section, const struct incident *incident)
{
	SCOPED char *past_reason = incident_is_open(incident) ? NULL : closed_reason_text(incident->reason);
	SCOPED char *ending = ending_text(incident->ending);
	section_add(section, LINE_TEXT, "%s", text_or(past_reason, text_or(incident->reason, "")));
	tell_workers(section, incident);
	if (incident->recurrence_of != UNKNOWN)
		section_add(section, LINE_TEXT,
		            "This is incident %" PRId64 " again: the restart did not fix it.",
		            incident->recurrence_of);
	if (incident_is_open(incident))
		tell_open(section, incident);
	else
		section_add(section, LINE_TEXT, "Closed at %s: %s.%s%s",
		            time_format(incident->closed_ms).text, outcome_names[incident->outcome],
		            *ending ? " " : "", ending);
	if (incident_is_silenced(incident))
		section_add(section, LINE_TEXT, "Its alerts are silenced until %s.",
		            time_format(incident->silenced_until_ms).text);
	if (incident->action)
		section_add(section, LINE_TEXT, "Action at %s: %s.",
		            time_format(incident->action->time_ms).text,
		            text_or(incident->action->summary, "?"));
}

static void tell_waiting(struct section *section, const struct follow_up *follow_up, const char *successor)
{
	if (follow_up->pid == UNKNOWN) {
		section_add(section, LINE_TEXT, "Not known yet: no new process has started.");
		return;
	}
	if (follow_up->watched_seconds >= follow_up->needed_seconds) {
		section_add(section, LINE_TEXT,
		            "Not known yet: %s is still growing, but not in the way that this leak did.",
		            successor);
		return;
	}
	section_add(section, LINE_TEXT, "Not known yet: %s has been watched for %s of the %s needed.",
	            successor, seconds_format(follow_up->watched_seconds).text,
	            incident_time_left(follow_up->needed_seconds).text);
	if (follow_up->load < 1 / 3.0)
		section_add(section, LINE_TEXT,
		            "It does only %.0f%% of the work that the leaking process did.",
		            100 * follow_up->load);
}

void incident_tell_follow_up(struct section *section, const struct incident *incident)
{
	const struct follow_up *follow_up = incident->follow_up;
	const char *build = follow_up->build_id, *leaked_build = incident->subject.build_id;
	SCOPED char *successor =
		!build || !leaked_build || text_equal(build, leaked_build)
			? xasprintf("the new process (pid %" PRId64 ")", follow_up->pid)
			: xasprintf("the new build %.12s (pid %" PRId64 ")", build, follow_up->pid);
	SCOPED char *load = isnan(follow_up->load)
	                            ? NULL
	                            : xasprintf(", at %.0f%% of the earlier CPU load", 100 * follow_up->load);
	if (follow_up->result == FOLLOW_UP_FIXED)
		section_add(section, LINE_TEXT, "It is fixed: by %s, %s had run for %s without leaking%s.",
		            time_format(follow_up->time_ms).text, successor,
		            seconds_format(follow_up->watched_seconds).text, text_or(load, ""));
	else if (follow_up->result == FOLLOW_UP_RECURRED)
		section_add(section, LINE_TEXT, "It has recurred: at %s, %s was found to leak too.",
		            time_format(follow_up->time_ms).text, successor);
	else
		tell_waiting(section, follow_up, successor);
	if (follow_up->incident != UNKNOWN)
		section_add_command(section, "To see that", "memfloor show %" PRId64, follow_up->incident)
			->incident = follow_up->incident;
}

static void suggest_a_look(struct section *section, const struct incident *incident)
{
	int64_t pid = incident->subject.pid;
	if (incident->signal == SIGNAL_DESCRIPTORS) {
		section_add_command(section, "To list its open files", "ls -l /proc/%" PRId64 "/fd", pid);
		return;
	}
	section_add(section, LINE_TEXT, "%s", diagnosis_sample_cost);
	if (signal_has_slab(incident->signal))
		section_add_command(section, "To name the code and the process",
		                    "sudo memfloor sample --kernel");
	else
		section_add_command(section, "To name the code", "memfloor sample %" PRId64, pid);
}

void incident_tell_diagnosis(struct section *section, const struct incident *incident)
{
	const struct diagnosis *diagnosis = incident_told_diagnosis(incident);
	if (diagnosis != incident->diagnosis)
		section_add(section, LINE_TEXT, "Of %s, which had been growing:",
		            text_or(incident_other_cause(incident)->subject.name, "?"));
	if (diagnosis)
		diagnosis_tell(section, diagnosis,
		               !incident_is_open(incident) ||
		                       (incident->pids.count && !incident_has_pid(incident, diagnosis->pid)));
	else if (incident->diagnosis_error)
		section_add(section, LINE_TEXT, "It could not be diagnosed: %s.", incident->diagnosis_error);
	if (!diagnosis && incident_is_open(incident) && !incident_is_paused(incident) &&
	    (incident->subject.kind == SUBJECT_PROCESS || signal_has_slab(incident->signal)))
		suggest_a_look(section, incident);
}

static void tell_grower(struct section *section, const struct grower *grower)
{
	SCOPED char *which = grower->subject.pid == UNKNOWN
	                             ? xstrdup(text_or(choice_name(signal_names, grower->signal), "?"))
	                             : xasprintf("pid %" PRId64, grower->subject.pid);
	SCOPED char *where =
		grower->incident == UNKNOWN ? NULL : xasprintf(" (incident %" PRId64 ")", grower->incident);
	section_add(section, LINE_DETAIL, "%s (%s): +%s since %s, to %s%s",
	            text_or(grower->subject.name, "?"), which, size_format(grower->growth_bytes).text,
	            time_format(grower->since_ms).text, size_format(grower->bytes).text, text_or(where, ""));
}

static void tell_post_mortem(struct section_list *account, const struct post_mortem *post_mortem)
{
	struct time_text time = time_format(post_mortem->time_ms);
	struct section *section =
		post_mortem->kills > 1
			? account_add(account, SECTION_OOM_KILL, "The last of %" PRId64 " OOM kills, at %s",
	                              post_mortem->kills, time.text)
			: account_add(account, SECTION_OOM_KILL, "OOM kill at %s", time.text);
	section_add(section, LINE_TEXT, "%s", text_or(post_mortem->summary, ""));
	if (post_mortem->growing.count)
		section_add(section, LINE_TEXT, "Growing under that limit:");
	for (size_t i = 0; i < post_mortem->growing.count; i++)
		tell_grower(section, post_mortem->growing.items[i]);
}

static void tell_inspection(struct section *section, const struct inspection *inspection)
{
	for (size_t i = 0; inspection && i < inspection->growing.count; i++) {
		const struct region_growth *region = inspection->growing.items[i];
		section_add(section, LINE_TEXT, "While inspected, %s grew by %s in %s, to %s.",
		            text_or(region->name, "?"), size_format(region->growth_bytes).text,
		            seconds_format(inspection->seconds).text, size_format(region->bytes).text);
	}
}

static void tell_next_step(struct section *section, const struct incident *incident)
{
	SCOPED char *culprit = incident_culprit(incident);
	const struct grower *cause = incident_other_cause(incident);
	bool is_open = incident_is_open(incident);
	double soonest_seconds = fmin(incident->seconds_to_limit_low, incident->seconds_to_limit);
	if (culprit)
		section_add(section, LINE_TEXT, "Find out why the memory that %s allocates is not freed.",
		            culprit);
	if (cause && cause->incident != UNKNOWN)
		section_add_command(section, "To see what had been growing", "memfloor show %" PRId64,
		                    cause->incident)
			->incident = cause->incident;
	if (is_open && incident->state != STATE_LEAKING && !incident_is_paused(incident))
		section_add(section, LINE_TEXT, "It is only a suspect so far, and may yet level off.");
	else if (is_open && soonest_seconds < 1e9)
		section_add(section, LINE_TEXT, "Until it is fixed, %s before %s.",
		            incident->subject.pid == UNKNOWN ? "make room" : "restart it",
		            time_format(incident->updated_ms + seconds_to_ms(soonest_seconds)).text);
	section_add_command(section,
	                    is_open ? "To see the host when it began" : "To see the host when it ended",
	                    "memfloor replay -b '%s'",
	                    time_format(is_open ? incident->onset_ms : incident->closed_ms).text);
}

struct section_list incident_account(const struct incident *incident)
{
	struct section_list account = { 0 };
	if (incident->post_mortem)
		tell_post_mortem(&account, incident->post_mortem);
	struct section *evidence = account_add(&account, SECTION_EVIDENCE, "Evidence");
	incident_tell_evidence(evidence, incident);
	tell_inspection(evidence, incident->inspection);
	struct section *diagnosis = account_add(&account, SECTION_DIAGNOSIS, "Diagnosis");
	incident_tell_diagnosis(diagnosis, incident);
	if (!diagnosis->lines.count)
		records_remove(&account, account.count - 1, 1);
	if (incident->follow_up)
		incident_tell_follow_up(account_add(&account, SECTION_FOLLOW_UP, "Did the fix work?"),
		                        incident);
	tell_next_step(account_add(&account, SECTION_NEXT, "Next"), incident);
	return account;
}
