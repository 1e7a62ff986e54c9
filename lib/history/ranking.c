#include "lib/history/ranking.h"

#include "lib/base/alloc.h"
#include "lib/base/text.h"
#include "lib/history/tracks.h"

#include <math.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>

/* A service that stops and starts again within so many others keeps its sums. */
enum { LEAST_BEFORE_PRUNING = 2000 };

#define AS_NAME(constant, name) name,
const char *const ranking_order_names[RANK_ORDER_COUNT] = { RANKING_ORDERS(AS_NAME) };

/* Those of them that a kind has are added up. */
static const char *const counters_of[RANK_ORDER_COUNT] = {
	[RANK_BY_CPU] = "cpu_seconds",
	[RANK_BY_WAIT] = "cpu_wait_seconds throttled_seconds",
	[RANK_BY_IO] = "read_bytes written_bytes received_bytes sent_bytes",
	[RANK_BY_BUSY] = "busy_seconds",
};
_Static_assert(MAX_MEMBER_FIELDS <= 64, "each field needs a bit");

static uint64_t find_counters(enum history_kind kind, enum ranking_order order)
{
	const struct field_table *fields = tracks_stored(kind);
	uint64_t bits = 0;
	for (size_t i = 0; counters_of[order] && i < fields->count; i++)
		bits |= (uint64_t)text_lists(counters_of[order], ' ', '\0', fields->items[i].id) << i;
	return bits;
}

bool ranking_order_applies(enum history_kind kind, enum ranking_order order)
{
	if (order == RANK_BY_BUSY && kind == HISTORY_FILESYSTEM)
		return true;
	return counters_of[order] ? find_counters(kind, order) : tracks_have_level(kind);
}

void ranking_init(struct ranking *ranking, enum history_kind kind, size_t limit)
{
	*ranking = (struct ranking){ kind,
		                     limit,
		                     .first_ms = UNKNOWN,
		                     .last_ms = UNKNOWN,
		                     .resolution_ms = UNKNOWN,
		                     .prune_at = LEAST_BEFORE_PRUNING };
	for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++)
		ranking->counters[order] = find_counters(kind, order);
}

static void ranked_free(void *memory)
{
	struct ranked *ranked = memory;
	free(ranked->key);
	free(ranked->name);
	free(ranked->service);
	free(ranked->type);
	free(ranked->label);
	free(ranked);
}

void ranking_free(struct ranking *ranking)
{
	tdestroy(ranking->by_key, ranked_free);
	free(ranking->items);
}

static double sum_of_counters(const struct ranking *ranking, const struct ranked *ranked, uint64_t bits)
{
	const struct field *fields = tracks_stored(ranking->kind)->items;
	double sum = NAN;
	for (size_t i = 0; bits; i++, bits >>= 1)
		if (bits & 1 && ranked->values[i] != UNKNOWN)
			sum = (isnan(sum) ? 0 : sum) +
			      (double)ranked->values[i] / (double)field_divisor(&fields[i]);
	return sum;
}

double ranking_amount(const struct ranking *ranking, const struct ranked *ranked, enum ranking_order order)
{
	if (ranked->last_ms == UNKNOWN)
		return NAN;
	if (order == RANK_BY_BUSY && ranking->kind == HISTORY_FILESYSTEM)
		return ranked->peak_fullness;
	if (counters_of[order])
		return sum_of_counters(ranking, ranked, ranking->counters[order]);
	int64_t bytes = ranked->is_gone || order == RANK_BY_RISE ? ranked->peak_bytes : ranked->last_bytes;
	if (bytes == UNKNOWN || (order != RANK_BY_SIZE && !ranked->is_new && ranked->first_bytes == UNKNOWN))
		return NAN;
	return (double)bytes - (order == RANK_BY_SIZE ? 0 : (double)or_zero(ranked->first_bytes));
}

static int by_key(const void *a, const void *b)
{
	return strcmp(((const struct ranked *)a)->key, ((const struct ranked *)b)->key);
}

static int by_rank(const void *a, const void *b)
{
	const struct ranked *first = *(struct ranked *const *)a, *second = *(struct ranked *const *)b;
	return first->rank == second->rank ? by_key(first, second) : first->rank < second->rank ? 1 : -1;
}

/* Those that follow all others are below zero, and still the larger first. */
static double rank_of(const struct ranking *ranking, const struct ranked *ranked, enum ranking_order order,
                      double amount)
{
	if (order == RANK_BY_SIZE && ranked->is_gone)
		return -1 / (1 + amount);
	if (order == RANK_BY_IO && amount == 0 && history_is_of_processes(ranking->kind))
		return -1 / (1 + (double)or_zero(ranked->values[PROCESS_children_io_bytes]));
	return amount;
}

