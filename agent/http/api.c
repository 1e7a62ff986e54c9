#include "agent/http/api.h"

#include "agent/web/answers.h"
#include "lib/base/alloc.h"
#include "lib/base/clock.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/base/usage.h"
#include "lib/history/tally.h"
#include "lib/render/record_json.h"

#include <errno.h>
#include <microhttpd.h>

enum { USUAL_POINTS = 500, USUAL_LIMIT = 50 };

/* Each parameter is taken once, so that what is left over is a mistake. The first failure is kept. */
struct question {
	const struct api_request *request;
	json_t *untaken;
	int code;
	struct error *err;
};

static const char *take_text(struct question *question, const char *key)
{
	json_object_del(question->untaken, key);
	return question->code < 0 ? NULL : json_text_at(question->request->parameters, key, NULL);
}

static void refuse(struct question *question, const char *key, const char *reason)
{
	if (question->code == 0)
		question->code = error_set(question->err, -EINVAL, "%s: %s", key, reason);
}

/* Only an offset may be 0. */
static int64_t take_number(struct question *question, const char *key, int64_t most, int64_t otherwise)
{
	const char *text = take_text(question, key);
	struct error err;
	if (text && number_parse(text, !text_equal(key, "offset"), most, &otherwise, &err) < 0)
		refuse(question, key, err.message);
	return otherwise;
}

static void read_range(struct question *question, const char *const texts[RANGE_ENDS], int64_t *begin_ms,
                       int64_t *end_ms)
{
	int64_t range_ms[RANGE_ENDS] = { 0 };
	enum range_end wrong;
	struct error err;
	if (range_parse(texts, clock_wall_ms(), range_ms, &wrong, &err) < 0)
		refuse(question, wrong == RANGE_BEGIN ? "begin" : "end", err.message);
	*begin_ms = range_ms[RANGE_BEGIN];
	*end_ms = range_ms[RANGE_END];
	if (*begin_ms > *end_ms)
		refuse(question, "begin", "it is after the end");
}

static void take_range(struct question *question, int64_t *begin_ms, int64_t *end_ms)
{
	const char *texts[] = { take_text(question, "begin"), take_text(question, "end") };
	read_range(question, texts, begin_ms, end_ms);
}

/* Gives `first` if none is named. */
static enum history_kind take_kind(struct question *question, enum history_kind first)
{
	const char *name = take_text(question, "kind");
	for (enum history_kind kind = first; kind < HISTORY_KIND_COUNT; kind++)
		if (!name || text_equal(name, history_kind_names[kind]))
			return kind;
	refuse(question, "kind",
	       first == HISTORY_HOST
	               ? "expected host, process, service, cgroup, disk, interface, netns or filesystem"
	               : "expected process, service, cgroup, disk, interface, netns or filesystem");
	return first;
}

static int finish(struct question *question)
{
	void *extra = json_object_iter(question->untaken);
	if (extra)
		refuse(question, json_object_iter_key(extra), "no such parameter here");
	return question->code;
}

static int ask_series(const struct store *store, struct question *question, json_t **out)
{
	struct history_query query = { .kind = take_kind(question, HISTORY_HOST) };
	take_range(question, &query.begin_ms, &query.end_ms);
	query.points = (size_t)take_number(question, "points", HISTORY_MAX_POINTS, USUAL_POINTS);
	if (query.kind == HISTORY_PROCESS) {
		query.pid = (pid_t)take_number(question, "pid", INT32_MAX, 0);
		query.start_ticks = take_number(question, "start_ticks", INT64_C(1) << 53, 0);
		if (!query.pid)
			refuse(question, "pid", "a process needs one");
	} else if (query.kind != HISTORY_HOST) {
		query.name = take_text(question, "name");
		query.program = query.kind == HISTORY_SERVICE ? take_text(question, "program") : NULL;
		if (!query.name)
			refuse(question, "name", "a service, a cgroup or a device needs one");
	}
	const char *fields = take_text(question, "fields");
	return finish(question) < 0 ? question->code
	                            : answer_series(store, &query, fields, out, question->err);
}

/* Without a name, the first that the kind has. */
static enum ranking_order take_order(struct question *question, enum history_kind kind)
{
	const char *name = take_text(question, "order");
	const char *choices[RANK_ORDER_COUNT + 1] = { 0 };
	size_t count = 0;
	for (enum ranking_order order = 0; order < RANK_ORDER_COUNT; order++) {
		if (!ranking_order_applies(kind, order))
			continue;
		if (!name || text_equal(name, ranking_order_names[order]))
			return order;
		choices[count++] = ranking_order_names[order];
	}
	SCOPED char *words = usage_list_words(choices);
	SCOPED char *reason = xasprintf("expected %s", words);
	refuse(question, "order", reason);
	return RANK_BY_SIZE;
}

