#include "agent/tracking/restart_order.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

struct candidate {
	struct tracked_incident *incident;
	const struct incident_limit *limit;
	double frees_bytes;
};

static bool can_make_room(const struct tracked_incident *incident)
{
	const struct incident *record = incident->record;
	return incident->watch && incident->watch->kind == WATCH_PROCESS &&
	       incident->state == STATE_LEAKING && !record->contained && record->limit &&
	       record->limit->kind <= LIMIT_CGROUP_HIGH;
}

static double leaked_bytes(const struct tracked_incident *incident)
{
	double bytes = 0;
	for (size_t i = 0; i < incident->members.count; i++) {
		const struct judged_series *series =
			watch_find_series(incident->members.items[i], incident->signal);
		struct trend_verdict verdict =
			series ? trend_verdict(&series->trend) : (struct trend_verdict){ 0 };
		bytes += fmax(0, verdict.floor - verdict.onset_floor);
	}
	return bytes;
}

static int compare_limits(const struct candidate *a, const struct candidate *b)
{
	return strcmp(text_or(a->limit->name, ""), text_or(b->limit->name, ""));
}

static int by_limit_then_size(const void *a, const void *b)
{
	const struct candidate *first = a, *second = b;
	int order = compare_limits(first, second);
	if (!order)
		order = (first->frees_bytes < second->frees_bytes) -
		        (first->frees_bytes > second->frees_bytes);
	return order ? order : first->incident->id < second->incident->id ? -1 : 1;
}

/* An order of 0 removes the advice. Like the forecast, it is saved only with the next change of the incident.
 */
static void set_advice(struct tracked_incident *incident, struct restart_advice advice)
{
	const struct restart_advice *old = incident->record->restart;
	bool is_same = old && old->order == advice.order && old->leaks == advice.leaks &&
	               old->frees_bytes == advice.frees_bytes;
	if (is_same || (!old && !advice.order))
		return;
	incident->record = record_unshare(incident->record);
	record_replace(&incident->record->restart, advice.order ? RECORD_NEW(restart_advice) : NULL);
	if (advice.order)
		*incident->record->restart = advice;
}

void restart_order_update(struct incidents *incidents)
{
	SCOPED struct candidate *all = xcalloc(incidents->count, sizeof *all);
	size_t count = 0;
	for (size_t i = 0; i < incidents->count; i++) {
		struct tracked_incident *incident = incidents->items[i];
		if (can_make_room(incident))
			all[count++] = (struct candidate){ incident, incident->record->limit,
				                           leaked_bytes(incident) };
		else if (incident->watch)
			set_advice(incident, (struct restart_advice){ 0 });
	}
	qsort(all, count, sizeof *all, by_limit_then_size);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_limits(&all[first], &all[end]) == 0)
			end++;
		int64_t leaks = (int64_t)(end - first);
		for (size_t i = first; i < end; i++) {
			struct restart_advice advice = { (int64_t)(i - first) + 1, leaks,
				                         all[i].frees_bytes };
			set_advice(all[i].incident, leaks > 1 ? advice : (struct restart_advice){ 0 });
		}
	}
}
