#include "lib/store/frame.h"

#include "lib/store/rows.h"

/* A seek replays from the keyframe before, so it reads at most this many frames, or this many keyframes'
 * worth of rows. The second also bounds what keyframes add to the size: a thirtieth. */
enum { MAX_FRAMES_PER_KEY = 360, MAX_ROWS_PER_KEY_ROW = 30 };

static void put_process(struct buffer *rows, const struct process *process, int64_t last_seq)
{
	rows_begin(rows, TABLE_PROCESS);
	rows_number(rows, process->subject.id);
	rows_number(rows, process->pid);
	rows_number(rows, process->start_ticks);
	rows_number(rows, process->started_ms);
	rows_text(rows, process->name);
	rows_number(rows, process->first_ppid ? process->first_ppid : process->ppid);
	rows_number(rows, process->uid);
#define PUT_TEXT(name) rows_text(rows, process->identity ? process->identity->name : NULL);
	IDENTITY_TEXTS(PUT_TEXT)
	rows_number(rows, last_seq);
}

static void put_cgroup(struct buffer *rows, const struct cgroup *cgroup, int64_t last_seq)
{
	rows_begin(rows, TABLE_CGROUP);
	rows_number(rows, cgroup->subject.id);
	rows_text(rows, cgroup->path);
	rows_number(rows, last_seq);
}

static void put_device(struct buffer *rows, const struct device *device, int64_t last_seq)
{
	rows_begin(rows, TABLE_DEVICE);
	rows_number(rows, device->subject.id);
	rows_text(rows, device_classes[device->kind].fields.subject);
	rows_text(rows, device->name);
	rows_text(rows, device->type);
	rows_text(rows, device->label);
	rows_number(rows, last_seq);
}

static void put_names(struct frame *frame, const struct sample *sample)
{
	bool all = frame->kind == FRAME_OPENING;
	for (size_t i = 0; i < sample->departed_processes.count; i++) {
		const struct process *process = sample->departed_processes.items[i];
		put_process(&frame->rows, process, sample->seq - !process->is_brief);
	}
	for (size_t i = 0; i < sample->processes.count; i++)
		if (all || sample->processes.items[i]->subject.relabelled)
			put_process(&frame->rows, sample->processes.items[i], UNKNOWN);
	for (size_t i = 0; i < sample->departed_cgroups.count; i++)
		put_cgroup(&frame->rows, sample->departed_cgroups.items[i], sample->seq - 1);
	for (size_t i = 0; i < sample->cgroups.count; i++)
		if (all || sample->cgroups.items[i]->subject.relabelled)
			put_cgroup(&frame->rows, sample->cgroups.items[i], UNKNOWN);
	for (size_t i = 0; i < sample->departed_devices.count; i++)
		put_device(&frame->rows, sample->departed_devices.items[i], sample->seq - 1);
}

static void begin_row(struct frame *frame, enum table table)
{
	rows_begin(&frame->rows, table);
	rows_number(&frame->rows, frame->seq);
}

/* Gives whether it made a row. */
static bool put_values(struct frame *frame, enum table table, const struct subject *subject,
                       const struct field_table *fields, const int64_t *values)
{
	if (frame->kind == FRAME_CHANGES && !subject->changed)
		return false;
	begin_row(frame, table);
	rows_number(&frame->rows, subject->id);
	rows_fields(&frame->rows, fields, values);
	return true;
}

static bool put_process_values(struct frame *frame, struct framer *framer, struct process *process)
{
	if (frame->kind == FRAME_CHANGES && !process->subject.changed)
		return false;
	if (frame->kind == FRAME_OPENING)
		process->stored_rest = (struct stored_rest){ 0 };
	rows_process(&frame->rows, frame->seq, process->subject.id, process->state, process->value,
	             &process->stored_rest, &framer->last_rest);
	return true;
}

/* Gives the number of rows of values. */
static int put_devices(struct frame *frame, const struct device_list *devices)
{
	int rows = 0;
	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = devices->items[i];
		if (frame->kind == FRAME_OPENING || device->subject.relabelled)
			put_device(&frame->rows, device, UNKNOWN);
		rows += put_values(frame, TABLE_DEVICE_SAMPLE, &device->subject, &device_fields,
		                   device->value);
	}
	return rows;
}

static void put_host(struct frame *frame, const struct sample *sample)
{
	struct buffer *rows = &frame->rows;
	begin_row(frame, TABLE_SAMPLE);
	rows_number(rows, sample->time_ms);
	rows_number(rows, sample->clock_ms);
	rows_number(rows, sample->interval_ms);
	rows_number(rows, frame->kind != FRAME_CHANGES);
	begin_row(frame, TABLE_HOST);
	rows_fields(rows, &host_fields, sample->host);
	for (size_t i = 0; i < sample->pmc_count; i++) {
		begin_row(frame, TABLE_PMC);
		rows_text(rows, sample->pmcs[i].event);
		rows_number(rows, sample->pmcs[i].count);
	}
	for (size_t i = 0; i < sample->events.count; i++) {
		const struct event *event = &sample->events.items[i];
		begin_row(frame, TABLE_EVENT);
		rows_number(rows, (int64_t)i);
		rows_number(rows, event->process ? event->process->subject.id : UNKNOWN);
		rows_record(rows, event_type(), event);
		int64_t none[EXIT_FIELD_COUNT];
		values_forget(none, EXIT_FIELD_COUNT);
		rows_fields(rows, &exit_fields, event_exit_values(event) ? event_exit_values(event) : none);
	}
}

struct frame frame_make(struct framer *framer, const struct sample *sample, bool opening)
{
	int64_t subjects = (int64_t)(sample->processes.count + sample->cgroups.count);
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		subjects += (int64_t)sample->devices[kind].count;
	bool key_is_due = ++framer->frames_since_key >= MAX_FRAMES_PER_KEY ||
	                  framer->rows_since_key > MAX_ROWS_PER_KEY_ROW * subjects;
	struct frame frame = {
		.kind = opening      ? FRAME_OPENING
		        : key_is_due ? FRAME_KEY
		                     : FRAME_CHANGES,
		.seq = sample->seq,
		.clock_ms = sample->clock_ms,
	};
	put_host(&frame, sample);
	put_names(&frame, sample);
	for (size_t i = 0; i < sample->processes.count; i++)
		framer->rows_since_key += put_process_values(&frame, framer, sample->processes.items[i]);
	for (size_t i = 0; i < sample->departed_processes.count; i++)
		if (sample->departed_processes.items[i]->is_brief)
			framer->rows_since_key +=
				put_process_values(&frame, framer, sample->departed_processes.items[i]);
	for (size_t i = 0; i < sample->cgroups.count; i++) {
		const struct cgroup *cgroup = sample->cgroups.items[i];
		framer->rows_since_key += put_values(&frame, TABLE_CGROUP_SAMPLE, &cgroup->subject,
		                                     &cgroup_fields, cgroup->value);
	}
	for (enum device_kind kind = 0; kind < DEVICE_KIND_COUNT; kind++)
		framer->rows_since_key += put_devices(&frame, &sample->devices[kind]);
	if (frame.kind != FRAME_CHANGES)
		framer->frames_since_key = framer->rows_since_key = 0;
	return frame;
}
