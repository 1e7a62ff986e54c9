#include "agent/web/answers.h"
#include "lib/base/clock.h"
#include "lib/base/units.h"
#include "lib/history/tracks.h"
#include "lib/render/json.h"

#include <math.h>

struct history_query ranked_subject(const struct ranking *ranking, const struct ranked *ranked)
{
	bool is_process = ranking->kind == HISTORY_PROCESS;
	return (struct history_query){ ranking->kind, is_process ? ranked->pid : 0,
		                       is_process ? ranked->start_ticks : 0, ranked->key };
}

static json_t *size_words(int64_t bytes)
{
	return bytes == UNKNOWN ? json_null() : json_string(size_format((double)bytes).text);
}

static json_t *describe_values(const struct ranking *ranking, const struct ranked *ranked)
{
	const struct field_table *fields = tracks_stored(ranking->kind);
	json_t *values = json_object();
	for (size_t i = 0; i < fields->count; i++) {
		int64_t value = ranked->values[i], divisor = field_divisor(&fields->items[i]);
		if (value != UNKNOWN)
			json_object_set_new(values, fields->items[i].id,
			                    divisor == 1 ? json_integer(value)
			                                 : json_real((double)value / (double)divisor));
	}
	return values;
}

static json_t *describe(const struct ranking *ranking, const struct ranked *ranked, enum ranking_order order)
{
	struct history_query subject = ranked_subject(ranking, ranked);
	double growth =
		ranked->is_new && !ranked->is_gone ? NAN : ranking_amount(ranking, ranked, RANK_BY_GROWTH);
	int64_t growth_bytes = isnan(growth) ? UNKNOWN : llround(growth);
	int64_t bytes = ranking->kind == HISTORY_FILESYSTEM ? UNKNOWN : ranked->last_bytes;
	int64_t limit = ranking->kind == HISTORY_CGROUP ? ranked->values[CGROUP_limit_bytes] : UNKNOWN;
	int64_t processes = history_is_of_processes(ranking->kind) ? ranked->members : UNKNOWN;
	json_t *row = json_pack("{so so so so so so sb so sf}", "subject", subject_parameters(&subject),
	                        "name", json_text(ranked->name), "service", json_text(ranked->service),
	                        "type", json_text(ranked->type), "label", json_text(ranked->label), "amount",
	                        json_measure(ranking_amount(ranking, ranked, order)), "new", ranked->is_new,
	                        "last_seen", json_seconds(ranked->is_gone ? ranked->last_ms : UNKNOWN),
	                        "seconds", ((double)ranked->last_ms - (double)ranked->first_ms) / SECOND_MS);
	json_object_update_new(row,
	                       json_pack("{so so so so so so s{so so so}}", "private_bytes",
	                                 json_known(bytes), "peak_bytes", json_known(ranked->peak_bytes),
	                                 "growth_bytes", json_known(growth_bytes), "processes",
	                                 json_known(processes), "limit_bytes", json_known(limit), "values",
	                                 describe_values(ranking, ranked), "words", "size", size_words(bytes),
	                                 "growth", size_words(growth_bytes), "limit", size_words(limit)));
	return row;
}

json_t *answer_of_ranking(struct ranking *ranking, enum ranking_order order, size_t offset)
{
	json_t *leaders = json_object(), *subjects = json_array();
	size_t total;
	for (enum ranking_order other = 0; other < RANK_ORDER_COUNT; other++)
		if (ranking_sort(ranking, other, &total))
			json_object_set_new(leaders, ranking_order_names[other],
			                    describe(ranking, ranking->items[0], other));
	for (size_t i = offset, count = ranking_sort(ranking, order, &total); i < count; i++)
		json_array_append_new(subjects, describe(ranking, ranking->items[i], order));
	return json_pack("{so so sI sb so so so}", "time", json_seconds(ranking->last_ms), "since",
	                 json_seconds(ranking->first_ms), "total", (json_int_t)total, "thinned",
	                 ranking->is_thinned, "resolution_seconds", json_seconds(ranking->resolution_ms),
	                 "subjects", subjects, "leaders", leaders);
}
