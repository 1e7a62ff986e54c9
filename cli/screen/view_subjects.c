/* Processes, services and cgroups. */
#include "cli/screen/views.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <math.h>
#include <string.h>

#define NEAR_LIMIT 0.9

/* One row, before it is cells. */
struct subject_row {
	uint64_t key;
	struct history_query query;
	const struct verdict *verdict;
	bool has_exited, was_killed;
	double private_bytes;
	double figures[(int)PROCESS_FIELD_COUNT + CGROUP_FIELD_COUNT];
};

static enum style style_of(const struct subject_row *subject)
{
	return subject->has_exited ? STYLE_FAINT : verdict_style(subject->verdict);
}

static struct row *begin_row(struct list *list, const struct subject_row *subject)
{
	return list_add_row(list, subject->key,
	                    (struct target){ subject->verdict ? subject->verdict->id : 0, subject->query });
}

static void add_fields(struct list *list, const struct field_table *fields, const struct subject_row *subject,
                       enum field_kind kind)
{
	for (size_t i = 0; i < fields->count; i++)
		if (fields->items[i].title && fields->items[i].kind == kind)
			list_add_cell(list, fields->items[i].title, figure_form(&fields->items[i]),
			              (struct cell){ subject->figures[i] });
}

/* It names what grows, unless that is the memory in the next columns. */
static struct cell verdict_cell(struct list *list, const struct subject_row *subject)
{
	if (subject->was_killed)
		return (struct cell){ 0, "OOM kill", STYLE_CRITICAL };
	if (subject->has_exited)
		return (struct cell){ 0, "exited", STYLE_NOTE };
	const char *word = verdict_word(subject->verdict);
	enum signal signal = subject->verdict ? subject->verdict->incident->signal : SIGNAL_MEMORY;
	return (struct cell){
		0, signal == SIGNAL_MEMORY ? word : list_format(list, "%s %s", word, signal_names[signal]),
		style_of(subject)
	};
}

/* What follows the name in each of these views. */
static void add_trend(struct list *list, struct row *row, const struct view_input *input,
                      const struct subject_row *subject)
{
	enum style style = style_of(subject);
	sparklines_get(input->sparklines, subject->key, row->sparkline);
	double first = NAN;
	for (int i = SPARKLINE_POINTS - 1; i-- > 0;)
		first = isnan(row->sparkline[i]) ? first : row->sparkline[i];
	double growth = subject->private_bytes - first;
	list_add_cell(list, "VERDICT", FORM_TEXT, verdict_cell(list, subject));
	view_add_time_left(list, subject->verdict);
	list_add_cell(list, "MEMORY", FORM_BYTES, (struct cell){ subject->private_bytes, .style = style });
	list_add_cell(list, "GROWTH", FORM_GROWTH, (struct cell){ growth, .style = style });
	list_add_cell(list, "TREND", FORM_SPARKLINE,
	              (struct cell){ growth / subject->private_bytes, .style = style });
}

static void add_process_figures(struct list *list, struct row *row, const struct view_input *input,
                                const struct subject_row *subject)
{
	/* In the order of the incidents, so that Enter opens the one that the summary tells. */
	row->rank = subject->verdict
	                    ? 1 + (int)(input->verdicts->items + input->verdicts->count - subject->verdict)
	                    : 0;
	row->weight = subject->private_bytes;
	add_trend(list, row, input, subject);
	/* A process's I/O has a view of its own. */
	size_t shown = subject->query.kind == HISTORY_PROCESS ? PROCESS_read_bytes : PROCESS_FIELD_COUNT;
	add_fields(list, &(struct field_table){ .items = process_fields.items, .count = shown }, subject,
	           KIND_COUNTER);
	view_add_rate(list, subject->verdict);
	add_fields(list, &process_fields, subject, KIND_GAUGE);
}

static struct subject_row measure_process(const struct scene *scene, const struct process *process)
{
	bool is_brief = scene_is_brief(process);
	struct subject_row subject = {
		.key = subject_key_of_process(process),
		.query = { HISTORY_PROCESS, process->pid, process->start_ticks, process->name },
		.has_exited = is_brief || process == scene_counterpart(&scene->before, process),
		.private_bytes = figure_known(is_brief ? process->value[PROCESS_peak_bytes]
		                                       : process_private_bytes(process)),
	};
	for (enum process_field i = 0; i < PROCESS_FIELD_COUNT; i++)
		subject.figures[i] = scene_process_figure(scene, process, i);
	return subject;
}

