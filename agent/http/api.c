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

enum { DEFAULT_POINTS = 500, DEFAULT_LIMIT = 50 };

/* Reads a request's parameters. Any that is left unread is an error. Only the first error is kept. */
struct parser {
	const struct api_request *request;
	json_t *unread;
	int code;
	struct error *err;
};

static const char *take_text(struct parser *parser, const char *key)
{
	json_object_del(parser->unread, key);
	return parser->code < 0 ? NULL : json_text_at(parser->request->parameters, key, NULL);
}

static void refuse(struct parser *parser, const char *key, const char *reason)
{
	if (parser->code == 0)
		parser->code = error_set(parser->err, -EINVAL, "%s: %s", key, reason);
}

/* Only an offset may be 0. */
static int64_t take_number(struct parser *parser, const char *key, int64_t most, int64_t otherwise)
{
	const char *text = take_text(parser, key);
	struct error err;
	if (text && number_parse(text, !text_equal(key, "offset"), most, &otherwise, &err) < 0)
		refuse(parser, key, err.message);
	return otherwise;
}

static void read_range(struct parser *parser, const char *const texts[RANGE_ENDS], int64_t *begin_ms,
                       int64_t *end_ms)
{
	int64_t range_ms[RANGE_ENDS] = { 0 };
	enum range_end wrong;
	struct error err;
	if (range_parse(texts, clock_wall_ms(), range_ms, &wrong, &err) < 0)
		refuse(parser, wrong == RANGE_BEGIN ? "begin" : "end", err.message);
	*begin_ms = range_ms[RANGE_BEGIN];
	*end_ms = range_ms[RANGE_END];
	if (*begin_ms > *end_ms)
		refuse(parser, "begin", "it is after the end");
}

static void take_range(struct parser *parser, int64_t *begin_ms, int64_t *end_ms)
{
	const char *texts[] = { take_text(parser, "begin"), take_text(parser, "end") };
	read_range(parser, texts, begin_ms, end_ms);
}

/* Returns `first` if none is named. */
static enum history_kind take_kind(struct parser *parser, enum history_kind first)
{
	const char *name = take_text(parser, "kind");
	for (enum history_kind kind = first; kind < HISTORY_KIND_COUNT; kind++)
		if (!name || text_equal(name, history_kind_names[kind]))
			return kind;
	refuse(parser, "kind",
	       first == HISTORY_HOST
	               ? "expected host, process, service, cgroup, disk, interface, netns or filesystem"
	               : "expected process, service, cgroup, disk, interface, netns or filesystem");
	return first;
}

static int finish(struct parser *parser)
{
	void *extra = json_object_iter(parser->unread);
	if (extra)
		refuse(parser, json_object_iter_key(extra), "no such parameter here");
	return parser->code;
}

static int get_series(const struct store *store, struct parser *parser, json_t **out)
{
	struct history_query query = { .kind = take_kind(parser, HISTORY_HOST) };
	take_range(parser, &query.begin_ms, &query.end_ms);
	query.points = (size_t)take_number(parser, "points", HISTORY_MAX_POINTS, DEFAULT_POINTS);
	if (query.kind == HISTORY_PROCESS) {
		query.pid = (pid_t)take_number(parser, "pid", INT32_MAX, 0);
		query.start_ticks = take_number(parser, "start_ticks", INT64_C(1) << 53, 0);
		if (!query.pid)
			refuse(parser, "pid", "a process needs one");
	} else if (query.kind != HISTORY_HOST) {
		query.name = take_text(parser, "name");
		query.program = query.kind == HISTORY_SERVICE ? take_text(parser, "program") : NULL;
		if (!query.name)
			refuse(parser, "name", "a service, a cgroup or a device needs one");
	}
	const char *fields = take_text(parser, "fields");
	return finish(parser) < 0 ? parser->code : answer_series(store, &query, fields, out, parser->err);
}

/* Without a name, the first that the kind has. */
static enum ranking_order take_order(struct parser *parser, enum history_kind kind)
{
	const char *name = take_text(parser, "order");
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
	refuse(parser, "order", reason);
	return RANK_BY_SIZE;
}

static int get_subjects(const struct store *store, struct parser *parser, json_t **out)
{
	struct ranking_query query = { .kind = take_kind(parser, HISTORY_PROCESS) };
	take_range(parser, &query.begin_ms, &query.end_ms);
	query.match = take_text(parser, "match");
	query.service = history_is_of_processes(query.kind) ? take_text(parser, "service") : NULL;
	size_t offset = (size_t)take_number(parser, "offset", MAX_OFFSET, 0);
	query.limit = offset + (size_t)take_number(parser, "limit", MAX_SUBJECTS, DEFAULT_LIMIT);
	enum ranking_order order = take_order(parser, query.kind);
	if (finish(parser) < 0)
		return parser->code;
	SCOPED_RANKING ranking;
	int code = tally_read(store, &query, &ranking, parser->err);
	if (code == 0)
		*out = answer_of_ranking(&ranking, order, offset);
	return code;
}

