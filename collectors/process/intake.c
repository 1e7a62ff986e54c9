#include "collectors/process/intake.h"

#include "lib/base/alloc.h"
#include "lib/base/file.h"
#include "lib/base/keyed.h"

#include <errno.h>
#include <string.h>

static int64_t age_ms(struct intake *intake, int64_t start_ticks)
{
	if (!intake->uptime_ms) {
		char text[64];
		const char *cursor = text;
		file_read_head(intake->host->proc_fd, "uptime", text, sizeof text);
		intake->uptime_ms = scan_hundredths(&cursor) * 10;
	}
	int64_t age = intake->uptime_ms - or_zero(ticks_to_microseconds(start_ticks)) / 1000;
	return age < 0 ? 0 : age;
}

void intake_departure(struct sample *sample, struct process *process)
{
	if (!process)
		return;
	*ARRAY_PUSH(&sample->departed_processes) = process;
	if (!process->replaced)
		sample_add_event(sample, EVENT_EXIT, process, NULL);
}

static struct process *arrive(struct intake *intake, pid_t pid, const struct proc_stat *stat, bool by_exec)
{
	struct sample *sample = intake->sample;
	struct process *process = process_new(++sample->last_id);
	int64_t age = by_exec ? 0 : age_ms(intake, stat->start_ticks);
	process->pid = pid;
	process->start_ticks = stat->start_ticks;
	process->started_ms = sample->time_ms - age;
	process->born_clock_ms = sample->clock_ms - age;
	process->is_kernel_thread = stat->is_kernel_thread;
	if (intake->reports_starts)
		sample_add_event(sample, by_exec ? EVENT_EXEC : EVENT_START, process, NULL);
	return process;
}

void intake_values(struct process *process, const struct proc_reading *reading)
{
	const struct proc_stat *stat = &reading->stat;
	const struct proc_status *status = &reading->status;
	uid_t uid = (uid_t)or_zero(status->line[STATUS_UID]);
	if (process->ppid != stat->ppid || process->uid != uid || strcmp(process->name, stat->name) != 0) {
		if (process->uid != uid && !process->awaits_identity)
			process->identify_clock_ms = 0;
		if (!process->first_ppid)
			process->first_ppid = stat->ppid;
		process->ppid = stat->ppid;
		process->uid = uid;
		memcpy(process->name, stat->name, sizeof process->name);
		process->subject.relabelled = true;
	}
	if (stat->image)
		process->image = stat->image;
	process->subject.changed |= process->state != stat->state;
	process->state = stat->state;
	process->live_thread = status->thread;
	process->descriptor_slots = (int)or_zero(status->line[STATUS_DESCRIPTOR_SLOTS]);
	process_set(process, PROCESS_anon_bytes, status->line[STATUS_ANON]);
	process_set(process, PROCESS_swap_bytes, status->line[STATUS_SWAP]);
	process_set(process, PROCESS_file_bytes, status->line[STATUS_FILE]);
	process_set(process, PROCESS_shmem_bytes, status->line[STATUS_SHMEM]);
	process_set(process, PROCESS_vsize_bytes, status->line[STATUS_VSIZE]);
	process_set(process, PROCESS_minor_faults, stat->minor_faults);
	process_set(process, PROCESS_major_faults, stat->major_faults);
	process_set(process, PROCESS_threads, stat->threads);
	/* stat rounds user and system time apart. The clock is truer, and the same on both paths. */
	process_set(process, PROCESS_cpu_seconds,
	            process->cpu_clock_ns == UNKNOWN ? stat->cpu_microseconds
	                                             : cpu_time_rounded(process->cpu_clock_ns / 1000));
	if (reading->wants_usage)
		proc_usage_enter(process, stat->child_faults, &reading->usage);
}

bool intake_is_same_program(const struct process *process, const struct proc_stat *stat)
{
	return process->start_ticks == stat->start_ticks &&
	       (!process->image || !stat->image || process->image == stat->image);
}

struct process *intake_reading(struct intake *intake, const struct proc_reading *reading,
                               struct process *known, int64_t cpu_clock_ns)
{
	if (reading->code == -ESRCH) {
		intake_departure(intake->sample, known);
		return NULL;
	}
	if (reading->code < 0) {
		if (reading->code != -EBUSY)
			intake->failure = reading->code;
		for (int field = 0; known && field < PROCESS_FIELD_COUNT; field++)
			process_set(known, field, UNKNOWN);
		if (known) {
			known->cpu_clock_ns = UNKNOWN;
			known->state = '\0';
		}
		return known;
	}
	struct process *process = known;
	if (!known || !intake_is_same_program(known, &reading->stat)) {
		bool by_exec = known && known->start_ticks == reading->stat.start_ticks;
		if (by_exec)
			known->replaced = true;
		intake_departure(intake->sample, known);
		process = arrive(intake, reading->pid, &reading->stat, by_exec);
		process->ran = true;
		if (by_exec) {
			process->tally = known->tally;
			known->tally = NULL;
		}
	}
	process->cpu_clock_ns = cpu_clock_ns;
	intake_values(process, reading);
	return process;
}
