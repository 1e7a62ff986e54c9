/* The work on a request that is too slow for the HTTP thread. */
#pragma once

#include "agent/http/admission.h"
#include "agent/http/queue.h"
#include "agent/http/routes.h"
#include "agent/http/server.h"

/* Finishes the admission, and answers with a refusal or the route. For an admitted path that has no route,
 * the status is 100 and the caller goes on. */
struct call *route_call_new(const struct server *server, const char *path, enum admission admission,
                            const struct peer *peer);
/* `path` is what follows API_PREFIX. */
struct call *api_call_new(const struct server *server, const char *path, struct MHD_Connection *connection);

/* The sentence, as JSON for a path of the API. */
struct answer answer_with_text(const char *path, unsigned status, const char *sentence);
