#include "agent/tracking/checkpoint.h"

#include "agent/tracking/describe.h"
#include "detectors/codec.h"
#include "lib/base/alloc.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/store/ledger.h"
#include "lib/store/recording.h"

#include <string.h>
#include <sys/param.h>

/* A crash of the agent loses at most this share of min_duration from the histories. */
enum { CHECKPOINTS_PER_MIN_DURATION = 2, LEAST_PERIOD_MS = 3000 };

#define LIVES "lives-"
#define ORIGIN "origin-"
#define ORIGIN_FORMAT CODEC_FORMAT('O', 1)

/* Every key is a signal's name, a space, and the key of a family or a watch. Returns the latter, or NULL. */
static const char *split_key(const char *key, enum signal *signal)
{
	for (*signal = 0; *signal < SIGNAL_COUNT; ++*signal) {
		const char *rest = text_after(key, signal_names[*signal]);
		if (rest && *rest == ' ')
			return rest + 1;
	}
	return NULL;
}

static void take_incident(void *context, const char *subject, struct incident *record)
{
	incidents_restore(&((struct tracker *)context)->incidents, subject, record);
}

static void take_baseline(void *context, const char *key, int64_t used_ms, const void *bytes, size_t length)
{
	struct tracker *tracker = context;
	enum signal signal;
	const char *family_key = split_key(key, &signal);
	if (!family_key)
		return;
	struct family *family = families_get(&tracker->families, family_key);
	baseline_decode(family_baseline(family, signal), bytes, length, &(struct error){ 0 });
	/* They come in the order of their last use. No two may tie, or they would expire together. */
	family->used_ms = used_ms + (int64_t)tracker->families.count;
}

static void take_history(void *context, const char *key, int64_t used_ms, const void *bytes, size_t length)
{
	struct tracker *tracker = context;
	enum signal signal;
	const char *lives = text_after(key, LIVES);
	const char *subject = split_key(lives ? lives : text_or(text_after(key, ORIGIN), key), &signal);
	const char *in_epoch = subject ? text_after(subject, tracker->epoch) : NULL;
	if (!in_epoch || *in_epoch != ' ')
		return;
	if (lives) {
		struct family *family = families_get(&tracker->families, in_epoch + 1);
		family->lives_signal = signal;
		lives_decode(&family->lives, bytes, length, &(struct error){ 0 });
		return;
	}
	struct saved_history *saved = ARRAY_PUSH(&tracker->saved);
	*saved = (struct saved_history){ .key = xstrdup(key) };
	buffer_append(&saved->bytes, bytes, length);
}

void checkpoint_load(struct tracker *tracker, const struct store *store)
{
	struct error err;
	if (ledger_prepare(store, &err) < 0)
		log_warning("%s", err.message);
	if (ledger_read_incidents(store, take_incident, tracker, &err) < 0 ||
	    ledger_read_saved(store, TABLE_BASELINE, take_baseline, tracker, &err) < 0 ||
	    ledger_read_saved(store, TABLE_HISTORY, take_history, tracker, &err) < 0)
		log_warning("%s", err.message);
	/* After a crash, the samples reach further than the saved records. */
	struct incidents *incidents = &tracker->incidents;
	if (incidents->count)
		incidents->restored_seen_ms = recording_end_of_run(store, incidents->restored_seen_ms);
}

static char *history_key(const struct tracker *tracker, const struct watch *watch, enum signal signal)
{
	SCOPED char *subject = watch_key(watch, tracker->epoch);
	return xasprintf("%s %s", signal_names[signal], subject);
}

static int compare_saved(const void *key, const void *saved)
{
	return strcmp(key, ((const struct saved_history *)saved)->key);
}

static const struct buffer *find_saved(const struct tracker *tracker, const char *key)
{
	const struct saved_history *saved =
		bsearch(key, tracker->saved.items, tracker->saved.count, sizeof *saved, compare_saved);
	return saved ? &saved->bytes : NULL;
}

bool checkpoint_restore(struct tracker *tracker, const struct watch *watch, struct judged_series *series)
{
	if (!tracker->saved.count)
		return false;
	SCOPED char *key = history_key(tracker, watch, series->signal);
	const struct buffer *saved = find_saved(tracker, key);
	return saved && trend_decode(&series->trend, saved->data, saved->length, &(struct error){ 0 }) == 0;
}

