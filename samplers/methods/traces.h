/* The method that traces a managed heap. */
#pragma once

#include "samplers/core/session.h"
#include "samplers/trace/growing.h"
#include "samplers/trace/unreleased.h"

/* Whether the process has such a heap, and its walker has not declined. */
bool traces_are_possible(const struct session *session);
/* Empty unless this run has taken a trace. The caller frees the items. */
struct growing_places traces_growing(const struct session *session);
bool traces_show_garbage(const struct session *session);
struct unreleased traces_unreleased(const struct session *session);
