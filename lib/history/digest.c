#include "lib/history/digest.h"

#include "lib/base/alloc.h"
#include "lib/history/tracks.h"
#include "lib/store/rows.h"

#include <string.h>
#include <sys/param.h>

enum { LARGE_ROWS_BYTES = 64 * 1024 };

struct digested *digested_new(enum history_kind kind, int64_t id)
{
	struct digested *subject = xcalloc(1, sizeof *subject + tracks_count(kind) * sizeof *subject->values);
	*subject = (struct digested){ kind, id, INT64_MAX, .peak_bytes = UNKNOWN, .exit_peak = UNKNOWN };
	values_forget(subject->values, tracks_count(kind));
	return subject;
}

static void digested_free(struct digested *subject)
{
	ranges_free(&subject->ranges);
	free(subject->last_living);
	free(subject);
}

void digest_init(struct digest *digest, size_t service_count)
{
	*digest = (struct digest){ digested_new(HISTORY_HOST, 0), .service_count = service_count,
		                   .first_sample = 1, .next_departure_seq = INT64_MAX };
	digest->services = xcalloc(service_count + 1, sizeof *digest->services);
	for (size_t i = 0; i < service_count; i++)
		digest->services[i].subject = digested_new(HISTORY_SERVICE, -1 - (int64_t)i);
}

static void list_free(struct digested_list *list)
{
	for (size_t i = 0; i < list->count; i++)
		digested_free(list->items[i]);
	free(list->items);
}

void digest_free(struct digest *digest)
{
	digested_free(digest->host);
	for (enum digest_list list = 0; list < DIGEST_LIST_COUNT; list++)
		list_free(&digest->present[list]);
	list_free(&digest->departed);
	for (size_t i = 0; i < digest->service_count; i++)
		digested_free(digest->services[i].subject);
	free(digest->services);
	buffer_free(&digest->rows);
}

static void put_values(struct digest *digest, struct digested *subject, const int64_t *values, int64_t seq)
{
	struct buffer *rows = &digest->rows;
	enum history_kind kind = subject->kind;
	if (kind == HISTORY_PROCESS) {
		rows_process(rows, seq, subject->id, subject->state, values, &subject->rest,
		             &digest->last_rest);
		return;
	}
	rows_begin(rows, kind == HISTORY_SERVICE  ? TABLE_SERVICE_SAMPLE
	                 : kind == HISTORY_CGROUP ? TABLE_CGROUP_SAMPLE
	                                          : TABLE_DEVICE_SAMPLE);
	rows_number(rows, seq);
	rows_number(rows, subject->id);
	for (size_t i = PROCESS_FIELD_COUNT; kind == HISTORY_SERVICE && i < PROCESS_TRACKS; i++)
		rows_number(rows, values[i]);
	if (kind < HISTORY_DISK) {
		rows_fields(rows, tracks_stored(kind), values);
		return;
	}
	const struct device_class *class = &device_classes[kind - HISTORY_DISK];
	int64_t all[DEVICE_FIELD_COUNT];
	values_forget(all, DEVICE_FIELD_COUNT);
	memcpy(&all[class->first], values, class->fields.count * sizeof *all);
	rows_fields(rows, &device_fields, all);
}

/* The host's own row is copied as it is. */
static void put(struct digest *digest, struct digested *subject, int64_t seq, int64_t sample)
{
	if (subject->kind != HISTORY_HOST)
		put_values(digest, subject, subject->values, seq);
	int64_t peak = ranges_put(&subject->ranges, subject->kind, sample, subject->values,
	                          subject->exit_peak, seq, subject->id, &digest->rows);
	subject->peak_bytes = MAX(subject->peak_bytes, peak);
	subject->first_seq = subject->first_seq ? subject->first_seq : seq;
	subject->row_seq = seq;
	subject->exit_peak = UNKNOWN;
	subject->is_changed = false;
}

static void put_total(struct digest *digest, const struct digested *subject)
{
	struct buffer *rows = &digest->rows;
	bool has_gone = subject->last_seq < digest->seq;
	bool has_figures = has_gone && subject->has_figures;
	rows_begin(rows, TABLE_TOTAL);
	rows_number(rows, subject->kind);
	rows_number(rows, has_figures                    ? LIFE_SHORT
	                  : has_gone || !subject->is_old ? LIFE_OTHER
	                  : subject->is_idle             ? LIFE_IDLE
	                                                 : LIFE_CHANGED);
	rows_number(rows, subject->id);
	rows_number(rows, subject->peak_bytes);
	rows_number(rows, has_figures ? subject->figures.cpu_us : UNKNOWN);
	rows_number(rows, has_figures ? subject->figures.wait_us : UNKNOWN);
	rows_number(rows, has_figures ? subject->figures.io_bytes : UNKNOWN);
	rows_number(rows, subject->first_seq);
	rows_number(rows, subject->row_seq);
	rows_number(rows, has_gone ? subject->last_seq : UNKNOWN);
}

