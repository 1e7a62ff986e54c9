#include "agent/tracking/watch.h"

#include "detectors/evidence.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <math.h>

/* Sums over many processes wander more than one process does, and the kernel's own pools more still. */
enum {
	SUM_GROWTH_FACTOR = 4,
	HOST_GROWTH_FACTOR = 2, /* on top of that, so that a cgroup is found first */
	HOST_SHARE_OF_RAM = 400,
	UNACCOUNTED_SHARE_OF_RAM = 100,
};

const struct inspection_result not_inspected = { .rlimits = NO_RLIMITS };

static bool is_group(const struct watch *watch)
{
	return watch->kind == WATCH_CGROUP || watch->kind == WATCH_HOST;
}

struct watch *watch_new(enum watch_kind kind, struct family *family)
{
	static const struct policy no_policy;
	struct watch *watch = xcalloc(1, sizeof *watch);
	watch->kind = kind;
	watch->family = family;
	watch->policy = &no_policy;
	watch->series = &watch->only_series;
	watch->inspected = &not_inspected;
	if (kind == WATCH_PROCESS)
		watch->origin.private_bytes = UNKNOWN;
	if (is_group(watch))
		watch->group = xcalloc(1, sizeof *watch->group);
	return watch;
}

struct watch *watch_of_lives(struct family *family)
{
	if (!family->lives_watch)
		family->lives_watch = watch_new(WATCH_LIVES, family);
	return family->lives_watch;
}

void watch_free(struct watch *watch)
{
	if (!watch)
		return;
	for (int i = 0; i < watch->series_count; i++)
		trend_free(&watch->series[i].trend);
	if (is_group(watch)) {
		free(watch->group);
	} else if (watch->heap) {
		free(watch->heap->allocation);
		free(watch->heap->old_generation);
		free(watch->heap);
	}
	if (watch->series_count > 1)
		free(watch->series);
	free(watch);
}

struct judged_series *watch_add_series(struct watch *watch, enum signal signal)
{
	if (watch->series_count == 1)
		watch->series = xmemdup(&watch->only_series, sizeof *watch->series);
	if (watch->series_count)
		watch->series = xreallocarray(watch->series, watch->series_count + 1U, sizeof *watch->series);
	struct judged_series *series = &watch->series[watch->series_count++];
	*series = (struct judged_series){ .signal = signal };
	return series;
}

double watch_min_growth(const struct watch *watch, enum signal signal)
{
	double bytes = (double)watch->policy->min_growth_bytes;
	if (!signal_is_bytes(signal))
		return signals[signal].min_count;
	if (is_group(watch))
		bytes *= SUM_GROWTH_FACTOR;
	double share = signal == SIGNAL_UNACCOUNTED ? UNACCOUNTED_SHARE_OF_RAM : HOST_SHARE_OF_RAM;
	return watch->kind == WATCH_HOST
	               ? fmax(HOST_GROWTH_FACTOR * bytes, (double)watch->group->ram_bytes / share)
	               : bytes;
}

struct trend_options watch_options(const struct watch *watch, enum signal signal)
{
	const struct policy *policy = watch->policy;
	struct trend_options options = { policy->min_duration_ms, watch_min_growth(watch, signal),
		                         (double)policy->expected_bytes, watch->build,
		                         watch->role ? (uint8_t)(1 + watch->role % UINT8_MAX) : 0 };
	return signal_is_bytes(signal) ? options : signal_options(signal, options);
}

enum state watch_state(const struct watch *watch)
{
	enum state worst = STATE_WARMING;
	for (int i = 0; i < watch->series_count; i++) {
		enum state state = trend_state(&watch->series[i].trend);
		worst = state > worst ? state : worst;
	}
	return worst;
}

struct tracked_incident *watch_incident(const struct watch *watch)
{
	if (!watch)
		return NULL;
	if (watch->incident || watch->kind != WATCH_PROCESS)
		return watch->incident;
	const struct watch *lives = watch->family->lives_watch;
	return lives && lives->role == watch->role ? lives->incident : NULL;
}

struct rule_subject watch_subject(const struct watch *watch)
{
	if (watch->kind == WATCH_HOST)
		return (struct rule_subject){ .name = signal_names[watch->group->pool] };
	if (watch->kind == WATCH_CGROUP) {
		const char *name = path_base(watch->cgroup->path);
		return (struct rule_subject){ .cgroup = watch->cgroup->path,
			                      .unit = text_ends_with(name, ".service") ? name : NULL };
	}
	const struct process *process = watch->process;
	return process ? rule_subject_of_process(process->name, process->uid, process->identity)
	               : family_subject(watch->family);
}

char *watch_key(const struct watch *watch, const char *epoch)
{
	if (watch->kind != WATCH_PROCESS)
		return xasprintf("%s %s", epoch, watch->family->key);
	const struct process *process = watch->process;
	return xasprintf("%s process %d %" PRId64 " %s", epoch, process->pid, process->start_ticks,
	                 process->identity->program);
}