static bool is_named_as_killed(const struct sample *sample, const struct process *process)
{
	for (size_t i = 0; i < sample->events.count; i++) {
		const struct event *event = &sample->events.items[i];
		if (event->kind == EVENT_OOM_KILL && event->process && event->process->pid == process->pid)
			return true;
	}
	return false;
}

static void add_state(struct list *list, const struct subject_row *subject, const struct process *process)
{
	list_add_text(list, "S", subject->has_exited ? "E" : list_format(list, "%c", process->state),
	              process->state == 'D' && !subject->has_exited ? STYLE_WARNING : STYLE_PLAIN);
}

static void add_owner(struct list *list, const struct process *process)
{
	list_add_text(list, "USER", process->identity ? process->identity->user : NULL, STYLE_PLAIN);
	list_add_text(list, "SERVICE", process->identity ? process->identity->service : NULL, STYLE_PLAIN);
}

static void add_process(struct list *list, const struct view_input *input, const struct process *process)
{
	struct subject_row subject = measure_process(input->scene, process);
	subject.verdict = verdict_of_process(input->verdicts, process);
	const struct verdict *last =
		subject.has_exited ? verdict_last_of_process(input->verdicts, process) : NULL;
	subject.was_killed = subject.has_exited &&
	                     (is_named_as_killed(&input->scene->now, process) ||
	                      (verdict_is_oom_kill(last) && last->incident->subject.pid == process->pid));
	struct row *row = begin_row(list, &subject);
	if (last)
		row->target.incident = last->id;
	list_add_cell(list, "PID", FORM_ID, (struct cell){ process->pid, .style = style_of(&subject) });
	list_add_text(list, "NAME", process->name, style_of(&subject));
	add_process_figures(list, row, input, &subject);
	/* A leak that has just ended is what the user came for. */
	if (last || subject.was_killed)
		row->rank = subject.was_killed ? INT16_MAX : 1;
	add_state(list, &subject, process);
	add_owner(list, process);
}

void view_processes(struct list *list, const struct view_input *input)
{
	const struct scene *scene = input->scene;
	list->fixed_columns = 2;
	list->if_empty = "No process was recorded. 'memfloor doctor' says why.";
	for (size_t i = 0; i < scene->listed.count; i++)
		add_process(list, input, scene->listed.items[i]);
}

static void add_figure(struct list *list, const char *title, const struct subject_row *subject,
                       enum process_field id)
{
	list_add_cell(list, title, figure_form(&process_fields.items[id]),
	              (struct cell){ subject->figures[id] });
}

void view_io(struct list *list, const struct view_input *input)
{
	const struct scene *scene = input->scene;
	list->fixed_columns = 2;
	list->if_empty = "No process was recorded. 'memfloor doctor' says why.";
	for (size_t i = 0; i < scene->listed.count; i++) {
		const struct process *process = scene->listed.items[i];
		struct subject_row subject = measure_process(scene, process);
		struct row *row = begin_row(list, &subject);
		bool reads = subject.figures[PROCESS_read_bytes] > subject.figures[PROCESS_written_bytes];
		row->target.charted =
			&process_fields.items[reads ? PROCESS_read_bytes : PROCESS_written_bytes];
		row->weight = scene_process_io(scene, process);
		list_add_cell(list, "PID", FORM_ID,
		              (struct cell){ process->pid, .style = style_of(&subject) });
		list_add_text(list, "NAME", process->name, style_of(&subject));
		add_figure(list, "READ", &subject, PROCESS_read_bytes);
		add_figure(list, "WRITE", &subject, PROCESS_written_bytes);
		add_figure(list, "CHILDREN", &subject, PROCESS_children_io_bytes);
		add_state(list, &subject, process);
		add_figure(list, "CPU", &subject, PROCESS_cpu_seconds);
		add_figure(list, "WAIT", &subject, PROCESS_cpu_wait_seconds);
		add_figure(list, "MAJFLT", &subject, PROCESS_major_faults);
		add_owner(list, process);
	}
}

static int compare_services(const void *a, const void *b)
{
	return strcmp((*(struct process *const *)a)->identity->service,
	              (*(struct process *const *)b)->identity->service);
}

