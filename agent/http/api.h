/* The paths under /api/v1/ that may have to wait: from parameters to an answer. */
#pragma once

#include "agent/status/verdict_query.h"
#include "lib/base/buffer.h"
#include "lib/model/status.h"
#include "lib/store/directory.h"

#include <jansson.h>

#define API_PREFIX "/api/v1/"

struct api_request {
	char *path;                  /* what follows the prefix */
	json_t *parameters;          /* an object of strings */
	struct agent_status *status; /* the agent's, when it was asked */
	struct verdict_query *verdict_query;
};

/* It may take seconds. Returns the HTTP status. */
unsigned api_answer(const char *store_path, const struct api_request *request, struct buffer *body);
/* Each appends one line of JSON. */
void api_write(struct buffer *body, const json_t *value);
void api_write_error(struct buffer *body, const char *message);
