#include "lib/history/members.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/tracks.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Less is not worth a search for the parent. */
enum { LEAST_INHERITED_BYTES = 4 << 20 };

static bool is_wanted(const struct ranking_query *query, const struct member_names *names)
{
	if (names->is_other_kind || (query->kind == HISTORY_SERVICE && !names->service) ||
	    (query->service && !text_equal(query->service, names->service)))
		return false;
	if (!query->match)
		return true;
	SCOPED char *all = query->kind == HISTORY_SERVICE ? xstrdup(names->service)
	                   : query->kind == HISTORY_PROCESS
	                           ? xasprintf("%d %s %s %s", names->pid, names->name,
	                                       text_or(names->program, ""), text_or(names->service, ""))
	                           : xasprintf("%s %s", names->name, text_or(names->label, ""));
	return text_has_words(all, query->match);
}

static struct ranked *subject_of(struct members *members, const char *key, const struct member_names *names)
{
	bool is_service = members->query->kind == HISTORY_SERVICE;
	struct ranked *subject = ranking_at(members->ranking, is_service ? names->service : key);
	subject->holders++;
	subject->pid = names->pid;
	subject->start_ticks = names->start_ticks;
	text_replace(&subject->name, is_service ? names->service : names->name);
	text_replace(&subject->service, names->service);
	text_replace(&subject->type, names->type);
	text_replace(&subject->label, names->label);
	return subject;
}

struct ranked *members_service(struct members *members, const char *name)
{
	struct member_names names = { name, .service = name };
	if (!is_wanted(members->query, &names))
		return NULL;
	struct ranked *subject = subject_of(members, name, &names);
	subject->holders--;
	return subject;
}

struct member *members_find(const struct members *members, int64_t id)
{
	const struct member_list *present = &members->present;
	size_t at = LOWER_BOUND(i, present->count, present->items[i]->id < id);
	return at < present->count && present->items[at]->id == id ? present->items[at] : NULL;
}

void members_add(struct members *members, struct member *member)
{
	struct member_list *present = &members->present;
	size_t at = LOWER_BOUND(i, present->count, present->items[i]->id < member->id);
	*ARRAY_PUSH(present) = member;
	memmove(present->items + at + 1, present->items + at, (present->count - at - 1) * sizeof(void *));
	present->items[at] = member;
}

/* By its key, or if that is NULL by its id. */
static struct member *claim(struct members *members, int64_t id, const char *key)
{
	struct member_list *list = &members->departed;
	for (size_t i = 0; i < list->count; i++) {
		size_t at = (members->next_departed + i) % list->count;
		struct member *member = list->items[at];
		if (key ? !text_equal(member->key, key) : member->id != id)
			continue;
		list->items[at] = list->items[--list->count];
		members->next_departed = at + 1;
		return member;
	}
	return NULL;
}

struct member *members_claim(struct members *members, int64_t id)
{
	return claim(members, id, NULL);
}

static bool runs_same_program(const struct member *a, const struct member *b)
{
	return a->program && b->program ? text_equal(a->program, b->program) : text_equal(a->name, b->name);
}

struct member *member_new(struct members *members, int64_t id, const struct member_names *names,
                          bool is_arrival)
{
	const struct field_table *fields = tracks_stored(members->query->kind);
	struct member *member = xcalloc(1, sizeof *member + fields->count * sizeof *member->values);
	/* A brief process has no ticks. */
	int64_t start = names->start_ticks ? names->start_ticks : -or_zero(names->started_ms);
	*member = (struct member){ id,
		                   .bytes = UNKNOWN,
		                   .born_ms = names->started_ms,
		                   .key = names->pid ? xasprintf("%d %" PRId64, names->pid, start)
		                                     : xstrdup(names->name),
		                   .pid = names->pid,
		                   .ppid = names->ppid,
		                   .has_ticks = names->start_ticks,
		                   .name = xstrdup(names->name),
		                   .program = text_copy(names->program) };
	LIST_INSERT_HEAD(&members->by_pid[(unsigned)member->pid % PID_BUCKETS], member, same_bucket);
	if (is_wanted(members->query, names))
		member->subject = subject_of(members, member->key, names);
	struct member *before = claim(members, 0, member->key);
	if (before) {
		member->is_born = before->is_born;
		member->knows_inheritance = before->knows_inheritance && runs_same_program(member, before);
		memcpy(member->values, before->values, fields->count * sizeof *member->values);
		member_free(before);
		return member;
	}
	member->is_born = members->phase > PHASE_BASE &&
	                  (names->pid ? names->started_ms > members->base_ms - START_SLACK_MS : is_arrival);
	for (size_t i = 0; i < fields->count; i++)
		member->values[i] = member->is_born && fields->items[i].kind == KIND_COUNTER ? 0 : UNKNOWN;
	return member;
}

void member_free(struct member *member)
{
	if (member->subject)
		member->subject->holders--;
	LIST_REMOVE(member, same_bucket);
	free(member->key);
	free(member->name);
	free(member->program);
	free(member);
}

void members_drop_ended(struct members *members, int64_t seq)
{
	size_t kept = 0;
	for (size_t i = 0; i < members->present.count; i++)
		if (members->present.items[i]->last_seq < seq)
			member_free(members->present.items[i]);
		else
			members->present.items[kept++] = members->present.items[i];
	members->present.count = kept;
}

void member_list_clear(struct member_list *list)
{
	while (list->count)
		member_free(list->items[--list->count]);
}