static void add_service(struct list *list, const struct view_input *input, struct process **members,
                        size_t count)
{
	const char *service = members[0]->identity->service;
	struct subject_row subject = measure_process(input->scene, members[0]);
	subject.key = subject_key_of_name(service, false);
	subject.query = (struct history_query){ HISTORY_SERVICE, .name = service };
	subject.verdict = verdict_of_group(input->verdicts, HISTORY_SERVICE, service);
	for (size_t member = 1; member < count; member++) {
		struct subject_row more = measure_process(input->scene, members[member]);
		subject.private_bytes = figure_sum(subject.private_bytes, more.private_bytes);
		for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
			subject.figures[i] = figure_sum(subject.figures[i], more.figures[i]);
	}
	struct row *row = begin_row(list, &subject);
	list_add_text(list, "SERVICE", service, style_of(&subject));
	list_add_cell(list, "PROCS", FORM_COUNT, (struct cell){ (double)count });
	add_process_figures(list, row, input, &subject);
}

void view_services(struct list *list, const struct view_input *input)
{
	const struct process_list *processes = &input->scene->now.processes;
	SCOPED struct process **named = xcalloc(processes->count + 1, sizeof(void *));
	size_t count = 0;
	for (size_t i = 0; i < processes->count; i++)
		if (processes->items[i]->identity)
			named[count++] = processes->items[i];
	qsort(named, count, sizeof(void *), compare_services);
	list->fixed_columns = 1;
	list->if_empty = "No service was recorded. 'memfloor doctor' says why.";
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_services(&named[first], &named[end]) == 0)
			end++;
		add_service(list, input, named + first, end - first);
	}
}

/* A slash sorts before all else, so that a/b stays with a when there is an a-b too. */
static int compare_in_tree(const void *a, const void *b)
{
	const char *first = (*(struct cgroup *const *)a)->path, *second = (*(struct cgroup *const *)b)->path;
	for (; *first && *first == *second; first++)
		second++;
	return (*first == '/' ? 1 : (unsigned char)*first) - (*second == '/' ? 1 : (unsigned char)*second);
}

/* Indented below its nearest recorded ancestor, whose path it leaves out. */
static const char *name_in_tree(struct list *list, const struct sample *sample, const char *path)
{
	SCOPED char *ancestor = xstrdup(path);
	int depth = 0;
	size_t told = 0;
	for (char *slash; (slash = strrchr(ancestor, '/'));) {
		*slash = '\0';
		if (sample_find_cgroup(sample, ancestor) && !depth++)
			told = strlen(ancestor) + 1;
	}
	return list_format(list, "%*s%s", 2 * depth, "", path + told);
}

static void add_cgroup(struct list *list, const struct view_input *input, const struct cgroup *cgroup)
{
	const struct scene *scene = input->scene;
	const struct cgroup *before = sample_find_cgroup(&scene->before, cgroup->path);
	struct subject_row subject = {
		.key = subject_key_of_name(cgroup->path, true),
		.query = { HISTORY_CGROUP, .name = cgroup->path },
		.verdict = verdict_of_group(input->verdicts, HISTORY_CGROUP, cgroup->path),
		.private_bytes = figure_known(cgroup_memory(cgroup->value)),
	};
	for (size_t i = 0; i < CGROUP_FIELD_COUNT; i++)
		subject.figures[i] = figure_of(&cgroup_fields.items[i], cgroup->value[i],
		                               before ? before->value[i] : UNKNOWN, scene->seconds);
	struct row *row = begin_row(list, &subject);
	list_add_text(list, "CGROUP",
	              input->is_rearranged ? cgroup->path : name_in_tree(list, &scene->now, cgroup->path),
	              style_of(&subject));
	add_trend(list, row, input, &subject);
	/* The page cache fills any limit, and is given up when room is needed. */
	double share = subject.figures[CGROUP_anon_bytes] / subject.figures[CGROUP_limit_bytes];
	list_add_cell(list, "FULL", FORM_PERCENT,
	              (struct cell){ share, .style = share >= NEAR_LIMIT ? STYLE_CRITICAL : STYLE_PLAIN });
	add_fields(list, &cgroup_fields, &subject, KIND_GAUGE);
	add_fields(list, &cgroup_fields, &subject, KIND_COUNTER);
	view_add_rate(list, subject.verdict);
}

void view_cgroups(struct list *list, const struct view_input *input)
{
	const struct cgroup_list *cgroups = &input->scene->now.cgroups;
	list->fixed_columns = 1;
	list->if_empty = "No cgroup was recorded. 'memfloor doctor' says why.";
	if (!cgroups->count)
		return;
	SCOPED struct cgroup **tree = xmemdup(cgroups->items, cgroups->count * sizeof(void *));
	qsort(tree, cgroups->count, sizeof(void *), compare_in_tree);
	for (size_t i = 0; i < cgroups->count; i++)
		add_cgroup(list, input, tree[i]);
}
