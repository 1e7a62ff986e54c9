/* The paths that are answered from memory. */
#pragma once

#include "agent/status/snapshot.h"
#include "lib/base/buffer.h"
#include "lib/config/config.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define JSON_TEXT "application/json"

struct route {
	const char *path;
	const char *content_type;
	enum http_public public_from; /* from this value of http.public on, it answers anybody */
	/* Returns the HTTP status. */
	unsigned (*answer)(const struct snapshot *snapshot, struct buffer *body);
};

/* NULL if there is none. */
const struct route *route_find(const char *path);