static int get_memory(const struct store *store, struct parser *parser, json_t **out)
{
	int64_t begin_ms, end_ms;
	take_range(parser, &begin_ms, &end_ms);
	size_t limit = (size_t)take_number(parser, "limit", MAX_SUBJECTS, DEFAULT_LIMIT);
	if (finish(parser) == 0)
		*out = answer_memory(store, begin_ms, end_ms, limit);
	return parser->code;
}

static int get_incidents(const struct store *store, struct parser *parser, json_t **out)
{
	struct incidents_query query = { .limit = (size_t)take_number(parser, "limit", MAX_INCIDENTS,
		                                                      DEFAULT_LIMIT) };
	take_range(parser, &query.begin_ms, &query.end_ms);
	const char *order = take_text(parser, "order");
	query.latest_first = text_equal(order, "latest");
	if (order && !query.latest_first && !text_equal(order, "urgency"))
		refuse(parser, "order", "expected urgency or latest");
	SCOPED_LIST struct incident_list listed = { 0 };
	if (finish(parser) == 0)
		*out = answer_incidents(store, parser->request->status, &query, &listed);
	return parser->code;
}

static int get_incident(const struct store *store, struct parser *parser, const char *number, json_t **out)
{
	int64_t id;
	if (number_parse(number, 1, INT32_MAX, &id, parser->err) < 0)
		return error_prefix(parser->err, -EINVAL, "the incident's id");
	return finish(parser) < 0 ? parser->code
	                          : answer_incident(store, parser->request->status, id, out, parser->err);
}

static int get_recording(const struct store *store, struct parser *parser, json_t **out)
{
	if (finish(parser) == 0)
		*out = answer_recording(store);
	return parser->code;
}

static int get_range(const struct store *store, struct parser *parser, json_t **out)
{
	char *texts[RANGE_ENDS];
	int64_t begin_ms, end_ms;
	range_split(text_or(take_text(parser, "text"), ""), texts);
	read_range(parser, (const char *const *)texts, &begin_ms, &end_ms);
	free(texts[RANGE_BEGIN]);
	free(texts[RANGE_END]);
	if (finish(parser) == 0)
		*out = json_pack("{so so}", "begin", json_seconds(begin_ms), "end", json_seconds(end_ms));
	return parser->code;
}

static int get_verdict(const struct store *store, struct parser *parser, json_t **out)
{
	pid_t pid = (pid_t)take_number(parser, "pid", INT32_MAX, 0);
	if (!pid)
		refuse(parser, "pid", "a process needs one");
	if (finish(parser) < 0)
		return parser->code;
	SCOPED_RECORD struct process_verdict *verdict = NULL;
	int code = verdict_query_ask(parser->request->verdict_query, pid, &verdict, parser->err);
	*out = json_of_record(verdict);
	return code;
}

static int dispatch(const struct store *store, struct parser *parser, json_t **out)
{
	static const struct {
		const char *path;
		int (*get)(const struct store *, struct parser *, json_t **);
	} paths[] = {
		{ "recording", get_recording }, { "incidents", get_incidents }, { "series", get_series },
		{ "subjects", get_subjects },   { "verdict", get_verdict },     { "range", get_range },
		{ "memory", get_memory },
	};
	const char *path = parser->request->path, *id = text_after(path, "incidents/");
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (text_equal(path, paths[i].path))
			return paths[i].get(store, parser, out);
	return id ? get_incident(store, parser, id, out)
	          : error_set(parser->err, -ENOENT,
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
	SCOPED_JSON *unread = json_copy(request->parameters);
	SCOPED_JSON *answer = NULL;
	struct parser parser = { request, unread, 0, &err };
	int code = store_open(&store, store_path, &err) < 0 ? -EIO : dispatch(&store, &parser, &answer);
	if (code == 0) {
		api_write(body, answer);
		return MHD_HTTP_OK;
	}
	api_write_error(body, err.message);
	return code == -EINVAL   ? MHD_HTTP_BAD_REQUEST
	       : code == -ENOENT ? MHD_HTTP_NOT_FOUND
	                         : MHD_HTTP_SERVICE_UNAVAILABLE;
}