static char *origin_key(const struct tracker *tracker, const struct watch *watch)
{
	SCOPED char *key = history_key(tracker, watch, SIGNAL_MEMORY);
	return xasprintf(ORIGIN "%s", key);
}

static void code_origin(struct codec *codec, struct origin *origin, int64_t *lazy_free_bytes)
{
	codec_size(codec, &origin->private_bytes);
	codec_size(codec, &origin->shared_bytes);
	codec_size(codec, &origin->vsize_bytes);
	codec_size(codec, &origin->lazy_offset_bytes);
	if (codec_small(codec, *lazy_free_bytes != UNKNOWN, 2))
		codec_size(codec, lazy_free_bytes);
}

void checkpoint_restore_origin(struct tracker *tracker, struct watch *watch)
{
	SCOPED char *key = tracker->saved.count ? origin_key(tracker, watch) : NULL;
	const struct buffer *saved = key ? find_saved(tracker, key) : NULL;
	if (!saved)
		return;
	struct origin origin = { 0 };
	int64_t lazy_free_bytes = UNKNOWN;
	struct codec codec = codec_reader(saved->data, saved->length, ORIGIN_FORMAT);
	code_origin(&codec, &origin, &lazy_free_bytes);
	if (codec_check(&codec, "origin", &(struct error){ 0 }) < 0)
		return;
	watch->origin = origin;
	process_set(watch->process, PROCESS_lazy_free_bytes, lazy_free_bytes);
}

void checkpoint_drop_saved(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->saved.count; i++) {
		free(tracker->saved.items[i].key);
		buffer_free(&tracker->saved.items[i].bytes);
	}
	free(tracker->saved.items);
	memset(&tracker->saved, 0, sizeof tracker->saved);
}

static void put_history(struct buffer *rows, const char *key, const struct buffer *bytes)
{
	rows_begin(rows, TABLE_HISTORY);
	rows_text(rows, key);
	rows_blob(rows, bytes);
}

static void put_origin(const struct tracker *tracker, const struct watch *watch, struct buffer *rows)
{
	struct origin origin = watch->origin;
	int64_t lazy_free_bytes = watch->process->value[PROCESS_lazy_free_bytes];
	SCOPED char *key = origin_key(tracker, watch);
	SCOPED_BUFFER bytes = { 0 };
	struct codec codec = codec_writer(&bytes, ORIGIN_FORMAT);
	code_origin(&codec, &origin, &lazy_free_bytes);
	codec_seal(&codec);
	put_history(rows, key, &bytes);
}

static void put_watch(const struct tracker *tracker, const struct watch *watch, struct buffer *rows)
{
	size_t before = rows->length;
	for (int i = 0; watch && i < watch->series_count; i++) {
		if (!trend_has_history(&watch->series[i].trend))
			continue;
		SCOPED char *key = history_key(tracker, watch, watch->series[i].signal);
		SCOPED_BUFFER bytes = { 0 };
		trend_encode(&watch->series[i].trend, &bytes);
		put_history(rows, key, &bytes);
	}
	if (watch && rows->length > before && watch->kind == WATCH_PROCESS &&
	    watch->origin.private_bytes != UNKNOWN)
		put_origin(tracker, watch, rows);
}

static void put_lives(const struct tracker *tracker, const struct family *family, struct buffer *rows)
{
	if (!family->lives.count)
		return;
	SCOPED char *key =
		xasprintf(LIVES "%s %s %s", signal_names[family->lives_signal], tracker->epoch, family->key);
	SCOPED_BUFFER bytes = { 0 };
	lives_encode(&family->lives, &bytes);
	put_history(rows, key, &bytes);
}

/* With its history, so that an incident that survives a crash can be taken up again. */
static void put_incident(const struct tracker *tracker, struct tracked_incident *incident,
                         struct buffer *rows)
{
	struct point_list floors = { 0 };
	ledger_put_incident(rows, incident->subject, incident->record);
	if (describe_floors(incident, tracker->sample, &floors))
		ledger_put_floors(rows, incident->id, &floors);
	free(floors.items);
	if (incident->watch) {
		put_watch(tracker, incident->watch, rows);
		put_lives(tracker, incident->watch->family, rows);
	}
	incident->is_unsaved = false;
}