/* Sorts the first `count`, and gives how many of them have a figure. */
static size_t sort(struct ranking *ranking, size_t count, enum ranking_order order)
{
	size_t known = 0;
	for (size_t i = 0; i < count; i++) {
		struct ranked *ranked = ranking->items[i];
		double amount = ranking_amount(ranking, ranked, order);
		ranked->rank = rank_of(ranking, ranked, order, amount);
		if (isnan(amount))
			continue;
		ranking->items[i] = ranking->items[known];
		ranking->items[known++] = ranked;
	}
	if (known)
		qsort(ranking->items, known, sizeof(void *), by_rank);
	return known;
}

size_t ranking_sort(struct ranking *ranking, enum ranking_order order, size_t *total)
{
	size_t known = sort(ranking, ranking->count, order);
	*total = known + ranking->dropped[order];
	return MIN(known, ranking->limit);
}

/* Moves those that have gone to the front, and gives their number. */
static size_t gather_gone(struct ranking *ranking)
{
	size_t gone = 0;
	for (size_t i = 0; i < ranking->count; i++) {
		struct ranked *ranked = ranking->items[i];
		ranked->is_kept = ranked->holders > 0;
		ranked->is_gone = !ranked->is_kept;
		if (ranked->is_kept)
			continue;
		ranking->items[i] = ranking->items[gone];
		ranking->items[gone++] = ranked;
	}
	return gone;
}

void ranking_prune(struct ranking *ranking)
{
	size_t gone = gather_gone(ranking), kept = 0;
	for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++) {
		size_t known = sort(ranking, gone, order), limit = ranking->limit;
		for (size_t i = 0; i < MIN(known, limit); i++)
			ranking->items[i]->is_kept = true;
		ranking->bar[order] = limit && known >= limit
		                              ? ranking_amount(ranking, ranking->items[limit - 1], order)
		                              : 0;
	}
	ranking->has_bar |= gone > 2 * ranking->limit;
	for (size_t i = 0; i < ranking->count; i++) {
		struct ranked *ranked = ranking->items[i];
		if (ranked->is_kept) {
			ranking->items[kept++] = ranked;
			continue;
		}
		for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++)
			ranking->dropped[order] += !isnan(ranking_amount(ranking, ranked, order));
		tdelete(ranked, &ranking->by_key, by_key);
		ranked_free(ranked);
	}
	ranking->count = kept;
	ranking->prune_at = kept + MAX(kept, LEAST_BEFORE_PRUNING);
}

static int64_t whole(double amount)
{
	return (int64_t)fmax(-1e18, fmin(amount, 1e18));
}

struct ranking_bounds ranking_bar(const struct ranking *ranking)
{
	const double *bar = ranking->bar;
	return (struct ranking_bounds){ whole(fmin(bar[RANK_BY_SIZE],
		                                   fmin(bar[RANK_BY_GROWTH], bar[RANK_BY_RISE]))),
		                        whole(round(bar[RANK_BY_CPU] * 1e6)),
		                        whole(round(bar[RANK_BY_WAIT] * 1e6)), whole(bar[RANK_BY_IO]) };
}

void ranking_count_passed(struct ranking *ranking, size_t count)
{
	/* They are taken to have the figures that the others have. */
	for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++)
		ranking->dropped[order] += ranking->dropped[order] ? count : 0;
}

bool ranking_pass_over(struct ranking *ranking, const struct ranking_bounds *bounds)
{
	struct ranking_bounds bar = ranking_bar(ranking);
	if (!ranking->has_bar || bounds->peak_bytes > bar.peak_bytes || bounds->cpu_us > bar.cpu_us ||
	    bounds->wait_us > bar.wait_us || bounds->io_bytes > bar.io_bytes)
		return false;
	ranking_count_passed(ranking, 1);
	return true;
}

struct ranked *ranking_at(struct ranking *ranking, const char *key)
{
	struct ranked **found = tfind(&(struct ranked){ (char *)key }, &ranking->by_key, by_key);
	if (found)
		return *found;
	if (ranking->count >= ranking->prune_at)
		ranking_prune(ranking);
	size_t fields = tracks_stored(ranking->kind)->count;
	struct ranked *ranked = xcalloc(1, sizeof *ranked + fields * sizeof *ranked->values);
	*ranked = (struct ranked){ xstrdup(key),          .first_bytes = UNKNOWN, .last_bytes = UNKNOWN,
		                   .peak_bytes = UNKNOWN, .first_ms = UNKNOWN,    .last_ms = UNKNOWN,
		                   .peak_fullness = NAN,  .is_new = true };
	values_forget(ranked->values, fields);
	return *ARRAY_PUSH(ranking) = *(struct ranked **)allocated(tsearch(ranked, &ranking->by_key, by_key));
}