/* The host's rates keep their peaks, and of the others those that a table shows. A process has its totals. */
static bool keeps_rate(enum history_kind kind, const struct field *field)
{
	return kind == HISTORY_HOST || (kind != HISTORY_PROCESS && field->title);
}

static void note_change(const struct digest *digest, struct digested *subject)
{
	if (!digest->sample || subject->is_changed)
		return;
	subject->is_changed = true;
	subject->ranges.first_sample = digest->first_sample;
}

static void take_tracks(struct digest *digest, struct digested *subject, const int64_t *values)
{
	for (size_t i = 0, count = tracks_count(subject->kind); i < count; i++) {
		int64_t before = subject->values[i];
		if (values[i] == before)
			continue;
		subject->values[i] = values[i];
		subject->is_idle = !digest->sample;
		if (!digest->sample)
			continue;
		note_change(digest, subject);
		const struct field *field = tracks_field(subject->kind, i);
		int64_t rise = difference(values[i], before);
		if (field->kind == KIND_GAUGE)
			ranges_note_gauge(&subject->ranges, (int)i, digest->sample, before);
		else if (rise != UNKNOWN && digest->seconds > 0 && keeps_rate(subject->kind, field))
			ranges_note_rate(&subject->ranges, (int)i,
			                 (double)rise / (double)field_divisor(field) / digest->seconds);
	}
}

static void add_to_service(const struct digest *digest, struct service_sum *service, size_t track,
                           int64_t value, int64_t before)
{
	int64_t *sum = &service->sums[track];
	service->is_changed = true;
	if (tracks_field(HISTORY_SERVICE, track)->kind == KIND_COUNTER) {
		service->known[track] |= value != UNKNOWN;
		*sum += digest->sample ? or_zero(difference(value, before)) : 0;
		return;
	}
	service->known[track] += (value != UNKNOWN) - (before != UNKNOWN);
	if (track != TRACK_LARGEST)
		*sum += or_zero(value) - or_zero(before);
	else if (value >= *sum)
		*sum = value;
	else
		service->lost_largest |= before == *sum;
}

/* `before` are the tracks as the services have counted them. */
static void add_to_services(const struct digest *digest, const struct digested *process,
                            const int64_t *values, const int64_t *before)
{
	for (size_t i = 0; i < ARRAY_SIZE(process->services) && process->services[i]; i++)
		for (size_t track = 0; track < PROCESS_TRACKS; track++)
			if (values[track] != before[track] || !process->seen_seq)
				add_to_service(digest, process->services[i], track, values[track],
				               before[track]);
}

/* With its last row, at the sample before. */
static void depart(struct digest *digest, struct digested *subject, int64_t last_seq)
{
	subject->last_seq = last_seq;
	if (subject->kind == HISTORY_PROCESS) {
		int64_t none[PROCESS_TRACKS];
		values_forget(none, PROCESS_TRACKS);
		add_to_services(digest, subject, none, subject->values);
	}
	/* A large process takes a while to exit, and this is the only row that can tell how large it was. */
	for (size_t i = 0; subject->last_living && i < PROCESS_TRACKS; i++)
		if (subject->values[i] == UNKNOWN)
			subject->values[i] = subject->last_living[i];
	if (subject->is_changed && digest->sample > 1)
		put(digest, subject, last_seq, digest->sample - 1);
	*ARRAY_PUSH(&digest->departed) = subject;
}

bool digest_begin_sample(struct digest *digest, int64_t seq, double seconds, bool is_in_file)
{
	digest->seq_before = digest->seq;
	digest->sample += is_in_file;
	digest->seq = seq;
	digest->seconds = seconds;
	if (digest->next_departure_seq >= seq)
		return false;
	digest->next_departure_seq = INT64_MAX;
	for (struct digested_list *list = digest->present; list < digest->present + DIGEST_LIST_COUNT;
	     list++) {
		size_t kept = 0;
		for (size_t i = 0; i < list->count; i++) {
			struct digested *subject = list->items[i];
			if (subject->last_seq < seq) {
				depart(digest, subject, digest->seq_before);
				continue;
			}
			list->items[kept++] = subject;
			digest->next_departure_seq = MIN(digest->next_departure_seq, subject->last_seq);
		}
		list->count = kept;
	}
	return digest->departed.count > 0;
}