static void put_baselines(struct family *family, bool also_unchanged, struct buffer *rows)
{
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
		struct baseline *baseline = family->baselines[signal];
		if (!baseline || (!baseline->changed && !(also_unchanged && baseline->count)))
			continue;
		SCOPED char *key = xasprintf("%s %s", signal_names[signal], family->key);
		SCOPED_BUFFER bytes = { 0 };
		baseline_encode(baseline, &bytes);
		baseline->changed = false;
		rows_begin(rows, TABLE_BASELINE);
		rows_text(rows, key);
		rows_number(rows, family->used_ms);
		rows_blob(rows, &bytes);
	}
}

void checkpoint_changes(struct tracker *tracker, struct buffer *rows)
{
	for (size_t i = 0; i < tracker->incidents.count; i++)
		if (tracker->incidents.items[i]->is_unsaved)
			put_incident(tracker, tracker->incidents.items[i], rows);
	const struct tracked_list *followed = &tracker->incidents.followed;
	for (size_t i = 0; i < followed->count; i++)
		if (followed->items[i]->is_unsaved)
			put_incident(tracker, followed->items[i], rows);
	incidents_sweep(&tracker->incidents);
	/* A baseline mostly changes when an incident does, so it is saved then. Other changes wait for the
	 * next checkpoint. */
	for (size_t i = 0; rows->length && i < tracker->families.count; i++)
		put_baselines(tracker->families.items[i], false, rows);
}

bool checkpoint_is_due(const struct tracker *tracker)
{
	int64_t period_ms =
		MAX(tracker->host->config->min_duration_ms / CHECKPOINTS_PER_MIN_DURATION, LEAST_PERIOD_MS);
	return tracker->sample->clock_ms - tracker->checkpoint_clock_ms >= period_ms;
}

/* Skips the worst member of an incident, which put_incident() has written. */
static void put_other_watch(const struct tracker *tracker, const struct watch *watch, struct buffer *rows,
                            int64_t max_bytes)
{
	if (watch && !(watch->incident && watch->incident->watch == watch) &&
	    (int64_t)rows->length < max_bytes)
		put_watch(tracker, watch, rows);
}

void checkpoint_all(struct tracker *tracker, struct buffer *rows, int64_t max_bytes)
{
	const struct sample *sample = tracker->sample;
	tracker->checkpoint_clock_ms = sample->clock_ms;
	if (!tracker->is_resuming)
		rows_clear(rows, TABLE_HISTORY);
	for (size_t i = 0; i < tracker->incidents.count; i++)
		tracker->incidents.items[i]->is_unsaved |= tracker->incidents.items[i]->watch != NULL;
	for (size_t i = 0; i < tracker->incidents.followed.count; i++) {
		struct tracked_incident *followed = tracker->incidents.followed.items[i];
		followed->is_unsaved |= followed->cpu.clock_ms && tracked_awaits_follow_up(followed);
	}
	checkpoint_changes(tracker, rows);
	for (size_t i = 0; i < tracker->families.count; i++) {
		struct family *family = tracker->families.items[i];
		put_baselines(family, family->members > 0, rows);
		put_lives(tracker, family, rows);
	}
	for (size_t i = 0; i < HOST_POOL_COUNT; i++)
		put_other_watch(tracker, tracker->pools[i], rows, max_bytes);
	for (size_t i = 0; i < sample->processes.count; i++)
		put_other_watch(tracker, process_watch(sample->processes.items[i]), rows, max_bytes);
	for (size_t i = 0; i < sample->cgroups.count; i++)
		put_other_watch(tracker, cgroup_watch(sample->cgroups.items[i]), rows, max_bytes);
}

void checkpoint_mark_unsaved(struct tracker *tracker)
{
	for (size_t i = 0; i < tracker->incidents.count; i++)
		tracker->incidents.items[i]->is_unsaved = true;
	for (size_t i = 0; i < tracker->families.count; i++)
		for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++) {
			struct baseline *baseline = tracker->families.items[i]->baselines[signal];
			if (baseline && baseline->count)
				baseline->changed = true;
		}
}
