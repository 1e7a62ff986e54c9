#include "samplers/graph/history.h"

#include "lib/base/alloc.h"
#include "lib/render/json.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A history of another format is dropped, which costs an investigation only its start. */
enum { FORMAT = 2 };
enum {
	MAX_INITIAL_SPANS = 128,
	SAVED_CENSUSES = 8,
	SAVED_SNAPSHOTS = 2,
	SAVED_TRACES = 5,
	SAVED_HASHED_ROWS = 256,
	ROW_HEAD = 4
};

double censuses_span_s(const struct censuses *censuses)
{
	return censuses->count ? censuses_last(censuses)->time_s - censuses->items[0].time_s : 0;
}

/* Keeps the first and the last, and drops whichever leaves the smallest gap. */
static void thin(struct censuses *censuses, size_t most)
{
	for (struct census *items = censuses->items; censuses->count > most;) {
		size_t least = 1;
		for (size_t i = 2; i + 1 < censuses->count; i++)
			if (items[i + 1].time_s - items[i - 1].time_s <
			    items[least + 1].time_s - items[least - 1].time_s)
				least = i;
		census_free(&items[least]);
		memmove(&items[least], &items[least + 1], (--censuses->count - least) * sizeof *items);
	}
}

void censuses_add(struct censuses *censuses, struct census census, size_t most)
{
	*ARRAY_PUSH(censuses) = census;
	thin(censuses, most);
}

/* Spans are merged across ever larger gaps, until there are few enough to save. */
void history_set_initial_heap(struct history *history, const struct spans *heap)
{
	struct spans *initial = &history->initial_heap;
	history->has_initial_heap = true;
	for (uint64_t gap = 1; gap == 1 || initial->count > MAX_INITIAL_SPANS; gap *= 16) {
		initial->count = 0;
		for (const struct span *span = heap->items; span != heap->items + heap->count; span++) {
			if (span->kind != SPAN_OBJECTS)
				continue;
			uint64_t start = page_start(span->start);
			if (initial->count && start < initial->items[initial->count - 1].end + gap)
				initial->items[initial->count - 1].end = span->end;
			else
				spans_add(initial, start, span->end, SPAN_OBJECTS);
		}
	}
}

static int largest_first(const void *a, const void *b)
{
	double left = *(const double *)a, right = *(const double *)b;
	return (left < right) - (left > right);
}

static double cutoff_bytes(const struct census *census)
{
	SCOPED double *sizes = xcalloc(census->count + 1, sizeof *sizes);
	size_t count = 0;
	for (size_t i = 0; i < census->count; i++)
		if (census_key_level(census->items[i].key) != LEVEL_FIXED)
			sizes[count++] = census->items[i].tally.bytes;
	qsort(sizes, count, sizeof *sizes, largest_first);
	return fmax(census->cutoff_bytes, count > SAVED_HASHED_ROWS ? sizes[SAVED_HASHED_ROWS] : 0);
}

/* A row is its key, its blocks, bytes and size, and then its groups if it was sampled. */
static json_t *json_of_row(const struct census_row *row)
{
	const struct tally *tally = &row->tally;
	json_t *numbers = json_pack("[Iooo]", (json_int_t)row->key, json_whole(tally->blocks),
	                            json_whole(tally->bytes), json_whole(tally->size));
	for (int i = 0, count = tally_error(tally) > 0 ? GROUPS : 0; i < count; i++)
		json_array_append_new(numbers, json_whole(tally->groups[i]));
	return numbers;
}

static json_t *json_of_censuses(const struct censuses *censuses)
{
	json_t *all = json_array();
	for (size_t i = 0; i < censuses->count; i++) {
		const struct census *census = &censuses->items[i];
		double cutoff = cutoff_bytes(census);
		json_t *rows = json_array();
		for (size_t k = 0; k < census->count; k++)
			if (census_key_level(census->items[k].key) == LEVEL_FIXED ||
			    census->items[k].tally.bytes > cutoff)
				json_array_append_new(rows, json_of_row(&census->items[k]));
		json_array_append_new(all, json_pack("[ffffo]", census->time_s, census->cpu_s, cutoff,
		                                     census->resolution_bytes, rows));
	}
	return all;
}

