/* Runs recorded sizes through the agent's tracker, as processes of one host, so that baselines and siblings
 * count. bench/score_verdicts.py feeds and scores it.
 *
 * In:  a line for each process: PROGRAM START_SECONDS COUNT BYTES...
 * Out: a line for each process: the second of its life at which it was first called leaking or -1, whether it
 *      still was at its end, and the number of incidents that it was in. */
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "tests/unit/made_host.h"

#include <inttypes.h>
#include <sys/param.h>

enum { STEP_MS = 5000 };

struct recording {
	char program[64];
	int64_t start_ms, count, *bytes;
	struct process *process;
	int64_t flagged_ms, incident_id;
	int incidents;
	bool is_flagged;
};

struct recordings {
	struct recording *items;
	size_t count, capacity;
};

static bool read_recording(struct recording *out)
{
	*out = (struct recording){ .flagged_ms = -SECOND_MS };
	if (scanf("%63s %" SCNd64 " %" SCNd64, out->program, &out->start_ms, &out->count) != 3)
		return false;
	out->start_ms *= SECOND_MS;
	out->bytes = xcalloc((size_t)out->count, sizeof *out->bytes);
	for (int64_t i = 0; i < out->count; i++)
		if (scanf("%" SCNd64, &out->bytes[i]) != 1)
			return false;
	return true;
}

static void play(struct made_host *made, struct recording *one, int64_t now_ms)
{
	int64_t step = (now_ms - one->start_ms) / STEP_MS;
	if (now_ms == one->start_ms) {
		one->process = made_process(made, one->program, NULL, 0);
		one->process->born_clock_ms += STEP_MS;
		/* Their arguments differ, but only in a number. */
		one->process->command_hash = (uint64_t)one->process->pid;
	}
	if (one->process && step < one->count) {
		*ANON(one->process) = one->bytes[step];
	} else if (one->process) {
		made_exit(made, one->process);
		one->process = NULL;
	}
}

static void observe(struct recording *one, int64_t now_ms)
{
	const struct tracked_incident *incident = watch_incident(process_watch(one->process));
	bool is_named = incident && incident_has_pid(incident->record, one->process->pid);
	one->is_flagged = is_named && incident->state == STATE_LEAKING;
	if (one->is_flagged && one->flagged_ms < 0)
		one->flagged_ms = now_ms - one->start_ms;
	one->incidents += is_named && incident->id != one->incident_id;
	one->incident_id = is_named ? incident->id : one->incident_id;
}

int main(void)
{
	struct recordings all = { 0 };
	int64_t end_ms = 0;
	for (struct recording one; read_recording(&one); *ARRAY_PUSH(&all) = one)
		end_ms = MAX(end_ms, one.start_ms + one.count * STEP_MS);
	void *state;
	log_divert(&(struct error){ 0 });
	made_host_open(&state);
	struct made_host *made = state;
	made->sample.interval_ms = STEP_MS;
	/* As by default, but no diagnosis ever comes, and no limit is near. */
	made->host.has_own_pids = !getenv("BLIND");
	config_set(&made->config, "collectors.pmc", "off", &(struct error){ 0 });

	made->sample.host[HOST_mem_total_bytes] = 1024 * GIB;
	for (int64_t now_ms = 0; now_ms < end_ms; now_ms += STEP_MS) {
		for (size_t i = 0; i < all.count; i++)
			play(made, &all.items[i], now_ms);
		made_run(made, STEP_MS, STILL);
		for (size_t i = 0; i < all.count; i++)
			if (all.items[i].process)
				observe(&all.items[i], now_ms);
	}
	for (struct recording *one = all.items; one < all.items + all.count; one++) {
		printf("%" PRId64 " %d %d\n", one->flagged_ms / SECOND_MS, one->is_flagged, one->incidents);
		free(one->bytes);
	}
	free(all.items);
	return made_host_close(&state);
}