static int ask_subjects(const struct store *store, struct question *question, json_t **out)
{
	struct ranking_query query = { .kind = take_kind(question, HISTORY_PROCESS) };
	take_range(question, &query.begin_ms, &query.end_ms);
	query.match = take_text(question, "match");
	query.service = history_is_of_processes(query.kind) ? take_text(question, "service") : NULL;
	size_t offset = (size_t)take_number(question, "offset", MAX_OFFSET, 0);
	query.limit = offset + (size_t)take_number(question, "limit", MAX_SUBJECTS, USUAL_LIMIT);
	enum ranking_order order = take_order(question, query.kind);
	if (finish(question) < 0)
		return question->code;
	SCOPED_RANKING ranking;
	int code = tally_read(store, &query, &ranking, question->err);
	if (code == 0)
		*out = answer_of_ranking(&ranking, order, offset);
	return code;
}

static int ask_memory(const struct store *store, struct question *question, json_t **out)
{
	int64_t begin_ms, end_ms;
	take_range(question, &begin_ms, &end_ms);
	size_t limit = (size_t)take_number(question, "limit", MAX_SUBJECTS, USUAL_LIMIT);
	if (finish(question) == 0)
		*out = answer_memory(store, begin_ms, end_ms, limit);
	return question->code;
}

static int ask_incidents(const struct store *store, struct question *question, json_t **out)
{
	struct incidents_query query = { .limit = (size_t)take_number(question, "limit", MAX_INCIDENTS,
		                                                      USUAL_LIMIT) };
	take_range(question, &query.begin_ms, &query.end_ms);
	const char *order = take_text(question, "order");
	query.latest_first = text_equal(order, "latest");
	if (order && !query.latest_first && !text_equal(order, "urgency"))
		refuse(question, "order", "expected urgency or latest");
	SCOPED_LIST struct incident_list listed = { 0 };
	if (finish(question) == 0)
		*out = answer_incidents(store, question->request->status, &query, &listed);
	return question->code;
}

static int ask_incident(const struct store *store, struct question *question, const char *number,
                        json_t **out)
{
	int64_t id;
	if (number_parse(number, 1, INT32_MAX, &id, question->err) < 0)
		return error_prefix(question->err, -EINVAL, "the incident's id");
	return finish(question) < 0
	               ? question->code
	               : answer_incident(store, question->request->status, id, out, question->err);
}

static int ask_recording(const struct store *store, struct question *question, json_t **out)
{
	if (finish(question) == 0)
		*out = answer_recording(store);
	return question->code;
}

static int ask_range(const struct store *store, struct question *question, json_t **out)
{
	char *texts[RANGE_ENDS];
	int64_t begin_ms, end_ms;
	range_split(text_or(take_text(question, "text"), ""), texts);
	read_range(question, (const char *const *)texts, &begin_ms, &end_ms);
	free(texts[RANGE_BEGIN]);
	free(texts[RANGE_END]);
	if (finish(question) == 0)
		*out = json_pack("{so so}", "begin", json_seconds(begin_ms), "end", json_seconds(end_ms));
	return question->code;
}

static int ask_verdict(const struct store *store, struct question *question, json_t **out)
{
	pid_t pid = (pid_t)take_number(question, "pid", INT32_MAX, 0);
	if (!pid)
		refuse(question, "pid", "a process needs one");
	if (finish(question) < 0)
		return question->code;
	SCOPED_RECORD struct process_verdict *verdict = NULL;
	int code = inquiry_ask(question->request->inquiry, pid, &verdict, question->err);
	*out = json_of_record(verdict);
	return code;
}

static int ask(const struct store *store, struct question *question, json_t **out)
{
	static const struct {
		const char *path;
		int (*ask)(const struct store *, struct question *, json_t **);
	} paths[] = {
		{ "recording", ask_recording }, { "incidents", ask_incidents }, { "series", ask_series },
		{ "subjects", ask_subjects },   { "verdict", ask_verdict },     { "range", ask_range },
		{ "memory", ask_memory },
	};
	const char *path = question->request->path, *id = text_after(path, "incidents/");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (text_equal(path, paths[i].path))
			return paths[i].ask(store, question, out);
	return id ? ask_incident(store, question, id, out)
	          : error_set(question->err, -ENOENT,
	                      "no such path; try status, recording, range, incidents, series, subjects, "
	                      "memory or verdict");
}

void api_write(struct buffer *body, const json_t *value)
{
	SCOPED char *text = json_format(value);
	buffer_puts(body, text);
	buffer_puts(body, "\n");
}

void api_write_error(struct buffer *body, const char *message)
{
	SCOPED_JSON *error = json_pack("{so}", "error", json_text(message));
	api_write(body, error);
}

unsigned api_answer(const char *store_path, const struct api_request *request, struct buffer *body)
{
	struct error err;
	SCOPED_STORE store = STORE_UNOPENED;
	SCOPED_JSON *untaken = json_copy(request->parameters);
	SCOPED_JSON *answer = NULL;
	struct question question = { request, untaken, 0, &err };
	int code = store_open(&store, store_path, &err) < 0 ? -EIO : ask(&store, &question, &answer);
	if (code == 0) {
		api_write(body, answer);
		return MHD_HTTP_OK;
	}
	api_write_error(body, err.message);
	return code == -EINVAL   ? MHD_HTTP_BAD_REQUEST
	       : code == -ENOENT ? MHD_HTTP_NOT_FOUND
	                         : MHD_HTTP_SERVICE_UNAVAILABLE;
}