char *history_save(struct history *history)
{
	json_t *initial = json_array();
	for (size_t i = 0; i < history->initial_heap.count; i++)
		json_array_append_new(initial,
		                      json_pack("[II]", (json_int_t)history->initial_heap.items[i].start,
		                                (json_int_t)history->initial_heap.items[i].end));
	thin(&history->censuses, SAVED_CENSUSES);
	thin(&history->traces, SAVED_TRACES);
	/* The latest are kept: with the next they make a proof, and a bad one soon drops out. */
	size_t dropped = history->snapshots.count - MIN(history->snapshots.count, SAVED_SNAPSHOTS);
	struct censuses snapshots = { dropped ? history->snapshots.items + dropped : history->snapshots.items,
		                      history->snapshots.count - dropped };
	SCOPED_JSON *json =
		json_pack("[iIffoooo]", FORMAT, (json_int_t)(history->identity >> 1), history->began_s,
	                  history->cpu_s, initial, json_of_censuses(&history->censuses),
	                  json_of_censuses(&snapshots), json_of_censuses(&history->traces));
	return json_format(json);
}

static void load_row(struct census *census, const json_t *numbers)
{
	struct tally *tally = census_at(census, (uint64_t)json_integer_value(json_array_get(numbers, 0)));
	*tally = (struct tally){ json_number_value(json_array_get(numbers, 1)),
		                 json_number_value(json_array_get(numbers, 2)),
		                 json_number_value(json_array_get(numbers, 3)) };
	for (size_t i = 0; i < GROUPS; i++)
		tally->groups[i] = (float)json_number_value(json_array_get(numbers, ROW_HEAD + i));
}

static void load_censuses(struct censuses *censuses, const json_t *all)
{
	for (size_t i = 0; i < MIN(json_array_size(all), SAVED_CENSUSES); i++) {
		struct census census = { 0 };
		json_t *rows;
		if (json_unpack(json_array_get(all, i), "[FFFFo]", &census.time_s, &census.cpu_s,
		                &census.cutoff_bytes, &census.resolution_bytes, &rows) < 0 ||
		    (censuses->count && census.time_s <= censuses_last(censuses)->time_s))
			continue;
		for (size_t k = 0; k < json_array_size(rows); k++)
			load_row(&census, json_array_get(rows, k));
		*ARRAY_PUSH(censuses) = census;
	}
}

void history_load(struct history *history, const char *text, double now_s)
{
	SCOPED_JSON *json = json_loads(text, 0, NULL);
	json_t *initial, *censuses, *snapshots, *traces;
	json_int_t identity, start, end;
	double began_s, cpu_s;
	int format;
	if (json_unpack(json, "[iIFFoooo]", &format, &identity, &began_s, &cpu_s, &initial, &censuses,
	                &snapshots, &traces) < 0 ||
	    format != FORMAT || (uint64_t)identity != history->identity >> 1 || began_s > now_s)
		return;
	history->began_s = began_s;
	history->cpu_s = cpu_s;
	for (size_t i = 0; i < json_array_size(initial); i++)
		if (json_unpack(json_array_get(initial, i), "[II]", &start, &end) == 0)
			spans_add(&history->initial_heap, (uint64_t)start, (uint64_t)end, SPAN_OBJECTS);
	spans_sort(&history->initial_heap);
	load_censuses(&history->censuses, censuses);
	load_censuses(&history->snapshots, snapshots);
	load_censuses(&history->traces, traces);
	history->has_initial_heap = history->censuses.count;
}

static void censuses_free(struct censuses *censuses)
{
	for (size_t i = 0; i < censuses->count; i++)
		census_free(&censuses->items[i]);
	free(censuses->items);
}

void history_free(struct history *history)
{
	censuses_free(&history->censuses);
	censuses_free(&history->snapshots);
	censuses_free(&history->traces);
	free(history->initial_heap.items);
	*history = (struct history){ 0 };
}