void digest_dismiss(struct digest *digest, enum digest_list list, size_t place, int64_t last_seq)
{
	struct digested_list *present = &digest->present[list];
	depart(digest, present->items[place], last_seq);
	memmove(present->items + place, present->items + place + 1,
	        (--present->count - place) * sizeof(void *));
}

/* An exec keeps the counters, and a new process has counted from nothing. */
static void inherit_counters(const struct digest *digest, struct digested *process, bool has_just_started)
{
	const struct digested *before = NULL;
	for (size_t i = 0; process->start_ticks && i < digest->departed.count; i++)
		if (digest->departed.items[i]->pid == process->pid &&
		    digest->departed.items[i]->start_ticks == process->start_ticks)
			before = digest->departed.items[i];
	process->is_born = !before && has_just_started && digest->sample > 1;
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_COUNTER)
			process->values[i] = before ? before->values[i] : has_just_started ? 0 : UNKNOWN;
}

void digest_arrive(struct digest *digest, enum digest_list list, size_t place, struct digested *subject,
                   bool has_just_started)
{
	struct digested_list *present = &digest->present[list];
	*ARRAY_PUSH(present) = subject;
	memmove(present->items + place + 1, present->items + place,
	        (present->count - place - 1) * sizeof(void *));
	present->items[place] = subject;
	digest->next_departure_seq = MIN(digest->next_departure_seq, subject->last_seq);
	if (list == DIGEST_PROCESSES)
		inherit_counters(digest, subject, has_just_started);
}

static void remember_living(struct digested *subject)
{
	free(subject->last_living);
	subject->last_living = xmemdup(subject->values, PROCESS_TRACKS * sizeof *subject->values);
}

bool digest_take_row(struct digest *digest, struct digested *subject, const int64_t *values)
{
	int64_t tracks[MAX_TRACKS];
	tracks_values(subject->kind, values, tracks);
	if (subject->kind == HISTORY_PROCESS) {
		add_to_services(digest, subject, tracks, subject->values);
		if (tracks[PROCESS_anon_bytes] == UNKNOWN && subject->values[PROCESS_anon_bytes] != UNKNOWN)
			remember_living(subject);
		subject->mapped_bytes =
			MAX(subject->mapped_bytes,
		            or_zero(values[PROCESS_file_bytes]) + or_zero(values[PROCESS_shmem_bytes]));
	}
	take_tracks(digest, subject, tracks);
	bool is_first = !subject->seen_seq && digest->sample > 1 && subject->kind != HISTORY_HOST;
	subject->seen_seq = digest->seq;
	subject->is_old |= !digest->sample;
	if (!is_first)
		return false;
	/* A ranking tells by this row what a fork has inherited. */
	ranges_free(&subject->ranges);
	put(digest, subject, digest->seq, digest->sample);
	subject->is_changed = true;
	subject->ranges.first_sample = digest->sample;
	return true;
}

static struct digested *find(const struct digested_list *list, int64_t id)
{
	for (size_t i = list->count; i-- > 0;)
		if (list->items[i]->id == id)
			return list->items[i];
	return NULL;
}

void digest_take_exit(struct digest *digest, int64_t id, const int64_t *values)
{
	/* A brief process is present, and among the last. */
	struct digested *process = find(&digest->departed, id);
	process = process ? process : find(&digest->present[DIGEST_PROCESSES], id);
	if (!process)
		return;
	int64_t last[PROCESS_TRACKS];
	memcpy(last, process->values, sizeof last);
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_COUNTER)
			last[i] = MAX(last[i], values[i]);
	add_to_services(digest, process, last, process->values);
	if (!process->is_born)
		return;
	int64_t peak = difference(values[PROCESS_peak_bytes], process->mapped_bytes);
	process->peak_bytes = MAX(process->peak_bytes, peak);
	process->has_figures = true;
	process->figures = (struct exit_figures){
		last[PROCESS_cpu_seconds], last[PROCESS_cpu_wait_seconds],
		plus_optional(last[PROCESS_read_bytes],
		              or_zero(last[PROCESS_written_bytes]) + or_zero(last[PROCESS_children_io_bytes]))
	};
	struct digested *service = process->services[0] ? process->services[0]->subject : NULL;
	if (service && peak != UNKNOWN) {
		note_change(digest, service);
		service->exit_peak = MAX(service->exit_peak, peak);
	}
}

