#include "agent/http/request.h"

#include "agent/http/api.h"
#include "agent/http/calls.h"
#include "agent/orders/orders.h"
#include "agent/web/page.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

#include <string.h>

/* The socket takes an answer of this size at once. */
enum { SHORT_ANSWER_BYTES = 1024 };

struct http_request {
	struct server *server;
	struct connection *connection;
	const char *path;
};

static struct connection *connection_of(struct MHD_Connection *handle)
{
	return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* A challenge would make the browser ask for the password at every poll, and keep the refusal from the page.
 */
static bool is_from_page(const struct http_request *request)
{
	struct MHD_Connection *handle = request->connection->handle;
	return MHD_lookup_connection_value(handle, MHD_HEADER_KIND, "X-Requested-With");
}

static enum MHD_Result send_text(const struct http_request *request, unsigned status,
                                 const char *content_type, char *body, enum MHD_ResponseMemoryMode ownership)
{
	size_t length = strlen(body);
	struct MHD_Response *response = allocated(MHD_create_response_from_buffer(length, body, ownership));
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	MHD_add_response_header(response, "Content-Security-Policy", PAGE_POLICY);
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	if (status == MHD_HTTP_UNAUTHORIZED) {
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
		                        "Bearer realm=\"memfloor\"");
		if (!is_from_page(request))
			MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE,
			                        "Basic realm=\"memfloor\"");
	}
	connection_set_work(&request->server->connections, request->connection, NULL,
	                    length > SHORT_ANSWER_BYTES ? length : 0);
	enum MHD_Result result = MHD_queue_response(request->connection->handle, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result respond(const struct http_request *request, struct answer answer)
{
	return send_text(request, answer.status, answer.content_type, buffer_take(&answer.body),
	                 MHD_RESPMEM_MUST_FREE);
}

static enum MHD_Result respond_with_text(const struct http_request *request, unsigned status,
                                         const char *sentence)
{
	return respond(request, answer_with_text(request->path, status, sentence));
}

/* The connection owns the call, whether or not it is queued. */
static bool submit(const struct http_request *request, struct call_queue *queue, struct call *call)
{
	struct connection *connection = request->connection;
	connection_set_work(&request->server->connections, connection, call, 0);
	return queue && queue_submit(queue, call, connection->handle, connection->client);
}

static enum MHD_Result serve_page_or_api(const struct http_request *request)
{
	const struct page_file *file = page_find(request->path);
	if (file)
		return send_text(request, MHD_HTTP_OK, file->content_type, (char *)file->text,
		                 MHD_RESPMEM_PERSISTENT);
	struct MHD_Connection *handle = request->connection->handle;
	/* Another site could not read the answer, but it could keep the agent busy. */
	if (text_equal(MHD_lookup_connection_value(handle, MHD_HEADER_KIND, "Sec-Fetch-Site"), "cross-site"))
		return respond_with_text(request, MHD_HTTP_FORBIDDEN, "pages of other sites may not ask");
	struct call *call = api_call_new(request->server, text_after(request->path, API_PREFIX), handle);
	return submit(request, request->server->queues[QUEUE_API], call)
	               ? MHD_YES
	               : respond_with_text(request, MHD_HTTP_SERVICE_UNAVAILABLE,
	                                   "too many requests are waiting; try again");
}

static enum MHD_Result resume(const struct http_request *request, struct answer answer)
{
	if (!answer.status)
		return respond_with_text(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is stopping");
	return answer.status == MHD_HTTP_CONTINUE ? serve_page_or_api(request) : respond(request, answer);
}

static enum MHD_Result serve(const struct http_request *request)
{
	struct server *server = request->server;
	const struct connection *connection = request->connection;
	const struct route *route = route_find(request->path);
	if (!route && !page_find(request->path) && !text_after(request->path, API_PREFIX))
		return respond_with_text(request, MHD_HTTP_NOT_FOUND,
		                         "no such path; try /, /healthz, /status or /metrics");
	enum http_public public_from = route ? route->public_from : PUBLIC_ALL;
	enum admission admission =
		server->store ? ADMITTED
			      : admission_check(&server->access, server->is_loopback_only, &connection->peer,
	                                        connection->handle, public_from);
	if (admission == ADMITTED && !route)
		return serve_page_or_api(request);
	struct call *call = route_call_new(server, request->path, admission, &connection->peer);
	struct call_queue *queue = server->queues[admission == ADMITTED ? QUEUE_ADMITTED : QUEUE_OTHERS];
	/* /healthz waits for nobody, and a host that is out of threads still gets its answers. */
	if (submit(request, public_from == PUBLIC_HEALTH ? NULL : queue, call))
		return MHD_YES;
	call->prepare(call);
	return resume(request, call->run(call));
}

static enum MHD_Result take_order(const struct http_request *request, const char *upload, size_t *upload_size,
                                  void **has_begun)
{
	struct buffer *body = &request->connection->body;
	struct error reply;
	if (!*has_begun || *upload_size) {
		*has_begun = request->server;
		if (*upload_size)
			buffer_append(body, upload, *upload_size);
		*upload_size = 0;
		return body->length <= MAX_ORDER_BYTES ? MHD_YES : MHD_NO;
	}
	/* The store's group may read, but not act. */
	unsigned status = MHD_HTTP_FORBIDDEN;
	if (peer_is_root_or_owner(&request->connection->peer))
		status = orders_receive(request->server->inbox, request->connection->handle, request->path,
		                        body->data, &reply);
	else
		error_set(&reply, 0, "only root and the store's owner may do this");
	buffer_free(body);
	return respond_with_text(request, status, reply.message);
}

enum MHD_Result request_handle(void *context, struct MHD_Connection *handle, const char *path,
                               const char *method, const char *version, const char *upload,
                               size_t *upload_size, void **has_begun)
{
	struct http_request request = { context, connection_of(handle), path };
	if (!request.connection->client)
		return MHD_NO;
	if (request.server->inbox && text_equal(method, MHD_HTTP_METHOD_POST))
		return take_order(&request, upload, upload_size, has_begun);
	if (!text_equal(method, MHD_HTTP_METHOD_GET) && !text_equal(method, MHD_HTTP_METHOD_HEAD))
		return respond_with_text(&request, MHD_HTTP_METHOD_NOT_ALLOWED, "this server is read-only");
	/* An answer in the first call would make the library close the connection. */
	if (!*has_begun || *upload_size) {
		*has_begun = context;
		return *upload_size ? MHD_NO : MHD_YES;
	}
	struct call *call = request.connection->call;
	return call ? resume(&request, call_take_answer(call)) : serve(&request);
}

void request_end(void *context, struct MHD_Connection *handle, void **has_begun,
                 enum MHD_RequestTerminationCode reason)
{
	struct server *server = context;
	connection_set_work(&server->connections, connection_of(handle), NULL, 0);
	*has_begun = NULL;
}

void request_note_connection(void *context, struct MHD_Connection *handle, void **connection,
                             enum MHD_ConnectionNotificationCode event)
{
	struct server *server = context;
	if (event == MHD_CONNECTION_NOTIFY_STARTED)
		*connection = connections_add(&server->connections, handle,
		                              peer_identify(server->diag, connection_fd(handle)));
	else
		connections_remove(&server->connections, *connection);
}
