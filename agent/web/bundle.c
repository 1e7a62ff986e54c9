#include "agent/web/bundle.h"

#include "agent/web/answers.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/history/incident.h"
#include "lib/history/tally.h"
#include "lib/render/record_json.h"

#include <sys/param.h>

enum {
	INCIDENTS = 20,
	SUBJECTS_PER_ORDER = 10,
	PARTS_PER_PARENT = 50,
	FINE_POINTS = 800,
	COARSE_POINTS = 200
};

/* So many of the first in each order get their charts too. */
static const size_t charted[RANK_ORDER_COUNT] = { [RANK_BY_SIZE] = SUBJECTS_PER_ORDER,
	                                          [RANK_BY_GROWTH] = SUBJECTS_PER_ORDER,
	                                          [RANK_BY_RISE] = 3,
	                                          [RANK_BY_CPU] = 3,
	                                          [RANK_BY_WAIT] = 1,
	                                          [RANK_BY_IO] = 3,
	                                          [RANK_BY_BUSY] = 3 };

struct series_set {
	const struct bundle_scope *scope;
	json_t *answers;
	struct text_list names; /* of the subjects of one kind that it has */
};

static int add_incident(const struct bundle_scope *scope, int64_t id, json_t *stories, struct error *err)
{
	SCOPED_STORY known = { 0 };
	int code =
		incident_story_read(scope->store, status_find_incident(scope->status, id), id, &known, err);
	if (code < 0)
		return code;
	json_t *story = answer_of_story(&known), *series = NULL;
	json_array_append_new(stories, story);
	struct history_query query = incident_query(known.record, FINE_POINTS);
	query.begin_ms = scope->incident == id ? scope->begin_ms : MAX(query.begin_ms, scope->begin_ms);
	query.end_ms = scope->incident == id ? scope->end_ms : MIN(query.end_ms, scope->end_ms);
	code = answer_series(scope->store, &query, NULL, &series, err);
	json_object_set_new(story, "series", series);
	return code;
}

static int add_incidents(const struct bundle_scope *scope, json_t *bundle, struct error *err)
{
	struct incidents_query query = { scope->begin_ms, scope->end_ms, INCIDENTS };
	SCOPED_LIST struct incident_list listed = { 0 };
	json_t *stories = json_array();
	json_object_set_new(bundle, "incidents",
	                    answer_incidents(scope->store, scope->status, &query, &listed));
	json_object_set_new(bundle, "stories", stories);
	int code = scope->incident ? add_incident(scope, scope->incident, stories, err) : 0;
	for (size_t i = 0; code == 0 && i < listed.count; i++)
		if (listed.items[i]->id != scope->incident)
			code = add_incident(scope, listed.items[i]->id, stories, err);
	return code;
}

static int add_series(struct series_set *set, const struct history_query *subject, struct error *err)
{
	for (size_t i = 0; i < set->names.count; i++)
		if (text_equal(set->names.items[i], subject->name))
			return 0;
	if (subject->name)
		*ARRAY_PUSH(&set->names) = xstrdup(subject->name);
	struct history_query query = *subject;
	query.begin_ms = set->scope->begin_ms;
	query.end_ms = set->scope->end_ms;
	query.points = query.kind == HISTORY_HOST ? FINE_POINTS : COARSE_POINTS;
	json_t *series = NULL;
	int code = answer_series(set->scope->store, &query, NULL, &series, err);
	json_array_append_new(set->answers, series);
	return code;
}

static int add_order(struct series_set *set, struct ranking *ranking, enum ranking_order order,
                     json_t *rankings, struct error *err)
{
	const char *name = ranking_order_names[order];
	if (!json_object_get(rankings, name))
		json_object_set_new(rankings, name, json_object());
	json_t *answer = answer_of_ranking(ranking, order, 0);
	json_object_set_new(json_object_get(rankings, name), history_kind_names[ranking->kind], answer);
	size_t count = MIN(json_array_size(json_object_get(answer, "subjects")), charted[order]);
	int code = 0;
	for (size_t i = 0; code == 0 && i < count; i++) {
		struct history_query subject = ranked_subject(ranking, ranking->items[i]);
		bool is_idle =
			ranking->counters[order] && ranking_amount(ranking, ranking->items[i], order) == 0;
		if (!is_idle && (subject.kind != HISTORY_PROCESS || subject.start_ticks))
			code = add_series(set, &subject, err);
	}
	return code;
}

static int add_rankings(struct series_set *set, enum history_kind kind, json_t *rankings, struct error *err)
{
	const struct bundle_scope *scope = set->scope;
	struct ranking_query query = { kind, scope->begin_ms, scope->end_ms, .limit = SUBJECTS_PER_ORDER };
	SCOPED_RANKING ranking;
	int code = tally_read(scope->store, &query, &ranking, err);
	for (enum ranking_order order = 0; code == 0 && order < RANK_ORDER_COUNT; order++)
		if (ranking_order_applies(kind, order))
			code = add_order(set, &ranking, order, rankings, err);
	texts_free(&set->names);
	return code;
}

int bundle_make(const struct bundle_scope *scope, json_t **out, struct error *err)
{
	struct series_set series = { scope, json_array() };
	json_t *rankings = json_object();
	*out = json_pack("{so so so so so so so}", "made", json_seconds(clock_wall_ms()), "incident",
	                 json_known(scope->incident ? scope->incident : UNKNOWN), "recording",
	                 answer_recording(scope->store), "blind_spots",
	                 scope->status ? json_of_texts(&scope->status->blind_spots) : json_null(), "series",
	                 series.answers, "subjects", rankings, "memory",
	                 answer_memory(scope->store, scope->begin_ms, scope->end_ms, PARTS_PER_PARENT));
	int code = add_incidents(scope, *out, err);
	if (code == 0)
		code = add_series(&series, &(struct history_query){ HISTORY_HOST }, err);
	for (enum history_kind kind = HISTORY_PROCESS; code == 0 && kind < HISTORY_KIND_COUNT; kind++)
		code = add_rankings(&series, kind, rankings, err);
	return code;
}
