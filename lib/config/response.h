/* The settings of alerts and actions. */
#pragma once

#include "lib/config/rules.h"

/* Without "SIG". NULL for one that an action cannot send. */
const char *signal_name(int number);
/* The scheme, host and port of a webhook: all of it that is no secret. The caller frees it. */
char *url_origin(const char *url);
/* The URL, with `path` if it has none of its own. The caller frees it. */
char *url_with_default_path(const char *url, const char *path);