static void find_largest(const struct digest *digest)
{
	for (size_t i = 0; i < digest->service_count; i++)
		if (digest->services[i].lost_largest)
			digest->services[i].sums[TRACK_LARGEST] = 0;
	const struct digested_list *processes = &digest->present[DIGEST_PROCESSES];
	for (size_t i = 0; i < processes->count; i++) {
		const struct digested *process = processes->items[i];
		for (size_t k = 0; k < ARRAY_SIZE(process->services) && process->services[k]; k++) {
			int64_t *largest = &process->services[k]->sums[TRACK_LARGEST];
			*largest = MAX(*largest, process->values[TRACK_LARGEST]);
		}
	}
}

static void update_service(struct digest *digest, struct service_sum *service)
{
	struct digested *subject = service->subject;
	int64_t values[PROCESS_TRACKS];
	for (size_t i = 0; i < PROCESS_TRACKS; i++)
		values[i] = service->known[i] ? service->sums[i] : UNKNOWN;
	/* So that its first rise is a rate. */
	for (size_t i = 0; i < PROCESS_FIELD_COUNT; i++)
		if (process_fields.items[i].kind == KIND_COUNTER && service->known[i] && digest->sample > 1)
			subject->values[i] = or_zero(subject->values[i]);
	/* A ranking tells by two more rows when it was first and last seen, and how large it was then. */
	bool was_running = subject->values[TRACK_PROCESSES] != UNKNOWN,
	     is_running = values[TRACK_PROCESSES] != UNKNOWN;
	if (digest->sample > 1 && is_running && !was_running &&
	    service->start_sample < digest->first_sample) {
		put_values(digest, subject, values, digest->seq);
		service->start_sample = digest->sample;
	}
	if (digest->sample > 1 && was_running && !is_running) {
		remember_living(subject);
		service->last_running_seq = digest->seq_before;
	}
	take_tracks(digest, subject, values);
	service->is_changed = service->lost_largest = false;
}

void digest_end_sample(struct digest *digest)
{
	for (size_t i = 0; i < digest->departed.count; i++) {
		if (digest->sample)
			put_total(digest, digest->departed.items[i]);
		digested_free(digest->departed.items[i]);
	}
	digest->departed.count = 0;
	struct service_sum *services = digest->services, *end = services + digest->service_count;
	bool lost_largest = false;
	for (const struct service_sum *service = services; service < end; service++)
		lost_largest |= service->lost_largest;
	if (lost_largest)
		find_largest(digest);
	for (struct service_sum *service = services; service < end; service++)
		if (service->is_changed)
			update_service(digest, service);
}

/* The services, the host and then the lists: much the order of their ids, which fills the pages. NULL after
 * the last. */
static struct digested *subject_at(const struct digest *digest, size_t place)
{
	if (place <= digest->service_count)
		return place < digest->service_count
		               ? digest->services[digest->service_count - 1 - place].subject
		               : digest->host;
	place -= 1 + digest->service_count;
	for (enum digest_list list = 0; list < DIGEST_LIST_COUNT; place -= digest->present[list++].count)
		if (place < digest->present[list].count)
			return digest->present[list].items[place];
	return NULL;
}

bool digest_keep_sample(struct digest *digest, size_t *cursor)
{
	for (struct digested *subject; (subject = subject_at(digest, *cursor)); ++*cursor) {
		if (digest->rows.length > LARGE_ROWS_BYTES)
			return false;
		bool is_absent =
			subject->kind == HISTORY_SERVICE && subject->values[TRACK_PROCESSES] == UNKNOWN;
		if (is_absent && subject->is_changed && subject->last_living)
			put_values(digest, subject, subject->last_living,
			           digest->services[-1 - subject->id].last_running_seq);
		if (subject->is_changed || (digest->sample == 1 && !is_absent))
			put(digest, subject, digest->seq, digest->sample);
	}
	digest->first_sample = digest->sample + 1;
	return true;
}

void digest_finish(struct digest *digest)
{
	const struct digested *subject;
	for (size_t place = 0; (subject = subject_at(digest, place)); place++)
		if (subject->row_seq && subject != digest->host)
			put_total(digest, subject);
}
