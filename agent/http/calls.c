#include "agent/http/calls.h"

#include "agent/http/api.h"
#include "agent/http/redaction.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

struct answer answer_with_text(const char *path, unsigned status, const char *sentence)
{
	bool is_api = text_after(path, API_PREFIX);
	struct answer answer = { status, is_api ? JSON_TEXT : PLAIN_TEXT };
	if (is_api)
		api_write_error(&answer.body, sentence);
	else
		buffer_printf(&answer.body, "%s\n", sentence);
	return answer;
}

struct route_call {
	struct call call;
	char *path, *store_path, *proc_root;
	enum admission admission;
	struct peer peer;
	bool has_token_file;
	struct shared_state *shared;
	struct snapshot *snapshot;
};

/* The snapshot is taken when the call runs. One that had waited in the queue would look stalled. */
static void route_call_prepare(struct call *call)
{
	struct route_call *own = (struct route_call *)call;
	own->snapshot = snapshot_acquire(own->shared);
}

static struct answer route_call_run(struct call *call)
{
	struct route_call *own = (struct route_call *)call;
	enum admission admission =
		admission_finish(own->admission, own->peer, own->store_path, own->proc_root);
	SCOPED char *advice = admission_advice(admission, own->store_path);
	if (advice)
		return answer_with_text(
			own->path, own->has_token_file ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_FORBIDDEN, advice);
	const struct route *route = route_find(own->path);
	if (!route)
		return (struct answer){ MHD_HTTP_CONTINUE };
	struct answer answer = { .content_type = route->content_type };
	answer.status = admission == ADMITTED ? route->answer(own->snapshot, &answer.body)
	                                      : answer_redacted(route, own->snapshot, &answer.body);
	return answer;
}

static void route_call_release(struct call *call)
{
	struct route_call *own = (struct route_call *)call;
	free(own->path);
	free(own->store_path);
	free(own->proc_root);
	snapshot_release(&own->snapshot);
}

struct call *route_call_new(const struct server *server, const char *path, enum admission admission,
                            const struct peer *peer)
{
	struct route_call *own = xcalloc(1, sizeof *own);
	*own = (struct route_call){ .call = { route_call_prepare, route_call_run, route_call_release },
		                    .path = xstrdup(path),
		                    .store_path = xstrdup(server->store_path),
		                    .proc_root = xstrdup(text_or(server->access.proc_root, "/proc")),
		                    .admission = admission,
		                    .peer = *peer,
		                    .has_token_file = server->access.token[0],
		                    .shared = server->shared };
	return &own->call;
}

struct api_call {
	struct call call;
	char *store_path;
	struct api_request request;
};

static struct answer api_call_run(struct call *call)
{
	struct api_call *own = (struct api_call *)call;
	struct answer answer = { .content_type = JSON_TEXT };
	answer.status = api_answer(own->store_path, &own->request, &answer.body);
	return answer;
}

static void api_call_release(struct call *call)
{
	struct api_call *own = (struct api_call *)call;
	free(own->store_path);
	free(own->request.path);
	json_decref(own->request.parameters);
	record_release(own->request.status);
}

static enum MHD_Result take_parameter(void *parameters, enum MHD_ValueKind kind, const char *key,
                                      const char *value)
{
	json_object_set_new_nocheck(parameters, key, json_string_nocheck(value ? value : ""));
	return MHD_YES;
}

struct call *api_call_new(const struct server *server, const char *path, struct MHD_Connection *connection)
{
	SCOPED_SNAPSHOT *snapshot = snapshot_acquire(server->shared);
	struct api_call *own = xcalloc(1, sizeof *own);
	*own = (struct api_call){
		.call = { .run = api_call_run, .release = api_call_release },
		.store_path = xstrdup(server->store_path),
		.request = { xstrdup(path), json_object(), record_retain(snapshot->status),
		             &server->shared->query },
	};
	MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, own->request.parameters);
	return &own->call;
}