static void take_values(const struct members *members, struct member *member, const int64_t *values)
{
	const struct field_table *fields = tracks_stored(members->query->kind);
	for (size_t i = 0; i < fields->count; i++) {
		if (values[i] == UNKNOWN)
			continue;
		int64_t rise =
			members->phase > PHASE_BASE ? or_zero(difference(values[i], member->values[i])) : 0;
		member->values[i] = values[i];
		if (member->subject && fields->items[i].kind == KIND_COUNTER)
			member->subject->values[i] = or_zero(member->subject->values[i]) + rise;
	}
}

/* A fork is as large as its parent at once, which is no growth. It has inherited what its page faults cannot
 * have brought it. */
static void note_inheritance(const struct members *members, struct member *member, int64_t bytes)
{
	if (members->query->kind != HISTORY_PROCESS || !member->subject || !member->is_born ||
	    member->knows_inheritance || bytes == UNKNOWN)
		return;
	member->knows_inheritance = true;
	member->subject->first_bytes = UNKNOWN;
	double unfaulted = (double)bytes - (double)MAX(member->values[PROCESS_minor_faults], 0) *
	                                           (double)sysconf(_SC_PAGESIZE);
	if (unfaulted < LEAST_INHERITED_BYTES)
		return;
	const struct member *parent = LIST_FIRST(&members->by_pid[(unsigned)member->ppid % PID_BUCKETS]);
	while (parent &&
	       !(parent->pid == member->ppid && parent->bytes > 0 && runs_same_program(member, parent)))
		parent = LIST_NEXT(parent, same_bucket);
	if (parent)
		member->subject->first_bytes =
			unfaulted < (double)parent->bytes ? (int64_t)unfaulted : parent->bytes;
}

void member_take_row(struct members *members, struct member *member, const int64_t *values)
{
	enum history_kind kind = members->query->kind;
	const struct field_table *fields = tracks_stored(kind);
	take_values(members, member, values);
	int64_t bytes = tracks_level(kind, values);
	member->bytes = bytes == UNKNOWN ? member->bytes : bytes;
	note_inheritance(members, member, bytes);
	if (history_is_of_processes(kind))
		member->mapped_bytes =
			MAX(member->mapped_bytes,
		            or_zero(values[PROCESS_file_bytes]) + or_zero(values[PROCESS_shmem_bytes]));
	else
		for (size_t i = 0; member->subject && i < fields->count; i++)
			if (fields->items[i].kind == KIND_GAUGE)
				member->subject->values[i] = values[i];
}

static void note_seen(const struct members *members, const struct member *member, int64_t time_ms)
{
	struct ranked *subject = member->subject;
	if (subject->first_ms == UNKNOWN)
		subject->first_ms = member->is_born && member->born_ms != UNKNOWN
		                            ? MIN(MAX(member->born_ms, members->base_ms), time_ms)
		                            : time_ms;
	subject->last_ms = MAX(subject->last_ms, time_ms);
	if (members->query->kind == HISTORY_FILESYSTEM)
		subject->peak_fullness = fmax(subject->peak_fullness, tracks_fullness(subject->values));
}

void member_take_last(struct members *members, struct member *member, int64_t time_ms)
{
	struct ranked *subject = member->subject;
	if (!subject || members->phase <= PHASE_BASE)
		return;
	note_seen(members, member, time_ms);
	subject->peak_bytes = MAX(subject->peak_bytes, member->bytes);
	if (!subject->frame || (subject->members == 1 && subject->holders == 1)) {
		subject->last_bytes = member->bytes;
		subject->members = 1;
	}
}

void member_take_peak(struct member *member, int64_t bytes)
{
	if (member->subject)
		member->subject->peak_bytes = MAX(member->subject->peak_bytes, bytes);
}

void member_take_fullness(struct member *member, int64_t used_bytes)
{
	struct ranked *subject = member->subject;
	const struct device_class *class = &device_classes[DEVICE_FILESYSTEM];
	int64_t values[MAX_MEMBER_FIELDS];
	memcpy(values, subject->values, class->fields.count * sizeof *values);
	int64_t *used = &values[DEVICE_used_bytes - class->first],
		*available = &values[DEVICE_available_bytes - class->first];
	if (*available != UNKNOWN)
		*available = or_zero(difference(*available, or_zero(difference(used_bytes, *used))));
	*used = used_bytes;
	subject->peak_fullness = fmax(subject->peak_fullness, tracks_fullness(values));
}

void member_take_exit(struct members *members, struct member *member, const int64_t *values)
{
	take_values(members, member, values);
	note_inheritance(members, member, values[PROCESS_peak_bytes]);
	/* The kernel's peak is of its whole life, and of all that was resident. */
	if (member->subject && member->is_born)
		member->subject->peak_bytes =
			MAX(member->subject->peak_bytes,
		            difference(values[PROCESS_peak_bytes], member->mapped_bytes));
}

static void count(const struct members *members, const struct member *member, int64_t time_ms)
{
	struct ranked *subject = member->subject;
	if (subject->frame != members->frame) {
		subject->frame = members->frame;
		subject->members = 0;
		subject->last_bytes = UNKNOWN;
		subject->is_new &= members->phase != PHASE_BASE;
		note_seen(members, member, time_ms);
	}
	subject->members++;
	if (member->bytes != UNKNOWN)
		subject->last_bytes = or_zero(subject->last_bytes) + member->bytes;
	if (members->phase == PHASE_BASE)
		subject->first_bytes = subject->last_bytes;
	subject->peak_bytes = MAX(subject->peak_bytes, subject->last_bytes);
}

void members_count(struct members *members, int64_t time_ms)
{
	members->frame++;
	if (members->phase == PHASE_BASE)
		members->base_ms = time_ms;
	for (size_t i = 0; members->phase != PHASE_BEFORE && i < members->present.count; i++)
		if (members->present.items[i]->subject)
			count(members, members->present.items[i], time_ms);
}
