/* The paths that are answered from memory. */
#pragma once

#include "agent/present.h"
#include "lib/base/buffer.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define JSON_TEXT "application/json"

struct route {
	const char *path;
	const char *content_type;
	bool is_public; /* it answers other hosts too */
	/* Gives the HTTP status. */
	unsigned (*answer)(const struct snapshot *snapshot, struct buffer *body);
};

/* NULL if there is none. */
const struct route *route_find(const char *path);
